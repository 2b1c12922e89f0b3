"""A compacted Kafka topic as a table that the workers of one group share.

Partition 0 holds small records that every worker follows. Partition 1 holds saved state, cut into
chunks below Kafka's size limit, and is read only to take partitions over.
"""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import zstandard
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType
from msgspec import DecodeError, Struct, msgpack

from monitor.kafka.connection import commits_of, connect
from monitor.records.errors import TxmonError
from monitor.sources.settings import KafkaSource

VERSION = 1
METADATA, STATE = 0, 1
CHUNK_BYTES = 512 * 1024
# A worker that dies in a transaction holds up every takeover for this long.
TRANSACTION_SECONDS = 15
READ_SECONDS = 120
COMPACTED = {"cleanup.policy": "compact"}
# Only closed segments are compacted, and a takeover reads all the rest.
SMALL_SEGMENTS = {
    "segment.bytes": str(50 * 1024 * 1024),  # the least that Confluent Cloud allows
    "segment.ms": "600000",
    "min.cleanable.dirty.ratio": "0.3",
}
REFUSALS = (errors.PolicyViolationError, errors.InvalidConfigurationError)


class _Chunk(Struct, array_like=True):
    version: int
    count: int
    data: bytes


class StateTopic:
    """Keys start with the group's name, so several groups may use one topic."""

    def __init__(self, settings: KafkaSource, worker: str) -> None:
        self.name = settings.state_topic
        self._connection = settings.connection
        self._prefix = f"{settings.group}/"
        self._worker = worker
        self._producer: Any = None

    def prepare(self) -> None:
        """Create the topic if it is missing, and refuse one that would lose state."""
        admin = connect(KafkaAdminClient, self._connection)
        try:
            if self.name not in admin.list_topics():
                self._create(admin)
                return
            (topic,) = admin.describe_topics([self.name])
            if len(topic["partitions"]) < 2 or _cleanup_policy(admin, self.name) != "compact":
                raise TxmonError(
                    f"The state topic {self.name} must have two partitions and "
                    "cleanup.policy=compact. Alter it, or name a new one for txmon to create."
                )
        finally:
            admin.close()

    def _create(self, admin: Any) -> None:
        """A managed cluster may not let a client tune a topic, which then only costs time."""
        for config in (COMPACTED | SMALL_SEGMENTS, COMPACTED):
            try:
                with suppress(errors.TopicAlreadyExistsError):
                    layout = {"num_partitions": 2, "configs": config}
                    admin.create_topics({self.name: layout}, wait_for_metadata=True)
                return
            except REFUSALS as error:
                refusal = type(error).__name__
            except errors.TopicAuthorizationFailedError:
                refusal = "no permission"
                break
        raise TxmonError(
            f"Kafka refused to create the state topic {self.name} ({refusal}). "
            "Create it yourself, with two partitions and cleanup.policy=compact."
        )

    def write(
        self,
        metadata: Mapping[str, bytes | None],
        state: Mapping[str, bytes],
        offsets: Mapping[TopicPartition, int],
        membership: Any,
    ) -> None:
        """All or nothing. The offsets fence it: Kafka takes them only from a current member."""
        try:
            producer = self._producer = self._producer or self._open_producer()
            producer.begin_transaction()
            for key, value in metadata.items():
                producer.send(self.name, value, self._key(key), partition=METADATA)
            for key, value in state.items():
                for number, chunk in enumerate(_chunks(value)):
                    producer.send(self.name, chunk, self._key(f"{key}#{number}"), partition=STATE)
            # Records first: a successor waits only for transactions that it can see in the topic.
            producer.flush(TRANSACTION_SECONDS)
            if offsets:
                producer.send_offsets_to_transaction(commits_of(offsets), membership)
            producer.commit_transaction()
        except Exception:
            self.close()
            with suppress(errors.KafkaError, TxmonError):
                self._producer = self._open_producer()  # which aborts what the last one left open
            raise

    def ends(self) -> tuple[int, int]:
        """Of the two partitions, counting transactions that are still open."""
        partitions = [TopicPartition(self.name, number) for number in (METADATA, STATE)]
        with self._consumer("read_uncommitted") as consumer:
            metadata, state = map(consumer.end_offsets(partitions).get, partitions)
        return metadata, state

    def read_state(
        self, keys: Collection[str], end: int, sleep: Callable[[float], None]
    ) -> dict[str, bytes]:
        """The latest value of each of these keys, once all transactions before `end` have ended."""
        chunks: dict[str, bytes] = {}
        deadline = time.monotonic() + READ_SECONDS
        for records, position in self.follow(STATE):
            chunks.update((k, v) for k, v in records if v and k.rpartition("#")[0] in keys)
            if position >= end:
                break
            if time.monotonic() > deadline:
                raise errors.KafkaTimeoutError(f"reading {self.name} took over {READ_SECONDS} s")
            sleep(0)
        return {key: self._join(key, chunks) for key in keys if f"{key}#0" in chunks}

    def follow(self, number: int) -> Iterator[tuple[list[tuple[str, bytes | None]], int]]:
        """A partition's committed records from its start, with the position after each lot."""
        partition = TopicPartition(self.name, number)
        with self._consumer("read_committed") as consumer:
            consumer.assign([partition])
            while True:
                fetched = consumer.poll(250).get(partition, ())
                records = [((it.key or b"").decode(errors="replace"), it.value) for it in fetched]
                ours = [
                    (key.removeprefix(self._prefix), value)
                    for key, value in records
                    if key.startswith(self._prefix)
                ]
                yield ours, consumer.position(partition, 1000) or 0

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            with suppress(errors.KafkaError):
                producer.close(timeout=1)

    def _key(self, key: str) -> bytes:
        return (self._prefix + key).encode(errors="replace")

    def _join(self, key: str, chunks: Mapping[str, bytes]) -> bytes:
        try:
            first = msgpack.decode(chunks[f"{key}#0"], type=_Chunk)
            if first.version > VERSION:
                raise TxmonError(f"A newer txmon wrote {key} to {self.name}. Upgrade this worker.")
            parts = (msgpack.decode(chunks[f"{key}#{n}"], type=_Chunk) for n in range(first.count))
            return zstandard.decompress(b"".join(part.data for part in parts))
        except (KeyError, DecodeError, zstandard.ZstdError):
            raise TxmonError(
                f"{key} in the state topic {self.name} is damaged. Name a new one to start afresh."
            ) from None

    def _open_producer(self) -> Any:
        producer = connect(
            KafkaProducer,
            self._connection,
            transactional_id=self._worker,
            transaction_timeout_ms=TRANSACTION_SECONDS * 1000,
            max_block_ms=TRANSACTION_SECONDS * 1000,
            allow_auto_create_topics=False,
            retry_backoff_ms=20,  # the last transaction may still be ending
        )
        try:
            producer.init_transactions()
        except errors.KafkaError:
            producer.close(timeout=0)
            raise
        return producer

    @contextmanager
    def _consumer(self, isolation: str) -> Iterator[Any]:
        consumer = connect(
            KafkaConsumer,
            self._connection,
            isolation_level=isolation,
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            allow_auto_create_topics=False,
            max_partition_fetch_bytes=8 * CHUNK_BYTES,
            fetch_max_wait_ms=250,
        )
        try:
            yield consumer
        finally:
            consumer.close(timeout_ms=1000)


def _chunks(value: bytes) -> list[bytes]:
    packed = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(value)
    starts = range(0, len(packed), CHUNK_BYTES)
    return [
        msgpack.encode(_Chunk(VERSION, len(starts), packed[at : at + CHUNK_BYTES])) for at in starts
    ]


def _cleanup_policy(admin: Any, topic: str | None) -> object:
    resource = ConfigResource(ConfigResourceType.TOPIC, topic, ["cleanup.policy"])
    return admin.describe_configs([resource], config_filter="all")["topic"][topic][
        "cleanup.policy"
    ]["value"]
