"""Writes the recorder's batches to the history tables. It never commits."""

import sqlite3
import time
from collections import Counter
from collections.abc import Hashable
from hashlib import blake2b
from operator import itemgetter

from msgspec import json

from monitor.policies.actions import actions_of
from monitor.records.event import Event
from monitor.records.history import HOUR, GapReason, HistoryBatch, SeriesKey, Span, series_key

MAX_CACHED_IDS = 50_000
# In an hour. Past these, events are still counted, but under OVERFLOW.
MAX_NEW_SHAPES = 5000  # for each account, and as many again with a risk
MAX_NEW_ORIGINS = 5000  # for each server, and as many again for failed logins
OVERFLOW = "(too many to list)"

_MERGE = """DO UPDATE SET count = count + excluded.count,
    rows = coalesce(rows + excluded.rows, rows, excluded.rows),
    first = min(first, excluded.first), last = max(last, excluded.last)"""


def _milliseconds(seconds: str) -> str:
    """SQL. Rounded down, so that no event leaves its hour, but not for a float's error."""
    return f"CAST({seconds} * 1000 + 0.0005 AS INTEGER)"


_ADD_COUNT = f"""INSERT INTO counts VALUES (?2, ?1, ?3, ?4,
    {_milliseconds("?5")} - ?2 * {HOUR * 1000}, {_milliseconds("?6")} - ?2 * {HOUR * 1000})
    ON CONFLICT (hour, series) {_MERGE}"""
_ADD_EVENT = f"INSERT INTO events VALUES (NULL, {_milliseconds('?')}, ?, ?, ?, ?)"
_ADD_EVIDENCE = f"""INSERT INTO evidence
    VALUES (?1, ?2, ?3, 1, ?4, {_milliseconds("?5")}, {_milliseconds("?5")})
    ON CONFLICT (incident, series, session) {_MERGE}"""


class HistoryWriter:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.lost: Counter[GapReason] = Counter()  # events, since the start
        self._database = connection
        self._series: dict[SeriesKey, int] = {}
        self._ids: dict[Hashable, int] = {}  # of origins and shapes
        self._added: Counter[Hashable] = Counter()

    def clear_cache(self) -> None:
        """After a rollback or a deletion, an id may no longer exist."""
        self._series.clear()
        self._ids.clear()

    def write(self, batch: HistoryBatch) -> None:
        if len(self._series) + len(self._ids) > MAX_CACHED_IDS:
            self.clear_cache()
        if len(self._added) > MAX_CACHED_IDS:
            self._added.clear()
        database, cached, series_id = self._database, self._series.get, self._series_id
        for server, span in batch.spans.items():
            self._advance(server, span)
        for hour, counts in batch.counts.items():
            overflow: Counter[str] = Counter()
            rows = [
                (
                    cached(key) or series_id(it.sample, overflow, it.count),
                    hour,
                    it.count,
                    it.rows,
                    it.first,
                    it.last,
                )
                for key, it in counts.items()
            ]
            rows.sort(key=itemgetter(0))  # which packs the pages
            database.executemany(_ADD_COUNT, rows)
            database.execute(
                "INSERT INTO hours (hour, stored_at) VALUES (?1, ?2)"
                " ON CONFLICT (hour) DO UPDATE SET stored_at = ?2, revision = revision + 1",
                (hour, time.time()),
            )
            for server, events in overflow.items():
                self._add_gap(server, "flood", hour, hour, events)
        database.executemany(
            _ADD_EVENT,
            [(it.time, series_id(it), it.session, it.rows, it.duration_ms) for it in batch.events],
        )
        database.executemany(
            _ADD_EVIDENCE,
            [(id, series_id(it), session, it.rows, it.time) for id, session, it in batch.evidence],
        )

    def skip(self, batch: HistoryBatch) -> None:
        """Write only that there was no room for it."""
        for server, span in batch.spans.items():
            self._advance(server, span)
            self._add_gap(server, "disk", span.first_hour, span.last_hour, span.stop - span.start)

    def _advance(self, server: str, span: Span) -> None:
        query = "SELECT events, last_hour FROM coverage WHERE server = ?"
        events, last_hour = self._database.execute(query, (server,)).fetchone() or (0, None)
        if span.start > events:
            missed = span.start - events
            self._add_gap(server, "elsewhere", last_hour or 0, span.first_hour, missed)
        self._database.execute(
            "REPLACE INTO coverage VALUES (?, ?, ?, NULL)", (server, span.stop, span.last_hour)
        )

    def _add_gap(self, server: str, reason: GapReason, first: int, last: int, events: int) -> None:
        self._database.execute(
            "INSERT INTO gaps VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (server, reason, first_hour, last_hour)"
            " DO UPDATE SET events = events + excluded.events",
            (server, reason, first, last, events),
        )
        self.lost[reason] += events

    def _series_id(self, event: Event, overflow: Counter[str] | None = None, count: int = 1) -> int:
        key = series_key(event)
        if id := self._series.get(key):
            return id
        origin = self._origin_id(event)
        shape = self._shape_id(event, event.user if origin else OVERFLOW)
        id = self._find_or_add_series(
            origin or self._overflow_origin_id(event),
            shape or self._overflow_shape_id(event),
            event.error,
        )
        if origin and shape:
            self._series[key] = id
        elif overflow is not None:
            overflow[event.server] += count
        return id

    def _find_or_add_series(self, *values: object) -> int:
        query = "SELECT id FROM series WHERE origin = ? AND shape = ? AND error IS ?"
        return self._find(query, values) or self._insert("series", values)

    def _origin_id(self, event: Event) -> int | None:
        values = (event.server, event.user, event.client, event.application, event.database)
        failed_login = event.kind == "login" and event.error is not None
        quota = ("origins", event.server, event.time // HOUR, failed_login)
        return self._intern_origin(values, quota)

    def _overflow_origin_id(self, event: Event) -> int | None:
        """An account that is known keeps its name."""
        query = "SELECT id FROM origins WHERE server = ? AND user IS ?"
        user = event.user if self._find(query, (event.server, event.user)) else OVERFLOW
        return self._intern_origin((event.server, user, OVERFLOW, None, None))

    def _intern_origin(self, values: tuple[str | None, ...], quota: Hashable = None) -> int | None:
        query = (
            "SELECT id FROM origins WHERE server = ?"
            " AND user IS ? AND client IS ? AND application IS ? AND database IS ?"
        )
        id = self._ids.get(values) or self._find(query, values)
        if id or self._spend(quota, MAX_NEW_ORIGINS):
            id = self._ids[values] = id or self._insert("origins", values)
        return id

    def _shape_id(self, event: Event, user: str | None) -> int | None:
        quota = ("shapes", event.server, event.time // HOUR, user, bool(event.analysis.risks))
        return self._intern_shape(event, event.shape, quota)

    def _overflow_shape_id(self, event: Event) -> int | None:
        """Without its text, a statement still says what it did to which tables."""
        quota = ("actions", event.server, event.time // HOUR)
        unknown = Event(event.time, event.kind, event.server)
        return self._intern_shape(event, OVERFLOW, quota) or self._intern_shape(unknown, OVERFLOW)

    def _intern_shape(self, event: Event, shape: str | None, quota: Hashable = None) -> int | None:
        key = (event.kind, event.operation, event.tables, event.analysis, shape)
        if id := self._ids.get(key):
            return id
        tables, actions = (json.encode(it).decode() for it in (event.tables, actions_of(event)))
        values = (event.kind, event.operation, tables, actions, shape)
        digest = blake2b(json.encode(values), digest_size=12).digest()
        id = self._find("SELECT id FROM shapes WHERE digest = ?", (digest,))
        if id or self._spend(quota, MAX_NEW_SHAPES):
            id = self._ids[key] = id or self._insert("shapes", (digest, *values))
        return id

    def _spend(self, quota: Hashable, limit: int) -> bool:
        self._added[quota] += 1
        return quota is None or self._added[quota] <= limit

    def _find(self, query: str, values: tuple[object, ...]) -> int | None:
        row = self._database.execute(query, values).fetchone()
        return row[0] if row else None

    def _insert(self, table: str, values: tuple[object, ...]) -> int:
        query = f"INSERT INTO {table} VALUES (NULL{', ?' * len(values)})"
        return self._database.execute(query, values).lastrowid or 0
