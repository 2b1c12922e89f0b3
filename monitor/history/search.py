"""Who did what: hourly counts, single events, and totals by field."""

import sqlite3
from collections.abc import Generator, Iterator, Sequence
from datetime import datetime
from itertools import product, starmap
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from monitor.history.query import Query, select_series
from monitor.history.rows import HistoryRow, RowBuilder
from monitor.records.errors import TxmonError
from monitor.records.history import HOUR
from monitor.store import Store

GROUP_FIELDS = (
    *("server", "database", "user", "client", "application"),
    *("table", "operation", "risk", "shape", "kind", "error"),
)
MAX_LOOKUPS = 500  # for more series than this, reading an hour whole is quicker
HOUR_MS = HOUR * 1000

_OVERLAPS = f"hour * {HOUR_MS} + last >= :since AND hour * {HOUR_MS} + first < :until"


class Total(Struct):
    """All events that agree in some fields."""

    values: dict[str, str | None]
    time: datetime  # of the first
    last_time: datetime
    count: int = 0
    rows: int | None = None

    def as_record(self) -> dict[str, object]:
        """Flat, so that its fields have the names that they have in a row."""
        fields = asdict(self)
        return {**fields.pop("values"), **fields}


def search(store: Store, query: Query, *, newest_first: bool = False) -> Generator[HistoryRow]:
    """A row for each hour, origin and shape. These cover every event.

    A row that lies partly in the period is given whole, so counts are exact for whole hours.
    """
    with store.reading() as database:
        wanted, builder = _series_test(database, query), RowBuilder(database)
        select = (
            f"SELECT series, hour * {HOUR_MS} + first, hour * {HOUR_MS} + last, count, rows"
            f" FROM counts WHERE hour = :hour AND {wanted} AND {_OVERLAPS}"
            f" ORDER BY first {'DESC' * newest_first}, series"
        )
        since, until = query.milliseconds
        for hour in sorted(_hours(database, query), reverse=newest_first):
            found = database.execute(select, {"hour": hour, "since": since, "until": until})
            yield from starmap(builder.build, found)


def search_events(
    store: Store, query: Query, *, newest_first: bool = False
) -> Generator[HistoryRow]:
    """A row for each event that was also kept singly, with its session."""
    with store.reading() as database:
        sessions = query.patterns.get("session", ())
        tests = ["time >= ?", "time < ?"]
        tests += ["series IN wanted"] * (select_series(database, query) is not None)
        tests += [f"({' OR '.join(['session GLOB ?'] * len(sessions))})"] * bool(sessions)
        order = "DESC" * newest_first
        found = database.execute(
            "SELECT series, time, time, 1, rows, session, duration_ms FROM events"
            f" WHERE {' AND '.join(tests)} ORDER BY time {order}, id {order}",
            (*query.milliseconds, *sessions),
        )
        yield from starmap(RowBuilder(database).build, found)


def search_totals(store: Store, query: Query, fields: Sequence[str]) -> list[Total]:
    """The largest first. An event counts once for each of its tables or risks."""
    if unknown := [it for it in fields if it not in GROUP_FIELDS]:
        raise TxmonError(f"Cannot total by {unknown[0]!r}. Use: {', '.join(GROUP_FIELDS)}.")
    totals: dict[tuple[str | None, ...], Total] = {}
    for row in _series_totals(store, query):
        for key in product(*(_values(row, field) for field in fields)):
            if key not in totals:
                totals[key] = Total(dict(zip(fields, key, strict=True)), row.time, row.last_time)
            total = totals[key]
            total.time = min(total.time, row.time)
            total.last_time = max(total.last_time, row.last_time)
            total.count += row.count
            if row.rows is not None:
                total.rows = (total.rows or 0) + row.rows
    return sorted(totals.values(), key=lambda it: -it.count)


def _series_totals(store: Store, query: Query) -> Iterator[HistoryRow]:
    """GROUP BY would first sort every hour's rows in memory, and take three times as long."""
    with store.reading() as database:
        since, until = query.milliseconds
        database.execute(
            "CREATE TEMP TABLE totals (series INTEGER PRIMARY KEY, first, last, count, rows)"
        )
        database.execute(
            f"INSERT INTO totals SELECT series, hour * {HOUR_MS} + first, hour * {HOUR_MS} + last,"
            " count, rows FROM counts WHERE hour IN (SELECT hour FROM hours"
            f" WHERE hour BETWEEN :since / {HOUR_MS} AND :until / {HOUR_MS})"
            f" AND {_series_test(database, query)} AND {_OVERLAPS} ORDER BY hour"
            " ON CONFLICT (series) DO UPDATE"
            " SET last = excluded.last, count = count + excluded.count,"
            " rows = coalesce(rows + excluded.rows, rows, excluded.rows)",
            {"since": since, "until": until},
        )
        yield from starmap(RowBuilder(database).build, database.execute("SELECT * FROM totals"))


def _values(row: HistoryRow, field: str) -> Sequence[Any]:
    if field in ("table", "risk"):
        return getattr(row, f"{field}s") or [None]
    return [row.text if field == "shape" else getattr(row, field)]


def _series_test(database: sqlite3.Connection, query: Query) -> str:
    if "session" in query.patterns:
        raise TxmonError("Only single events have a session, so it cannot be counted or totalled.")
    series = select_series(database, query)
    if series is None:
        return "TRUE"
    return "series IN wanted" if series <= MAX_LOOKUPS else "+series IN wanted"


def _hours(database: sqlite3.Connection, query: Query) -> list[int]:
    bounds = [it // HOUR_MS for it in query.milliseconds]
    found = database.execute("SELECT hour FROM hours WHERE hour BETWEEN ? AND ?", bounds)
    return [hour for (hour,) in found]
