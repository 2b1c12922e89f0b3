"""Logs whose carrier cuts each entry of the text log into chunks and mixes several writers'."""

from bisect import bisect_left

from msgspec import Struct

from monitor.formats.parser import Context
from monitor.formats.postgres.prefix import MAX_PREFIX
from monitor.formats.postgres.record import Records
from monitor.formats.postgres.textlog import TextLog
from monitor.records.batch import MAX_RECORD_BYTES

# An entry may still grow until so many others have begun, or its second has twice been left.
OPEN_ENTRIES = 32


class Entry(Struct, gc=False):
    position: int
    timestamp: str  # the carrier's, for a prefix that has none
    server: str
    writer: str  # the server, a slash, and the process id unless only the prefix tells that
    text: bytes | bytearray
    number: int = 0
    second: int = 0  # counts the changes of second up to this entry


class ChunkedLog(TextLog):
    """A carrier subclasses this, and calls `begin` or `extend` for each chunk."""

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        super().__init__(context, state)
        self._entries: list[Entry] = []
        self._latest: dict[str, Entry] = {}  # by writer

    @property
    def held_from(self) -> int | None:
        return self._entries[0].position if self._entries else None

    def begin(self, entry: Entry) -> None:
        if self._entries:
            last = self._entries[-1]
            entry.number, entry.second = last.number + 1, last.second
            if entry.timestamp != last.timestamp and entry.timestamp[:19] != last.timestamp[:19]:
                entry.second += 1
        self._entries.append(entry)
        self._latest[entry.writer] = entry

    def extend(self, writer: str, chunk: bytes) -> None:
        """A chunk that starts with a tab was a new line. Any other was cut from a long one."""
        entry = self._latest.get(writer)
        if entry is None or not self._is_open(entry):
            self.context.stats.skip("fragment")
        elif len(entry.text) < MAX_RECORD_BYTES:
            if isinstance(entry.text, bytes):
                entry.text = bytearray(entry.text)
            entry.text += b"\n" + chunk if chunk[:1] == b"\t" else chunk

    def whole_records(self) -> Records:
        entries = self._entries
        whole = bisect_left(entries, True, key=self._is_open)
        while whole and entries[whole - 1].position == entries[whole].position:
            whole -= 1  # a record is replayed whole or not at all
        return self._release(whole)

    def held_records(self) -> Records:
        return self._release(len(self._entries))

    def held_time(self) -> float | None:
        if not self._entries:
            return None
        entry = self._entries[-1]
        return self.texts.time_of(bytes(entry.text[:MAX_PREFIX]), entry.timestamp)

    def last_entry(self) -> bytes:
        return bytes(self._entries[-1].text) if self._entries else b""

    def _is_open(self, entry: Entry) -> bool:
        last = self._entries[-1]
        return last.number - entry.number < OPEN_ENTRIES and last.second - entry.second < 2

    def _release(self, count: int) -> Records:
        entries, self._entries = self._entries[:count], self._entries[count:]
        self._latest = {entry.writer: entry for entry in self._entries}
        by_position = {entry.position: entry for entry in entries}
        texts = [(entry.position, entry.text) for entry in entries]
        records = list(self.texts.records(texts))
        for position, record in records:
            entry = by_position[position]
            record.server = entry.server
            writer = entry.writer
            record.session = writer + record.session if writer[-1] == "/" else writer
            if not record.timestamp:
                record.timestamp = entry.timestamp
        return records
