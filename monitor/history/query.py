"""What to search for, and the origins and shapes that fit it."""

import sqlite3
from collections.abc import Iterable, Sequence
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


def row_filter(database: sqlite3.Connection, query: Query) -> str:
    """SQL that tests a row's `origin` and `shape`. It uses temporary tables of this connection."""
    patterns, condition = query.patterns, _action_condition(query)

    @lru_cache(MAX_CACHED)
    def fits(field: str, value: str | None) -> bool:
        if field == "actions":
            return any(fits_action(condition, action) for action in decode_actions(value or "[]"))
        return any(value_matches(field, pattern, value) for pattern in patterns[field])

    def wanted(column: str, tests: list[str], values: Sequence[str] = ()) -> list[str]:
        if not tests:
            return []
        database.execute(f"CREATE TEMP TABLE wanted_{column}s (id INTEGER PRIMARY KEY)")
        select = f"SELECT id FROM {column}s WHERE {' AND '.join(tests)}"
        database.execute(f"INSERT INTO wanted_{column}s {select}", values)
        return [f"{column} IN wanted_{column}s"]

    database.create_function("fits", 2, fits)
    on_origin = [f"fits('{field}', {field})" for field in CONNECTION_FIELDS if field in patterns]
    texts = [_text_test(database, pattern) for pattern in patterns.get("shape", ())]
    shape_tests = {
        f"({' OR '.join(sql for sql, _ in texts)})": bool(texts),
        "error IS NOT NULL AND fits('error', error)": "error" in patterns,
        "fits('kind', kind)": "kind" in patterns,
        "fits('actions', actions)": any(field in patterns for field in ACTION_FIELDS),
    }
    on_shape = [test for test, applies in shape_tests.items() if applies]
    tests = wanted("origin", on_origin)
    # The + stops SQLite from looking up each shape in each hour; reading the hour is quicker.
    tests += [f"+{it}" for it in wanted("shape", on_shape, [value for _, value in texts])]
    return " AND ".join(tests) or "TRUE"


def _text_test(database: sqlite3.Connection, pattern: str) -> tuple[str, str]:
    """Only * is special, as SQL is full of ? and [. A shape that was pasted whole means itself."""
    if database.execute("SELECT * FROM shapes WHERE text = ?", (pattern,)).fetchone():
        return "text = ?", pattern
    escaped = pattern.translate({ord(it): f"\\{it}" for it in "\\%_"})
    return r"text LIKE ? ESCAPE '\'", escaped.replace("*", "%")


def _action_condition(query: Query) -> Condition:
    table, operation, risk = (query.patterns.get(field, ()) for field in ACTION_FIELDS)
    try:
        return Condition(table=table, operation=operation, risk=risk)
    except ValueError as error:
        raise TxmonError(f"That {error}.") from None
