"""Who did what: hourly counts, single events, and totals by field."""

import sqlite3
from collections.abc import Generator, Iterator, Sequence
from datetime import datetime
from itertools import product, starmap
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from monitor.history.query import SEARCH_FIELDS, Query, row_filter
from monitor.history.rows import (
    COUNT_COLUMNS,
    EVENT_COLUMNS,
    FIRST,
    HOUR_MS,
    LAST,
    HistoryRow,
    RowBuilder,
)
from monitor.history.sums import Side, Sums, summed_days
from monitor.policies.matchers import CONNECTION_FIELDS
from monitor.records.errors import TxmonError
from monitor.store import Store

GROUP_FIELDS = tuple(it for it in SEARCH_FIELDS if it != "session")

_OVERLAPS = f"{LAST} >= :since AND {FIRST} < :until"
_HOURS = f"SELECT hour FROM hours WHERE hour BETWEEN :since / {HOUR_MS} AND :until / {HOUR_MS}"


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
        builder, period = RowBuilder(database), _period(query)
        order = "DESC" if newest_first else "ASC"
        test = _in_period(_count_filter(database, query), query)
        select = (
            f"SELECT {COUNT_COLUMNS} FROM counts WHERE hour = :hour AND {test}"
            f" ORDER BY first {order}"
        )
        for (hour,) in sorted(database.execute(_HOURS, period), reverse=newest_first):
            yield from starmap(builder.build, database.execute(select, period | {"hour": hour}))


def search_events(
    store: Store, query: Query, *, newest_first: bool = False
) -> Generator[HistoryRow]:
    """A row for each event that was also kept singly, with its session."""
    with store.reading() as database:
        sessions = query.patterns.get("session", ())
        tests = ["time >= ?", "time < ?", row_filter(database, query)]
        if sessions:
            tests.append(f"({' OR '.join(['session GLOB ?'] * len(sessions))})")
        order = "DESC" if newest_first else "ASC"
        found = database.execute(
            f"SELECT {EVENT_COLUMNS} FROM events"
            f" WHERE {' AND '.join(tests)} ORDER BY time {order}, id {order}",
            (*query.milliseconds, *sessions),
        )
        yield from starmap(RowBuilder(database).build, found)


def search_totals(store: Store, query: Query, fields: Sequence[str]) -> list[Total]:
    """The largest first. An event counts once for each of its tables or risks."""
    if unknown := [it for it in fields if it not in GROUP_FIELDS]:
        raise TxmonError(f"Cannot total by {unknown[0]!r}. Use: {', '.join(GROUP_FIELDS)}.")
    totals: dict[tuple[str | None, ...], Total] = {}
    for row in _subtotals(store, query, fields):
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


def _subtotals(store: Store, query: Query, fields: Sequence[str]) -> Iterator[HistoryRow]:
    """Summed as far as SQLite can do quickly. Of each row, only `fields` and the sums hold."""
    sides = set(map(_side_of, fields))
    side = sides.pop() if len(sides) == 1 else None
    with store.reading() as database:
        sums, test, period = Sums(database, side), _count_filter(database, query), _period(query)
        is_one_sided = side and all(_side_of(field) == side for field in query.patterns)
        days = summed_days(database, *query.milliseconds) if is_one_sided else set()
        hours = [hour for (hour,) in database.execute(_HOURS, period) if hour // 24 not in days]
        sums.add_days(days, test)
        sums.add_hours(hours, _in_period(test, query), **period)
        yield from starmap(RowBuilder(database).build, sums.rows())


def _side_of(field: str) -> Side:
    return "origin" if field in CONNECTION_FIELDS else "shape"


def _values(row: HistoryRow, field: str) -> Sequence[Any]:
    if field in ("table", "risk"):
        return getattr(row, f"{field}s") or [None]
    return [row.text if field == "shape" else getattr(row, field)]


def _count_filter(database: sqlite3.Connection, query: Query) -> str:
    if "session" in query.patterns:
        raise TxmonError("Only single events have a session, so it cannot be counted or totalled.")
    return row_filter(database, query)


def _in_period(test: str, query: Query) -> str:
    return f"{test} AND {_OVERLAPS}" if query.since or query.until else test


def _period(query: Query) -> dict[str, int]:
    return dict(zip(("since", "until"), query.milliseconds, strict=True))
