"""Reads one log group, a range of seconds at a time."""

from collections.abc import Sequence

import msgspec

from monitor.formats.envelopes.cloud import cloudwatch_sender
from monitor.records.batch import Batch
from monitor.records.units import DAY
from monitor.sources.cloudwatch.bookmark import Bookmark
from monitor.sources.cloudwatch.client import LogEvent, LogsClient
from monitor.text.words import utc

# A range is held whole, to be sorted. One that is too large is halved, down to a second.
MIN_RANGE_EVENTS, MAX_RANGE_EVENTS = 2_000, 40_000
MAX_RANGE_CHARACTERS = 32_000_000
MAX_RANGE_SECONDS = 2 * DAY
SETTLE_SECONDS = 5  # a younger upload may have appeared between two pages, and be seen in part


class GroupReader:
    def __init__(self, client: LogsClient, name: str, bookmark: Bookmark) -> None:
        self.name = name
        self.bookmark = bookmark
        self.caught_up = False
        self.replay_until = 0  # earlier seconds were alerted on under another server's name
        self.replayed = False  # the last range was of those
        self._client = client
        self._range_seconds = 3600

    def read(self, max_events: int) -> Batch:
        """The new events of the next range, in order. If it raises, the bookmark has not moved."""
        now, bookmark = self._client.now(), self.bookmark
        start, due = bookmark.next_range(now)
        max_events = min(max(max_events, MIN_RANGE_EVENTS), MAX_RANGE_EVENTS)
        end = min(due, start + self._range_seconds)
        self.replayed = start == bookmark.searched_to < self.replay_until
        end, events = self._fetch(
            start, min(end, self.replay_until) if self.replayed else end, max_events
        )
        unsettled = [it.second for it in events if it.ingested // 1000 > now - SETTLE_SECONDS]
        end = min([end, *unsettled])
        events = [it for it in events if it.second < end and bookmark.is_new(it)]

        self.bookmark = bookmark.after(start, end, events, now)
        self.caught_up = bool(unsettled) or (start == bookmark.cursors[0] and end == due)
        if self.caught_up:
            self.bookmark = self.bookmark.rewound()
        return batch_of(self.name, events)

    def _fetch(self, start: int, end: int, max_events: int) -> tuple[int, list[LogEvent]]:
        """All the events of a range, and its end, which is sooner if they were too many."""
        if end <= start:
            return end, []
        found: set[LogEvent] = set()
        fullness = characters = 0.0
        for page in self._client.events(self.name, start, end):
            found.update(page)
            characters += sum(len(event.message) for event in page)
            fullness = max(len(found) / max_events, characters / MAX_RANGE_CHARACTERS)
            if fullness > 1 and end - start > 1:
                middle = sorted(found)[len(found) // 2].second
                self._range_seconds = max(1, middle - start)
                found.clear()
                return self._fetch(start, start + self._range_seconds, max_events)
        if fullness < 0.4:
            self._range_seconds = min(2 * self._range_seconds, MAX_RANGE_SECONDS)
        return end, sorted(found)


def batch_of(group: str, events: Sequence[LogEvent]) -> Batch:
    """In a shipper's envelopes, so that the instances of a cluster are read apart."""
    senders = {
        stream: cloudwatch_sender(group, stream)._asdict()
        for stream in {event.log_stream for event in events}
    }
    records = [msgspec.json.encode(senders[it.log_stream] | {"log": it.message}) for it in events]
    origin = f"{group} from {utc(events[0].second):%Y-%m-%dT%H:%M:%SZ}" if events else group
    return Batch(origin, records, range(1, len(records) + 1))
