"""What all workers of a group know: overrides, the audit trail, incidents, and who watches what.

These are copied into each worker's store, so every command works on any of them.
"""

import threading
import time
from collections.abc import Callable, Collection, Mapping

from kafka import errors
from msgspec import Struct, json

from monitor.daemon.checkpoint import RETRY_SECONDS
from monitor.daemon.state_topic import METADATA, READ_SECONDS, StateTopic
from monitor.kafka.connection import explain
from monitor.kafka.settings import KafkaConnection
from monitor.policies.audit_log import AuditEntry
from monitor.records.alert import Alert
from monitor.records.errors import TxmonError
from monitor.store import Changes, OverrideRecord, Store

CLAIM_KEY, INCIDENT_KEY, OVERRIDE_KEY = "claim/", "incident/", "order/"
AUDIT_KEY, ANNOUNCED_KEY = "audit/", "announced/"


class Claim(Struct, frozen=True):
    """In this generation of the group, this worker finds a server's records in these streams."""

    worker: str
    generation: int
    streams: list[str]


def metadata_records(kind: str, values: Mapping[str, object]) -> dict[str, bytes | None]:
    """None deletes a key."""
    return {kind + name: json.encode(value) if value else None for name, value in values.items()}


class ClusterMetadata:
    def __init__(
        self, topic: StateTopic, store: Store, connection: KafkaConnection, worker: str
    ) -> None:
        self.problem: str | None = None
        self._topic, self._store, self._connection = topic, store, connection
        self._worker = worker
        self._position = -1  # until the topic is known to be fit for use
        self._up_to_date = False
        self._mutex = threading.Lock()
        self._claims: dict[str, dict[str, Claim]] = {}  # by server and worker
        self._overrides: dict[str, OverrideRecord] = {}
        self._unstored_incidents: dict[str, Alert] = {}
        self._unstored_overrides: list[OverrideRecord] = []
        self._audit_ids: set[str] = set()
        self._unstored_entries: list[AuditEntry] = []
        self._unstored_announced: list[str] = []
        self._unstored_workers: dict[str, str | None] = {}

    def follow(self, stopping: threading.Event) -> None:
        """The body of a thread."""
        while not stopping.is_set():
            try:
                self._topic.prepare()
                end = self._topic.ends()[METADATA]
                for records, position in self._topic.follow(METADATA):
                    self._take(records)
                    self._position, self._up_to_date = position, position >= end
                    if stopping.is_set():
                        return
            except Exception as error:  # the client raises more kinds than its own
                self.problem = explain(self._connection, error)
                stopping.wait(RETRY_SECONDS)

    def await_position(self, position: int, sleep: Callable[[float], None]) -> None:
        deadline = time.monotonic() + READ_SECONDS
        while self._position < position:
            if time.monotonic() > deadline:
                raise errors.KafkaTimeoutError(f"the state topic {self._topic.name} cannot be read")
            sleep(0.02)

    def knows(self, server: str) -> bool:
        return server in self._claims

    def streams_by_server(self) -> dict[str, set[str]]:
        with self._mutex:
            return {
                server: {stream for claim in claims.values() for stream in claim.streams}
                for server, claims in self._claims.items()
            }

    def contested(self, generation: int, servers: Collection[str]) -> list[str]:
        """Those of these servers that several workers claim at once."""
        with self._mutex:
            return sorted(
                server
                for server in servers
                if sum(it.generation == generation for it in self._claims.get(server, {}).values())
                > 1
            )

    def leading_server(self, generation: int) -> str | None:
        """The first by name that is on a partition in this generation, if this worker has it."""
        with self._mutex:
            current = [
                (server, claim.worker)
                for server, claims in self._claims.items()
                for claim in claims.values()
                if claim.generation == generation and claim.streams
            ]
        server, worker = min(current, default=(None, None))
        return server if worker == self._worker else None

    def unshared_audit_entries(self) -> dict[str, AuditEntry]:
        if not self._up_to_date or self._store.audit_log_length() == len(self._audit_ids):
            return {}
        return {it.id: it for it in self._store.audit_log() if it.id not in self._audit_ids}

    def unshared_overrides(self) -> dict[str, OverrideRecord]:
        """Those given on this worker that the topic lacks."""
        if not self._up_to_date:
            return {}
        return {
            record.id: record
            for record in self._store.override_records()
            if record.id not in self._overrides
            or self._overrides[record.id].changed_at < record.changed_at
        }

    def _take(self, records: list[tuple[str, bytes | None]]) -> None:
        for key, value in records:
            name = key.partition("/")[2]
            if value and key.startswith(INCIDENT_KEY):
                self._unstored_incidents[name] = json.decode(value, type=Alert)
            elif value and key.startswith(OVERRIDE_KEY):
                self._overrides[name] = json.decode(value, type=OverrideRecord)
                self._unstored_overrides.append(self._overrides[name])
            elif value and key.startswith(AUDIT_KEY):
                self._audit_ids.add(name)
                self._unstored_entries.append(json.decode(value, type=AuditEntry))
            elif value and key.startswith(ANNOUNCED_KEY):
                self._unstored_announced.append(name)
            elif value and key.startswith(CLAIM_KEY):
                self._note(name, json.decode(value, type=Claim))
        try:
            unstored = self._unstored_overrides, self._unstored_entries, self._unstored_announced
            if any(unstored):
                self._store.replicate(*unstored)
                for part in unstored:
                    part.clear()
            if self._unstored_workers:
                self._store.set_other_workers(self._unstored_workers)
                self._unstored_workers = {}
            if self._unstored_incidents:
                self._store.write(Changes(incidents=self._unstored_incidents))
            self._unstored_incidents, self.problem = {}, None
        except TxmonError as error:
            self.problem = str(error)

    def _note(self, server: str, claim: Claim) -> None:
        self._unstored_workers[server] = None if claim.worker == self._worker else claim.worker
        with self._mutex:
            others = self._claims.get(server, {}).values()
            rivals = {it.worker: it for it in others if it.generation == claim.generation}
            self._claims[server] = rivals | {claim.worker: claim}
