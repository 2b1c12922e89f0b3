"""What a function, trigger or DO block ran, gathered for the statement that called it."""

from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from monitor.records.analysis import MAX_ITEMS, NO_SQL, Analysis, merged
from monitor.records.event import MAX_ROWS, Event

# These run the server's or an extension's own SQL, which is no act of the client.
_SELF_CONTAINED = ("REFRESH", "CREATE EXTENSION", "ALTER EXTENSION")
_WRITES = ("insert", "update", "delete")


class NestedStatements(Struct, gc=False):
    analysis: Analysis = NO_SQL
    tables: tuple[str, ...] = ()
    rows_written: dict[str, int] = {}  # by table, summed, as a loop may write one row at a time
    rows_read: dict[str, int] = {}  # by table, the most that one query gave

    def add(self, part: Event) -> None:
        self.analysis = with_inner(self.analysis, part.analysis, part.shape)
        self.tables = joined_tables(self.tables, part.tables)
        if part.rows is None or not part.tables or (table := part.tables[0]) not in self.tables:
            return
        if writes(part.analysis):
            self.rows_written[table] = min(self.rows_written.get(table, 0) + part.rows, MAX_ROWS)
        else:
            self.rows_read[table] = max(self.rows_read.get(table, 0), part.rows)

    def merge_into(self, caller: Event) -> None:
        """The caller takes the largest row count, and lists that count's table first."""
        if (caller.operation or "").startswith(_SELF_CONTAINED):
            return
        counts = self.rows_written or ({} if writes(caller.analysis) else self.rows_read)
        if counts:
            table = max(counts, key=counts.__getitem__)
            if caller.rows is None or counts[table] > caller.rows:
                caller.rows, caller.tables = counts[table], joined_tables((table,), caller.tables)
        caller.tables = joined_tables(caller.tables, self.tables)
        caller.analysis = with_inner(caller.analysis, self.analysis, None)


@lru_cache(maxsize=1024)
def with_inner(outer: Analysis, inner: Analysis, shape: str | None) -> Analysis:
    """Each risk of the inner statement keeps that statement's shape."""
    risks = tuple(replace(risk, statement=risk.statement or shape) for risk in inner.risks)
    return merged(outer, replace(inner, risks=risks))


@lru_cache(maxsize=1024)
def joined_tables(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(first + second))[:MAX_ITEMS]


@lru_cache(maxsize=1024)
def writes(analysis: Analysis) -> bool:
    return any(access.verb in _WRITES for access in analysis.accesses)
