"""Several workers in one consumer group. State follows the partitions through the state topic.

After every rebalance a worker forgets what it holds and resumes from the topic. So there is one
way to get state, whether its last owner stopped, died, hung or is this very worker.
"""

import logging
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from kafka import errors
from msgspec.structs import replace

from monitor.daemon.cluster import (
    ANNOUNCED_KEY,
    AUDIT_KEY,
    CLAIM_KEY,
    INCIDENT_KEY,
    OVERRIDE_KEY,
    Claim,
    ClusterMetadata,
    metadata_records,
)
from monitor.daemon.state import PendingWrite, StateStore
from monitor.daemon.state_topic import STATE, StateTopic
from monitor.kafka.connection import explain
from monitor.pipeline import SERVER_KEY, STREAM_KEY, servers_in
from monitor.records.errors import TxmonError
from monitor.records.history import HistoryBatch
from monitor.records.status import Problem
from monitor.sources.bookmarks import BOOKMARK_KEY, REWIND_KEY
from monitor.sources.kafka.bookmark import group_offsets, partition_of
from monitor.sources.kafka.follower import KafkaFollower
from monitor.sources.settings import KafkaSource
from monitor.sources.source import Handover
from monitor.store import Changes, Store
from monitor.store.outbox import OUTBOX_KEY

log = logging.getLogger(__name__)


class TopicState(StateStore):
    """What is on the local disk, in `seed`, is used only where the topic has nothing."""

    shared = True

    def __init__(
        self, store: Store, settings: KafkaSource, seed: dict[str, bytes], worker: str
    ) -> None:
        self.source = KafkaFollower(settings, {}, worker, self._take_over)
        self._store = store
        self._seed = seed
        self._worker = worker
        self._topic = StateTopic(settings, worker)
        self._cluster = ClusterMetadata(self._topic, store, settings.connection, worker)
        self._unwritten = Changes()  # history, which stays on the local disk
        self._aged: list[str] = []
        self._claimed_under: Handover | None = None
        self._claims: dict[str, Claim] = {}  # by server
        self._former_servers: set[str] = set()  # their old claims stay, to find their outboxes

    def start(self, stopping: threading.Event) -> None:
        threading.Thread(target=self._cluster.follow, args=[stopping], daemon=True).start()

    def write(self, pending: PendingWrite) -> bool:
        """When idle, this shares the acceptances and silences given on this worker."""
        changes, handover = pending.changes, pending.handover
        aged, self._aged = self._aged, []
        metadata = metadata_records(INCIDENT_KEY, dict.fromkeys(aged) | changes.incidents)
        with suppress(TxmonError):  # the cluster metadata reports a store that fails
            metadata |= metadata_records(OVERRIDE_KEY, self._cluster.unshared_overrides())
            metadata |= metadata_records(AUDIT_KEY, self._cluster.unshared_audit_entries())
            if changes.rejects:
                self._store.write(Changes(rejects=changes.rejects))
        metadata |= metadata_records(ANNOUNCED_KEY, dict.fromkeys(changes.announced, True))
        try:
            if handover:
                if handover is not self._claimed_under:
                    self._claimed_under, self._claims = handover, {}
                claims = self._new_claims(handover.membership.generation_id, changes.state)
                metadata |= metadata_records(CLAIM_KEY, claims)
                offsets = group_offsets(pending.bookmarks[self.source])
                self._topic.write(metadata, changes.state, offsets, handover.membership)
                self._claims = self._claims | claims
            elif metadata:
                self._topic.write(metadata, {}, {}, None)
        except (errors.CommitFailedError, errors.FencedInstanceIdError):
            log.info("The group has moved on, so Kafka refused this worker's checkpoint.")
            return False
        except Exception as error:  # the client raises more kinds than its own
            why = explain(self.source.settings.connection, error)
            raise TxmonError(f"Cannot save to the state topic. {why}") from None
        self._write_history(changes.history)
        return True

    def leading_server(self) -> str | None:
        if not (handover := self._claimed_under):
            return None
        return self._cluster.leading_server(handover.membership.generation_id)

    def load_server(self, name: str) -> Mapping[str, bytes]:
        """It may have been evicted, or last seen on another worker's partitions."""
        keys = {SERVER_KEY + name, OUTBOX_KEY + name}
        if name not in self._claims and not self._cluster.knows(name):
            return self._seeded(keys)
        try:
            return self._topic.read_state(keys, self._topic.ends()[STATE], time.sleep)
        except errors.KafkaError as error:
            raise TxmonError(explain(self.source.settings.connection, error)) from None

    def age_out(self, before: float) -> None:
        self._aged = self._store.delete_old_incidents(before)

    def problems(self) -> list[Problem]:
        problems = [Problem("storage", it) for it in [self._cluster.problem] if it]
        if (handover := self._claimed_under) and (
            spread := self._cluster.contested(handover.membership.generation_id, self._claims)
        ):
            message = (
                f"The records of server {', '.join(spread[:5])} are spread over partitions that "
                "different workers hold, so none of them sees its whole log. Give its records "
                "its name as their key, in topics of equally many partitions, or read it with a "
                "group that has one worker."
            )
            problems.append(Problem("workers", message))
        return problems

    def _write_history(self, batches: list[HistoryBatch]) -> None:
        """After the topic, so that nothing is counted twice. A crash between leaves a known gap."""
        self._unwritten = self._unwritten.then(Changes(history=batches))
        with suppress(TxmonError):  # it is tried again
            if self._unwritten:
                self._store.write(self._unwritten)
            self._unwritten = Changes()

    def _new_claims(self, generation: int, state: Mapping[str, bytes]) -> dict[str, Claim]:
        unclaimed = Claim(self._worker, generation, [])
        servers = {key.removeprefix(SERVER_KEY) for key in state if key.startswith(SERVER_KEY)}
        claims = dict.fromkeys(servers - self._claims.keys() - self._former_servers, unclaimed)
        for key in (key for key in state if key.startswith(STREAM_KEY) and state[key]):
            stream = key.removeprefix(STREAM_KEY)
            for server in servers_in(state[key]):
                claim = claims.get(server) or self._claims.get(server, unclaimed)
                if stream not in claim.streams:
                    claims[server] = replace(claim, streams=[*claim.streams, stream])
        return claims

    def _take_over(self, membership: Any, streams: list[str]) -> Handover:
        """On the source's thread, before anything is read."""
        self._cluster.await_position(0, self.source.sleep)
        metadata_end, state_end = self._topic.ends()
        self._cluster.await_position(metadata_end, self.source.sleep)
        claimed = self._cluster.streams_by_server()
        servers = [server for server, its in claimed.items() if not its.isdisjoint(streams)]
        # A stream's name holds the source's `server`, which may have changed. The holder of its
        # first partition ends a former server's incidents and delivers its alerts.
        partitions = set(map(partition_of, streams))
        self._former_servers = {
            server
            for server, its in claimed.items()
            if its and its.isdisjoint(streams) and partition_of(min(its)) in partitions
        }
        servers += self._former_servers
        streams = streams + [it for server in self._former_servers for it in claimed[server]]
        for stream_state in self._seeded({STREAM_KEY + stream for stream in streams}).values():
            servers += [it for it in servers_in(stream_state) if not self._cluster.knows(it)]
        kinds = (STREAM_KEY, BOOKMARK_KEY, REWIND_KEY)
        keys = {kind + stream for stream in streams for kind in kinds}
        keys |= {kind + server for server in servers for kind in (SERVER_KEY, OUTBOX_KEY)}
        state = self._topic.read_state(keys, state_end, self.source.sleep)
        log.info("Servers taken over from the state topic: %d.", len(servers))
        return Handover(self._seeded(keys) | state, membership)

    def _seeded(self, keys: set[str]) -> dict[str, bytes]:
        return {key: self._seed[key] for key in keys & self._seed.keys()}
