"""What to search for, and the series that fit it."""

import sqlite3
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from typing import get_args

from msgspec import Struct

from monitor.history.rows import MAX_CACHED, decode_actions
from monitor.policies.breaches import fits_action
from monitor.policies.matchers import CONNECTION_FIELDS, parse_matchers, value_matches
from monitor.policies.settings import Condition
from monitor.records.errors import TxmonError
from monitor.records.event import ErrorClass, Kind

ACTION_FIELDS = ("table", "operation", "risk")  # matched as in a policy
SEARCH_FIELDS = (*CONNECTION_FIELDS, *ACTION_FIELDS, "shape", "kind", "error", "session")
MAX_PATTERN = 5000

_CHOICES = {"kind": get_args(Kind), "error": get_args(ErrorClass)}


class Query(Struct, frozen=True):
    """Every field must fit one of its patterns. `until` is exclusive."""

    patterns: dict[str, tuple[str, ...]] = {}
    since: datetime | None = None
    until: datetime | None = None

    @property
    def milliseconds(self) -> tuple[int, int]:
        return (
            round(self.since.timestamp() * 1000) if self.since else 0,
            round(self.until.timestamp() * 1000) if self.until else 2**62,
        )


def parse_query(
    terms: Iterable[str], since: datetime | None = None, until: datetime | None = None
) -> Query:
    """From terms such as "user=etl". A field that is given twice may fit either pattern."""
    patterns: dict[str, tuple[str, ...]] = {}
    for field, pattern in parse_matchers(terms, SEARCH_FIELDS):
        if len(pattern) > MAX_PATTERN:
            raise TxmonError(f"The pattern for {field} is over {MAX_PATTERN:,} characters long.")
        choices = _CHOICES.get(field)
        if choices and not any(value_matches(field, pattern, it) for it in choices):
            raise TxmonError(f"There is no {field} {pattern!r}. Use one of: {', '.join(choices)}.")
        patterns[field] = (*patterns.get(field, ()), pattern)
    query = Query(patterns, since, until)
    _action_condition(query)
    return query


def select_series(database: sqlite3.Connection, query: Query) -> int | None:
    """Fill the table `wanted` with the series that fit, and count them. None if all do."""
    patterns, condition = query.patterns, _action_condition(query)

    @lru_cache(MAX_CACHED)
    def fits(field: str, value: str | None) -> bool:
        if field == "actions":
            return any(fits_action(condition, action) for action in decode_actions(value or "[]"))
        return any(value_matches(field, pattern, value) for pattern in patterns[field])

    def test(field: str) -> str:
        return f"fits('{field}', {field})"

    database.create_function("fits", 2, fits)
    shapes = [_shape_test(database, it) for it in patterns.get("shape", ())]
    on_origin = [test(field) for field in CONNECTION_FIELDS if field in patterns]
    on_shape = [test("kind")] * ("kind" in patterns)
    on_shape += [test("actions")] * any(field in patterns for field in ACTION_FIELDS)
    on_shape += [f"({' OR '.join(sql for sql, _ in shapes)})"] * bool(shapes)
    tests = [
        f"{column} IN (SELECT id FROM {column}s WHERE {' AND '.join(parts)})"
        for column, parts in (("origin", on_origin), ("shape", on_shape))
        if parts
    ]
    tests += [f"error IS NOT NULL AND {test('error')}"] * ("error" in patterns)
    if not tests:
        return None
    database.execute("CREATE TEMP TABLE wanted (id INTEGER PRIMARY KEY)")
    return database.execute(
        f"INSERT INTO wanted SELECT id FROM series NOT INDEXED WHERE {' AND '.join(tests)}",
        [value for _, value in shapes],
    ).rowcount


def _shape_test(database: sqlite3.Connection, pattern: str) -> tuple[str, str]:
    """Only * is special, as SQL is full of ? and [. A shape that was pasted whole means itself."""
    if database.execute("SELECT * FROM shapes WHERE shape = ?", (pattern,)).fetchone():
        return "shape = ?", pattern
    escaped = pattern.translate({ord(it): f"\\{it}" for it in "\\%_"})
    return r"shape LIKE ? ESCAPE '\'", escaped.replace("*", "%")


def _action_condition(query: Query) -> Condition:
    table, operation, risk = (query.patterns.get(field, ()) for field in ACTION_FIELDS)
    try:
        return Condition(table=table, operation=operation, risk=risk)
    except ValueError as error:
        raise TxmonError(f"That {error}.") from None
