"""log_destination = 'stderr': a prefixed line, and a tab before each further line of the entry."""

import re
from itertools import compress
from operator import itemgetter

from monitor.formats.parser import Context
from monitor.formats.postgres.incomplete import FinalSql
from monitor.formats.postgres.layout import MAX_PREFIX
from monitor.formats.postgres.raised import CONTEXT
from monitor.formats.postgres.record import Records
from monitor.formats.postgres.text import begins_entry
from monitor.formats.postgres.textlog import TextLog
from monitor.records.batch import MAX_RECORD_BYTES, Batch

_FURTHER_LINES = re.compile(rb"\0++")
_BEGINS_ENTRY = bytes(byte not in b"\t " for byte in range(256))


class Stderr(TextLog):
    by_line = True

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        super().__init__(context, state)
        self._held = bytearray()  # the last entry, which only the next line shows to be whole
        self._held_from: int | None = None

    @staticmethod
    def recognises(record: bytes) -> bool:
        return begins_entry(record) and not record.startswith((b'{"', b'{ "', b"\t"))

    @property
    def held_from(self) -> int | None:
        return self._held_from

    def records(self, batch: Batch) -> Records:
        begins = bytes(map(itemgetter(0), batch.records)).translate(_BEGINS_ENTRY)
        text = b"\n".join(batch.records)
        lines = text.replace(b"\r", b"").split(b"\n") if b"\r" in text else list(batch.records)
        for further in _FURTHER_LINES.finditer(begins):
            start, end = further.span()
            if start:
                lines[start - 1] = b"\n".join(lines[start - 1 : end])
            elif self._held_from is None:
                self.context.stats.skip("fragment", end)
            elif len(self._held) <= MAX_RECORD_BYTES:
                self._held += b"\n" + b"\n".join(lines[:end])
        positions, entries = list(compress(batch.positions, begins)), list(compress(lines, begins))
        if not entries:
            return ()
        if len(text) > MAX_RECORD_BYTES:
            entries[:-1] = map(_limited, entries[:-1])
        whole = [*self._take_held(), *zip(positions[:-1], entries, strict=False)]
        self._held, self._held_from = bytearray(entries[-1]), positions[-1]
        if CONTEXT in text:
            texts = [*map(itemgetter(1), whole), self._held]
            return self.texts.records(self.skip_client_messages(whole, [("", it) for it in texts]))
        return self.texts.records(whole)

    def held_records(self) -> Records:
        if self.is_mid_record:
            self.mark_last_entry()
        return self.texts.records(self._take_held())

    def held_time(self) -> float | None:
        return self.texts.time_of(bytes(self._held[:MAX_PREFIX]))

    def last_entry(self) -> bytes:
        return bytes(self._held)

    def mark_last_entry(self) -> None:
        self._held = bytearray(FinalSql(self._held).marked_entry())

    def _take_held(self) -> list[tuple[int, bytes]]:
        position, entry = self._held_from, _limited(bytes(self._held))
        self._held, self._held_from = bytearray(), None
        return [] if position is None else [(position, entry)]


def _limited(entry: bytes) -> bytes:
    is_too_long = len(entry) > MAX_RECORD_BYTES
    return FinalSql(entry[:MAX_RECORD_BYTES]).marked_entry() if is_too_long else entry
