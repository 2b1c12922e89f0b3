"""Records in, alerts out: a reader for each stream, one merge, and a detector for each server.

`scan` and `run` both drive this. It touches no clock, socket or file: they tell it the time.
"""

from collections.abc import Callable, Mapping, Sequence, Set
from itertools import groupby
from operator import attrgetter

from msgspec import Struct, msgpack

from monitor.formats.reader import Reader
from monitor.formats.settings import FormatSettings
from monitor.history.recorder import Recorder
from monitor.pipeline.merge import EventQueue, Merge
from monitor.pipeline.servers import ServerPool
from monitor.policies.settings import DetectionSettings, Policy
from monitor.records.alert import Alert
from monitor.records.batch import Batch
from monitor.records.event import Event
from monitor.records.history import HistoryBatch
from monitor.records.parse_stats import Reject
from monitor.sources.settings import SourceSettings

STREAM_KEY = "stream/"


class SavedStream(Struct):
    reader: bytes | None = None
    queued: list[Event] = []
    servers: list[str] = []
    quiet: float = 0.0
    replayed: int = 0  # so many of the queued events
    renamed: dict[str, str] = {}  # servers, by the name that its records or its reader still give


def servers_in(stream_snapshot: bytes) -> list[str]:
    return msgpack.decode(stream_snapshot, type=SavedStream).servers


def _rename_servers(events: list[Event], renamed: Mapping[str, str]) -> list[Event]:
    for event in events if renamed else ():
        event.server = renamed.get(event.server, event.server)
    return events


class LogStream:
    """A log in the order in which it was written: one partition, or a succession of files."""

    def __init__(self, settings: SourceSettings, queue: EventQueue, state: SavedStream) -> None:
        self.reader = Reader(settings, settings.default_server, state.reader)
        self.queue = queue
        self.servers: set[str] = set()
        self.quiet = state.quiet  # seconds spent caught up since the last record
        self.renamed = state.renamed
        self.replaying = False  # its latest records were replayed
        self.changed = False

    def snapshot(self, replayed_ids: Set[int], servers: ServerPool) -> bytes:
        reader, queued = self.reader.snapshot(), self.queue.events
        replayed = sum(id(event) in replayed_ids for event in queued) if replayed_ids else 0
        queued = [
            servers.watch(it.server).detector.safe_to_save(it) if it.error else it for it in queued
        ]
        state = SavedStream(
            reader, queued, sorted(self.servers), self.quiet, replayed, self.renamed
        )
        return msgpack.encode(state)


class Pipeline:
    """`saved` holds what earlier snapshots returned; `wait` is the merge's.

    `load_server` fetches the snapshot of a server that `saved` lacks, such as one evicted since.
    """

    def __init__(
        self,
        detection: DetectionSettings,
        saved: Mapping[str, bytes],
        wait: float = 0.0,
        *,
        policies: Sequence[Policy] = (),
        history: bool = False,
        load_server: Callable[[str], bytes | None] = lambda _: None,
    ) -> None:
        self.streams: dict[str, LogStream] = {}
        self.merge = Merge(wait)
        self.now = 0.0  # any steady clock; only the merge's waiting depends on it
        self.recorder = Recorder(detection.sensitive_tables) if history else None
        self.servers = ServerPool(
            detection, policies, self.recorder, saved, load_server, self._unlink
        )
        self._saved = {key: value for key, value in saved.items() if key.startswith(STREAM_KEY)}
        self._closed: dict[str, bytes] = {}  # the streams closed or renamed since the last snapshot
        self._replayed: set[int] = set()  # the `id` of each queued event that was replayed

    def open(self, name: str, settings: SourceSettings) -> LogStream:
        """The stream of this name, restored if it was saved. It starts out as behind."""
        if name not in self.streams:
            saved = self._saved.pop(STREAM_KEY + name, None)
            state = msgpack.decode(saved, type=SavedStream) if saved else SavedStream()
            stream = self.streams[name] = LogStream(
                settings, self.merge.open(name, self.now), state
            )
            stream.queue.add(state.queued, self.now)
            self._replayed.update(map(id, state.queued[: state.replayed]))
            self._link(name, {*state.servers, *(event.server for event in state.queued)})
        return self.streams[name]

    def rename_stream(self, former: str, name: str) -> None:
        """Before it is opened."""
        saved = self._saved[STREAM_KEY + name] = self._saved.pop(STREAM_KEY + former, b"")
        self._closed |= {STREAM_KEY + former: b"", STREAM_KEY + name: saved}

    def unopened_streams(self) -> list[str]:
        return [key.removeprefix(STREAM_KEY) for key, saved in self._saved.items() if saved]

    def close_stream(self, name: str) -> list[str]:
        """Judge what a saved stream was still holding back. Returns the servers that it had."""
        key = STREAM_KEY + name
        state = msgpack.decode(self._saved[key], type=SavedStream)
        reader = Reader(FormatSettings(), name.split("/")[1], state.reader)
        events = state.queued + _rename_servers(reader.finish(), state.renamed)
        if events or state.servers:
            self._saved[key] = self._closed[key] = msgpack.encode(SavedStream(reader.snapshot()))
        for event in events:
            self._observe(event.server, [event])
        return state.servers

    def read(self, name: str, batch: Batch, *, replayed: bool = False) -> None:
        """Events that are `replayed` are learned from and recorded, but notify nobody again."""
        stream = self.streams[name]
        stream.quiet, stream.changed, stream.replaying = 0.0, True, replayed
        self.enqueue(name, stream.reader.read(batch))

    def enqueue(self, name: str, events: list[Event]) -> None:
        """Add what the stream's reader has made to the merge."""
        stream = self.streams[name]
        stream.queue.add(_rename_servers(events, stream.renamed), self.now)
        if stream.replaying:
            self._replayed.update(map(id, events))
        if events:
            stream.changed = True
            self._link(name, {event.server for event in events} - stream.servers)

    def end_origin(self, name: str) -> None:
        """The stream goes on in another file, or from an unrelated offset."""
        self.streams[name].changed = True
        self.enqueue(name, self.streams[name].reader.end_origin())

    def pass_time(self, caught_up: Set[str], seconds: float, *, everywhere: bool) -> None:
        """These streams had nothing to read for so long, which moves their event time on."""
        for name in caught_up:
            stream = self.streams[name]
            if stream.reader.time is not None:
                self.enqueue(name, stream.reader.tick(stream.reader.time + stream.quiet))
            stream.quiet += seconds
        self.servers.pass_time(caught_up, seconds, everywhere=everywhere)

    def advance(self) -> list[Alert]:
        """Judge the events that the merge lets go. Returns all notifications so far."""
        events = self.merge.release(self.now)
        if len(self.servers) == 1:
            by_server = dict.fromkeys(self.servers, events) if events else {}
        else:
            by_server = {}
            for event in events:
                by_server.setdefault(event.server, []).append(event)
        for name, its_events in by_server.items():
            self._observe(name, its_events)
        self.servers.evict_excess()
        alerts = self.servers.take_alerts()
        return sorted(alerts, key=attrgetter("time")) if len(by_server) > 1 else alerts

    def finish(self) -> list[Alert]:
        """The end of all input: release everything and resolve what is open."""
        for name, stream in self.streams.items():
            self.enqueue(name, stream.reader.finish())
            stream.queue.behind = False
        self.merge.wait = 0.0
        alerts = self.advance()
        self.servers.finish()
        return alerts + self.advance()

    def take_history(self) -> list[HistoryBatch]:
        """What was recorded since the last call. It must be saved with the next snapshot."""
        batch = self.recorder.take_batch() if self.recorder else None
        return [batch] if batch else []

    def take_rejects(self) -> list[Reject]:
        rejects: list[Reject] = []
        for stream in self.streams.values():
            rejects += stream.reader.stats.rejects
            stream.reader.stats.rejects.clear()
        return rejects

    def snapshot(self, *, everything: bool = False) -> dict[str, bytes]:
        """What has changed since the last snapshot, by key. An empty value deletes its key."""
        state, self._closed = self._closed, {}
        for name, stream in self.streams.items():
            if everything or stream.changed:
                state[STREAM_KEY + name] = stream.snapshot(self._replayed, self.servers)
            # What is saved as queued must be saved again once it has left the queue.
            stream.changed = bool(stream.queue.events)
        return state | self.servers.snapshot(everything=everything)

    def _link(self, stream: str, servers: Set[str]) -> None:
        for name in sorted(servers):
            self.servers.watch(name).streams.add(stream)
        self.streams[stream].servers |= servers

    def _unlink(self, server: str, streams: Set[str]) -> None:
        for name in streams:
            self.streams[name].servers.discard(server)
            self.streams[name].changed = True

    def _observe(self, name: str, events: list[Event]) -> None:
        if not self._replayed:
            self.servers.observe(name, events)
            return
        for replayed, run in groupby(events, lambda event: id(event) in self._replayed):
            self.servers.observe(name, list(run), replayed=replayed)
        self._replayed.difference_update(map(id, events))
