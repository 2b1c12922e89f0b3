"""Mapped records in CSV. The header is the first line that names the mapping's time field."""

import csv
from collections import deque
from functools import cache
from operator import itemgetter
from typing import Any

from msgspec import Struct

from monitor.formats.mapped.fields import EventBuilder
from monitor.formats.mapped.names import no_such_field, normalise_name
from monitor.formats.unended import mark_incomplete
from monitor.records.batch import MAX_RECORD_BYTES, Batch
from monitor.records.event import Event
from monitor.spreadsheet.layout import SEPARATORS, is_filler, is_total

MAX_TITLE_LINES = 50
MAX_ROW_LINES = 200  # a quote that stays open for longer is a stray one

Line = tuple[int, str]


class Layout(Struct):
    separator: str = ""
    header: list[str] = []
    titles: int = 0  # lines passed over at the top of this file


class CsvReader:
    def __init__(self, fields: EventBuilder, layout: Layout) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
        self.layout = layout
        self.held: list[Line] = []  # a row whose quoted cell goes on in the next line
        self._fields = fields
        self._context = fields.context
        self._names = fields.mapping.fields
        self._places: dict[str, int] = {}  # of those names; empty until a header has them all
        self._passed_titles = False
        self._find_fields()

    def read(self, batch: Batch) -> list[Event]:
        # A message may hold several lines, and so may a file from a Mac, which ends them with CR.
        lines = deque(
            (position, line.decode(errors="replace"))
            for position, record in zip(batch.positions, batch.records, strict=True)
            for line in record.splitlines()
        )
        self._context.stats.records += max(0, len(lines) - len(batch.records))
        events = self._read(lines)
        if batch.unended and events and self._ends_in_sql(batch.records[-1]):
            mark_incomplete(events[-1])
        return events

    def _ends_in_sql(self, line: bytes) -> bool:
        """With no closing quote to show that it is whole."""
        sql = self._fields.mapping.sql
        is_last = sql and self._places[sql] == len(self.layout.header) - 1
        return bool(is_last) and not line.endswith((b'"', b";"))

    def close(self) -> list[Event]:
        events = []
        while self.held:
            events += self._read(deque(self._reject_held_line()))
        return events

    def _read(self, lines: deque[Line]) -> list[Event]:
        events, layout = [], self.layout
        while lines:
            position, line = lines.popleft()
            if not self._places and self._skip_preamble(line, position):
                continue
            cells = None
            if not self.held:
                mark = layout.separator
                cells = _cells(line, mark) if '"' in line else line.split(mark)
            if cells is None:
                self.held.append((position, line))
                position, cells = self.held[0][0], self._held_cells(lines)
            if cells and (event := self._event(cells, line, position)):
                events.append(event)
        return events

    def _held_cells(self, lines: deque[Line]) -> list[str] | None:
        """The held row, if it is now whole. The lines after a stray quote go back to `lines`."""
        held = self.held
        if len(held) == 1:
            return None
        if held[-1][1].count('"') % 2:
            cells = _cells("\n".join(map(itemgetter(1), held)), self.layout.separator)
            if cells is not None and self._fits(cells):
                self.held = []
                return cells
        elif len(held) < MAX_ROW_LINES:
            return None
        lines.extendleft(reversed(self._reject_held_line()))
        return None

    def _reject_held_line(self) -> list[Line]:
        (position, _), *rest = self.held
        self._context.reject(position)
        self.held = []
        return rest

    def _fits(self, cells: list[str]) -> bool:
        """Stray separators at the end of a row are forgiven."""
        width = len(self.layout.header)
        return len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip())

    def _event(self, cells: list[str], line: str, position: int) -> Event | None:
        layout, error = self.layout, None
        if self._fits(cells):
            try:
                row = {name: cells[place] for name, place in self._places.items()}
                event = self._fields.event(row, position)
                layout.titles = MAX_TITLE_LINES
                return event
            except ValueError as bad_time:
                error = bad_time
        if self._read_header(line):
            self._context.stats.skip("header")
        elif is_filler(cells) or is_total(cells) or line.startswith("#"):
            self._context.stats.skip("filler")
        elif layout.titles < MAX_TITLE_LINES and sum(map(bool, cells)) == 1 < len(layout.header):
            layout.titles += 1
            self._context.stats.skip("title")
        elif error:
            self._fields.reject_time(position, error)
        else:
            self._context.reject(position, "wrong_width")
        return None

    def _skip_preamble(self, line: str, position: int) -> bool:
        """Deals with a line before the first row, and returns False for that row."""
        layout, columns = self.layout, self._fields.mapping.columns
        if self._read_header(line):
            self._context.stats.skip("header")
            return True
        for separator in SEPARATORS if columns else ():
            if len(_cells(line, separator) or ()) == len(columns):
                self._set_header(separator, list(columns))
                if self._places:
                    return False
        if layout.titles < MAX_TITLE_LINES and not layout.separator:
            layout.titles += 1
            self._context.stats.skip("title")
        else:
            self._context.reject(position, "no_header")
        self._passed_titles = True
        return True

    def _read_header(self, line: str) -> bool:
        time = normalise_name(self._fields.mapping.time_fields[0])
        splits = [(_cells(line[:100_000], mark) or [], mark) for mark in SEPARATORS]
        headers = [(cells, mark) for cells, mark in splits if time in map(normalise_name, cells)]
        if not headers:
            return False
        cells, separator = max(headers, key=lambda header: len(header[0]))
        while not cells[-1].strip():
            cells.pop()
        self._set_header(separator, cells)
        return True

    def _set_header(self, separator: str, header: list[str]) -> None:
        self.layout.separator, self.layout.header = separator, header
        self._find_fields()

    def _find_fields(self) -> None:
        header = self.layout.header
        places = {normalise_name(name): place for place, name in reversed(list(enumerate(header)))}
        places |= {name: header.index(name) for name in self._names if name in header}
        found = [places.get(name, places.get(normalise_name(name), -1)) for name in self._names]
        self._places = {} if -1 in found else dict(zip(self._names, found, strict=True))
        self._fields.number_parser.likely = None if self.layout.separator == ";" else "."
        if header and not self._places:
            self._context.problem = no_such_field(self._names[found.index(-1)], header)

    def diagnosis(self) -> str | None:
        if self.layout.separator or not self._passed_titles or self._context.stats.events:
            return None
        return (
            f"No line is a header with the field {self._names[0]!r}. Check the mapping's `time`, "
            "and that the file is UTF-8. If the records have no header, or are read from their "
            "middle, list their `columns` in the mapping."
        )


@cache
def _dialect(separator: str, strict: bool) -> Any:
    """A reader takes much less time to make from one that is ready."""
    return csv.reader((), delimiter=separator, skipinitialspace=True, strict=strict).dialect


def _cells(text: str, separator: str) -> list[str] | None:
    """None if the quotes do not pair up."""
    for strict in (True, False):
        try:
            return next(csv.reader((text,), _dialect(separator, strict)))
        except csv.Error:
            if text.count('"') % 2 or "\n" in text:
                break  # else there is only a space or a word after a closing quote
    return None
