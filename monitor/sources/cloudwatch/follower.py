"""Follows every log group that matches, in turn."""

import time
from collections.abc import Mapping

from msgspec import msgpack

from monitor.records.errors import TxmonError
from monitor.records.units import DAY
from monitor.sources.bookmarks import BOOKMARK_KEY, saved_bookmark
from monitor.sources.cloudwatch.bookmark import Bookmark
from monitor.sources.cloudwatch.client import LogGroup, LogsClient
from monitor.sources.cloudwatch.group import GroupReader
from monitor.sources.settings import CloudWatchSource
from monitor.sources.source import Gap, Source, StreamUpdate
from monitor.text.words import utc

DISCOVERY_SECONDS = 60.0
POLL_SECONDS = 5.0
POLLS_PER_SECOND = 2.0  # the quota can be as low as 5 requests a second, for the whole account
IDLE_SECONDS = 0.25
MAX_EVENTS = 200_000  # of one range from every group, as they may all wait to be merged


class CloudWatchFollower(Source):
    settings: CloudWatchSource

    def __init__(self, settings: CloudWatchSource, saved: Mapping[str, bytes]) -> None:
        super().__init__(settings, saved)
        self._client = LogsClient(settings)
        self._readers: dict[str, GroupReader] = {}  # by stream, as are the next two
        self._due: dict[str, float] = {}
        self._errors: dict[str, str] = {}
        self._discovery_due = 0.0
        self._discovery_error: str | None = None
        self._streams: set[str] = set()  # those whose log group still exists

    def read(self) -> None:
        while True:
            if time.monotonic() >= self._discovery_due:
                self._discover()
            now = time.monotonic()
            due = sorted(it for it in self._streams - self.paused if self._due.get(it, 0) <= now)
            for stream in due:
                self._poll(stream)
            errors = map(self._errors.get, sorted(self._streams))
            self.problem = self._discovery_error or next(filter(None, errors), None)
            if not due:
                self.report(lag=self._lag())
                self.sleep(IDLE_SECONDS)

    def _discover(self) -> None:
        try:
            groups = self._client.log_groups()
        except TxmonError as error:
            self._discovery_error = str(error)
            self._discovery_due = time.monotonic() + POLL_SECONDS
            return
        self._discovery_error, self._discovery_due = None, time.monotonic() + DISCOVERY_SECONDS
        found = {f"cloudwatch/{self.settings.default_server}/{it.arn}": it for it in groups}
        if found.keys() == self._streams:
            return
        self._streams = set(found)
        new = {stream: group for stream, group in found.items() if stream not in self._readers}
        for stream, group in new.items():
            self._readers[stream] = GroupReader(self._client, group.name, self._bookmark(stream))
            self._readers[stream].replay_until = self._read_under_other_names(stream, group)
        self.report(assigned={stream: self._readers[stream].bookmark for stream in found})
        for stream, group in new.items():
            if BOOKMARK_KEY + stream in self.saved:
                self._report_expired_events(stream, group)

    def _bookmark(self, stream: str) -> Bookmark:
        if saved := saved_bookmark(self.saved, stream, self.settings):
            return msgpack.decode(saved, type=Bookmark)
        return Bookmark.at(self._client.now() - int(self.settings.history_days * DAY))

    def _read_under_other_names(self, stream: str, group: LogGroup) -> int:
        """The second up to which this group was read before its `server` was changed."""
        others = [
            key.removeprefix(BOOKMARK_KEY)
            for key in list(self.saved)
            if key.startswith(f"{BOOKMARK_KEY}cloudwatch/") and key.endswith(f"/{group.arn}")
        ]
        return max((self._bookmark(it).newest + 1 for it in others if it != stream), default=0)

    def _report_expired_events(self, stream: str, group: LogGroup) -> None:
        start = self._readers[stream].bookmark.searched_to
        if group.retention_days and start < (
            end := self._client.now() - group.retention_days * DAY
        ):
            message = (
                f"The events of {group.name} from {utc(start):%Y-%m-%d %H:%M} to "
                f"{utc(end):%Y-%m-%d %H:%M} UTC are past its retention period."
            )
            self.report(gap=Gap(stream, str(start), message))

    def _poll(self, stream: str) -> None:
        reader = self._readers[stream]
        updates = []
        try:
            batch = reader.read(MAX_EVENTS // len(self._streams))
        except TxmonError as error:
            self._errors[stream] = str(error)
        else:
            self._errors.pop(stream, None)
            # A search cannot be repeated exactly, so each range ends as a file does: the parser
            # keeps no part of a record that it would need again after a restart.
            updates = [
                StreamUpdate(stream, it, reader.bookmark, reader.replayed) for it in (batch, None)
            ]
        if reader.caught_up or stream in self._errors:
            interval = max(POLL_SECONDS, len(self._streams) / POLLS_PER_SECOND)
            self._due[stream] = time.monotonic() + interval
        self.report(updates=updates, lag=self._lag())

    def _lag(self) -> dict[str, int]:
        return {
            stream: int(stream in self._errors or not self._readers[stream].caught_up)
            for stream in self._streams
        }
