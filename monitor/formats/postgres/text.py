"""Reads an entry of the plain-text log: prefix, level and message."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from monitor.formats.parser import Context
from monitor.formats.postgres.prefix import LEVELS, MAX_PREFIX, Layout, compiled, layout
from monitor.formats.postgres.record import Record

MAX_REPEATED = 1024
TIME_LENGTH = len("2024-01-01 12:00:00.123")

Text = bytes | bytearray

HEAD = re.compile(rf"(?:{LEVELS}):  ".encode())
_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_STATE = re.compile(r"(?:\d[\dA-Z]{4}|[A-Z][\dA-Z]\d[\dA-Z]{2}): ")
# Bind values and the like, which are private and tell nothing that is judged.
_ASIDES = ("DETAIL", "HINT", "CONTEXT", "QUERY", "LOCATION", "BACKTRACE")
_USEFUL_DETAILS = ("Process holding the lock", "Processes holding the lock")
_TRANSLATED = re.compile(
    rb" (?:FEHLER|ANWEISUNG|ERREUR|INSTRUCTION|SENTENCIA|ERRORE|ERRO|\S*[^\0-\x7f]{4}) ?:  "
)


@functools.lru_cache(8192)
def _layout(zeroed: bytes, prefix: str | None) -> Layout | None:
    return layout(zeroed.decode("utf-8", "replace"), compiled(prefix) if prefix else None)


def begins_entry(line: bytes) -> bool:
    """The first test only saves time."""
    return line.find(b"LOG:  ", 0, MAX_PREFIX) >= 0 or HEAD.search(line, 0, MAX_PREFIX) is not None


class TextEntries:
    def __init__(self, context: Context) -> None:
        self._prefix = prefix = context.settings.log_line_prefix
        self._given = compiled(prefix) if prefix else None
        self._repeated: dict[str, tuple[Any, ...]] = {}  # a prefix's fields, by all but its time
        self._misses = 0
        self._context = context

    def records(self, entries: Iterable[tuple[int, Text]]) -> Iterator[tuple[int, Record]]:
        repeated = self._repeated
        for position, entry in entries:
            head, _, message = entry.decode("utf-8", "replace").partition(":  ")
            if known := repeated.get(head[TIME_LENGTH:]):
                time_end, level, session, user, database, host, application = known
                record = Record(
                    message, head[:time_end], level, session, user, database, host, application
                )
            elif head.endswith(_ASIDES) and not message.startswith(_USEFUL_DETAILS):
                continue
            elif found := self._by_layout(entry, head, message):
                record = found
            else:
                self._reject(position, entry)
                continue
            if (
                record.message[5:6] == ":"
                and _STATE.match(record.message)
                and record.level != "STATEMENT"
            ):
                record.state, record.message = record.message[:5], record.message[7:]  # verbose
            yield position, record

    def _by_layout(self, entry: Text, head: str, message: str) -> Record | None:
        """`head` and `message` are the entry, split at its first colon and two spaces."""
        if message and head[-4:] == " LOG" and len(head) < MAX_PREFIX and head.isascii():
            cut = _layout(head.encode().translate(_ZEROS), self._prefix)  # only saves time
        else:
            head, message, cut = self._study(entry)
        if cut is None:
            return None
        fields = cut(head)
        # A session's next lines are likely to differ from this one only in their time. If the
        # prefix numbers them they never do, so only some are kept.
        self._misses += 1
        if not self._misses % 8:
            self._remember(head, fields)
        return Record(message, *fields)

    def _remember(self, head: str, fields: tuple[str, ...]) -> None:
        time = fields[0]
        if (
            fields[1] != "DETAIL"
            and len(time) >= TIME_LENGTH
            and head.startswith(time)
            and not (fields[7] or fields[8])
        ):
            if len(self._repeated) >= MAX_REPEATED:
                self._repeated.clear()
            self._repeated[head[TIME_LENGTH:]] = (len(time), *fields[1:7])

    def time_of(self, entry: bytes, otherwise: str = "") -> float | None:
        """A look at an entry that is still being read."""
        head, _, cut = self._study(entry)
        stamp = cut(head)[0] if cut else ""
        try:
            return self._context.clock.seconds(stamp or otherwise)
        except ValueError:
            return None

    def _study(self, entry: Text) -> tuple[str, str, Layout | None]:
        """The prefix with the level, the message, and the layout of the first."""
        level = HEAD.search(entry, 0, MAX_PREFIX + 3)
        if level is None:
            return "", "", None
        head, body = entry[: level.end() - 3], entry[level.end() :]
        cut = _layout(bytes(head).translate(_ZEROS), self._prefix)
        return head.decode("utf-8", "replace"), body.decode("utf-8", "replace"), cut

    def _reject(self, position: int, entry: Text) -> None:
        if entry.isspace():
            return self._context.stats.skip("blank")
        if self._given and HEAD.search(entry, 0, MAX_PREFIX):
            self._context.problem = (
                "Lines do not match the given log_line_prefix. Copy the value from SHOW "
                "log_line_prefix, or leave it out to have it inferred."
            )
            return self._context.reject(position, "other_prefix")
        if _TRANSLATED.search(entry, 0, MAX_PREFIX):
            self._context.problem = "The messages are not in English. Set lc_messages = 'C'."
        return self._context.reject(position)
