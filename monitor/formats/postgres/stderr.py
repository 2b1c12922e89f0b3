"""log_destination = 'stderr': a prefixed line, and a tab before each further line of the entry."""

import re
from itertools import compress
from operator import itemgetter

from monitor.formats.parser import Context
from monitor.formats.postgres.prefix import MAX_PREFIX
from monitor.formats.postgres.record import Records
from monitor.formats.postgres.text import HEAD
from monitor.formats.postgres.textlog import TextLog
from monitor.records.batch import MAX_RECORD_BYTES, Batch

_NEXT_ENTRY = re.compile(rb"\n(?![\t ])")
_BEGINS_ENTRY = bytes(byte not in b"\t " for byte in range(256))


class Stderr(TextLog):
    by_line = True

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        super().__init__(context, state)
        self._held = bytearray()  # the last entry, which only the next line shows to be whole
        self._held_from: int | None = None

    @staticmethod
    def recognises(record: bytes) -> bool:
        level = HEAD.search(record, 0, MAX_PREFIX)
        return level is not None and not record.startswith((b'{"', b'{ "', b"\t"))

    @property
    def held_from(self) -> int | None:
        return self._held_from

    def records(self, batch: Batch) -> Records:
        begins = bytes(map(itemgetter(0), batch.records)).translate(_BEGINS_ENTRY)
        positions = list(compress(batch.positions, begins))
        text = b"\n".join(batch.records)
        entries = _NEXT_ENTRY.split(text.replace(b"\r", b"") if b"\r" in text else text)
        if not begins[0]:
            more = entries.pop(0)
            if self._held_from is None:
                self.context.stats.skip("fragment", more.count(b"\n") + 1)
            elif len(self._held) < MAX_RECORD_BYTES:
                self._held += b"\n" + more
        if not entries:
            return ()
        if len(text) > MAX_RECORD_BYTES:
            entries = [entry[:MAX_RECORD_BYTES] for entry in entries]
        whole = [*self._let_go(), *zip(positions[:-1], entries, strict=False)]
        self._held, self._held_from = bytearray(entries[-1]), positions[-1]
        return self.texts.records(whole)

    def held_records(self) -> Records:
        return self.texts.records(self._let_go())

    def held_time(self) -> float | None:
        return self.texts.time_of(bytes(self._held[:MAX_PREFIX]))

    def last_entry(self) -> bytes:
        return bytes(self._held)

    def _let_go(self) -> list[tuple[int, bytes]]:
        position, entry = self._held_from, bytes(self._held[:MAX_RECORD_BYTES])
        self._held, self._held_from = bytearray(), None
        return [] if position is None else [(position, entry)]
