"""Reads an entry of the plain-text log: prefix, level and message."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from monitor.formats.parser import Context
from monitor.formats.postgres.coverage import NOT_ENGLISH, OTHER_PREFIX
from monitor.formats.postgres.layout import LEVELS, MAX_PREFIX, PrefixLayout, layout_of
from monitor.formats.postgres.prefix import prefix_pattern
from monitor.formats.postgres.record import LogRecord

MAX_KNOWN_PREFIXES = 1024
TIME_LENGTH = len("2024-01-01 12:00:00.123")

Text = bytes | bytearray

LEVEL = re.compile(rf"({LEVELS}):  ".encode())
# A pasted log may have lost one of the two spaces. Many programs write "ERROR: ", but not the rest.
_LEVEL_ONE_SPACE = re.compile(rf"({LEVELS}): ".encode())
_PASTED = re.compile(rb"LOG: (?:duration: \d|statement: |execute \S|connection \w+: |AUDIT: )")
_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_STATE = re.compile(r"(?:\d[\dA-Z]{4}|[A-Z][\dA-Z]\d[\dA-Z]{2}): ")
# Bind values and the like, which are private and tell nothing that is judged.
_IGNORED_LEVELS = ("DETAIL", "HINT", "CONTEXT", "QUERY", "LOCATION", "BACKTRACE")
_LOCK_HOLDERS = ("Process holding the lock", "Processes holding the lock")
_TRANSLATED = re.compile(
    rb" (?:FEHLER|ANWEISUNG|ERREUR|INSTRUCTION|SENTENCIA|ERRORE|ERRO|\S*[^\0-\x7f]{4}) ?:  "
)


def begins_entry(line: bytes) -> bool:
    """The first test only saves time."""
    return line.find(b"LOG:  ", 0, MAX_PREFIX) >= 0 or bool(
        LEVEL.search(line, 0, MAX_PREFIX) or _PASTED.search(line, 0, MAX_PREFIX)
    )


class TextEntries:
    def __init__(self, context: Context, evidence: set[str]) -> None:
        self._prefix = context.settings.log_line_prefix
        if self._prefix:
            prefix_pattern(self._prefix)  # so that a bad one is refused before anything is read
        self._known_prefixes: dict[str, tuple[Any, ...]] = {}  # fields, by all but the time
        self._misses = 0
        self._context = context
        self._evidence = evidence

    def records(self, entries: Iterable[tuple[int, Text]]) -> Iterator[tuple[int, LogRecord]]:
        known_prefixes = self._known_prefixes
        for position, entry in entries:
            head, _, message = entry.decode("utf-8", "replace").partition(":  ")
            if known := known_prefixes.get(head[TIME_LENGTH:]):
                time_end, level, session, user, database, host, application = known
                record = LogRecord(
                    message, head[:time_end], level, session, user, database, host, application
                )
            elif head.endswith(_IGNORED_LEVELS) and not message.startswith(_LOCK_HOLDERS):
                continue
            elif found := self._by_layout(position, entry, head, message):
                record = found
            else:
                continue
            if (
                record.message[5:6] == ":"
                and record.message[0] != "A"  # most are "AUDIT:"
                and _STATE.match(record.message)
                and record.level != "STATEMENT"
            ):
                record.state, record.message = record.message[:5], record.message[7:]  # verbose
            yield position, record

    def _by_layout(self, position: int, entry: Text, head: str, message: str) -> LogRecord | None:
        """`head` and `message` are the entry, split at its first colon and two spaces."""
        if message and head[-4:] == " LOG" and len(head) < MAX_PREFIX and head.isascii():
            layout = layout_of(head.encode().translate(_ZEROS), self._prefix)  # only saves time
        else:
            head, message, layout = self._split(entry)
        if layout is None:
            self._reject(position, entry)
            return None
        if layout.is_ambiguous:
            self._evidence.add("ambiguous prefix")
        fields = layout.fields(head)
        if fields[1] in _IGNORED_LEVELS:
            return LogRecord(message, *fields) if message.startswith(_LOCK_HOLDERS) else None
        # A session's next lines are likely to differ from this one only in their time. If the
        # prefix numbers them they never do, so only some are kept.
        self._misses += 1
        if not self._misses % 8:
            self._cache_prefix(head, fields)
        return LogRecord(message, *fields)

    def _cache_prefix(self, head: str, fields: tuple[str, ...]) -> None:
        time = fields[0]
        if len(time) >= TIME_LENGTH and head.startswith(time) and not (fields[7] or fields[8]):
            if len(self._known_prefixes) >= MAX_KNOWN_PREFIXES:
                self._known_prefixes.clear()
            self._known_prefixes[head[TIME_LENGTH:]] = (len(time), *fields[1:7])

    def time_of(self, entry: bytes, otherwise: str = "") -> float | None:
        """The time of an entry that is still being read."""
        head, _, layout = self._split(entry)
        stamp = layout.fields(head)[0] if layout else ""
        try:
            return self._context.timestamps.seconds(stamp or otherwise)
        except ValueError:
            return None

    def _split(self, entry: Text) -> tuple[str, str, PrefixLayout | None]:
        """The prefix with the level, the message, and the layout of the first."""
        end = MAX_PREFIX + 3
        level = LEVEL.search(entry, 0, end) or _LEVEL_ONE_SPACE.search(entry, 0, end)
        if level is None:
            return "", "", None
        head, body = entry[: level.end(1)], entry[level.end() :]
        layout = layout_of(bytes(head).translate(_ZEROS), self._prefix)
        return head.decode("utf-8", "replace"), body.decode("utf-8", "replace"), layout

    def _reject(self, position: int, entry: Text) -> None:
        if entry.isspace():
            return self._context.stats.skip("blank")
        if self._prefix and begins_entry(bytes(entry[:MAX_PREFIX])):
            self._context.problem = OTHER_PREFIX
            return self._context.reject(position, "other_prefix")
        if _TRANSLATED.search(entry, 0, MAX_PREFIX):
            self._context.problem = NOT_ENGLISH
        return self._context.reject(position)
