"""Feeds the sources' reports to the pipeline, and knows where each stream stands."""

import time
from collections import deque
from math import inf

from msgspec import msgpack

from monitor.pipeline import Pipeline
from monitor.sources.positions import BOOKMARK_KEY
from monitor.sources.source import Source, SourceReport

# A busy stream is at its end only for moments. It counts as caught up for this long after each.
CAUGHT_UP_SECONDS = 2.0
# Time in which the process was frozen or busy is not time in which it saw nothing happen.
MAX_STEP_SECONDS = 2.0


class _StreamPosition:
    def __init__(self, source: Source, bookmark: object) -> None:
        self.source = source
        self.assigned = True
        self.lag = 0
        self.caught_up_at = -inf
        self.saved: object = None
        self.trail: deque[tuple[int, object]] = deque([(-1, bookmark)])  # after each last position

    def resume_point(self, held_from: int | None) -> object:
        """The latest bookmark from which a half-read record would be read again."""
        while len(self.trail) > 1 and (held_from is None or self.trail[1][0] < held_from):
            self.trail.popleft()
        return self.trail[0][1]


class StreamTracker:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._streams: dict[str, _StreamPosition] = {}
        self._passed_at = time.monotonic()
        self.attached: set[Source] = set()

    def take(self, report: SourceReport) -> None:
        pipeline = self._pipeline
        pipeline.now = max(pipeline.now, report.at)
        if report.assigned is not None:
            self._assign(report.source, report.assigned)
        for update in report.updates:
            trail = self._streams[update.stream].trail
            if update.batch is None:
                pipeline.end_origin(update.stream)
                trail.clear()
                trail.append((-1, update.bookmark))
            else:
                pipeline.read(update.stream, update.batch)
                # A batch is empty if it only ends a line that was read before its line feed came.
                positions = update.batch.positions
                trail.append((positions[-1] if positions else trail[-1][0], update.bookmark))
        for name, lag in (report.lag or {}).items():
            position = self._streams[name]
            position.lag = lag
            pipeline.streams[name].lane.behind = lag > 0
            if not lag:
                position.caught_up_at = report.at
        if report.ended:
            self._assign(report.source, {})

    def _assign(self, source: Source, bookmarks: dict[str, object]) -> None:
        self.attached.add(source)
        for name, bookmark in bookmarks.items():
            self._pipeline.open(name, source.settings)
            self._streams.setdefault(name, _StreamPosition(source, bookmark))
        for name, position in self._streams.items():
            if position.source is source:
                position.assigned = self._pipeline.streams[name].lane.behind = name in bookmarks

    def pass_time(self, now: float, all_attached: bool) -> None:
        seconds, self._passed_at = min(now - self._passed_at, MAX_STEP_SECONDS), now
        behind = self.behind(now)
        if caught_up := self._streams.keys() - behind:
            self._pipeline.pass_time(caught_up, seconds, everywhere=all_attached and not behind)

    def behind(self, now: float) -> list[str]:
        """The streams that are not known to have been at their end just now."""
        return [
            name
            for name, position in self._streams.items()
            if position.assigned and now - position.caught_up_at > CAUGHT_UP_SECONDS
        ]

    def lag_seconds(self, now: float) -> float:
        times = [self._pipeline.streams[name].reader.time for name in self.behind(now)]
        return max(0.0, time.time() - min(filter(None, times), default=inf))

    def lag_records(self) -> int:
        return sum(it.lag for name, it in self._streams.items() if name.startswith("kafka/"))

    def bookmarks(self) -> dict[Source, dict[str, object]]:
        """Where each source would resume its streams, were the pipeline saved now."""
        bookmarks: dict[Source, dict[str, object]] = {}
        for name, position in self._streams.items():
            bookmark = position.resume_point(self._pipeline.streams[name].reader.held_from)
            bookmarks.setdefault(position.source, {})[name] = bookmark
        return bookmarks

    def snapshot(self) -> dict[str, bytes]:
        """The bookmarks that have moved."""
        state = {}
        for bookmarks in self.bookmarks().values():
            for name, bookmark in bookmarks.items():
                if bookmark != self._streams[name].saved:
                    self._streams[name].saved = bookmark
                    state[BOOKMARK_KEY + name] = msgpack.encode(bookmark)
        return state
