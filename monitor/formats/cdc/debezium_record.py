"""Debezium's record, and the other forms in which its converters and transforms write it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw, Struct

from monitor.formats.cdc.changes import EpochTime
from monitor.formats.jsonstream import Name

NULL = Raw(b"null")


class ChangeSource(Struct, gc=False):
    """The fields of all the connectors together."""

    connector: Name | None = None
    name: Name | None = None
    ts_ms: EpochTime | None = None
    snapshot: bool | str | None = None
    db: Name | None = None
    schema: Name | None = None
    table: Name | None = None
    collection: Name | None = None  # MongoDB
    txId: int | Name | None = None  # PostgreSQL, Oracle
    commit_lsn: Name | None = None  # SQL Server, Db2
    gtid: Name | None = None  # MySQL, MariaDB
    file: Name | None = None
    pos: int | None = None
    thread: int | Name | None = None
    user_name: Name | None = None  # Oracle


class TransactionBlock(Struct, gc=False):
    id: Name | None = None


class TableChange(Struct, gc=False):
    type: Name = ""


class UpdateDescription(Struct, gc=False):
    updatedFields: str | None = None
    removedFields: list[str] | None = None


class ChangeRecord(Struct, gc=False):
    schema: Raw = NULL
    payload: "ChangeRecord | None" = None
    op: str | None = None
    before: Raw = NULL  # rows are decoded only when they are needed
    after: Raw = NULL
    source: ChangeSource | None = None
    ts_ms: EpochTime | None = None
    transaction: TransactionBlock | None = None
    updateDescription: UpdateDescription | None = None
    ddl: str | None = None
    databaseName: Name | None = None
    tableChanges: list[TableChange] | None = None


class _Wrapper(Struct, gc=False):
    schema: Raw
    payload: dict[str, Any] | None


# The CloudEvents converter puts the source's fields at the top, as text and under other names.
_CloudEvent = msgspec.defstruct(
    "_CloudEvent",
    [
        *((field.name, field.type, None) for field in msgspec.structs.fields(ChangeSource)),
        ("op", str),
        ("data", ChangeRecord | None, None),
    ],
    bases=(ChangeSource,),
    kw_only=True,
    rename=lambda name: name if name == "data" else f"iodebezium{name.replace('_', '')}",
)
# ExtractNewRecordState gives each of them one of two names. Its __ts_ms is the connector's time.
_FLAT_NAMES = {f"__{name}": name for name in ChangeSource.__struct_fields__ if name != "ts_ms"}
_FLAT_NAMES |= {f"__source_{name}": name for name in ChangeSource.__struct_fields__}
_SCHEMA, _PAYLOAD = b'{"schema":', b',"payload":'

_decode = msgspec.json.Decoder(ChangeRecord, strict=False).decode
_decode_cloud_event = msgspec.json.Decoder(_CloudEvent, strict=False).decode
_decode_fields = msgspec.json.Decoder(dict[str, Any]).decode
_decode_wrapper = msgspec.json.Decoder(_Wrapper).decode


def decode_envelope(text: bytes) -> ChangeRecord | None:
    """The record, if the text is Debezium's envelope (bare or with a schema) or a CloudEvent."""
    if not text.startswith(b'{"before"'):
        if text.startswith(_SCHEMA) and (record := _decode_skipping_schema(text)):
            return record
        if text.find(b'"source"') < 0:
            return None
        if text.find(b'"iodebeziumop"') >= 0 and (record := _from_cloud_event(text)):
            return record
    try:
        outer = _decode(text)
    except msgspec.ValidationError:
        return None  # as for a flattened row with a column named source
    record = outer.payload or outer
    if record.source is None or not (record.op or record.databaseName is not None):
        return None
    record.schema = outer.schema
    return record


def _decode_skipping_schema(text: bytes) -> ChangeRecord | None:
    """Leaves the schema unread, as it is most of the text."""
    end = text.rfind(_PAYLOAD + b'{"before":')
    if end < 0 or not text.endswith(b"}"):
        return None
    try:
        record = decode_envelope(text[end + len(_PAYLOAD) : -1])
    except msgspec.DecodeError:
        return None  # a row has those words in it
    if record:
        record.schema = Raw(text[len(_SCHEMA) : end])
    return record


def _from_cloud_event(text: bytes) -> ChangeRecord | None:
    try:
        event: Any = _decode_cloud_event(text)
    except msgspec.ValidationError:
        return None
    data: ChangeRecord = event.data or ChangeRecord()
    record = data.payload or data
    record.op, record.schema, record.source = event.op, data.schema, event
    event.data = None  # avoids a reference cycle
    return record


def fields_of(text: bytes) -> tuple[dict[str, Any] | None, Raw]:
    """Any other message as its plain fields (None if it has none), and its schema."""
    if text.find(b'"payload"') >= 0 and b'"fields"' in text:
        try:
            wrapper = _decode_wrapper(text)
            return wrapper.payload, wrapper.schema
        except msgspec.ValidationError:
            pass
    return _decode_fields(text), NULL


def decode_flattened(
    fields: dict[str, Any], headers: Sequence[tuple[str, bytes]]
) -> ChangeRecord | None:
    """The record behind a flattened row, or None if nothing says what happened to it."""
    marks = fields
    if headers:
        marks = {name: value.decode(errors="replace") for name, value in headers if value} | fields
    op = marks.get("__op")
    if op is None and "__deleted" in marks:
        op = "d" if marks["__deleted"] in ("true", True) else "?"
    if op is None:
        return None
    source = {field: marks[name] for name, field in _flat_names(tuple(marks))}
    known = {"op": op, "source": source, "ts_ms": marks.get("__ts_ms")}
    if "__transaction_id" in marks:
        known["transaction"] = {"id": marks["__transaction_id"]}
    return msgspec.convert(known, ChangeRecord, strict=False)


@lru_cache(maxsize=256)
def _flat_names(columns: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(name, _FLAT_NAMES[name]) for name in columns if name in _FLAT_NAMES]
