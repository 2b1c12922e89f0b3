"""What a message's SQL does, worked out once from its tokens, before its shape is cut."""

from collections.abc import Iterable, Sized
from functools import lru_cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

Verb = Literal["read", "insert", "update", "delete", "call"]
Ending = Literal["commit", "rollback"]

MAX_ITEMS = 64  # in a list that no policy depends on, such as of created tables
MAX_ACCESSES = 1000
MAX_RISKS = 1000  # of one name


class Access(Struct, frozen=True, array_like=True, gc=False):
    """One use of a table's rows, or one call of a function or procedure that is not built in."""

    verb: Verb
    table: str  # spelled as in `Event.tables`; for a call, the routine
    filtered: bool = True  # False only where the text shows that every row is meant


class Risk(Struct, frozen=True, array_like=True, gc=False):
    """One dangerous thing that a statement does."""

    name: str  # a key of `RISKS`
    table: str | None = None
    detail: str | None = None  # a keyword or a name, never a value: "SUPERUSER", "pgaudit.log"
    statement: str | None = None  # its own shape, where the event's shape says more or less


class Analysis(Struct, frozen=True, cache_hash=True, gc=False, omit_defaults=True):
    """Covers every statement of a message. The server's own catalog is left out of `accesses`."""

    accesses: tuple[Access, ...] = ()
    risks: tuple[Risk, ...] = ()
    statements: int = 1
    creates: tuple[str, ...] = ()  # tables that it makes, and that did not exist
    ends: Ending | None = None  # "rollback" only if nothing in the message outlasts it
    # A digest of the statement up to the first value in its filter, and whether more than plain
    # conditions follow. Injected SQL keeps the stem of the query that it was added to.
    stem: str | None = None
    extended: bool = False


NO_SQL = Analysis()
_VERBS: dict[str | None, Verb] = {
    None: "read",
    "SELECT": "read",
    "READ": "read",
    "INSERT": "insert",
    "REPLACE": "insert",
    "UPDATE": "update",
    "MERGE": "update",
    "DELETE": "delete",
}
_NEED_WHOLE_TEXT = ("bulk_read", "unfiltered_write")


def merged(outer: Analysis, *inner: Analysis) -> Analysis:
    """`outer`, with what ran on its behalf: a prepared statement, a function's body, a trigger."""
    parts = (outer, *inner)
    accesses = tuple(dict.fromkeys(it for part in parts for it in part.accesses))
    risks = [risk for part in parts for risk in part.risks]
    return replace(
        outer,
        accesses=accesses[:MAX_ACCESSES],
        risks=distinct_risks(risks + overflow_risks(accesses)),
        creates=tuple(dict.fromkeys(it for part in parts for it in part.creates))[:MAX_ITEMS],
    )


def overflow_risks(accesses: Sized) -> list[Risk]:
    """Padding with other tables must not hide one from a policy without a word."""
    return [Risk("oversize")] * (len(accesses) > MAX_ACCESSES)


def distinct_risks(risks: Iterable[Risk]) -> tuple[Risk, ...]:
    """Each name has its own cap, so that many risks of one kind cannot crowd out another."""
    by_name: dict[str, dict[tuple[str | None, str | None], Risk]] = {}
    for risk in risks:
        by_name.setdefault(risk.name, {}).setdefault((risk.table, risk.detail), risk)
    groups = [list(alike.values()) for alike in by_name.values()]
    kept = [risk for group in groups for risk in group[:MAX_RISKS]]
    if "oversize" not in by_name and any(len(group) > MAX_RISKS for group in groups):
        kept.append(Risk("oversize"))
    return tuple(kept)


def incomplete(analysis: Analysis) -> Analysis:
    """For SQL that may have lost its end, and with it a filter."""
    return replace(
        analysis,
        accesses=tuple(dict.fromkeys(Access(it.verb, it.table) for it in analysis.accesses)),
        risks=tuple(it for it in analysis.risks if it.name not in _NEED_WHOLE_TEXT),
    )


@lru_cache(maxsize=4096)
def of_operation(operation: str | None, tables: tuple[str, ...]) -> Analysis:
    """For a record with no SQL, such as a changed row: what its operation does to its table."""
    if operation in ("TRUNCATE", "DROP TABLE"):
        return Analysis(risks=tuple(Risk("destruction", table) for table in tables))
    verb = _VERBS.get(operation)
    if verb is None or not tables:
        return NO_SQL
    return Analysis((Access(verb, tables[0]), *(Access("read", table) for table in tables[1:])))
