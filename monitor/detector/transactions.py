"""Change streams name no user, so the table is the actor and a transaction is the event."""

from collections import OrderedDict
from collections.abc import Iterable
from functools import lru_cache
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from monitor.profiles.names import table_name
from monitor.records.event import Event

LINGER = 1.0  # seconds after its last row that a transaction is taken to be whole
LARGE = 100  # rows
MAX_PARTS = 1_000
MAX_OPEN = 10_000
MAX_COLUMNS = 64
MAX_TABLES = 16
_ROW_OPERATIONS = ("INSERT", "REPLACE", "UPDATE", "MERGE", "DELETE")


class Transaction(Struct, array_like=True, gc=False):
    last_time: float
    # For each table and operation: its first row, with the row count and all changed columns.
    parts: dict[str, Event] = {}


class Transactions(Struct):
    """Turns `change` events into one event for each table and operation of a transaction.

    Its `user` is the table.
    """

    open: dict[str, Transaction] = {}  # the least recently added to comes first
    # The rows so far of large parts. A connector may stall in the middle of a transaction.
    counted: dict[str, int] = {}

    def __post_init__(self) -> None:
        # A plain dict walks past all that was taken from its front to find its first key.
        # Reorder it only by removing and adding: msgspec saves no other move.
        self.open = OrderedDict(self.open)

    def gather(self, events: Iterable[Event]) -> list[Event]:
        gathered: list[Event] = []
        for event in events:
            gathered += self.release(event.time)
            if event.kind != "change" or not event.tables:
                gathered.append(event)
            elif event.operation in _ROW_OPERATIONS:
                self._add(event)
            else:
                gathered.append(replace(event, user=table_name(event.tables[0])))
        return gathered

    def release(self, now: float) -> list[Event]:
        released: list[Event] = []
        while self.open:
            name = next(iter(self.open))
            if -LINGER < now - self.open[name].last_time < LINGER and len(self.open) < MAX_OPEN:
                break
            parts = self.open.pop(name).parts
            tables = _tables_of(parts.values()) if len(parts) > 1 else ()
            for key, part in parts.items():
                if self.counted or (part.rows or 0) >= LARGE:
                    self._count(f"{name} {key}", part)
                part.user, part.shape = _describe(
                    part.operation, part.tables[0], part.columns, tables
                )
                released.append(part)
        return released

    def _count(self, name: str, part: Event) -> None:
        part.rows = (part.rows or 0) + self.counted.pop(name, 0)
        if part.rows >= LARGE:
            self.counted = dict(list(self.counted.items())[-63:])
            self.counted[name] = part.rows

    def _add(self, row: Event) -> None:
        name = row.transaction or repr(row.time)
        transaction = self.open.pop(name, None) or Transaction(row.time)
        self.open[name] = transaction
        transaction.last_time = row.time
        key = f"{row.operation} {row.tables[0]}"
        part = transaction.parts.get(key)
        if part is None:
            if len(transaction.parts) >= MAX_PARTS:
                transaction.last_time = -inf  # close it, and let the rest count as another
                self.open = OrderedDict({name: self.open.pop(name), **self.open})
            transaction.parts[key] = replace(row, rows=1)
            return
        part.time, part.rows = row.time, (part.rows or 0) + 1
        if row.columns != part.columns:
            part.columns = tuple(sorted({*part.columns, *row.columns})[:MAX_COLUMNS])
        if row.numbers and part.numbers:
            part.numbers = part.numbers | {
                column: max(value, part.numbers.get(column, value), key=abs)
                for column, value in row.numbers.items()
            }


def _tables_of(parts: Iterable[Event]) -> tuple[str, ...]:
    return tuple(sorted({table_name(part.tables[0]) for part in parts})[:MAX_TABLES])


@lru_cache(maxsize=1024)
def _describe(
    operation: str | None, table: str, columns: tuple[str, ...], tables: tuple[str, ...]
) -> tuple[str, str]:
    """A part's actor and shape. `tables` are those of its whole transaction."""
    own = table_name(table)
    changed = f" ({', '.join(columns)})" if columns else ""
    others = ", ".join(other for other in tables if other != own)
    return own, f"{operation} {table}{changed}{' along with ' * bool(others)}{others}"
