"""What the layouts with plain-text entries share: nothing but a line feed ends a statement."""

from collections.abc import Sequence

from monitor.formats.parser import Context
from monitor.formats.postgres.incomplete import FinalSql
from monitor.formats.postgres.log import PostgresLog
from monitor.formats.postgres.raised import client_messages
from monitor.formats.postgres.text import Text, TextEntries
from monitor.records.batch import Batch
from monitor.records.event import Event


class TextLog(PostgresLog):
    def __init__(self, context: Context, state: bytes | None = None) -> None:
        super().__init__(context, state)
        self.texts = TextEntries(context, self._coverage.evidence)
        self._notices.prefix_is_inferred = not context.settings.log_line_prefix
        if context.settings.log_line_prefix:
            self._coverage.evidence.discard("ambiguous prefix")

    def last_entry(self) -> bytes:
        """The latest of the entries that are waiting for more lines."""
        raise NotImplementedError

    def mark_last_entry(self) -> None:
        """Notes that it may have lost its end."""
        raise NotImplementedError

    def skip_client_messages(
        self, entries: Sequence[tuple[int, Text]], known: Sequence[tuple[str, Text]]
    ) -> list[tuple[int, Text]]:
        """`known` is these entries and the held ones after them, each with its process."""
        raised = client_messages(known)
        kept = [entry for index, entry in enumerate(entries) if index not in raised]
        if len(kept) < len(entries):
            self.context.stats.skip("client_message", len(entries) - len(kept))
        return kept

    @staticmethod
    def ends_record(line: bytes) -> bool:
        return line.endswith(b";")

    @property
    def is_mid_record(self) -> bool:
        return FinalSql(self.last_entry()).is_surely_cut

    def read(self, batch: Batch) -> list[Event]:
        events = super().read(batch)
        if batch.unended and self._may_lack_filter():
            self.mark_last_entry()
            events += self.finish()
        return events

    def close_record(self) -> list[Event]:
        """A line was too long to read, and may have been part of the last entry."""
        if self._may_lack_filter():
            self.mark_last_entry()
        return super().close_record()

    def end_origin(self) -> list[Event]:
        return super().close_record()

    def _may_lack_filter(self) -> bool:
        """Not if pgaudit has shown the same SQL in full."""
        sql = FinalSql(self.last_entry())
        return sql.may_lack_filter and not any(
            session.counted and session.running and session.running.shape == sql.shape
            for session in self._pairing.waiting.values()
        )
