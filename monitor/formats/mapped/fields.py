"""Makes an event of one record's fields."""

from collections.abc import Mapping as Row
from typing import Any, get_args

from monitor.formats.address import without_port
from monitor.formats.mapped.numbers import MILLISECONDS, NumberParser
from monitor.formats.mapped.settings import Mapping
from monitor.formats.mapped.times import TimeParser
from monitor.formats.parser import LINES_PER_RECORD, MAX_NAME, Context, label, set_statement
from monitor.formats.quoting import in_any_dialect
from monitor.records.analysis import NO_SQL, of_operation
from monitor.records.event import MAX_ROWS, ErrorClass, Event
from monitor.spreadsheet.cells import AmbiguousError
from monitor.sql import MYSQL, ORACLE, POSTGRES, SQL_SERVER, redact

_DIALECTS = {
    "postgresql": POSTGRES.statement,
    "mysql": MYSQL.statement,
    "sqlserver": SQL_SERVER.statement,
    "oracle": ORACLE.statement,
    None: in_any_dialect,
}
_NULLS = frozenset(("", "NULL", "null", "\\N"))
_SUCCESSES = frozenset(("0", "00000", "false", "no", "none", "ok", "success", "succeeded"))
_ERRORS: dict[str, ErrorClass] = {name: name for name in get_args(ErrorClass)}


class EventBuilder:
    def __init__(self, context: Context, mapping: Mapping) -> None:
        self.context = context
        self.mapping = mapping
        self.time_parser = TimeParser(context.timestamps, mapping.time_format, mapping.day_first)
        self.number_parser = NumberParser(mapping.decimal)
        self.not_numbers: dict[str, str] = {}  # for each such field, where it first was not
        self._first_bad_time = ""
        self._time_fields = mapping.time_fields
        copied = ("client", "application", "database", "session", "transaction")
        named = {"user": mapping.actor} | {key: getattr(mapping, key) for key in copied}
        self._copied = [(key, name) for key, name in named.items() if name]
        self._statement = _DIALECTS[mapping.dialect]
        self._unit = MILLISECONDS[mapping.duration_unit]
        self._units = {unit: size / self._unit for unit, size in MILLISECONDS.items()}

    def event(self, row: Row[str, Any], position: int) -> Event:
        """`row` has every mapped name. Raises ValueError if its time cannot be read."""
        mapping, names = self.mapping, self._time_fields
        stamp = row[names[0]] if len(names) == 1 else " ".join(str(row[n]).strip() for n in names)
        event = Event(self.time_parser.seconds(stamp), "statement", self.context.server)
        for key, name in self._copied:
            setattr(event, key, _text(row[name]))
        if event.client:
            event.client = without_port(event.client)
        if mapping.categorical:
            labels = {name: text for name in mapping.categorical if (text := _text(row[name]))}
            event.labels = labels or None
        if mapping.numeric:
            event.numbers = {
                name: number
                for name in mapping.numeric
                if (number := self._number(row, name, position)) is not None
            } or None
        if mapping.sql and (sql := row[mapping.sql]) and isinstance(sql, str):
            set_statement(event, self._statement(sql))
        if mapping.operation and (operation := _text(row[mapping.operation])):
            event.operation = operation.upper()
        if mapping.table and (table := _text(row[mapping.table])):
            event.tables = (table,)
        if mapping.rows and (rows := self._number(row, mapping.rows, position)) is not None:
            event.rows = int(rows) if 0 <= rows <= MAX_ROWS else None
        if mapping.duration:
            duration = self._number(row, mapping.duration, position, self._units)
            event.duration_ms = None if duration is None or duration < 0 else duration * self._unit
        if mapping.error and (error := _text(row[mapping.error])):
            error = error.lower()
            event.error = None if error in _SUCCESSES else _ERRORS.get(error, "other")
            redact(event, cause_known=event.error != "other")
        if event.analysis is NO_SQL:
            event.analysis = of_operation(event.operation, event.tables)
        return event

    def reject_time(self, position: int, error: ValueError) -> None:
        """The value is not quoted: under a wrong mapping it could be anything."""
        context, name = self.context, " and ".join(self._time_fields)
        context.reject_time(position, error)
        if isinstance(error, AmbiguousError):
            context.problem = f"{self._place(position)}: {name} {error}"
        self._first_bad_time = self._first_bad_time or f"{self._place(position)}: {name}"

    def diagnosis(self) -> str | None:
        if not self._first_bad_time or self.context.stats.events:
            return None
        return (
            f"{self._first_bad_time} is not a time that txmon knows. Check the mapping's `time`, "
            'or add a pattern such as `time_format: "%d %m %Y %H:%M"`.'
        )

    def _number(
        self, row: Row[str, Any], name: str, position: int, units: dict[str, float] | None = None
    ) -> float | None:
        """One bad cell does not cost the record its other fields."""
        try:
            return self.number_parser.parse(row[name], units)
        except AmbiguousError as error:
            self.context.problem = f"{self._place(position)}: {name} {error}"
        except ValueError:
            self.not_numbers.setdefault(name, self._place(position))
        return None

    def _place(self, position: int) -> str:
        return f"{self.context.origin}:{position // LINES_PER_RECORD}"


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        text = value.strip()
        return None if text in _NULLS else text[:MAX_NAME]
    return None if value is None else label(value)
