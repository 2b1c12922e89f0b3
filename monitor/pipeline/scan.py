"""Takes whole files through the pipeline, in the order of their records."""

from collections import deque
from collections.abc import Generator, Iterator, Mapping, Sequence, Sized
from contextlib import closing
from itertools import count, islice
from math import inf
from pathlib import Path

from msgspec import msgpack

from monitor.formats.reader import Reader
from monitor.formats.unended import is_whole
from monitor.pipeline.pipeline import Pipeline
from monitor.records.alert import Alert
from monitor.records.batch import Batch
from monitor.sources.bookmarks import BOOKMARK_KEY
from monitor.sources.logfile import STDIN
from monitor.sources.positions import FileBookmark, FilePositions, scan_stream
from monitor.sources.replay import explaining, open_log, read_batches, read_to_end
from monitor.sources.settings import SourceSettings

# The records of one log are a little out of order, so consecutive files overlap a little.
OVERLAP_SECONDS = 5.0
SAMPLE_LINES, SAMPLES = 100, 20


class Scan:
    """Files that follow one another share a stream; files that overlap in time are merged.

    What was read before, in a copy of the file or according to `saved`, is passed over. Given
    `saved`, there will be a next scan, and a last record that may be half written is left for it.
    """

    def __init__(
        self, pipeline: Pipeline, settings: SourceSettings, saved: Mapping[str, bytes] | None = None
    ) -> None:
        self.passed_over = 0  # lines
        self.left: list[str] = []  # as "file:line", from where the next scan goes on
        self._resumable = saved is not None
        self._pipeline = pipeline
        self._settings = settings
        self._positions = FilePositions.saved_for(settings, saved or {})

    def read(self, paths: Sequence[str]) -> Iterator[list[Alert]]:
        """The notifications, a batch at a time. Nothing is finished: the log may go on."""
        pipeline = self._pipeline
        waiting = deque(self._in_order(paths))
        reading: dict[str, Generator[Batch]] = {}

        def watermark(name: str) -> float:
            return pipeline.streams[name].queue.watermark()

        while waiting or reading:
            name = min(reading, key=watermark, default="")
            if waiting and (not reading or waiting[0][0] + OVERLAP_SECONDS < watermark(name)):
                name = next(name for name in map(self._stream, count()) if name not in reading)
                pipeline.open(name, self._settings).queue.behind = True
                pipeline.end_origin(name)  # the scan before may have left off within a file
                reading[name] = self._batches(name, waiting.popleft()[1], waiting)
            else:
                yield pipeline.advance()
            name = min(reading, key=watermark)
            if batch := next(reading[name], None):
                pipeline.read(name, batch)
            else:
                del reading[name]
                pipeline.streams[name].queue.behind = False
        yield pipeline.advance()

    def snapshot(self) -> dict[str, bytes]:
        return {BOOKMARK_KEY + self._stream(0): msgpack.encode(FileBookmark(self._positions.all))}

    def _stream(self, number: int) -> str:
        return scan_stream(self._settings.default_server, number)

    def _batches(self, stream: str, path: str, later_files: Sized) -> Generator[Batch]:
        reader = self._pipeline.streams[stream].reader
        stats, began = reader.stats, reader.time
        events, rejected = sum(stats.events.values()), dict(stats.rejected)
        with open_log(path) as file:

            def may_grow() -> bool:
                return self._resumable and file.may_grow and not later_files

            if known := self._positions.find(file.head):
                file.resume(known)
                self.passed_over += known.lines
            start, left_from = file.position(), None
            for batch in read_to_end(file):
                if batch.unended and may_grow() and not is_whole(batch.records[0], stats.format):
                    left_from = file.lines
                else:
                    yield batch
            if may_grow() and not reader.has_several_logs and reader.is_mid_record:
                left_from = reader.held_from
            # A snapshot omits what is held, so that is read again, unless other logs lie between.
            if left_from and not reader.has_several_logs:
                left_from = reader.held_from or left_from
            else:
                self._pipeline.end_origin(stream)
            position = file.position(file.stat().st_mtime)
            if left_from:
                self.left.append(f"{file.origin}:{left_from}")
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
