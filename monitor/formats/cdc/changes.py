"""What the change formats share: time, names, and the row values that the config asks for."""

from collections.abc import Mapping
from functools import lru_cache
from math import isfinite
from typing import Annotated, Any

from msgspec import Meta, Struct, msgpack

from monitor.formats.cdc.settings import RowValues
from monitor.formats.jsonstream import JsonStream
from monitor.formats.parser import LINES_PER_RECORD, Context, label
from monitor.formats.timestamps import epoch_seconds
from monitor.records.analysis import of_operation
from monitor.records.batch import Batch
from monitor.records.event import Event
from monitor.sql import Dialect

EpochTime = Annotated[float, Meta(ge=0, le=1e19)]  # since 1970, in any unit

EARLIEST = 1e8  # 1973. Less is a placeholder, such as some snapshots have.

_NO_TIME = "The changes carry no time"
OLD_ROW_MISSING = (
    "Some updates come without the old row, so txmon cannot tell which columns changed. "
    "Run ALTER TABLE ... REPLICA IDENTITY FULL."
)


class ChangeStreamState(Struct):
    time: float = 0.0  # of the latest record that had one
    transactions: int = 0  # counted, for streams that do not number them
    transaction: str | None = None


class ChangeStream(JsonStream):
    keyed = True
    time_remedy = ""  # how to make the records carry their time

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        super().__init__(context)
        self.state = msgpack.decode(state, type=ChangeStreamState) if state else ChangeStreamState()
        self.row_values = context.settings.row_values
        self.blind_spots_met: dict[str, None] = {}  # in order
        self.batch = Batch("", [], [])  # the one being read

    def read(self, batch: Batch) -> list[Event]:
        self.batch = batch
        return super().read(batch)

    def change(self, time: float, operation: str | None, tables: tuple[str, ...]) -> Event:
        event = Event(time, "change", self.context.server)
        event.operation, event.tables = operation, tables
        event.analysis = of_operation(operation, tables)
        return event

    def time_of(self, count: float | None, position: int) -> float:
        """A record with no time takes that of the one before it. 0 if it is rejected."""
        if count and count >= EARLIEST:
            self.state.time = epoch_seconds(count)
        return self.state.time or self._time_of_arrival(position)

    def _time_of_arrival(self, position: int) -> float:
        written_at = self.batch.written_at
        time = (written_at and written_at(position // LINES_PER_RECORD)) or 0.0
        if time > 0:
            carrier = "the file's last write" if self.batch.keys is None else "Kafka's timestamps"
            note = f"{_NO_TIME}, and are dated by {carrier}. {self.time_remedy}"
            self.blind_spots_met[note.strip()] = None
            return time
        self.context.problem = f"{_NO_TIME}. {self.time_remedy}".strip()
        self.context.reject(position, "no_time")
        return 0.0

    def copy_row_values(self, event: Event, row: Mapping[str, Any]) -> None:
        """Copies the columns that the config names from the row as it was written."""
        categorical, numeric = wanted_columns(self.row_values, event.tables, tuple(row))
        labels = {name: label(row[name]) for name in categorical if row[name] is not None}
        numbers = {}
        for name in numeric:
            if row[name] is None:
                continue
            try:
                number = float(row[name])
            except (TypeError, ValueError, OverflowError):
                self.blind_spots_met[self.not_a_number(name)] = None
                continue
            if isfinite(number):
                numbers[name] = number
        event.labels, event.numbers = labels or None, numbers or None

    def not_a_number(self, column: str) -> str:
        return f"The column {column} is listed as numeric, but does not hold numbers."

    def snapshot(self) -> bytes:
        return msgpack.encode(self.state)

    def blind_spots(self) -> list[str]:
        return list(self.blind_spots_met)


def qualified(schema: str | None, table: str | None) -> tuple[str, ...]:
    """An event's `tables`."""
    if not table:
        return ()
    return (f"{schema}.{table}" if schema else table,)


def changed_columns(old: Mapping[str, object], new: Mapping[str, object]) -> tuple[str, ...]:
    """A column that either row leaves out has not changed."""
    return tuple(sorted([name for name, value in old.items() if new.get(name, value) != value]))


def describe_ddl(event: Event, sql: str, dialect: Dialect) -> Event:
    """Makes `event` the schema change that `sql` carries out."""
    statement = dialect.statement(sql)
    event.operation, event.shape = statement.operation or event.operation, statement.shape
    event.tables, event.analysis = event.tables or statement.tables, statement.analysis
    return event


@lru_cache(maxsize=256)
def wanted_columns(
    wanted: RowValues, tables: tuple[str, ...], columns: tuple[str, ...]
) -> tuple[list[str], list[str]]:
    """Those of a table's columns that are named as categorical, and as numeric."""

    def among(names: tuple[str, ...]) -> list[str]:
        endings = tuple(f".{name.lower()}" for name in names)
        return [name for name in columns if f".{''.join(tables)}.{name}".lower().endswith(endings)]

    return among(wanted.categorical), among(wanted.numeric)
