"""Sums the hourly counts. Past days are summed ahead, once by origin and once by shape."""

import sqlite3
from typing import Literal, get_args

from msgspec import json

from monitor.history.rows import FIRST, HOUR_MS, LAST
from monitor.store import Store
from monitor.store.history import MERGE_COUNTS

Side = Literal["origin", "shape"]

DAY_MS = 24 * HOUR_MS
COLUMNS = "origin, shape, first, last, count, rows"  # the arguments of `RowBuilder.build`

# A day's sums hold until one of its hours is written again.
_REVISIONS = "SELECT hour / 24 AS day, sum(revision) AS revision FROM hours GROUP BY 1"
_LISTED = "(SELECT value FROM json_each(:listed))"


class Sums:
    """A temporary table, with a row for each origin, each shape, or with no `side` each pair.

    In a row for an origin the shape is any one of its shapes, and the other way round.
    """

    def __init__(self, database: sqlite3.Connection, side: Side | None) -> None:
        self._database, self._side = database, side
        self._key = side or "origin << 32 | shape"
        database.execute("DROP TABLE IF EXISTS temp.sums")
        database.execute(f"CREATE TEMP TABLE sums (key INTEGER PRIMARY KEY, {COLUMNS})")

    def add_hours(self, hours: list[int], test: str = "TRUE", **values: int) -> None:
        sums, group = f"{FIRST}, {LAST}, count, rows", ""
        # Only a grouping in the order of the primary key needs no sort of every row in memory.
        if self._side == "origin":
            sums, group = (
                f"min({FIRST}), max({LAST}), sum(count), sum(rows)",
                "GROUP BY hour, origin",
            )
        source = f"origin, shape, {sums} FROM counts WHERE hour IN {_LISTED} AND {test} {group}"
        self._add(source, hours, values)

    def add_days(self, days: set[int], test: str) -> None:
        """Some of the `summed_days`. The test may look only at this side."""
        source = f"{COLUMNS} FROM daily WHERE day IN {_LISTED} AND side = '{self._side}' AND {test}"
        self._add(source, sorted(days), {})

    def rows(self) -> sqlite3.Cursor:
        return self._database.execute(f"SELECT {COLUMNS} FROM sums")

    def _add(self, source: str, listed: list[int], values: dict[str, int]) -> None:
        self._database.execute(
            f"INSERT INTO sums SELECT {self._key}, {source} ON CONFLICT (key) {MERGE_COUNTS}",
            {**values, "listed": json.encode(listed).decode()},
        )


def summed_days(database: sqlite3.Connection, since: int, until: int) -> set[int]:
    """Those that lie wholly within these milliseconds."""
    found = database.execute(f"SELECT day FROM days NATURAL JOIN ({_REVISIONS})")
    return {day for (day,) in found if since <= day * DAY_MS <= until - DAY_MS}


def sum_past_days(store: Store) -> None:
    """Each is summed on a connection of its own, so that no checkpoint waits for it."""
    with store.reading() as database:
        due = database.execute(
            f"SELECT * FROM ({_REVISIONS}) WHERE day < (SELECT max(hour) / 24 FROM hours)"
            " EXCEPT SELECT day, revision FROM days"
        ).fetchall()
    for day, revision in due:
        if not store.has_room():
            return
        rows: list[tuple[object, ...]] = []
        with store.reading() as database:
            for side in get_args(Side):
                sums = Sums(database, side)
                sums.add_hours(list(range(day * 24, (day + 1) * 24)))
                rows += [(day, side, *row) for row in sums.rows()]
        with store.transaction() as database:
            database.execute("DELETE FROM daily WHERE day = ?", (day,))
            database.executemany("INSERT INTO daily VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
            database.execute("REPLACE INTO days VALUES (?, ?)", (day, revision))
