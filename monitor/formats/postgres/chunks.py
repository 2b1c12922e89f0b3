"""Logs whose carrier cuts each entry of the text log into chunks and mixes several writers'."""

from bisect import bisect_left

from msgspec import Struct

from monitor.formats.parser import Context
from monitor.formats.postgres.incomplete import FinalSql
from monitor.formats.postgres.layout import MAX_PREFIX
from monitor.formats.postgres.raised import CONTEXT
from monitor.formats.postgres.record import Records
from monitor.formats.postgres.textlog import TextLog
from monitor.records.batch import MAX_RECORD_BYTES

# An entry may still grow until so many others have begun, or its second has twice been left.
OPEN_ENTRIES = 256


class ChunkedEntry(Struct, gc=False):
    position: int
    timestamp: str  # the carrier's, for a prefix that has none
    server: str
    process: str  # its id, if the carrier tells that
    key: object  # what its further chunks have in common
    text: bytes | bytearray
    chunk: int = 0  # the number of the last chunk, where they are numbered
    lacks_chunks: bool = False
    number: int = 0
    second: int = 0  # counts the changes of second up to this entry


class ChunkedLog(TextLog):
    """A carrier subclasses this, and calls `begin` or `extend` for each chunk."""

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        super().__init__(context, state)
        self._entries: list[ChunkedEntry] = []
        self._latest: dict[object, ChunkedEntry] = {}  # by key

    @property
    def held_from(self) -> int | None:
        return self._entries[0].position if self._entries else None

    def begin(self, entry: ChunkedEntry) -> None:
        if self._entries:
            last = self._entries[-1]
            entry.number, entry.second = last.number + 1, last.second
            if entry.timestamp != last.timestamp and entry.timestamp[:19] != last.timestamp[:19]:
                entry.second += 1
        self._entries.append(entry)
        self._latest[entry.key] = entry

    def extend(self, key: object, text: bytes, chunk: int = 0) -> ChunkedEntry | None:
        """After a lost chunk the rest is left out, as it may begin inside a literal."""
        entry = self._latest.get(key)
        if entry is None or not self._is_open(entry):
            self.context.stats.skip("fragment")
            return None
        if (chunk and chunk != entry.chunk + 1) or len(entry.text) > MAX_RECORD_BYTES:
            entry.lacks_chunks = True
            self.context.stats.skip("fragment")
            return None
        if isinstance(entry.text, bytes):
            entry.text = bytearray(entry.text)
        entry.text += text
        entry.chunk, entry.lacks_chunks = chunk, False
        return entry

    def whole_records(self) -> Records:
        entries = self._entries
        whole = bisect_left(entries, True, key=self._is_open)
        while whole and entries[whole - 1].position == entries[whole].position:
            whole -= 1  # a record is replayed whole or not at all
        return self._release(whole)

    def held_records(self) -> Records:
        if self.is_mid_record:
            self.mark_last_entry()
        return self._release(len(self._entries))

    def held_time(self) -> float | None:
        if not self._entries:
            return None
        entry = self._entries[-1]
        return self.texts.time_of(bytes(entry.text[:MAX_PREFIX]), entry.timestamp)

    def last_entry(self) -> bytes:
        return bytes(self._entries[-1].text) if self._entries else b""

    def mark_last_entry(self) -> None:
        self._entries[-1].lacks_chunks = True

    def _is_open(self, entry: ChunkedEntry) -> bool:
        last = self._entries[-1]
        return last.number - entry.number < OPEN_ENTRIES and last.second - entry.second < 2

    def _release(self, count: int) -> Records:
        entries, self._entries = self._entries[:count], self._entries[count:]
        self._latest = {entry.key: entry for entry in self._entries}
        by_position = {entry.position: entry for entry in entries}
        texts = [
            (it.position, FinalSql(it.text).marked_entry() if it.lacks_chunks else it.text)
            for it in entries
        ]
        known = entries + self._entries
        # Without process ids, a CONTEXT line could be taken for that of another session's entry.
        if entries and any(it.process and it.text.find(CONTEXT) >= 0 for it in known):
            texts = self.skip_client_messages(texts, [(it.process, it.text) for it in known])
        records = list(self.texts.records(texts))
        for position, record in records:
            entry = by_position[position]
            record.server = entry.server
            if entry.server:
                record.session = f"{entry.server}/{entry.process or record.session}"
            else:
                record.session = record.session or entry.process
            if not record.timestamp:
                record.timestamp = entry.timestamp
        return records
