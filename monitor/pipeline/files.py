"""Reads whole files into events, in the order of their records."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from contextlib import closing
from itertools import chain, count, islice
from math import inf
from pathlib import Path
from typing import NamedTuple

from monitor.formats.reader import Reader
from monitor.formats.unended import is_whole
from monitor.pipeline import summary
from monitor.records.event import Event
from monitor.records.parse_stats import ParseStats
from monitor.sources.followed import FollowedLogs
from monitor.sources.logfile import STDIN
from monitor.sources.positions import FileBookmark, FilePosition, FilePositions, scan_stream
from monitor.sources.replay import explaining, open_log, read_batches, read_to_end
from monitor.sources.settings import SourceSettings

# The records of one log are a little out of order, so consecutive files overlap a little.
OVERLAP_SECONDS = 5.0
SAMPLE_LINES, SAMPLES = 100, 20


class ReadStep(NamedTuple):
    events: dict[str, list[Event]]  # by stream
    behind: set[str]  # the streams that have more to read


class ReadResult(NamedTuple):
    stats: list[ParseStats]
    notes: list[str]
    why_no_events: str | None
    passed_over: int  # lines
    left: list[str]  # as "file:line", from where the next scan goes on
    bookmark: FileBookmark


class LogFiles:
    """Files that follow one another share a stream; files that overlap in time have one each.

    What was read before, in a copy of the file or according to `saved`, is passed over. Given
    `saved`, there will be a next scan, and a last record that may be half written is left for it.
    A log that the daemon follows goes on in the daemon's stream.
    """

    def __init__(
        self,
        settings: SourceSettings,
        open_reader: Callable[[str], Reader],
        saved: Mapping[str, bytes] | None,
    ) -> None:
        self.readers: dict[str, Reader] = {}  # by stream
        self._settings = settings
        self._open_reader = open_reader
        self._resumable = saved is not None
        self._saved = saved or {}
        self._positions = FilePositions.saved_for(settings, self._saved)
        self._passed_over = 0
        self._left: list[str] = []

    def read(self, paths: Sequence[str]) -> Iterator[ReadStep]:
        """Always on in the stream that is furthest behind, so that few events wait to be merged."""
        waiting = deque(self._in_order(paths))
        followed = FollowedLogs(self._saved, self._settings, self._positions, paths)
        reading: dict[str, Iterator[list[Event]]] = {}
        last_times: dict[str, list[float]] = {}  # two, so that one wrong date misleads nobody
        unsent: dict[str, list[Event]] = {}

        def watermark(name: str) -> float:
            return min(last_times[name])

        while waiting or reading:
            name = min(reading, key=watermark, default="")
            if waiting and (not reading or waiting[0][0] + OVERLAP_SECONDS < watermark(name)):
                path = waiting.popleft()[1]
                streams = chain(followed.take_streams(path), map(self._stream, count()))
                name = next(name for name in streams if name not in reading)
                self.readers[name] = reader = self._open_reader(name)
                reading[name] = self._events(reader, path, waiting, followed.stops.get(name))
                last_times[name] = [-inf, -inf]
            else:
                yield ReadStep(unsent, set(reading))
                unsent = {}
            name = min(reading, key=watermark)
            if (events := next(reading[name], None)) is None:
                del reading[name]
                continue
            unsent.setdefault(name, []).extend(events)
            last_times[name] = [*last_times[name], *(it.time for it in events[-2:])][-2:]
        yield ReadStep(unsent, set())
        if not self._resumable:
            yield ReadStep({name: it.finish() for name, it in self.readers.items()}, set())

    def result(self) -> ReadResult:
        readers = list(self.readers.values())
        # A piece of a longer log may well hold no event; a whole log that holds none is a mistake.
        may_be_empty = self._resumable and not any(it.stats.rejected for it in readers)
        return ReadResult(
            [it.stats for it in readers],
            summary.notes([it for it in readers if it.stats.records]),
            None if may_be_empty else summary.why_no_events(readers, whole_log=True),
            self._passed_over,
            self._left,
            FileBookmark(self._positions.all),
        )

    def _stream(self, number: int) -> str:
        return scan_stream(self._settings.default_server, number)

    def _events(
        self, reader: Reader, path: str, later_files: Sized, daemon_stop: FilePosition | None
    ) -> Iterator[list[Event]]:
        with open_log(path) as file:

            def may_grow() -> bool:
                return self._resumable and file.may_grow and not later_files

            known = self._positions.find(file.head)
            # The daemon's bookmark may lie before what it has read, which its reader then skips.
            yield [] if known and known == daemon_stop else reader.end_origin()
            stats, began = reader.stats, reader.time
            events, rejected = sum(stats.events.values()), dict(stats.rejected)
            if known:
                file.resume(known)
                self._passed_over += known.lines
            start, left_from = file.position(), None
            for batch in read_to_end(file):
                if batch.unended and may_grow() and not is_whole(batch.records[0], stats.format):
                    left_from = file.lines
                else:
                    yield reader.read(batch)
            if may_grow() and not reader.has_several_logs and reader.is_mid_record:
                left_from = reader.held_from
            # A snapshot omits what is held, so that is read again, unless other logs lie between.
            if left_from and not reader.has_several_logs:
                left_from = reader.held_from or left_from
            else:
                yield reader.end_origin()
            position = file.position(file.stat().st_mtime)
            if left_from:
                self._left.append(f"{file.origin}:{left_from}")
                with explaining(path):
                    position = file.position_before(left_from, start)
        # A file that gave nothing stays unmarked, to be tried again with better settings.
        # One that was understood may have left events pending, which must not come twice.
        understood = stats.rejected == rejected and (known or reader.time != began)
        if understood or sum(stats.events.values()) > events:
            self._positions.remove(known)
            self._positions.add(position)

    def _in_order(self, paths: Sequence[str]) -> list[tuple[float, str]]:
        """Each with the time at which it starts. Names such as log.10 or Mon say little."""
        pipes = [path for path in paths if path == STDIN or Path(path).is_fifo()]
        if pipes or len(paths) == 1:
            return [(inf, path) for path in paths]
        starts, heads = [], set()
        for path in paths:
            with open_log(path) as file:  # a copy waits until the original has been read
                starts.append((inf if file.head in heads else self._start_of(path), path))
                heads.add(file.head)
        return sorted(starts, key=lambda start: start[0])

    def _start_of(self, path: str) -> float:
        reader = Reader(self._settings, self._settings.default_server)
        with closing(read_batches(path)) as batches:
            samples = (
                batch.part(start, start + SAMPLE_LINES)
                for batch in batches
                for start in range(0, len(batch.records), SAMPLE_LINES)
            )
            events = next(filter(None, map(reader.read, islice(samples, SAMPLES))), None)
        events = events or reader.finish()
        return events[0].time if events else reader.time or inf
