"""Finds JSON objects however they are laid out: one a line, pretty-printed, or in an array."""

import re
from itertools import islice
from typing import Annotated, ClassVar

from msgspec import Meta

from monitor.formats.jsonlines import UNREADABLE
from monitor.formats.parser import Context, Parser
from monitor.records.batch import Batch
from monitor.records.event import Event

MAX_OBJECT_BYTES = 64 * 1024 * 1024

Name = Annotated[str, Meta(max_length=1000)]

_NEXT_BRACE = re.compile(rb'(?:[^{}"]++|"(?:[^"\\]++|\\.)*+")*+([{}"]|\Z)', re.DOTALL)
_OPENING = ord("{")
_PUNCTUATION = b"[], \t\r"
_NULL_ELEMENT = re.compile(rb"[\[,]\s*+null\b")
_TOMBSTONE = re.compile(rb'(?<!\w)(?<!":)(?<!": )null\Z')


class JsonStream(Parser):
    """The base of the JSON formats. A subclass provides `parse`."""

    keyed: ClassVar[bool] = False  # a console consumer may print a message's key before it

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        self.context = context
        self._lines: list[bytes] = []  # of the object that is still open
        self._opened_at = self._depth = self._size = 0
        self._brackets = b"", b""  # the first and last lines of the latest pretty-printed object

    @staticmethod
    def recognises(record: bytes) -> bool:
        return False

    @staticmethod
    def ends_record(line: bytes) -> bool:
        return line in (b"}", b"]")

    def parse(self, text: bytes, position: int) -> list[Event]:
        """The events of one object. Raises msgspec's errors for anything else."""
        raise NotImplementedError

    def read(self, batch: Batch) -> list[Event]:
        events: list[Event] = []
        parse, records, positions = self.parse, batch.records, batch.positions
        sought_to, steps = 0, enumerate(records)
        for index, record in steps:
            if not self._lines:
                text, more = record.rstrip(b",\r"), 0
                if text and text[-1] == _OPENING and index >= sought_to:
                    sought_to = self._closing_line(records, index) + 1
                    text = b"\n".join(records[index:sought_to]).rstrip(b",\r")
                    more = sought_to - index - 1
                try:
                    events += parse(text, positions[index])
                except UNREADABLE:
                    pass
                else:
                    if more:
                        next(islice(steps, more, more), None)
                    continue
            for line in record.split(b"\n"):
                events += self._scan(line.rstrip(), positions[index])
        return events

    def _closing_line(self, lines: list[bytes], start: int) -> int:
        """A guess at where a pretty-printed object ends, which saves counting its braces."""
        if lines[start] == self._brackets[0]:
            try:
                return lines.index(self._brackets[1], start)
            except ValueError:
                self._brackets = b"", b""
        closing = lines[start][: _indent(lines[start])] + b"}"
        for index in range(start + 1, len(lines)):
            if lines[index].startswith(closing):
                self._brackets = lines[start], lines[index]
                return index
        return len(lines)

    def _scan(self, line: bytes, position: int) -> list[Event]:
        if not line:
            return []
        events = self.close_record() if self._lines and self._interrupts(line) else []
        if self._lines:
            self._lines.append(line)
            self._size += len(line)
            if self._size > MAX_OBJECT_BYTES:
                self._abandon("too_long")
                return events
        else:
            self._lines, self._opened_at, self._size = [line], position, len(line)
        for token in _NEXT_BRACE.finditer(line):
            if token[1] == b'"':  # a string cannot go on in the next line
                self._abandon("malformed")
                return events
            if token[1] == b"{":
                self._depth += 1
            elif token[1] and self._depth:
                self._depth -= 1
                if not self._depth and line[token.end() :].strip(_PUNCTUATION) == b"{":
                    self._lines[-1] = line[: token.end()]  # "}, {" between an array's elements
                    events += self._release()
                    self._lines, self._opened_at, self._size, self._depth = [b"{"], position, 1, 1
                    return events
        return events if self._depth else events + self._release()

    def _interrupts(self, line: bytes) -> bool:
        """Whether the open object was cut short, as this line can only begin another."""
        if not line.lstrip().startswith(b"{"):
            return False
        first, last = self._lines[0], self._lines[-1]
        if line == first and _indent(last) > _indent(first):
            return True
        return not last.endswith((b"[", b",", b":"))

    def _release(self) -> list[Event]:
        text, self._lines = b"\n".join(self._lines), []
        objects, gaps = _objects(text)
        stray = [_NULL_ELEMENT.sub(b"", gap).strip(_PUNCTUATION) for gap in gaps]
        if stray[-1] == b"null" or (self.keyed and _TOMBSTONE.search(stray[-1])):
            self.context.stats.skip("tombstone")
            return []
        if self.keyed and len(objects) == 2 and gaps[1] and b"," not in gaps[1]:
            del objects[0], stray[:2]  # the key, and what sets it off
        elif self.keyed and objects:
            del stray[0]  # a key that is not JSON
        if any(gap.lstrip(b"}" + _PUNCTUATION) for gap in stray):
            self.context.reject(self._opened_at)
            return []
        if objects:
            self.context.stats.records += len(objects) - 1  # an array on one line is many
        else:
            self.context.stats.skip("blank")
        return [event for one in objects for event in self._parse_or_reject(one)]

    def _parse_or_reject(self, text: bytes) -> list[Event]:
        try:
            # A server logs a client's bytes as they came, and a stray one must not hide a record.
            return self.parse(text.decode(errors="replace").encode(), self._opened_at)
        except UNREADABLE:
            self.context.reject(self._opened_at)
            return []

    def _abandon(self, reason: str) -> None:
        self.context.reject(self._opened_at, reason)
        self._lines, self._depth = [], 0

    @property
    def held_from(self) -> int | None:
        return self._opened_at if self._lines else None

    def close_record(self) -> list[Event]:
        if not self._lines:
            return []
        # A cut that fell after a comma makes the next whole record look like a continuation.
        last = self._lines[-1] if len(self._lines) > 1 else b""
        self._abandon("malformed")
        is_whole = last.startswith(b"{") and last.endswith(b"}")
        return self._parse_or_reject(last) if is_whole else []


def _objects(text: bytes) -> tuple[list[bytes], list[bytes]]:
    """The outermost objects of a balanced text, and what stands before, between and after them."""
    objects, gaps = [], []
    depth = edge = 0
    for token in _NEXT_BRACE.finditer(text):
        if token[1] == b"{":
            if not depth:
                gaps.append(text[edge : token.start(1)])
                edge = token.start(1)
            depth += 1
        elif token[1] == b"}" and depth:
            depth -= 1
            if not depth:
                objects.append(text[edge : token.end()])
                edge = token.end()
    return objects, [*gaps, text[edge:]]


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())
