"""A detector for each server. The least active are saved and evicted, and loaded on return."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import TYPE_CHECKING

from msgspec import Struct, msgpack

from monitor.history.recorder import Recorder
from monitor.policies.audit_log import AuditEntry
from monitor.policies.breaches import PolicySet
from monitor.policies.overrides import Override
from monitor.policies.settings import DetectionSettings, Policy
from monitor.records.alert import Alert
from monitor.records.capped import put_capped
from monitor.records.event import Event

if TYPE_CHECKING:
    from monitor.detector import Detector

SERVER_KEY = "server/"
MAX_SERVERS = 1000  # in memory
MAX_EVICTED = 10_000  # between two snapshots, which only a scan can reach
LATE_SECONDS = 1.0  # the streams of one server are never in closer step than this
REPLAY_TAIL_SECONDS = 30.0  # an alert may wait so long after its last event


class SavedServer(Struct):
    detector: bytes | None = None
    quiet: float = 0.0  # seconds spent caught up since its last event
    events: int = 0  # so far, by which a history knows what it has missed
    evicted: bool = False  # it stays out of memory until it has events again
    forgotten: list[str] = []  # the ids of the `forget` entries that were applied
    retired: bool = False  # its model was forgotten, and it has had no event since
    replaying: bool = False  # its latest events were replayed


class Server:
    def __init__(self, detector: "Detector", state: SavedServer) -> None:
        self.detector = detector
        self.streams: set[str] = set()
        self.quiet = state.quiet
        self.events = state.events
        self.forgotten = state.forgotten
        self.retired = state.retired
        self.latest = 0.0
        self.replaying = state.replaying
        self.last_batch = 0  # counted over all servers
        self.changed = state.evicted

    def snapshot(self, *, evicted: bool = False) -> bytes:
        model = self.detector.snapshot()
        state = SavedServer(model, self.quiet, self.events, evicted, self.forgotten, self.retired)
        state.replaying = self.replaying
        return msgpack.encode(state)


class ServerPool(Mapping[str, Server]):
    """As a mapping, the servers that are in memory.

    `load` fetches the snapshot of a server that `saved` lacks, such as one evicted since.
    `on_evict` is called with the name and the streams of each that leaves.
    """

    def __init__(
        self,
        detection: DetectionSettings,
        policies: Sequence[Policy],
        recorder: Recorder | None,
        saved: Mapping[str, bytes],
        load: Callable[[str], bytes | None],
        on_evict: Callable[[str, Set[str]], None],
    ) -> None:
        self.late_events = 0
        self.evictions = 0
        self._detection, self._policies = detection, PolicySet(policies)
        self._recorder = recorder
        self._saved = {key: value for key, value in saved.items() if key.startswith(SERVER_KEY)}
        self._load, self._on_evict = load, on_evict
        self._servers: dict[str, Server] = {}
        self._overrides: Sequence[Override] = ()
        self._forgets: list[AuditEntry] = []
        self._alerts: list[Alert] = []
        self._touched: set[str] = set()
        self._updates: dict[str, Alert] = {}  # from detectors that are gone
        self._evicted: dict[str, bytes] = {}  # since the last snapshot
        self._batches = 0

    def __getitem__(self, name: str) -> Server:
        return self._servers[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._servers)

    def __len__(self) -> int:
        return len(self._servers)

    def watch(self, name: str) -> Server:
        """The server of this name, restored if it was saved."""
        if name not in self._servers:
            key = SERVER_KEY + name
            saved = self._evicted.pop(key, None) or self._saved.pop(key, None) or self._load(name)
            state = msgpack.decode(saved, type=SavedServer) if saved else SavedServer()
            self._servers[name] = Server(self._detector(name, state.detector), state)
            self._prepare(name)
            self._apply_forgets(name, is_new=not saved)
        return self._servers[name]

    def watch_saved(self) -> None:
        """All but the evicted ones, which are left to `load`."""
        for key, saved in list(self._saved.items()):
            if saved and not msgpack.decode(saved, type=SavedServer).evicted:
                self.watch(key.removeprefix(SERVER_KEY))
        self._saved.clear()

    def observe(self, name: str, events: list[Event], *, replayed: bool = False) -> None:
        """Events that are `replayed` are learned from and recorded, but notify nobody again."""
        server = self.watch(name)
        if len(server.streams) > 1:
            limit, server.latest = server.latest - LATE_SECONDS, events[-1].time
            self.late_events += sum(event.time < limit for event in events)
        if server.replaying and not replayed and (last := server.detector.last_time):
            # What still waits to be notified belongs to the replay.
            until = min(events[0].time, last + REPLAY_TAIL_SECONDS)
            self._collect(name, server.detector.tick(until))
        alerts = server.detector.observe(events)
        if self._recorder:  # only now: the detector blanks a user name that may be a password
            self._recorder.record(events, server.events, server.detector.is_person)
        self._batches += 1
        server.events += len(events)
        server.quiet, server.last_batch, server.replaying = 0.0, self._batches, replayed
        server.changed, server.retired = True, False
        self._collect(name, alerts)

    def pass_time(self, caught_up: Set[str], seconds: float, *, everywhere: bool) -> None:
        """For a server that no open stream has carried, time passes only if it does everywhere."""
        for name, server in self._servers.items():
            if not (server.streams <= caught_up if server.streams else everywhere):
                continue
            whole_seconds, server.quiet = int(server.quiet), server.quiet + seconds
            # Just after an event, an alert may be waiting. Later, once a second is enough.
            if whole_seconds < 2 or int(server.quiet) > whole_seconds:
                last_time = server.detector.last_time
                if last_time is not None:
                    self._collect(name, server.detector.tick(last_time + server.quiet))

    def finish(self) -> None:
        for name, server in self._servers.items():
            self._collect(name, server.detector.finish())

    def configure(self, detection: DetectionSettings, policies: Sequence[Policy]) -> None:
        self._detection, self._policies = detection, PolicySet(policies)
        if self._recorder:
            self._recorder.configure(detection.sensitive_tables)
        for server in self._servers.values():
            server.detector.settings = detection
            server.detector.policies = self._policies

    def apply_overrides(self, overrides: Sequence[Override]) -> None:
        self._overrides = overrides
        for name, server in self._servers.items():
            self._prepare(name)
            server.changed = True

    def forget(self, audit_log: Iterable[AuditEntry]) -> None:
        """Each `forget` entry applies to each server once: now, or when it is next restored."""
        self._forgets = [entry for entry in audit_log if entry.action == "forget"]
        for name in self._servers:
            self._apply_forgets(name)

    def delete_retired(self) -> None:
        """The servers that were forgotten. Call it once the streams that had them are open."""
        for name in [name for name, server in self._servers.items() if server.retired]:
            self._evict(name)
            self._evicted[SERVER_KEY + name] = b""

    def evict_orphans(self, names: Iterable[str]) -> None:
        """Those of these that no open stream carries, or they would be reported as silent."""
        for name in names:
            if name in self._servers and not self._servers[name].streams:
                self._evict(name)

    def evict_excess(self) -> None:
        """A tenth more than needed, so that this is rare. Those with open incidents go last."""

        def priority(name: str) -> tuple[bool, int]:
            server = self._servers[name]
            return any(server.detector.progress().open_incidents.values()), server.last_batch

        if len(self._servers) > MAX_SERVERS:
            for name in sorted(self._servers, key=priority)[: MAX_SERVERS // 10 - MAX_SERVERS]:
                self._evict(name)
                self.evictions += 1

    @property
    def needs_snapshot(self) -> bool:
        """Whether evicted models are piling up in memory."""
        return len(self._evicted) > MAX_SERVERS

    def snapshot(self, *, everything: bool) -> dict[str, bytes]:
        state, self._evicted = self._evicted, {}
        for name, server in self._servers.items():
            if everything or server.changed:
                state[SERVER_KEY + name] = server.snapshot()
            server.changed = False
        return state

    def take_alerts(self) -> list[Alert]:
        alerts, self._alerts = self._alerts, []
        return alerts

    def take_updates(self) -> dict[str, Alert]:
        """The latest view of each incident that has changed, by id."""
        updates, self._updates = self._updates, {}
        for name in sorted(self._touched):
            updates |= {it.id: it for it in self._servers[name].detector.take_updates()}
        self._touched.clear()
        return updates

    def _detector(self, name: str, saved: bytes | None = None) -> "Detector":
        from monitor.detector import Detector  # numpy loads while a scan's other process parses

        return Detector(name, self._detection, saved)

    def _prepare(self, name: str) -> None:
        detector = self._servers[name].detector
        detector.policies = self._policies
        self._collect(name, detector.apply_overrides(self._overrides))

    def _apply_forgets(self, name: str, *, is_new: bool = False) -> None:
        server = self._servers[name]
        for entry in self._forgets:
            if entry.server not in (None, name) or entry.id in server.forgotten:
                continue
            server.forgotten.append(entry.id)
            server.changed = True
            if entry.user:
                server.detector.forget(entry.user)
            elif not is_new:
                self._resolve_incidents(name)
                server.detector, server.retired = self._detector(name), True
                self._prepare(name)

    def _evict(self, name: str) -> None:
        self._resolve_incidents(name)  # as no time passes for it until it is back
        server = self._servers.pop(name)
        self._touched.discard(name)
        self._on_evict(name, server.streams)
        put_capped(self._evicted, SERVER_KEY + name, server.snapshot(evicted=True), MAX_EVICTED)

    def _resolve_incidents(self, name: str) -> None:
        detector = self._servers[name].detector
        self._collect(name, detector.finish())
        self._updates |= {it.id: it for it in detector.take_updates()}

    def _collect(self, name: str, alerts: list[Alert]) -> None:
        self._touched.add(name)
        server = self._servers[name]
        if (evidence := server.detector.take_evidence()) and self._recorder:
            self._recorder.add_evidence(evidence)
        if server.replaying and server.quiet < REPLAY_TAIL_SECONDS:
            alerts = [alert for alert in alerts if alert.status == "resolved"]
        if alerts:
            self._alerts += alerts
            server.changed = True
