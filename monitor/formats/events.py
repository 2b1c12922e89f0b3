"""txmon's own event JSON, which `txmon events` writes and any program may."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, TypeVar, get_args

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import astuple

from monitor.formats.jsonlines import UNREADABLE, decode_records
from monitor.formats.parser import MAX_NAME, Context, Parser
from monitor.formats.quoting import in_any_dialect, reshaped
from monitor.records.analysis import (
    MAX_ACCESSES,
    MAX_ITEMS,
    Access,
    Analysis,
    Ending,
    Risk,
    Verb,
    distinct_risks,
    of_operation,
)
from monitor.records.batch import Batch
from monitor.records.event import MAX_ROWS, ErrorClass, Event, Kind
from monitor.records.risks import RISKS
from monitor.sql import MYSQL, ORACLE, POSTGRES, SQL_SERVER, redact
from monitor.sql.redaction import redacted
from monitor.sql.statement import MAX_TABLES

MAX_FIELDS = 128
MAX_COLUMNS = 4096  # the most that a MySQL table can have

V = TypeVar("V")

_TOO_MANY_FIELDS = (
    f"Only the first {MAX_FIELDS} names in `labels` and `numbers` are judged, and none over "
    f"{MAX_NAME} characters. Put what varies in the values."
)
_ERRORS: dict[str | None, ErrorClass | None] = {name: name for name in get_args(ErrorClass)}
_ERRORS |= {None: None, "": None}


_Name = Annotated[str, Meta(max_length=2 * MAX_NAME)]


class _AccessJson(Struct, frozen=True, gc=False):
    verb: Verb
    table: _Name
    filtered: bool = True


class _RiskJson(Struct, frozen=True, gc=False, omit_defaults=True):
    name: str
    table: _Name | None = None
    detail: _Name | None = None
    statement: str | None = None


class _AnalysisJson(Struct, frozen=True, gc=False, omit_defaults=True):
    """An Analysis, field for field, with names for the parts that saved state keeps as arrays."""

    accesses: tuple[_AccessJson, ...] = ()
    risks: tuple[_RiskJson, ...] = ()
    statements: Annotated[int, Meta(ge=0, le=MAX_ROWS)] = 1
    creates: Annotated[tuple[_Name, ...], Meta(max_length=MAX_ITEMS)] = ()
    ends: Ending | None = None
    stem: _Name | None = None
    extended: bool = False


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
    analysis: _AnalysisJson | None = None
    outcome_logged: bool = True
    blocker: str | None = None


_DECODER = msgspec.json.Decoder(_Line, strict=False)
_ENCODER = msgspec.json.Encoder()
_LAST_TIME = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


def encode_events(events: Iterable[Event]) -> bytes:
    """JSON Lines, with times in ISO 8601."""
    return _ENCODER.encode_lines(map(_line, events))


def _line(event: Event) -> _Line:
    line = _Line(*astuple(event))
    line.time = datetime.fromtimestamp(min(max(event.time, 0), _LAST_TIME), UTC)
    line.analysis = _written_analysis(event.analysis)
    return line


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
        for position, line in decode_records(batch, _DECODER, context):
            time = line.time
            if isinstance(time, datetime):
                time = context.timestamps.local(time)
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
                outcome_logged=line.outcome_logged,
                blocker=line.blocker and line.blocker[:MAX_NAME],
            )
            _describe(event, line)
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


def _describe(event: Event, line: _Line) -> None:
    """Another writer's shape may be plain SQL, so every shape is shaped again."""
    if line.analysis:
        event.shape = line.shape and _trusted_shape(line.shape)
        event.analysis = _read_analysis(line.analysis)
    elif line.shape:
        # In a shape of ours double quotes hold names, but another writer may copy our fields.
        is_ours = line.pooler is not UNSET and not _may_quote_values(line.shape)
        statement = reshaped(line.shape) if is_ours else in_any_dialect(line.shape)
        event.shape, event.analysis = statement.shape, statement.analysis
        if event.operation is None and not event.tables:
            event.operation, event.tables = statement.operation, statement.tables
        redact(event)
    elif event.kind != "server":
        event.analysis = of_operation(event.operation, event.tables)


@lru_cache(maxsize=2048)
def _may_quote_values(text: str) -> bool:
    statement = reshaped(text)
    return "'" in text or redacted(statement, parsed=True).shape.count('"') < text.count('"')


def _trusted_shape(text: str) -> str:
    """Only txmon writes an analysis, so the text is kept if some dialect finds no literal in it."""
    for dialect in (POSTGRES, MYSQL, SQL_SERVER, ORACLE):
        if dialect.statement(text).shape == text:
            return text
    return in_any_dialect(text).shape


@lru_cache(maxsize=4096)
def _written_analysis(analysis: Analysis) -> _AnalysisJson:
    accesses = tuple(_AccessJson(*astuple(access)) for access in analysis.accesses)
    risks = tuple(_RiskJson(*astuple(risk)) for risk in analysis.risks)
    return _AnalysisJson(accesses, risks, *astuple(analysis)[2:])


@lru_cache(maxsize=4096)
def _read_analysis(written: _AnalysisJson) -> Analysis:
    """A risk that a later release has added is passed over."""
    accesses = tuple(Access(*astuple(access)) for access in written.accesses[:MAX_ACCESSES])
    risks = distinct_risks(
        Risk(it.name, it.table, it.detail, it.statement and _trusted_shape(it.statement))
        for it in written.risks
        if it.name in RISKS
    )
    return Analysis(accesses, risks, *astuple(written)[2:])
