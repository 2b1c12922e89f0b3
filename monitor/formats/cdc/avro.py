"""Debezium in a schema registry's wire format: a schema's id, then Avro or JSON."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from io import BytesIO
from typing import Any
from uuid import UUID

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from monitor.formats.cdc.avro_skim import UNSUITED, Schema, Skimmer
from monitor.formats.cdc.debezium import Debezium
from monitor.formats.cdc.registry import Registered, fetch_schema
from monitor.formats.parser import Context
from monitor.records.batch import Batch
from monitor.records.errors import TxmonError
from monitor.records.event import Event

MAX_SCHEMAS = 1000
SKIM_AFTER = 200  # messages of a schema, as a skimmer takes long to make and most tables are quiet

_ID_HEADER = "__value_schema_id"
_NO_REGISTRY = (
    "These records begin with a schema's id, as Avro does. Name the registry in the source: "
    "`schema_registry: {url: ...}`."
)


class _Codec(Struct):
    to_json: Callable[[bytes], bytes]
    schema: Schema = None  # if it may be skimmed
    skimmer: Skimmer | None = None
    decoded: int = 0

    def decode(self, payload: bytes) -> bytes:
        self.decoded += 1
        if self.decoded == SKIM_AFTER and self.schema:
            with suppress(*UNSUITED):
                self.skimmer = Skimmer(self.schema)
        return self.to_json(payload)


class DebeziumAvro(Debezium):
    """A message that cannot be skimmed becomes the JSON that Debezium would have written."""

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        if context.settings.schema_registry is None:
            raise TxmonError(_NO_REGISTRY)
        if not find_spec("fastavro"):
            raise TxmonError("Reading Avro needs the extra `avro`: pip install fastavro")
        super().__init__(context, state)
        self._registry = context.settings.schema_registry
        self._codecs: dict[bytes, _Codec | None] = {}

    @staticmethod
    def recognises(record: bytes) -> bool:
        return False  # naming a registry chooses this format

    @staticmethod
    def advice(records: Sequence[bytes]) -> str | None:
        return (
            _NO_REGISTRY if records[0].startswith(b"\0\0") and records[0][1:5] != bytes(4) else None
        )

    def read(self, batch: Batch) -> list[Event]:
        events: list[Event] = []
        texts: dict[int, bytes] = {}  # by index, since the last message that was skimmed
        for index, record in enumerate(batch.records):
            headers, start = batch.headers and batch.headers[index], 0
            schema_id = dict(headers).get(_ID_HEADER) if headers else None
            if not schema_id and record[:1] == b"\0":
                schema_id, start = record[:5], 5
            if not schema_id:
                texts[index] = record
                continue
            codec = self._codecs[schema_id] if schema_id in self._codecs else self._fetch(schema_id)
            if codec and codec.skimmer and (change := codec.skimmer.skim(record, start)):
                if texts:
                    events += self._read_json(batch, texts)
                    texts = {}
                events += self.events_of(change[0], batch.positions[index], change[1])
            elif text := self._as_json(codec, record[start:], batch.positions[index]):
                texts[index] = text
        return events + self._read_json(batch, texts)

    def _read_json(self, batch: Batch, texts: dict[int, bytes]) -> list[Event]:
        return super().read(
            replace(
                batch,
                records=list(texts.values()),
                positions=[batch.positions[index] for index in texts],
                headers=batch.headers and [batch.headers[index] for index in texts],
            )
        )

    def _as_json(self, codec: _Codec | None, payload: bytes, position: int) -> bytes:
        """Empty if the record is rejected."""
        try:
            if codec:
                return codec.decode(payload)
        except Exception:  # fastavro raises whatever the bytes happen to lead to
            pass
        self.context.reject(position, "malformed" if codec else "unknown_schema")
        return b""

    def _fetch(self, schema_id: bytes) -> _Codec | None:
        if len(self._codecs) >= MAX_SCHEMAS:
            self._codecs.clear()
        codec = self._codecs[schema_id] = self._codec(schema_id)
        return codec

    def _codec(self, schema_id: bytes) -> _Codec | None:
        if len(schema_id) == 17:
            path = f"guids/{UUID(bytes=schema_id[1:])}"
        elif len(schema_id) == 5:
            path = f"ids/{int.from_bytes(schema_id[1:])}"
        else:
            return None
        registered = fetch_schema(self._registry, path)
        codec = _codec_for(registered, skim=not self.row_values) if registered else None
        if registered is None:
            self.context.problem = f"The registry has no schema {path}. Is it the producer's?"
        elif codec is None:
            self.context.problem = (
                f"The schema {path} is not self-contained Avro or JSON. Set the connector's "
                "value.converter to the Avro or the JSON converter."
            )
        return codec


def _codec_for(registered: Registered, skim: bool) -> _Codec | None:
    import fastavro

    if registered.schemaType != "AVRO":
        return _Codec(bytes) if registered.schemaType == "JSON" else None
    try:
        written = json.loads(registered.schema, object_hook=_without_dates)
        schema = fastavro.parse_schema(written)
    except Exception:  # as above
        return None
    read, encode = fastavro.schemaless_reader, msgspec.json.encode
    return _Codec(
        lambda payload: encode(read(BytesIO(payload), schema, None)), written if skim else None
    )


def _without_dates(node: dict[str, Any]) -> dict[str, Any]:
    """Leaves times as numbers, since a database's may be beyond Python's, such as infinity."""
    if node.get("logicalType") != "decimal":
        node.pop("logicalType", None)
    return node
