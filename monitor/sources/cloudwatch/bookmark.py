"""How far a log group has been read. Times are in seconds since the epoch.

CloudWatch has no offsets: it is searched by the events' own times, and an event can appear after
later ones have been read. So each second is read three times, at growing ages, and each reading
yields only the uploads that the earlier ones did not see.
"""

from collections.abc import Iterable

from msgspec import Struct

from monitor.records.units import DAY
from monitor.sources.cloudwatch.client import LogEvent

READ_AT_AGES = (15, 60, 3600)
MIN_REREAD_SECONDS = 60  # or reading again would triple the number of requests
MAX_SILENCE_SECONDS = DAY  # a log group that stops uploading can catch up on this much


class Bookmark(Struct, frozen=True):
    cursors: tuple[int, ...]  # the next second to read at each of `READ_AT_AGES`
    newest: int  # the second of the newest event
    searched_to: int
    # The uploads seen in each second. The events of one upload share its ingestion time.
    uploads: dict[int, frozenset[int]] = {}

    @classmethod
    def at(cls, second: int) -> "Bookmark":
        return cls((second,) * len(READ_AT_AGES), second, second)

    def next_range(self, now: int) -> tuple[int, int]:
        """The oldest seconds that are due. The end is exclusive, and may precede the start."""
        (first, first_age), *rereadings = zip(self.cursors, READ_AT_AGES, strict=True)
        for cursor, age in reversed(rereadings):
            end = min(now - age, first)
            if end - cursor >= MIN_REREAD_SECONDS or cursor < end == first:
                return cursor, end
        return first, now - first_age

    def is_new(self, event: LogEvent) -> bool:
        return event.ingested not in self.uploads.get(event.second, ())

    def after(self, start: int, end: int, events: Iterable[LogEvent], now: int) -> "Bookmark":
        """Once this range has been read. Old seconds need only one reading for all the ages."""
        cursors = tuple(
            max(cursor, min(end, now - age)) if cursor >= start else cursor
            for cursor, age in zip(self.cursors, READ_AT_AGES, strict=True)
        )
        uploads = dict(self.uploads)
        for second, ingested in {(event.second, event.ingested) for event in events}:
            uploads[second] = uploads.get(second, frozenset()) | {ingested}
        newest = max([self.newest, *uploads])
        oldest = min(*cursors, newest)
        uploads = {second: seen for second, seen in uploads.items() if second >= oldest}
        return Bookmark(cursors, newest, max(self.searched_to, end), uploads)

    def rewound(self) -> "Bookmark":
        """Back at the newest event, as the silence since may only mean that uploads are late."""
        limit = max(self.newest, self.searched_to - MAX_SILENCE_SECONDS)
        cursors = tuple(min(cursor, limit) for cursor in self.cursors)
        return Bookmark(cursors, self.newest, self.searched_to, self.uploads)
