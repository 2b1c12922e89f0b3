"""txmon's own event JSON, which `txmon events` writes and any program may."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, TypeVar, get_args

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import astuple

from monitor.formats.jsonlines import UNREADABLE, decoded
from monitor.formats.parser import MAX_NAME, Context, Parser
from monitor.formats.quoting import in_any_dialect
from monitor.records.batch import Batch
from monitor.records.event import MAX_ROWS, ErrorClass, Event, Kind
from monitor.sql import POSTGRES
from monitor.sql.meaning import MAX_TABLES
from monitor.sql.shape import without_misquoted_values

MAX_FIELDS = 128
MAX_COLUMNS = 4096  # the most that a MySQL table can have

V = TypeVar("V")

_TOO_MANY_FIELDS = (
    f"Only the first {MAX_FIELDS} names in `labels` and `numbers` are judged, and none over "
    f"{MAX_NAME} characters. Put what varies in the values."
)
_ERRORS: dict[str | None, ErrorClass | None] = {name: name for name in get_args(ErrorClass)}
_ERRORS |= {None: None, "": None}


class _Line(Struct, gc=False):
    """An Event, field for field, as forgiving as other writers need it to be."""

    time: datetime | float
    kind: Kind
    server: str | None = None
    session: str | int | None = None
    transaction: str | int | None = None
    user: str | None = None
    client: str | None = None
    application: str | None = None
    database: str | None = None
    operation: str | None = None
    tables: tuple[str, ...] | None = None
    shape: str | None = None
    duration_ms: Annotated[float, Meta(ge=0, le=1e15)] | None = None
    rows: Annotated[int, Meta(ge=0, le=MAX_ROWS)] | None = None
    error: str | None = None
    columns: tuple[str, ...] | None = None
    labels: dict[str, str] | None = None
    numbers: dict[str, float] | None = None
    pooler: str | UnsetType | None = UNSET  # txmon always writes it


_DECODER = msgspec.json.Decoder(_Line, strict=False)
_ENCODER = msgspec.json.Encoder()
_LAST_TIME = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


def encoded(events: Iterable[Event]) -> bytes:
    """JSON Lines, with times in ISO 8601."""
    lines = [_Line(*astuple(event)[: len(_Line.__struct_fields__)]) for event in events]
    for line in lines:
        assert not isinstance(line.time, datetime)
        line.time = datetime.fromtimestamp(min(max(line.time, 0), _LAST_TIME), UTC)
    return _ENCODER.encode_lines(lines)


class Events(Parser):
    def __init__(self, context: Context, state: bytes | None = None) -> None:
        self._context = context
        self._fields = msgspec.msgpack.decode(state, type=set[str]) if state else set()
        self._left_fields_out = False

    @staticmethod
    def recognises(record: bytes) -> bool:
        try:
            _DECODER.decode(record)
        except UNREADABLE:
            return False
        return True

    def read(self, batch: Batch) -> list[Event]:
        context, events = self._context, []
        for position, line in decoded(batch, _DECODER, context):
            time = context.clock.local(line.time) if isinstance(line.time, datetime) else line.time
            if not 0 <= time <= _LAST_TIME:
                context.reject(position, "bad_time")
                continue
            event = Event(
                time,
                line.kind,
                context.server_named(line.server),
                None if line.session is None else str(line.session)[:MAX_NAME],
                None if line.transaction is None else str(line.transaction)[:MAX_NAME],
                line.user and line.user[:MAX_NAME],
                line.client and line.client[:MAX_NAME],
                line.application and line.application[:MAX_NAME],
                line.database and line.database[:MAX_NAME],
                line.operation and line.operation[:MAX_NAME].upper(),
                _names(line.tables, MAX_TABLES) if line.tables else (),
                None,
                line.duration_ms,
                line.rows,
                _ERRORS.get(line.error, "other"),
                _names(line.columns, MAX_COLUMNS) if line.columns else (),
                line.labels and self._limited({k: v[:MAX_NAME] for k, v in line.labels.items()}),
                line.numbers and self._limited(line.numbers),
                line.pooler[:MAX_NAME] if line.pooler else None,
            )
            if line.shape:
                _shape(event, line.shape, ours=line.pooler is not UNSET)
            events.append(event)
        return events

    def _limited(self, fields: dict[str, V]) -> dict[str, V] | None:
        """Each name is learned apart, so a writer that makes names up would fill the memory."""
        if self._fields.issuperset(fields):
            return fields
        for name in fields:
            if len(self._fields) < MAX_FIELDS and len(name) <= MAX_NAME:
                self._fields.add(name)
        kept = {name: value for name, value in fields.items() if name in self._fields}
        self._left_fields_out |= len(kept) < len(fields)
        return kept or None

    def snapshot(self) -> bytes:
        return msgspec.msgpack.encode(sorted(self._fields))

    def blind_spots(self) -> list[str]:
        return [_TOO_MANY_FIELDS] * self._left_fields_out


def _names(names: tuple[str, ...], most: int) -> tuple[str, ...]:
    if len(names) <= most and len("".join(names)) <= MAX_NAME:
        return names
    return tuple(name[:MAX_NAME] for name in names[:most])


def _shape(event: Event, text: str, ours: bool) -> None:
    """Another writer's shape may be plain SQL, so it is shaped again."""
    statement = in_any_dialect(text)
    event.shape = statement.shape
    # In a shape of ours double quotes hold names, but another writer may have copied our fields.
    if ours and event.shape != text and _is_postgres_shape(text):
        event.shape = text
    if event.operation is None and not event.tables:
        event.operation, event.tables = statement.operation, statement.tables


def _is_postgres_shape(text: str) -> bool:
    return POSTGRES.statement(text).shape == text and without_misquoted_values(text) == text
