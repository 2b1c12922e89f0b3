"""A live source: a thread that reads records and reports them to the daemon's loop."""

import threading
import time
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Mapping
from contextlib import suppress
from queue import Full, Queue
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from monitor.records.batch import Batch
from monitor.sources.settings import SourceSettings


class StreamUpdate(Struct):
    """One step along a stream."""

    stream: str
    batch: Batch | None  # None: positions start afresh here, as they do in a new file
    bookmark: object  # where to resume after this step; anything that msgpack can encode
    replayed: bool = False  # its alerts were sent under state that is gone, so only learn from it


def split_replay(update: StreamUpdate, first_new: int, earlier: object) -> list[StreamUpdate]:
    """With the records before this position as replayed. `earlier` is the previous bookmark."""
    batch = update.batch
    if batch is None or not (count := bisect_left(batch.positions, first_new)):
        return [update]
    if count == len(batch.records):
        return [replace(update, replayed=True)]
    replayed = StreamUpdate(update.stream, batch.part(0, count), earlier, replayed=True)
    return [replayed, replace(update, batch=batch.part(count))]


class Gap(Struct, frozen=True):
    """Records that can no longer be read."""

    stream: str
    key: str  # the same if this gap is found again after a crash
    message: str


class Handover(Struct, eq=False):
    """The saved state that came with an assignment of partitions, to replace all in memory."""

    state: dict[str, bytes]
    membership: Any  # in the consumer group, at that time


class SourceReport(Struct, kw_only=True):
    source: "Source"
    at: float  # time.monotonic()
    assigned: dict[str, object] | None = None  # all of its streams from now on, with bookmarks
    renamed: dict[str, str] = {}  # saved streams that go on under one of those names
    handover: Handover | None = None
    updates: list[StreamUpdate] = []
    lag: dict[str, int] | None = None  # records known to be unread, by stream; files say 0 or 1
    gap: Gap | None = None
    ended: bool = False
    failure: Exception | None = None


class Stopped(BaseException):
    """Ends a source's thread."""


class Source(ABC):
    """`saved` is the daemon's saved state, in which a source finds its bookmarks."""

    def __init__(self, settings: SourceSettings, saved: Mapping[str, bytes]) -> None:
        self.settings = settings
        self.saved = saved
        self.problem: str | None = None  # what is wrong right now, in words
        self.paused: frozenset[str] = frozenset()  # streams that need not be read for now
        self.stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=type(self).__name__, daemon=True)

    @abstractmethod
    def read(self) -> None:
        """Report until there is no more, or until `report` or `sleep` raises `Stopped`."""

    def commit(self, bookmarks: Mapping[str, object]) -> None:  # noqa: B027
        """These bookmarks have been saved."""

    def start(self, reports: "Queue[SourceReport]") -> None:
        self._reports = reports
        self._thread.start()

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)

    def report(self, **news: Any) -> None:
        """Takes the fields of a `SourceReport`, and waits while the loop is busy."""
        report = SourceReport(source=self, at=time.monotonic(), **news)
        while not self.stopping.is_set():
            with suppress(Full):
                return self._reports.put(report, timeout=0.1)
        raise Stopped

    def sleep(self, seconds: float) -> None:
        if self.stopping.wait(seconds):
            raise Stopped

    def _run(self) -> None:
        with suppress(Stopped):
            try:
                self.read()
                self.report(ended=True)
            except Exception as error:
                self.report(failure=error)
