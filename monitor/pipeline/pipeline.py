"""Records in, alerts out: a reader for each stream, one merge, and a detector for each server.

`scan` and `run` both drive this. It touches no clock, socket or file: they tell it the time.
"""

from collections.abc import Iterable, Mapping, Sequence, Set
from operator import attrgetter

from msgspec import Struct, msgpack

from monitor.detector import Detector
from monitor.formats.reader import Reader
from monitor.formats.settings import DEFAULT_SERVER, FormatSettings
from monitor.history.recorder import Recorder
from monitor.pipeline.merge import Lane, Merge
from monitor.policies.breaches import PolicySet
from monitor.policies.overrides import Override
from monitor.policies.settings import DetectionSettings, Policy
from monitor.records.alert import Alert
from monitor.records.batch import Batch
from monitor.records.event import Event
from monitor.records.history import HistoryBatch
from monitor.records.parse_stats import Reject
from monitor.sources.settings import SourceSettings

MAX_SERVERS = 1000
LATE_SECONDS = 1.0  # the streams of one server are never in closer step than this
STREAM_KEY, SERVER_KEY = "stream/", "server/"


class StreamState(Struct):
    reader: bytes | None = None
    queued: list[Event] = []
    servers: list[str] = []
    quiet: float = 0.0


class ServerState(Struct):
    detector: bytes | None = None
    quiet: float = 0.0
    events: int = 0  # so far, by which a history knows what it has missed


def servers_in(stream_snapshot: bytes) -> list[str]:
    return msgpack.decode(stream_snapshot, type=StreamState).servers


class Stream:
    """A log in the order in which it was written: one partition, or a succession of files."""

    def __init__(self, settings: SourceSettings, lane: Lane, state: StreamState) -> None:
        self.reader = Reader(settings, settings.default_server, state.reader)
        self.lane = lane
        self.servers: set[str] = set()
        self.quiet = state.quiet  # seconds spent caught up since the last record
        self.changed = False

    def snapshot(self) -> bytes:
        reader, queued = self.reader.snapshot(), self.lane.events
        return msgpack.encode(StreamState(reader, queued, sorted(self.servers), self.quiet))


class Server:
    def __init__(self, name: str, settings: DetectionSettings, state: ServerState) -> None:
        self.detector = Detector(name, settings, state.detector)
        self.streams: set[str] = set()
        self.quiet = state.quiet
        self.events = state.events
        self.latest = 0.0
        self.changed = False

    def snapshot(self) -> bytes:
        return msgpack.encode(ServerState(self.detector.snapshot(), self.quiet, self.events))


class Pipeline:
    """`saved` holds what earlier snapshots returned; `wait` is the merge's."""

    def __init__(
        self,
        detection: DetectionSettings,
        saved: Mapping[str, bytes],
        wait: float = 0.0,
        *,
        policies: Sequence[Policy] = (),
        history: bool = False,
    ) -> None:
        self.streams: dict[str, Stream] = {}
        self.servers: dict[str, Server] = {}
        self.merge = Merge(wait)
        self.now = 0.0  # any steady clock; only the merge's waiting depends on it
        self.late_events = 0
        self.unwatched_events = 0  # of servers beyond MAX_SERVERS
        self.recorder = Recorder(detection.sensitive_tables) if history else None
        self._detection = detection
        self._policies = PolicySet(policies)
        self._saved = saved
        self._orders: Sequence[Override] = ()
        self._alerts: list[Alert] = []
        self._touched: set[str] = set()
        self._wound_up: dict[str, bytes] = {}  # until the next snapshot

    def open(self, name: str, settings: SourceSettings) -> Stream:
        """The stream of this name, restored if it was saved. It starts out as behind."""
        if name not in self.streams:
            saved = self._saved.get(STREAM_KEY + name)
            state = msgpack.decode(saved, type=StreamState) if saved else StreamState()
            stream = self.streams[name] = Stream(settings, self.merge.open(name, self.now), state)
            stream.lane.add(state.queued, self.now)
            self._link(name, state.servers)
        return self.streams[name]

    def watch(self, name: str) -> Server | None:
        """The server of this name, restored if it was saved, or None if there are too many."""
        if name not in self.servers and len(self.servers) < MAX_SERVERS:
            saved = self._saved.get(SERVER_KEY + name)
            state = msgpack.decode(saved, type=ServerState) if saved else ServerState()
            server = self.servers[name] = Server(name, self._detection, state)
            server.detector.policies = self._policies
            self._note(name, server.detector.obey(self._orders))
        return self.servers.get(name)

    def wind_up(self, name: str) -> None:
        """Judge what a saved stream was still holding back, as nothing will continue it."""
        state = msgpack.decode(self._saved[STREAM_KEY + name], type=StreamState)
        reader = Reader(FormatSettings(), DEFAULT_SERVER, state.reader)
        if events := state.queued + reader.finish():
            emptied = StreamState(reader.snapshot(), [], state.servers)
            self._wound_up[STREAM_KEY + name] = msgpack.encode(emptied)
        for event in events:
            self.watch(event.server)
            self._observe(event.server, [event])

    def read(self, name: str, batch: Batch) -> None:
        stream = self.streams[name]
        stream.quiet, stream.changed = 0.0, True
        self._queue(name, stream.reader.read(batch))

    def end_origin(self, name: str) -> None:
        """The stream goes on in another file, or from an unrelated offset."""
        self.streams[name].changed = True
        self._queue(name, self.streams[name].reader.end_origin())

    def pass_time(self, caught_up: Set[str], seconds: float, *, everywhere: bool) -> None:
        """These streams had nothing to read for so long, which moves their event time on.

        For a server that no open stream has carried, time passes only if it does `everywhere`.
        """
        for name in caught_up:
            stream = self.streams[name]
            if stream.reader.time is not None:
                self._queue(name, stream.reader.tick(stream.reader.time + stream.quiet))
            stream.quiet += seconds
        for name, server in self.servers.items():
            if not (server.streams <= caught_up if server.streams else everywhere):
                continue
            whole_seconds, server.quiet = int(server.quiet), server.quiet + seconds
            # Just after an event, an alert may be waiting. Later, once a second is enough.
            if whole_seconds < 2 or int(server.quiet) > whole_seconds:
                last_time = server.detector.last_time
                if last_time is not None:
                    self._note(name, server.detector.tick(last_time + server.quiet))

    def obey(self, orders: Sequence[Override]) -> None:
        self._orders = orders
        for name, server in self.servers.items():
            self._note(name, server.detector.obey(orders))
            server.changed = True

    def configure(self, detection: DetectionSettings, policies: Sequence[Policy]) -> None:
        self._detection, self._policies = detection, PolicySet(policies)
        if self.recorder:
            self.recorder.configure(detection.sensitive_tables)
        for server in self.servers.values():
            server.detector.settings = detection
            server.detector.policies = self._policies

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
        alerts = self.take_alerts()
        return sorted(alerts, key=attrgetter("time")) if len(by_server) > 1 else alerts

    def take_alerts(self) -> list[Alert]:
        """The notifications so far, without judging anything more."""
        alerts, self._alerts = self._alerts, []
        return alerts

    def finish(self) -> list[Alert]:
        """The end of all input: release everything and resolve what is open."""
        for name, stream in self.streams.items():
            self._queue(name, stream.reader.finish())
            stream.lane.behind = False
        self.merge.wait = 0.0
        alerts = self.advance()
        for name, server in self.servers.items():
            self._note(name, server.detector.finish())
        return alerts + self.advance()

    def take_updates(self) -> dict[str, Alert]:
        """The latest view of each incident that has changed, by id."""
        touched, self._touched = sorted(self._touched), set()
        return {it.id: it for name in touched for it in self.servers[name].detector.take_updates()}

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
        """The state of each part that has changed since the last snapshot, by key."""
        parts: dict[str, Stream | Server] = {
            **{STREAM_KEY + name: stream for name, stream in self.streams.items()},
            **{SERVER_KEY + name: server for name, server in self.servers.items()},
        }
        state = {key: part.snapshot() for key, part in parts.items() if everything or part.changed}
        state, self._wound_up = self._wound_up | state, {}
        for part in parts.values():
            # What is saved as queued must be saved again once it has left the queue.
            part.changed = isinstance(part, Stream) and bool(part.lane.events)
        return state

    def _queue(self, name: str, events: list[Event]) -> None:
        stream = self.streams[name]
        stream.lane.add(events, self.now)
        if events:
            stream.changed = True
            self._link(name, sorted({event.server for event in events} - stream.servers))

    def _link(self, stream: str, servers: Iterable[str]) -> None:
        for name in servers:
            if server := self.watch(name):
                server.streams.add(stream)
                self.streams[stream].servers.add(name)

    def _observe(self, name: str, events: list[Event]) -> None:
        server = self.servers.get(name)
        if server is None:
            self.unwatched_events += len(events)
            return
        if len(server.streams) > 1:
            limit, server.latest = server.latest - LATE_SECONDS, events[-1].time
            self.late_events += sum(event.time < limit for event in events)
        server.quiet, server.changed = 0.0, True
        alerts = server.detector.observe(events)
        if self.recorder:  # only now: the detector blanks a user name that may be a password
            self.recorder.record(events, server.events, server.detector.is_person)
        server.events += len(events)
        self._note(name, alerts)

    def _note(self, name: str, alerts: list[Alert]) -> None:
        self._touched.add(name)
        if (evidence := self.servers[name].detector.take_evidence()) and self.recorder:
            self.recorder.add_evidence(evidence)
        if alerts:
            self._alerts += alerts
            self.servers[name].changed = True
