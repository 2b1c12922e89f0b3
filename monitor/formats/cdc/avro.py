"""Debezium in a schema registry's wire format: a schema's id, then Avro or JSON."""

import json
from collections.abc import Callable
from functools import lru_cache
from importlib.util import find_spec
from io import BytesIO
from typing import Any

import msgspec
from msgspec.structs import replace

from monitor.formats.cdc.debezium import Debezium
from monitor.formats.cdc.registry import Schema, fetch_schema, schema_url
from monitor.formats.cdc.schema_id import NO_REGISTRY, SchemaId, split_message
from monitor.formats.parser import Context
from monitor.records.batch import Batch
from monitor.records.errors import TxmonError
from monitor.records.event import Event

MAX_SCHEMAS = 1000

ToJson = Callable[[bytes], bytes]

_NOT_APICURIO = (
    "These records carry Apicurio's ids. Set the url under `schema_registry:` to the one in the "
    "connector's apicurio.registry.url, such as https://registry/apis/registry/v2."
)


class DebeziumAvro(Debezium):
    """Each message becomes the JSON that Debezium would have written."""

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        if context.settings.schema_registry is None:
            raise TxmonError(NO_REGISTRY)
        if not find_spec("fastavro"):
            raise TxmonError("Reading Avro needs the extra `avro`: pip install fastavro")
        super().__init__(context, state)
        self._registry = context.settings.schema_registry
        self._converter = lru_cache(MAX_SCHEMAS)(self._fetch_converter)

    @staticmethod
    def recognises(record: bytes) -> bool:
        return False  # naming a registry chooses this format

    def read(self, batch: Batch) -> list[Event]:
        texts = {
            index: text
            for index in range(len(batch.records))
            if (text := self._as_json(batch, index))
        }
        positions = [batch.positions[index] for index in texts]
        headers = batch.headers and [batch.headers[index] for index in texts]
        records = list(texts.values())
        return super().read(replace(batch, records=records, positions=positions, headers=headers))

    def _as_json(self, batch: Batch, index: int) -> bytes:
        """Empty if the record is rejected."""
        headers = batch.headers[index] if batch.headers else ()
        schema_id, payload = split_message(batch.records[index], headers)
        if schema_id is None:
            return payload
        convert = self._converter(schema_id)
        try:
            if convert and payload:
                return convert(payload)
        except Exception:  # fastavro raises whatever the bytes happen to lead to
            pass
        self.context.reject(batch.positions[index], "malformed" if convert else "unknown_schema")
        return b""

    def _fetch_converter(self, schema_id: SchemaId) -> ToJson | None:
        context, name = self.context, f"{schema_id.kind}/{schema_id.value}"
        if (url := schema_url(self._registry, schema_id)) is None:
            context.problem = _NOT_APICURIO
        elif (schema := fetch_schema(self._registry, url)) is None:
            context.problem = f"The registry has no schema {name}. Is it the producer's?"
        elif convert := _converter_for(schema):
            return convert
        else:
            context.problem = (
                f"The schema {name} is not self-contained Avro or JSON. Set the connector's "
                "value.converter to the Avro or the JSON converter, and for Apicurio's set "
                "apicurio.registry.dereference-schema=true."
            )
        return None


def _converter_for(schema: Schema) -> ToJson | None:
    import fastavro

    if schema.language != "AVRO":
        return bytes if schema.language == "JSON" else None
    try:
        parsed = fastavro.parse_schema(json.loads(schema.text, object_hook=_without_dates))
    except Exception:  # as above
        return None
    read, encode = fastavro.schemaless_reader, msgspec.json.encode
    return lambda payload: encode(read(BytesIO(payload), parsed, None))


def _without_dates(node: dict[str, Any]) -> dict[str, Any]:
    """Leaves times as numbers, since a database's may be beyond Python's, such as infinity."""
    if node.get("logicalType") != "decimal":
        node.pop("logicalType", None)
    return node
