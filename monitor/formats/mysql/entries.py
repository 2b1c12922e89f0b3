"""What the slow and general logs share: an entry runs on until the next one begins."""

import re
from operator import attrgetter

from msgspec import Struct, field, msgpack
from msgspec.structs import replace

from monitor.formats.mysql.error_log import LINE_START, ErrorLines
from monitor.formats.mysql.sql_text import BANNER
from monitor.formats.parser import LINES_PER_RECORD, Context, Parser, oversize_event
from monitor.formats.unended import mark_incomplete
from monitor.records.batch import MAX_RECORD_BYTES, Batch
from monitor.records.event import Event

MAX_SQL = MAX_RECORD_BYTES  # characters; the rest of a statement is not read
MAX_HEADER_LINES = 8
MAX_UNDATED = 10_000
QUIET_SECONDS = 1.0  # the server writes an entry at once, so after this long it is whole

_NO_TIME = "No entry says when it was written"
_ERROR_LINE = re.compile(LINE_START)
_HELD_BYTES = 4 * MAX_SQL


class EntryTimes(Struct):
    time: float = 0.0
    undated: list[Event] = []  # old logs give the time only when it changes


class EntryLogState(Struct):
    times: EntryTimes = field(default_factory=EntryTimes, name="calendar")
    error_lines: ErrorLines = field(default_factory=ErrorLines)


class EntryLog(Parser):
    """Holds back the last entry's lines, and hands all before it to `parse` as one text."""

    by_line = True
    state: EntryLogState
    marker: re.Pattern[bytes]  # the line that proves a new entry
    header = re.compile(b"(?!)")  # the entry's lines that may come before its marker
    cut_header: re.Pattern[bytes]  # the first bytes of an entry's opening lines, and no SQL

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        self.context = context
        self._lines: list[bytes] = []
        self._positions: list[int] = []
        self._in_entry = False
        self._size = 0
        self._quiet_since: float | None = None
        self._written_at: float | None = None  # for a log with no time in it

    def parse(self, text: str) -> list[Event]:
        """`text` is whole entries, with a line feed before each."""
        raise NotImplementedError

    @staticmethod
    def ends_record(line: bytes) -> bool:
        return line.endswith(b";") and not line.startswith((b"SET timestamp=", b"use "))

    def read(self, batch: Batch) -> list[Event]:
        if not self.state.times.time and batch.written_at:
            self._written_at = batch.written_at(batch.positions[-1] // LINES_PER_RECORD)
        if not batch.unended or self.ends_record(batch.records[-1]):
            return self._read(batch)
        if self.cut_header.fullmatch(batch.records[-1]):
            self.context.reject(batch.positions[-1], "partial")
            return self._read(batch.part(0, -1))
        return self._read(batch) + self.close_record()

    def _read(self, batch: Batch) -> list[Event]:
        lines, known = self._lines, len(self._lines)
        lines += batch.records
        self._positions += batch.positions
        self._quiet_since = None
        events = []
        if not self._in_entry:
            first = self._find_entry(range(known, len(lines)))
            self._in_entry = first is not None
            events = self._discard(self._header_start(len(lines)) if first is None else first)
            known = 0
        last = self._find_entry(range(len(lines) - 1, known - 1, -1))
        if last is None:
            self._size += sum(map(len, batch.records))
            self._limit_held()
        else:
            events += self._release(last)
            self._size = sum(map(len, lines))
        if not self.state.times.time:
            self.context.time = self._time_of_held()
        return events

    def _time_of_held(self) -> float | None:
        """Ticks count from the log's time, and they must come even for its very first entry."""
        trial = type(self)(Context(self.context.settings, ""), None)
        trial.parse(_text(self._lines[: 4 * MAX_HEADER_LINES]))
        return trial.state.times.time or None

    def _find_entry(self, indexes: range) -> int | None:
        marker = next((index for index in indexes if self.marker.match(self._lines[index])), None)
        return None if marker is None else self._header_start(marker)

    def _header_start(self, index: int) -> int:
        earliest = max(0, index - MAX_HEADER_LINES)
        while index > earliest and self.header.match(self._lines[index - 1]):
            index -= 1
        return index

    def _discard(self, count: int) -> list[Event]:
        """Takes out lines that belong to no entry."""
        events = []
        for record, position in zip(self._lines[:count], self._positions, strict=False):
            line = record.decode(errors="replace").rstrip()
            if not line or BANNER.match(line) or _ERROR_LINE.match(line):
                events += self.read_other_lines([line])
            else:
                self.context.reject(position, "partial")
        del self._lines[:count], self._positions[:count]
        return self.dated(events)

    def report_oversize(self, event: Event) -> Event:
        """For a statement over MAX_SQL, whose end may have held a filter or another statement."""
        mark_incomplete(event)
        return oversize_event(event.time, event.server)

    def read_other_lines(self, lines: list[str]) -> list[Event]:
        """Banners, and the error log's lines where a container has mixed them in."""
        events = []
        for line in lines:
            if not line or BANNER.match(line):
                self.context.stats.skip("banner")
            elif event := self.state.error_lines.read(line, self.context):
                events.append(event)
        return events

    def _limit_held(self) -> None:
        """Drops the middle of an endless entry. The end may be the next one's header."""
        if self._size <= 2 * _HELD_BYTES:
            return
        kept = self._size = 0
        while self._size <= _HELD_BYTES:
            self._size += len(self._lines[kept])
            kept += 1
        del self._lines[kept:-MAX_HEADER_LINES], self._positions[kept:-MAX_HEADER_LINES]

    def _release(self, count: int) -> list[Event]:
        events = self.parse(_text(self._lines[:count]))
        del self._lines[:count], self._positions[:count]
        self.context.time = self.state.times.time or None
        return self.dated(events)

    def dated(self, events: list[Event]) -> list[Event]:
        """Holds undated events back, to give them the first time that comes."""
        times = self.state.times
        if not times.undated and all(map(attrgetter("time"), events)):
            return events
        dated = []
        for event in events:
            if event.time:
                dated += [replace(earlier, time=event.time) for earlier in times.undated]
                dated.append(event)
                times.undated = []
                continue
            if len(times.undated) >= MAX_UNDATED:
                dated += self._release_undated()
            times.undated.append(event)
        return dated

    def _release_undated(self) -> list[Event]:
        undated, self.state.times.undated = self.state.times.undated, []
        if undated and self._written_at:
            self.context.problem = f"{_NO_TIME}, so all are dated by when the log was last written."
            return [replace(event, time=self._written_at) for event in undated]
        for _ in undated:
            self.context.reject(0, "no_time")
            self.context.problem = f"{_NO_TIME}. Give txmon the whole log."
        return []

    @property
    def held_from(self) -> int | None:
        return self._positions[0] if self._positions else None

    def close_record(self) -> list[Event]:
        """The next line is too long to read or was never written, and may belong to this entry."""
        may_be_cut = self._in_entry and not self.ends_record(self._lines[-1].rstrip())
        events = self.end_origin()
        if events and may_be_cut:
            mark_incomplete(events[-1])
        return events

    def end_origin(self) -> list[Event]:
        events = [] if self._in_entry else self._discard(len(self._lines))
        self._in_entry, self._size = False, 0
        return events + self._release(len(self._lines))

    def tick(self, now: float) -> list[Event]:
        if self._quiet_since is None:
            self._quiet_since = now
        if not self._in_entry or now - self._quiet_since < QUIET_SECONDS:
            return []
        return self.end_origin() if self.may_end_with(self._lines[-1]) else []

    def may_end_with(self, line: bytes) -> bool:
        return True

    def finish(self) -> list[Event]:
        return self.end_origin() + self._release_undated()

    def snapshot(self) -> bytes:
        return msgpack.encode(self.state)


def _text(lines: list[bytes]) -> str:
    """A carriage return inside a line stays: it is white space, and counts towards MAX_SQL."""
    text = b"\n".join([b"", *lines, b""])
    if b"\r" in text:
        text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n")
    return text[:-1].decode(errors="replace")
