"""Feeds the sources' reports to the pipeline, and knows where each stream stands."""

import time
from collections import deque
from math import inf

from msgspec import msgpack

from monitor.pipeline import Pipeline
from monitor.sources.marks import BOOKMARK_KEY
from monitor.sources.source import Report, Source

# A busy stream is at its end only for moments. It counts as caught up for this long after each.
CAUGHT_UP_SECONDS = 2.0
# Time in which the process was frozen or busy is not time in which it saw nothing happen.
LONGEST_STEP_SECONDS = 2.0


class _Standing:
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


class Intake:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._streams: dict[str, _Standing] = {}
        self._passed_at = time.monotonic()
        self.attached: set[Source] = set()

    def take(self, report: Report) -> None:
        pipeline = self._pipeline
        pipeline.now = max(pipeline.now, report.at)
        if report.assigned is not None:
            self._assign(report.source, report.assigned)
        for delivery in report.deliveries:
            trail = self._streams[delivery.stream].trail
            if delivery.batch is None:
                pipeline.end_origin(delivery.stream)
                trail.clear()
                trail.append((-1, delivery.bookmark))
            else:
                pipeline.read(delivery.stream, delivery.batch)
                # A batch is empty if it only ends a line that was read before its line feed came.
                positions = delivery.batch.positions
                trail.append((positions[-1] if positions else trail[-1][0], delivery.bookmark))
        for name, lag in (report.lag or {}).items():
            standing = self._streams[name]
            standing.lag = lag
            pipeline.streams[name].lane.behind = lag > 0
            if not lag:
                standing.caught_up_at = report.at
        if report.ended:
            self._assign(report.source, {})

    def _assign(self, source: Source, bookmarks: dict[str, object]) -> None:
        self.attached.add(source)
        for name, bookmark in bookmarks.items():
            self._pipeline.open(name, source.settings)
            self._streams.setdefault(name, _Standing(source, bookmark))
        for name, standing in self._streams.items():
            if standing.source is source:
                standing.assigned = self._pipeline.streams[name].lane.behind = name in bookmarks

    def pass_time(self, now: float, all_attached: bool) -> None:
        seconds, self._passed_at = min(now - self._passed_at, LONGEST_STEP_SECONDS), now
        behind = self.behind(now)
        if caught_up := self._streams.keys() - behind:
            self._pipeline.pass_time(caught_up, seconds, everywhere=all_attached and not behind)

    def behind(self, now: float) -> list[str]:
        """The streams that are not known to have been at their end just now."""
        return [
            name
            for name, standing in self._streams.items()
            if standing.assigned and now - standing.caught_up_at > CAUGHT_UP_SECONDS
        ]

    def lag_seconds(self, now: float) -> float:
        times = [self._pipeline.streams[name].reader.time for name in self.behind(now)]
        return max(0.0, time.time() - min(filter(None, times), default=inf))

    def lag_records(self) -> int:
        return sum(it.lag for name, it in self._streams.items() if name.startswith("kafka/"))

    def bookmarks(self) -> dict[Source, dict[str, object]]:
        """Where each source would resume its streams, were the pipeline saved now."""
        bookmarks: dict[Source, dict[str, object]] = {}
        for name, standing in self._streams.items():
            bookmark = standing.resume_point(self._pipeline.streams[name].reader.held_from)
            bookmarks.setdefault(standing.source, {})[name] = bookmark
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
