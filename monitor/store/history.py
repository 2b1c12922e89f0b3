"""Writes the recorder's batches to the history tables. It never commits."""

import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from operator import itemgetter

from msgspec.structs import replace

from monitor.records.history import GapReason, HistoryBatch, HourlyCount, Span
from monitor.records.units import HOUR
from monitor.store.identifiers import Identifiers

MERGE_COUNTS = """DO UPDATE SET count = count + excluded.count,
    rows = coalesce(rows + excluded.rows, rows, excluded.rows),
    first = min(first, excluded.first), last = max(last, excluded.last)"""


def _milliseconds(seconds: str) -> str:
    """SQL. Rounded down, so that no event leaves its hour, but not for a float's error."""
    return f"CAST({seconds} * 1000 + 0.0005 AS INTEGER)"


_ADD_COUNT = f"""INSERT INTO counts VALUES (?3, ?1, ?2, ?4, ?5,
    {_milliseconds("?6")} - ?3 * {HOUR * 1000}, {_milliseconds("?7")} - ?3 * {HOUR * 1000})
    ON CONFLICT (hour, origin, shape) {MERGE_COUNTS}"""
_ADD_EVENT = f"INSERT INTO events VALUES (NULL, {_milliseconds('?')}, ?, ?, ?, ?, ?)"
_ADD_EVIDENCE = f"""INSERT INTO evidence
    VALUES (?1, ?2, ?3, ?4, 1, ?5, {_milliseconds("?6")}, {_milliseconds("?6")})
    ON CONFLICT (incident, origin, shape, session) {MERGE_COUNTS}"""


class HistoryWriter:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.lost: Counter[GapReason] = Counter()  # events, since the start
        self._database = connection
        self._ids = Identifiers(connection)

    def clear_cache(self) -> None:
        """After a rollback or a deletion, an id may no longer exist."""
        self._ids.clear_cache()

    def write(self, batch: HistoryBatch) -> None:
        self._ids.note_hour(min(batch.counts, default=0))
        for server, span in batch.spans.items():
            self._advance(server, span)
        for hour, counts in batch.counts.items():
            self._write_counts(hour, counts.values())
        ids = self._ids.of
        self._database.executemany(
            _ADD_EVENT,
            [(it.time, *ids(it)[:2], it.session, it.rows, it.duration_ms) for it in batch.events],
        )
        self._database.executemany(
            _ADD_EVIDENCE,
            [(id, *ids(it)[:2], session, it.rows, it.time) for id, session, it in batch.evidence],
        )

    def skip(self, batch: HistoryBatch) -> None:
        """Write only that there was no room for it."""
        for server, span in batch.spans.items():
            self._advance(server, span)
            self._add_gap(server, "disk", span.first_hour, span.last_hour, span.stop - span.start)

    def _write_counts(self, hour: int, counts: Iterable[HourlyCount]) -> None:
        rows, overflow = [], defaultdict[tuple[int, int], list[HourlyCount]](list)
        for it in counts:
            origin, shape, is_exact = self._ids.of(it.sample)
            if is_exact:
                rows.append((origin, shape, hour, it.count, it.rows, it.first, it.last))
            else:
                overflow[origin, shape].append(it)
        for ids, alike in overflow.items():
            it = _summed(alike)
            rows.append((*ids, hour, it.count, it.rows, it.first, it.last))
            self._add_gap(it.sample.server, "flood", hour, hour, it.count)
        rows.sort(key=itemgetter(0, 1))  # which packs the pages
        self._database.executemany(_ADD_COUNT, rows)
        self._database.execute(
            "INSERT INTO hours (hour, stored_at) VALUES (?1, ?2)"
            " ON CONFLICT (hour) DO UPDATE SET stored_at = ?2, revision = revision + 1",
            (hour, time.time()),
        )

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


def _summed(counts: list[HourlyCount]) -> HourlyCount:
    rows = [it.rows for it in counts if it.rows is not None]
    return replace(
        counts[0],
        count=sum(it.count for it in counts),
        rows=sum(rows) if rows else None,
        first=min(it.first for it in counts),
        last=max(it.last for it in counts),
    )
