"""What the layouts with plain-text entries share: nothing but a line feed ends a statement."""

import re

from monitor.formats.parser import Context
from monitor.formats.postgres.log import PostgresLog
from monitor.formats.postgres.text import TextEntries
from monitor.formats.unended import doubt, may_lack_filter
from monitor.records.batch import Batch
from monitor.records.event import Event
from monitor.sql import POSTGRES

# A pgaudit record has more fields after its SQL, so only a cut one ends in it.
_FINAL_SQL = re.compile(
    r""":\ \ (?:\w{5}:\ )?(?:duration:\ \S++\ ms\ \ )?(?:statement|execute\ [^:]*+):\ (?P<plain>.*+)
    | STATEMENT:\ \ (?P<failed>.*+)
    | AUDIT:\ (?:[^,]*+,){7} (?: "(?P<quoted>(?:[^"]++|"")*+) | (?P<bare>[^",]*+) ) \Z""",
    re.VERBOSE | re.DOTALL,
)


class TextLog(PostgresLog):
    def __init__(self, context: Context, state: bytes | None = None) -> None:
        super().__init__(context, state)
        self.texts = TextEntries(context)

    def last_entry(self) -> bytes:
        """The latest of the entries that are waiting for more lines."""
        raise NotImplementedError

    @staticmethod
    def ends_record(line: bytes) -> bool:
        return line.endswith(b";")

    def read(self, batch: Batch) -> list[Event]:
        events = super().read(batch)
        if batch.unended and not self.ends_record(batch.records[-1]):
            events += self._release_doubted(_final_shape(self.last_entry()))
        return events

    def _release_doubted(self, shape: str) -> list[Event]:
        if not may_lack_filter(shape):
            return []
        # pgaudit's record may have shown the same SQL in full.
        is_confirmed = any(
            it.counted and it.running and it.running.shape == shape
            for it in self._pairing.waiting.values()
        )
        events = self.finish()
        if not is_confirmed and (alike := [event for event in events if event.shape == shape]):
            doubt(alike[-1])
        return events


def _final_shape(entry: bytes) -> str:
    """Of the SQL that an entry ends in, if it does."""
    found = _FINAL_SQL.search(entry.decode(errors="replace"))
    if not found or not found.lastgroup:
        return ""
    sql = found[found.lastgroup]
    return POSTGRES.statement(sql.replace('""', '"') if found["quoted"] else sql).shape
