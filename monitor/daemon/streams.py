"""Feeds the sources' reports to the pipeline, and tracks where each stream would resume."""

import logging
import time
from bisect import bisect_left
from collections import deque
from math import inf

from msgspec import msgpack
from msgspec.structs import replace

from monitor.pipeline import Pipeline
from monitor.records.batch import Batch
from monitor.sources.bookmarks import (
    BOOKMARK_KEY,
    REWIND_KEY,
    RewindPoint,
    saved_rewind_point,
    settings_checksum,
)
from monitor.sources.source import Source, SourceReport, StreamUpdate

# A busy stream is at its end only for moments. It counts as caught up for this long after each.
CAUGHT_UP_SECONDS = 2.0
# Time in which the process was frozen or busy must not count as silence in the log.
MAX_STEP_SECONDS = 2.0

log = logging.getLogger(__name__)


class _StreamPosition:
    def __init__(self, source: Source, bookmark: object) -> None:
        self.source = source
        self.assigned = True
        self.lag = 0
        self.caught_up_at = -inf
        self.trail: deque[tuple[int, object]] = deque([(-1, bookmark)])  # after each last position
        self.rewind_point: RewindPoint | None = None
        self.rejected = False  # whether any record after the rewind point was
        self.skip_before = 0  # after a rewind, the records that were understood the first time
        self.saved: tuple[object, RewindPoint | None] | None = None

    def resume_point(self, held_from: int | None) -> object:
        """The latest bookmark from which a half-read record would be read again."""
        while len(self.trail) > 1 and (held_from is None or self.trail[1][0] < held_from):
            self.trail.popleft()
        return self.trail[0][1]

    def set_rewind_point(self, position: int) -> None:
        bookmark = msgpack.encode(self.trail[-1][1])
        self.rewind_point = RewindPoint(bookmark, position, settings_checksum(self.source.settings))


class StreamTracker:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._streams: dict[str, _StreamPosition] = {}
        self._renamed: list[str] = []  # the former names, until the next snapshot
        self._passed_at = time.monotonic()
        self.attached: set[Source] = set()

    def take(self, report: SourceReport) -> None:
        pipeline = self._pipeline
        pipeline.now = max(pipeline.now, report.at)
        for former, name in report.renamed.items():
            pipeline.rename_stream(former, name)
            self._renamed.append(former)
            self._open(name, report.source, (report.assigned or {})[name], former)
        if report.assigned is not None:
            self._assign(report.source, report.assigned)
        for update in report.updates:
            self._apply(update)
        for name, lag in (report.lag or {}).items():
            position = self._streams[name]
            position.lag = lag
            pipeline.streams[name].queue.behind = lag > 0
            if not lag:
                position.caught_up_at = report.at
        if report.ended:
            self._assign(report.source, {})

    def _assign(self, source: Source, bookmarks: dict[str, object]) -> None:
        self.attached.add(source)
        for name, bookmark in bookmarks.items():
            if name not in self._streams:
                self._open(name, source, bookmark, name)
        for name, position in self._streams.items():
            if position.source is source:
                position.assigned = self._pipeline.streams[name].queue.behind = name in bookmarks

    def _open(self, name: str, source: Source, bookmark: object, saved_as: str) -> None:
        self._pipeline.open(name, source.settings)
        position = self._streams[name] = _StreamPosition(source, bookmark)
        point = saved_rewind_point(source.saved, saved_as)
        if point and point.is_due(source.settings):
            log.info("The settings of %s have changed: retrying what could not be read.", name)
            self._pipeline.end_origin(name)
            position.skip_before = point.position
            point = replace(point, settings=settings_checksum(source.settings))
        position.rewind_point, position.rejected = point, point is not None

    def _apply(self, update: StreamUpdate) -> None:
        position, batch = self._streams[update.stream], update.batch
        if batch is None:
            self._pipeline.end_origin(update.stream)
            position.trail, position.skip_before = deque([(-1, update.bookmark)]), 0
            return
        # A batch is empty if it only ends a line that was read before its line feed came.
        last = batch.positions[-1] if batch.positions else position.trail[-1][0]
        if position.skip_before:
            batch = batch.part(bisect_left(batch.positions, position.skip_before))
            position.skip_before = 0 if batch.records else position.skip_before
        self._read(update.stream, batch, update.replayed)
        position.trail.append((last, update.bookmark))

    def _read(self, name: str, batch: Batch, replayed: bool) -> None:
        """Also moves the rewind point to the start of the records that yield no events."""
        position, stats = self._streams[name], self._pipeline.streams[name].reader.stats

        def counts() -> tuple[int, int, int]:
            return stats.records, sum(stats.events.values()), sum(stats.rejected.values())

        before = counts()
        self._pipeline.read(name, batch, replayed=replayed)
        records, events, rejects = (new - old for old, new in zip(before, counts(), strict=True))
        if events or (stats.events and not position.rejected):
            position.rewind_point, position.rejected = None, False
        if position.rewind_point or not records:
            position.rejected |= rejects > 0
        elif not events and (rejects or not stats.events):
            position.set_rewind_point(batch.positions[-records])
            position.rejected = rejects > 0
        # A parser may hold the last record, in case it goes on in the next batch.
        elif rejects and stats.rejects[-1].position >= batch.positions[-2:][0]:
            last = bisect_left(batch.positions, stats.rejects[-1].position)
            position.set_rewind_point(batch.positions[max(0, last + 1 - rejects)])
            position.rejected = True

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
        """The bookmarks and rewind points that have moved. An empty value deletes its key."""
        state = {key + name: b"" for name in self._renamed for key in (BOOKMARK_KEY, REWIND_KEY)}
        self._renamed = []
        for bookmarks in self.bookmarks().values():
            for name, bookmark in bookmarks.items():
                position, point = self._streams[name], self._streams[name].rewind_point
                if self._pipeline.streams[name].reader.stats.events and not position.rejected:
                    point = None  # its records only took a while to yield their events
                if (bookmark, point) != position.saved:
                    position.saved = bookmark, point
                    state[BOOKMARK_KEY + name] = msgpack.encode(bookmark)
                    state[REWIND_KEY + name] = msgpack.encode(point) if point else b""
        return state
