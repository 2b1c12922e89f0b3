"""Records in, alerts out: a reader for each stream, one merge, and a detector for each server.

`scan` and `run` both drive this. It touches no clock, socket or file: they tell it the time.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from itertools import groupby
from operator import attrgetter

from msgspec import Struct, msgpack

from monitor.detector import Detector
from monitor.formats.reader import Reader
from monitor.formats.settings import FormatSettings
from monitor.history.recorder import Recorder
from monitor.pipeline.merge import Lane, Merge
from monitor.policies.audit_log import AuditEntry
from monitor.policies.breaches import PolicySet
from monitor.policies.overrides import Override
from monitor.policies.settings import DetectionSettings, Policy
from monitor.records.alert import Alert
from monitor.records.batch import Batch
from monitor.records.event import Event
from monitor.records.history import HistoryBatch
from monitor.records.parse_stats import Reject
from monitor.sources.settings import SourceSettings

MAX_SERVERS = 1000  # in memory; the least recently active are saved and evicted
MAX_EVICTED = 10_000  # between two snapshots, which only a scan can reach
LATE_SECONDS = 1.0  # the streams of one server are never in closer step than this
REPLAY_TAIL_SECONDS = 30.0  # an alert may wait so long after its last event
STREAM_KEY, SERVER_KEY = "stream/", "server/"


class SavedStream(Struct):
    reader: bytes | None = None
    queued: list[Event] = []
    servers: list[str] = []
    quiet: float = 0.0
    replayed: int = 0  # so many of the queued events
    renamed: dict[str, str] = {}  # servers, by the name that its records or its reader still give


class SavedServer(Struct):
    detector: bytes | None = None
    quiet: float = 0.0
    events: int = 0  # so far, by which a history knows what it has missed
    evicted: bool = False  # it stays out of memory until it has events again
    forgotten: list[str] = []  # the ids of the `forget` entries that it has obeyed
    retired: bool = False  # its model was forgotten, and it has had no event since


def servers_in(stream_snapshot: bytes) -> list[str]:
    return msgpack.decode(stream_snapshot, type=SavedStream).servers


def _rename_servers(events: list[Event], renamed: Mapping[str, str]) -> list[Event]:
    for event in events if renamed else ():
        event.server = renamed.get(event.server, event.server)
    return events


class LogStream:
    """A log in the order in which it was written: one partition, or a succession of files."""

    def __init__(self, settings: SourceSettings, lane: Lane, state: SavedStream) -> None:
        self.reader = Reader(settings, settings.default_server, state.reader)
        self.lane = lane
        self.servers: set[str] = set()
        self.quiet = state.quiet  # seconds spent caught up since the last record
        self.renamed = state.renamed
        self.replaying = False  # its latest records were replayed
        self.changed = False

    def snapshot(self, replayed_ids: Set[int]) -> bytes:
        reader, queued = self.reader.snapshot(), self.lane.events
        replayed = sum(id(event) in replayed_ids for event in queued) if replayed_ids else 0
        state = SavedStream(
            reader, queued, sorted(self.servers), self.quiet, replayed, self.renamed
        )
        return msgpack.encode(state)


class Server:
    def __init__(self, name: str, settings: DetectionSettings, state: SavedServer) -> None:
        self.detector = Detector(name, settings, state.detector)
        self.streams: set[str] = set()
        self.quiet = state.quiet
        self.events = state.events
        self.forgotten = state.forgotten
        self.retired = state.retired
        self.latest = 0.0
        self.replaying = False  # its latest events were replayed
        self.used = 0  # rises with each batch of events that any server gets
        self.changed = False

    def snapshot(self, *, evicted: bool = False) -> bytes:
        return msgpack.encode(
            SavedServer(
                self.detector.snapshot(),
                self.quiet,
                self.events,
                evicted,
                self.forgotten,
                self.retired,
            )
        )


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
        self.servers: dict[str, Server] = {}
        self.merge = Merge(wait)
        self.now = 0.0  # any steady clock; only the merge's waiting depends on it
        self.late_events = 0
        self.evictions = 0
        self.recorder = Recorder(detection.sensitive_tables) if history else None
        self._detection = detection
        self._policies = PolicySet(policies)
        self._saved = {k: v for k, v in saved.items() if k.startswith((STREAM_KEY, SERVER_KEY))}
        self._load_server = load_server
        self._orders: Sequence[Override] = ()
        self._forgets: list[AuditEntry] = []
        self._alerts: list[Alert] = []
        self._touched: set[str] = set()
        self._updates: dict[str, Alert] = {}  # of evicted servers
        self._unsaved: dict[str, bytes] = {}  # what has left memory since the last snapshot
        self._replayed: set[int] = set()  # the `id` of each queued event that is only learned from
        self._batches = 0

    def open(self, name: str, settings: SourceSettings) -> LogStream:
        """The stream of this name, restored if it was saved. It starts out as behind."""
        if name not in self.streams:
            saved = self._saved.pop(STREAM_KEY + name, None)
            state = msgpack.decode(saved, type=SavedStream) if saved else SavedStream()
            stream = self.streams[name] = LogStream(
                settings, self.merge.open(name, self.now), state
            )
            stream.lane.add(state.queued, self.now)
            self._replayed.update(map(id, state.queued[: state.replayed]))
            self._link(name, {*state.servers, *(event.server for event in state.queued)})
        return self.streams[name]

    def rename_stream(self, former: str, name: str) -> None:
        """Before it is opened."""
        self._saved[STREAM_KEY + name] = self._saved.pop(STREAM_KEY + former, b"")
        self._unsaved[STREAM_KEY + former] = b""

    def watch(self, name: str) -> Server:
        """The server of this name, restored if it was saved."""
        if name not in self.servers:
            key = SERVER_KEY + name
            saved = self._unsaved.pop(key, None) or self._saved.pop(key, None)
            saved = saved or self._load_server(name)
            state = msgpack.decode(saved, type=SavedServer) if saved else SavedServer()
            server = self.servers[name] = Server(name, self._detection, state)
            server.detector.policies, server.changed = self._policies, state.evicted
            self._note(name, server.detector.obey(self._orders))
            self._obey_forgets(name, is_new=not saved)
        return self.servers[name]

    def watch_saved_servers(self) -> None:
        """All but the evicted ones, which are left to `load_server`."""
        for key in [key for key in self._saved if key.startswith(SERVER_KEY)]:
            if self._saved[key] and not msgpack.decode(self._saved[key], type=SavedServer).evicted:
                self.watch(key.removeprefix(SERVER_KEY))
            self._saved.pop(key, None)

    def unopened_streams(self) -> list[str]:
        keys = (key for key, saved in self._saved.items() if saved and key.startswith(STREAM_KEY))
        return [key.removeprefix(STREAM_KEY) for key in keys]

    def close_stream(self, name: str) -> list[str]:
        """Judge what a saved stream was still holding back. Returns the servers that it had."""
        key = STREAM_KEY + name
        state = msgpack.decode(self._saved[key], type=SavedStream)
        reader = Reader(FormatSettings(), name.split("/")[1], state.reader)
        events = state.queued + _rename_servers(reader.finish(), state.renamed)
        if events or state.servers:
            self._saved[key] = self._unsaved[key] = msgpack.encode(SavedStream(reader.snapshot()))
        for event in events:
            self._observe(event.server, [event])
        return state.servers

    def evict_orphans(self, servers: Collection[str]) -> None:
        """Those of these that no open stream carries, or they would be reported as silent."""
        for name in servers:
            if name in self.servers and not self.servers[name].streams:
                self._evict(name)

    def read(self, name: str, batch: Batch, *, replayed: bool = False) -> None:
        """Events that are `replayed` are learned from and recorded, but notify nobody again."""
        stream = self.streams[name]
        stream.quiet, stream.changed, stream.replaying = 0.0, True, replayed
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

    def forget(self, audit_log: Iterable[AuditEntry]) -> None:
        """Each server obeys each `forget` entry once: now, or when it is next restored."""
        self._forgets = [entry for entry in audit_log if entry.action == "forget"]
        for name in self.servers:
            self._obey_forgets(name)

    def delete_retired(self) -> None:
        """The servers that were forgotten. Call it once the streams that had them are open."""
        for name in [name for name, server in self.servers.items() if server.retired]:
            self._evict(name)
            self._unsaved[SERVER_KEY + name] = b""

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
        if len(self.servers) > MAX_SERVERS:
            self._evict_least_active()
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
        updates, self._updates = self._updates, {}
        for name in touched:
            updates |= {it.id: it for it in self.servers[name].detector.take_updates()}
        return updates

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
        state, self._unsaved = self._unsaved, {}
        for name, stream in self.streams.items():
            if everything or stream.changed:
                state[STREAM_KEY + name] = stream.snapshot(self._replayed)
            # What is saved as queued must be saved again once it has left the queue.
            stream.changed = bool(stream.lane.events)
        for name, server in self.servers.items():
            if everything or server.changed:
                state[SERVER_KEY + name] = server.snapshot()
            server.changed = False
        return state

    @property
    def needs_snapshot(self) -> bool:
        """Whether evicted models are piling up in memory."""
        return len(self._unsaved) > MAX_SERVERS

    def _queue(self, name: str, events: list[Event]) -> None:
        stream = self.streams[name]
        stream.lane.add(_rename_servers(events, stream.renamed), self.now)
        if stream.replaying:
            self._replayed.update(map(id, events))
        if events:
            stream.changed = True
            self._link(name, {event.server for event in events} - stream.servers)

    def _link(self, stream: str, servers: Set[str]) -> None:
        for name in sorted(servers):
            self.watch(name).streams.add(stream)
        self.streams[stream].servers |= servers

    def _observe(self, name: str, events: list[Event]) -> None:
        server = self.watch(name)
        if len(server.streams) > 1:
            limit, server.latest = server.latest - LATE_SECONDS, events[-1].time
            self.late_events += sum(event.time < limit for event in events)
        self._batches += 1
        server.quiet, server.changed, server.used = 0.0, True, self._batches
        if not self._replayed:
            self._judge(name, events, replayed=False)
            return
        for replayed, run in groupby(events, lambda event: id(event) in self._replayed):
            self._judge(name, list(run), replayed=replayed)
        self._replayed.difference_update(map(id, events))

    def _judge(self, name: str, events: list[Event], *, replayed: bool) -> None:
        server = self.servers[name]
        if server.replaying and not replayed and (last := server.detector.last_time):
            # What still waits to be notified belongs to the replay.
            self._note(name, server.detector.tick(min(events[0].time, last + REPLAY_TAIL_SECONDS)))
        alerts = server.detector.observe(events)
        if self.recorder:  # only now: the detector blanks a user name that may be a password
            self.recorder.record(events, server.events, server.detector.is_person)
        server.events += len(events)
        server.replaying, server.retired = replayed, False
        self._note(name, alerts)

    def _obey_forgets(self, name: str, *, is_new: bool = False) -> None:
        server = self.servers[name]
        for entry in self._forgets:
            if entry.server not in (None, name) or entry.id in server.forgotten:
                continue
            server.forgotten.append(entry.id)
            server.changed = True
            if entry.user:
                server.detector.forget(entry.user)
            elif not is_new:
                self._note(name, server.detector.finish())
                self._updates |= {it.id: it for it in server.detector.take_updates()}
                server.detector, server.retired = Detector(name, self._detection), True
                server.detector.policies = self._policies
                server.detector.obey(self._orders)

    def _evict_least_active(self) -> None:
        """A tenth more than needed, so that this is rare. Those with open incidents go last."""

        def priority(name: str) -> tuple[bool, int]:
            server = self.servers[name]
            return any(server.detector.progress().open_incidents.values()), server.used

        for name in sorted(self.servers, key=priority)[: -(MAX_SERVERS - MAX_SERVERS // 10)]:
            self._evict(name)
            self.evictions += 1

    def _evict(self, name: str) -> None:
        """Its incidents resolve, as no time passes for it until it is back."""
        self._note(name, self.servers[name].detector.finish())
        server = self.servers.pop(name)
        self._updates |= {it.id: it for it in server.detector.take_updates()}
        self._touched.discard(name)
        for stream in map(self.streams.__getitem__, server.streams):
            stream.servers.discard(name)
            stream.changed = True
        self._unsaved[SERVER_KEY + name] = server.snapshot(evicted=True)
        if len(self._unsaved) > MAX_EVICTED:
            del self._unsaved[next(iter(self._unsaved))]

    def _note(self, name: str, alerts: list[Alert]) -> None:
        self._touched.add(name)
        server = self.servers[name]
        if (evidence := server.detector.take_evidence()) and self.recorder:
            self.recorder.add_evidence(evidence)
        if server.replaying and server.quiet < REPLAY_TAIL_SECONDS:
            alerts = [alert for alert in alerts if alert.status == "resolved"]
        if alerts:
            self._alerts += alerts
            server.changed = True
