"""Takes whole files through the pipeline. Large ones are parsed by a second process."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from msgspec import Struct, msgpack

from monitor.formats.reader import Reader
from monitor.pipeline.child import has_second_core, iterate_in_child
from monitor.pipeline.files import LogFiles, ReadResult, ReadStep
from monitor.pipeline.packing import EventPacker, EventUnpacker
from monitor.pipeline.pipeline import Pipeline
from monitor.records.alert import Alert
from monitor.sources.bookmarks import BOOKMARK_KEY
from monitor.sources.logfile import STDIN
from monitor.sources.positions import scan_stream
from monitor.sources.settings import SourceSettings

MIN_PARALLEL_BYTES = 1024 * 1024  # less is parsed in the time that a fork takes

_PackedStep = tuple[dict[str, bytes], set[str]]


class _ChildResult(Struct):
    result: ReadResult
    readers: dict[str, bytes]  # their snapshots, by stream


def is_worth_parallel(paths: Sequence[str]) -> bool:
    """Not for a pipe, on which the child might wait long after its parent was killed."""
    files = [Path(path) for path in paths]
    if STDIN in paths or not all(file.is_file() for file in files):
        return False
    return sum(file.stat().st_size for file in files) >= MIN_PARALLEL_BYTES and has_second_core()


class Scan:
    """Given `saved`, it goes on from the scan before, and there will be a next one."""

    def __init__(
        self, pipeline: Pipeline, settings: SourceSettings, saved: Mapping[str, bytes] | None = None
    ) -> None:
        self._pipeline = pipeline
        self._settings = settings
        self._files = LogFiles(settings, lambda name: pipeline.open(name, settings).reader, saved)
        self.result = self._files.result()

    def read(self, paths: Sequence[str], *, parallel: bool = False) -> Iterator[list[Alert]]:
        """The notifications, a batch at a time. Incidents stay open: the log may go on.

        They are the same in `parallel`, but after that the scan cannot read more.
        """
        pipeline = self._pipeline
        for step in self._read_in_child(paths) if parallel else self._read_here(paths):
            for name, events in step.events.items():
                pipeline.open(name, self._settings)
                pipeline.enqueue(name, events)
            for name, stream in pipeline.streams.items():
                stream.queue.behind = name in step.behind
            yield pipeline.advance()

    def snapshot(self) -> dict[str, bytes]:
        stream = scan_stream(self._settings.default_server, 0)
        return {BOOKMARK_KEY + stream: msgpack.encode(self.result.bookmark)}

    def _read_here(self, paths: Sequence[str]) -> Iterator[ReadStep]:
        yield from self._files.read(paths)
        self.result = self._files.result()

    def _read_in_child(self, paths: Sequence[str]) -> Iterator[ReadStep]:
        unpack, settings = EventUnpacker().unpack, self._settings
        with closing(iterate_in_child(self._packed_steps(paths))) as messages:
            for message in messages:
                if isinstance(message, _ChildResult):
                    self.result = message.result
                    for name, saved in message.readers.items():
                        reader = Reader(settings, settings.default_server, saved)
                        self._pipeline.streams[name].reader = reader
                else:
                    packed, behind = message
                    yield ReadStep({name: unpack(it) for name, it in packed.items()}, behind)

    def _packed_steps(self, paths: Sequence[str]) -> Iterator[_PackedStep | _ChildResult]:
        pack = EventPacker().pack
        for events, behind in self._files.read(paths):
            yield {name: pack(it) for name, it in events.items()}, behind
        snapshots = {name: reader.snapshot() for name, reader in self._files.readers.items()}
        yield _ChildResult(self._files.result(), snapshots)
