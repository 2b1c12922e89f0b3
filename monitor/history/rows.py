"""The record that every question to the history is answered with."""

import sqlite3
from datetime import datetime
from functools import lru_cache
from typing import Any

from msgspec import Struct, json

from monitor.policies.actions import Action
from monitor.records.event import ErrorClass, Kind
from monitor.records.units import HOUR
from monitor.text.words import utc

MAX_CACHED = 20_000
HOUR_MS = HOUR * 1000

# The arguments of `RowBuilder.build`, from each table.
FIRST, LAST = f"hour * {HOUR_MS} + first", f"hour * {HOUR_MS} + last"
COUNT_COLUMNS = f"origin, shape, {FIRST}, {LAST}, count, rows"
EVENT_COLUMNS = "origin, shape, time, time, 1, rows, session, duration_ms"

_decode_tables = json.Decoder(tuple[str, ...]).decode
decode_actions = lru_cache(MAX_CACHED)(json.Decoder(tuple[Action, ...]).decode)


class HistoryRow(Struct, frozen=True, gc=False):
    """One event, or several alike. Encoded as JSON, this is the public record."""

    time: datetime  # of the first
    last_time: datetime
    count: int
    rows: int | None  # their sum; None where the log gives none
    server: str
    user: str | None
    client: str | None
    application: str | None
    database: str | None
    kind: Kind
    operation: str | None
    shape: str | None
    error: ErrorClass | None
    tables: tuple[str, ...]
    risks: tuple[str, ...]
    session: str | None = None  # for a single event, and for an incident's statements
    duration_ms: float | None = None  # for a single event

    @property
    def text(self) -> str:
        """The statement, or what stands for it."""
        if self.kind == "login":
            return "login"
        return self.shape or " ".join([self.operation or self.kind, ", ".join(self.tables)]).strip()


class RowBuilder:
    """Joins the numbers of a row to the origin and the shape that its ids stand for."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._origin = lru_cache(MAX_CACHED)(self._read_origin)
        self._shape = lru_cache(MAX_CACHED)(self._read_shape)

    def build(
        self,
        origin: int,
        shape: int,
        first_ms: int,
        last_ms: int,
        count: int,
        rows: int | None,
        session: str | None = None,
        duration_ms: float | None = None,
    ) -> HistoryRow:
        first = utc(first_ms / 1000)
        last = first if last_ms == first_ms else utc(last_ms / 1000)
        rest: tuple[Any, ...] = (
            *self._origin(origin),
            *self._shape(shape),
            session or None,
            duration_ms,
        )
        return HistoryRow(first, last, count, rows, *rest)

    def _read_origin(self, id: int) -> tuple[Any, ...]:
        query = "SELECT server, user, client, application, database FROM origins WHERE id = ?"
        return tuple(self._database.execute(query, (id,)).fetchone())

    def _read_shape(self, id: int) -> tuple[Any, ...]:
        query = "SELECT kind, operation, text, error, tables, actions FROM shapes WHERE id = ?"
        *plain, tables, actions = self._database.execute(query, (id,)).fetchone()
        risks = dict.fromkeys(risk for action in decode_actions(actions) for risk in action.risks)
        return (*plain, _decode_tables(tables), tuple(risks))
