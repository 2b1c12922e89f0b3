"""Several workers in one consumer group. State follows the partitions through the state topic.

After every rebalance a worker forgets what it holds and resumes from the topic. So there is one
way to come by state, whether its last owner stopped, died, hung or is this very worker.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import suppress
from typing import Any

from kafka import errors
from msgspec.structs import replace

from monitor.daemon.checkpoint import CheckpointWriter, PendingWrite
from monitor.daemon.cluster import (
    CLAIM_KEY,
    INCIDENT_KEY,
    OVERRIDE_KEY,
    Claim,
    ClusterMetadata,
    metadata_records,
)
from monitor.daemon.state_topic import StateTopic
from monitor.kafka.connection import explain
from monitor.pipeline import SERVER_KEY, STREAM_KEY, servers_in
from monitor.records.alert import Alert
from monitor.records.errors import TxmonError
from monitor.sources.kafka.follower import KafkaFollower, offsets_of
from monitor.sources.positions import BOOKMARK_KEY
from monitor.sources.settings import KafkaSource
from monitor.store import Changes, Store
from monitor.store.outbox import OUTBOX_KEY, Outbox

log = logging.getLogger(__name__)


class AssignedState(MutableMapping[str, bytes]):
    """The state that came with one assignment.

    A server may turn up that was last seen on other partitions. Its state is fetched then.
    """

    def __init__(
        self, membership: Any, state: dict[str, bytes], fetch: Callable[[str], dict[str, bytes]]
    ) -> None:
        self.membership = membership
        self.claims: dict[str, Claim] = {}  # those published under this membership
        self._state = state
        self._fetch = fetch
        self._asked = {key.removeprefix(SERVER_KEY) for key in state if key.startswith(SERVER_KEY)}

    def __getitem__(self, key: str) -> bytes:
        server = key.partition("/")[2]
        if key.startswith((SERVER_KEY, OUTBOX_KEY)) and server not in self._asked:
            self._asked.add(server)
            self._state = self._fetch(server) | self._state
        return self._state[key]

    def __setitem__(self, key: str, value: bytes) -> None:
        self._state[key] = value

    def __delitem__(self, key: str) -> None:
        del self._state[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._state)

    def __len__(self) -> int:
        return len(self._state)


class TopicCheckpointWriter(CheckpointWriter):
    """Saves to the topic. What is on the local disk is only a first seed."""

    def __init__(
        self,
        store: Store,
        outbox: Outbox,
        settings: KafkaSource,
        seed: dict[str, bytes],
        worker: str,
    ) -> None:
        super().__init__(store, outbox)
        self.source = KafkaFollower(settings, {}, worker, self._take_over)
        self._seed = seed
        self._worker = worker
        self._topic = StateTopic(settings, worker)
        self._cluster = ClusterMetadata(self._topic, store, settings.connection)
        self._aged: list[str] = []

    def start(self, wake: Callable[[], None]) -> None:
        super().start(wake)
        threading.Thread(target=self._cluster.follow, args=[self._closed], daemon=True).start()

    def is_ours(self, incident: Alert) -> bool:
        return self.outbox.holds(incident.server)

    def age_out(self, before: float) -> None:
        self._aged = self.store.delete_old_incidents(before)

    def troubles(self) -> list[str]:
        troubles = [*super().troubles(), *filter(None, [self._cluster.trouble])]
        basis = self._pending.basis
        if isinstance(basis, AssignedState) and (
            spread := self._cluster.contested(basis.membership.generation_id, basis.claims)
        ):
            troubles.append(
                f"The records of server {', '.join(spread[:5])} are spread over partitions that "
                "different workers hold, so none of them sees its whole log. Give its records "
                "its name as their key, in topics of equally many partitions, or read it with a "
                "group that has one worker."
            )
        return troubles

    def _is_due(self) -> bool:
        # Without offsets there would be no fence. A checkpoint with them follows each handover.
        return super()._is_due() and bool(self._pending.bookmarks.get(self.source))

    def _release_unwritten(self, through: int) -> None:
        """Never, or a worker that has been replaced could contradict its successor."""

    def _write(self, sent: PendingWrite) -> bool:
        """Also called when idle, to share the orders given on this worker."""
        aged, self._aged = self._aged, []
        metadata = metadata_records(INCIDENT_KEY, dict.fromkeys(aged) | sent.changes.incidents)
        with suppress(TxmonError):  # the cluster metadata reports a store in trouble
            metadata |= metadata_records(OVERRIDE_KEY, self._cluster.unshared_overrides())
            if sent.changes.rejects:
                self.store.write(Changes(rejects=sent.changes.rejects))
        try:
            if isinstance(basis := sent.basis, AssignedState):
                claims = self._new_claims(basis, sent.changes.state)
                metadata |= metadata_records(CLAIM_KEY, claims)
                offsets = offsets_of(sent.bookmarks[self.source])
                self._topic.write(metadata, sent.changes.state, offsets, basis.membership)
                basis.claims = basis.claims | claims
            elif metadata:
                self._topic.write(metadata, {}, {}, None)
        except (errors.CommitFailedError, errors.FencedInstanceIdError):
            log.info("The group has moved on, so Kafka refused this worker's checkpoint.")
            return False
        except Exception as error:  # the client raises more kinds than its own
            why = explain(self.source.settings.connection, error)
            self._fail(f"Cannot save to the state topic. {why}")
            return False
        self._release(sent.last_message)
        return True

    def _new_claims(self, basis: AssignedState, state: Mapping[str, bytes]) -> dict[str, Claim]:
        claims: dict[str, Claim] = {}
        unclaimed = Claim(self._worker, basis.membership.generation_id, [])
        for key in filter(lambda key: key.startswith(STREAM_KEY), state):
            stream = key.removeprefix(STREAM_KEY)
            for server in servers_in(state[key]):
                claim = claims.get(server) or basis.claims.get(server, unclaimed)
                if stream not in claim.streams:
                    claims[server] = replace(claim, streams=[*claim.streams, stream])
        return claims

    def _take_over(self, membership: Any, streams: list[str]) -> AssignedState:
        """On the source's thread, before anything is read."""
        self._cluster.await_position(0, self.source.sleep)
        metadata_end, state_end = self._topic.ends()
        self._cluster.await_position(metadata_end, self.source.sleep)
        servers = self._cluster.servers_on(streams)
        for stream_state in self._seeded({STREAM_KEY + stream for stream in streams}).values():
            servers += [it for it in servers_in(stream_state) if not self._cluster.knows(it)]
        keys = {kind + stream for stream in streams for kind in (STREAM_KEY, BOOKMARK_KEY)}
        keys |= {kind + server for server in servers for kind in (SERVER_KEY, OUTBOX_KEY)}
        state = self._topic.read_state(keys, state_end, self.source.sleep)
        log.info("Servers taken over from the state topic: %d.", len(servers))
        return AssignedState(membership, self._seeded(keys) | state, self._fetch)

    def _fetch(self, server: str) -> dict[str, bytes]:
        keys = {SERVER_KEY + server, OUTBOX_KEY + server}
        if not self._cluster.knows(server):
            return self._seeded(keys)
        try:
            return self._topic.read_state(keys, self._topic.ends()[1], time.sleep)
        except errors.KafkaError as error:
            raise TxmonError(explain(self.source.settings.connection, error)) from None

    def _seeded(self, keys: set[str]) -> dict[str, bytes]:
        return {key: self._seed[key] for key in keys & self._seed.keys()}
