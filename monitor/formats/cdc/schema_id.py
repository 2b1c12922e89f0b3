"""The ways in which Confluent's and Apicurio's converters name a message's schema."""

from collections.abc import Sequence
from typing import Literal, NamedTuple
from uuid import UUID

NO_REGISTRY = (
    "These records carry a schema's id, as Avro does. Name the registry in the source: "
    "`schema_registry: {url: ...}`."
)


class SchemaId(NamedTuple):
    kind: Literal["ids", "guids", "globalIds", "contentIds"]  # as the registries' paths name them
    value: int | str


def split_message(
    message: bytes, headers: Sequence[tuple[str, bytes]]
) -> tuple[SchemaId | None, bytes]:
    """The id of its schema, if it has one, and its payload."""
    for name, value in headers:
        if name == "__value_schema_id" and value and len(value) in (5, 17):
            if len(value) == 17:
                return SchemaId("guids", str(UUID(bytes=value[1:]))), message
            return SchemaId("ids", int.from_bytes(value[1:])), message
        if name == "apicurio.value.globalId" and value:
            return SchemaId("globalIds", int.from_bytes(value[:8])), message
        if name == "apicurio.value.contentId" and value:
            return SchemaId("contentIds", int.from_bytes(value[:8])), message
    if message[:1] != b"\0":
        return None, message
    if message[1:5] == bytes(4):  # no schema has the id 0, so this is Apicurio 2's id of 8 bytes
        return SchemaId("globalIds", int.from_bytes(message[1:9])), message[9:]
    return SchemaId("ids", int.from_bytes(message[1:5])), message[5:]
