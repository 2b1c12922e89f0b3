"""The optional client, confluent-kafka, which takes records apart in C."""

import logging
import re
import ssl
import struct
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import confluent_kafka as confluent
from confluent_kafka import KafkaError, KafkaException, Message
from kafka import ConsumerGroupMetadata, KafkaConsumer, TopicPartition, errors

from monitor.kafka.connection import connect, name_of
from monitor.kafka.oauth import TokenProvider
from monitor.records.batch import Batch
from monitor.records.errors import TxmonError
from monitor.sources.kafka import consumer as base
from monitor.sources.kafka.bookmark import PartitionBookmark
from monitor.sources.kafka.consumer import TIMEOUT_SECONDS, GroupConsumer, Offsets
from monitor.sources.settings import KafkaSource

# librdkafka hands out its membership only in serialised form. This is how that starts.
MEMBERSHIP_HEAD = struct.Struct("=7si")
MEMBERSHIP_MAGIC = b"CGMDv2:"
# It tells where a truncated log diverges only in the text of an error.
TRUNCATION = re.compile(r"truncation detected at .* broker end offset is (\d+)")


class ConfluentConsumer(GroupConsumer):
    def __init__(self, settings: KafkaSource, worker: str) -> None:
        super().__init__()
        # librdkafka retries a wrong password for ever. The other client says what is wrong.
        connect(KafkaConsumer, settings.connection).close()
        self._settings, self._worker = settings, worker
        self._consumer: Any = confluent.Consumer(_config(settings, worker))
        self._assigned: list[TopicPartition] = []
        self._unvalidated: dict[TopicPartition, PartitionBookmark] = {}
        self._topics: list[str] | None = None
        self._topics_at = 0.0

    def poll(self) -> dict[TopicPartition, Batch]:
        if self._topics is None or self._settings.topic_pattern:
            self._subscribe()
        by_partition: dict[tuple[Any, Any], list[Message]] = defaultdict(list)
        for message in self._consumer.consume(base.RECORDS_A_POLL, base.POLL_SECONDS / 2):
            if (error := message.error()) is None:
                by_partition[message.topic(), message.partition()].append(message)
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                self.out_of_range = True
                if truncation := TRUNCATION.search(error.str()):
                    partition = TopicPartition(message.topic(), message.partition())
                    self.truncated_at[partition] = int(truncation[1])
            elif error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise KafkaException(error)
        fetched = {}
        for key, messages in by_partition.items():
            partition = TopicPartition(*key)
            at = self._unvalidated.pop(partition, None)
            if at and at.epoch not in (None, messages[0].leader_epoch()):
                # `assign` does not check for a truncation. `seek` does, once fetching has begun.
                self._consumer.seek(confluent.TopicPartition(*key, at.offset, "", at.epoch))
                continue
            fetched[partition] = _batch_of(partition, messages)
            self.epochs[partition] = messages[-1].leader_epoch()
        return fetched

    def _subscribe(self) -> None:
        """A pattern is matched here, so that it means the same with either client."""
        if time.monotonic() < self._topics_at:
            return
        self._topics_at = time.monotonic() + base.METADATA_SECONDS
        topics = list(self._settings.topic_names)
        if pattern := self._settings.subscription_pattern:
            topics = sorted(filter(re.compile(pattern).match, self._partition_counts()))
        if topics != self._topics:
            self._topics = topics
            if topics:
                self._consumer.subscribe(topics, self._on_assign, lambda *_: self.note_revoked())
            if not self._partition_counts().keys() & topics:
                self.note_assigned()  # librdkafka joins no group for topics that do not exist

    def _on_assign(self, consumer: Any, partitions: Sequence[Any]) -> None:
        self._assigned = sorted(TopicPartition(it.topic, it.partition) for it in partitions)
        consumer.assign([])  # until `start` says from where
        self.note_assigned()

    def _partition_counts(self) -> dict[str, int]:
        with _errors_as_timeouts():
            topics = self._consumer.list_topics(timeout=TIMEOUT_SECONDS).topics
        return {name: len(it.partitions) for name, it in topics.items() if name[:2] != "__"}

    def assignment(self) -> list[TopicPartition]:
        return self._assigned

    def topic_sizes(self) -> dict[str, int]:
        existing = self._partition_counts()
        return {topic: existing.get(topic, 0) for topic in self._topics or ()}

    def start(self, bookmarks: Mapping[TopicPartition, PartitionBookmark]) -> None:
        self._unvalidated = dict(bookmarks)
        self._consumer.assign(_to_confluent({it: at.offset for it, at in bookmarks.items()}))
        self.pause_only(())

    def pause_only(self, partitions: Collection[TopicPartition]) -> None:
        others = set(self._assigned).difference(partitions)
        self._consumer.pause([confluent.TopicPartition(*it) for it in partitions])
        self._consumer.resume([confluent.TopicPartition(*it) for it in others])

    def beginnings(self, partitions: Collection[TopicPartition]) -> Offsets:
        return self._list_offsets(partitions, confluent.OFFSET_BEGINNING)

    def ends(self, partitions: Collection[TopicPartition]) -> Offsets:
        return self._list_offsets(partitions, confluent.OFFSET_END)

    def _list_offsets(self, partitions: Collection[TopicPartition], which: int) -> Offsets:
        if not partitions:
            return {}
        with _errors_as_timeouts():
            asked = _to_confluent(dict.fromkeys(partitions, which))
            found = self._consumer.offsets_for_times(asked, TIMEOUT_SECONDS)
            if error := next((it.error for it in found if it.error), None):
                raise KafkaException(error)
        return {TopicPartition(it.topic, it.partition): it.offset for it in found}

    def committed(self, partition: TopicPartition) -> int | None:
        with _errors_as_timeouts():
            (found,) = self._consumer.committed(_to_confluent({partition: 0}), TIMEOUT_SECONDS)
        return found.offset if found.offset >= 0 else None

    def position(self, partition: TopicPartition) -> int:
        return max(0, int(self._consumer.position(_to_confluent({partition: 0}))[0].offset))

    def commit(self, offsets: Offsets, *, wait: bool) -> None:
        with suppress(KafkaException):
            self._consumer.commit(offsets=_to_confluent(offsets), asynchronous=not wait)

    def membership(self) -> ConsumerGroupMetadata:
        magic, generation = MEMBERSHIP_HEAD.unpack_from(self._consumer.consumer_group_metadata())
        if magic != MEMBERSHIP_MAGIC:
            raise TxmonError(
                "state_topic cannot use this confluent-kafka. Set client: kafka-python."
            )
        member_id = self._consumer.memberid()
        return ConsumerGroupMetadata(self._settings.group, generation, member_id, self._worker)

    def close(self) -> None:
        self._consumer.close()


@contextmanager
def _errors_as_timeouts() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise errors.KafkaTimeoutError(error.args[0].str()) from None


def _to_confluent(offsets: Offsets) -> list[Any]:
    return [confluent.TopicPartition(it.topic, it.partition, at) for it, at in offsets.items()]


def _batch_of(partition: TopicPartition, messages: Sequence[Any]) -> Batch:
    offsets = [message.offset() for message in messages]
    return Batch(
        name_of(partition),
        [message.value() or b"" for message in messages],
        offsets,
        [message.key() for message in messages],
        [message.headers() or () for message in messages],
        written_at=lambda offset: messages[bisect_left(offsets, offset)].timestamp()[1] / 1000,
    )


def _config(settings: KafkaSource, worker: str) -> dict[str, Any]:
    config = {
        "bootstrap.servers": ",".join(settings.connection.addresses),
        "security.protocol": settings.connection.protocol,
        "client.id": "txmon",
        "logger": logging.getLogger("confluent_kafka"),
        "group.id": settings.group,
        "group.instance.id": worker,
        "enable.auto.commit": False,
        "auto.offset.reset": "error",
        "isolation.level": "read_committed",
        "check.crcs": True,
        "session.timeout.ms": int(settings.session_timeout * 1000),
        "heartbeat.interval.ms": 1000,
        "reconnect.backoff.max.ms": 2000,
        "topic.metadata.refresh.interval.ms": base.METADATA_SECONDS * 1000,
        "fetch.wait.max.ms": int(base.POLL_SECONDS * 1000),
        "fetch.min.bytes": base.GATHER_BYTES,
        "fetch.max.bytes": base.FETCH_BYTES,
        "fetch.queue.backoff.ms": 10,
        "queued.max.messages.kbytes": 2 * base.FETCH_BYTES // 1024,
    }
    if tls := settings.connection.tls_settings:
        system = ssl.get_default_verify_paths()
        config["ssl.ca.location"] = tls.ca_file or system.cafile or system.capath
        config["ssl.certificate.location"] = tls.cert_file
        config["ssl.key.location"] = tls.key_file or tls.cert_file
        config["ssl.key.password"] = tls.key_password
    if settings.sasl:
        config["sasl.mechanism"] = settings.sasl.mechanism
        if settings.sasl.mechanism == "OAUTHBEARER":
            tokens = TokenProvider(settings.sasl)
            config["oauth_cb"] = lambda _: tokens.token_and_expiry()
        else:
            config["sasl.username"] = settings.sasl.username
            config["sasl.password"] = settings.sasl.password
    return {key: value for key, value in config.items() if value is not None}
