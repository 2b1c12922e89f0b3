"""The default client, kafka-python."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from kafka import (
    ConsumerGroupMetadata,
    ConsumerRebalanceListener,
    KafkaConsumer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)

from monitor.kafka.connection import batch_of, commits_of, connect
from monitor.records.batch import Batch
from monitor.sources.kafka import consumer as base
from monitor.sources.kafka.bookmark import PartitionBookmark
from monitor.sources.kafka.consumer import GroupConsumer, Offsets
from monitor.sources.settings import KafkaSource

POLL_MS = int(base.POLL_SECONDS * 1000)
# kafka-python starts a join afresh if it completes between two polls, so those polls are long.
JOIN_POLL_MS = 1000
TIMEOUT_MS = base.TIMEOUT_SECONDS * 1000


class _RebalanceListener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Called on the client's network thread, so it only sets flags."""

    def __init__(self, member: GroupConsumer) -> None:
        self._consumer = member

    def on_partitions_revoked(self, revoked: object) -> None:
        self._consumer.note_revoked()

    def on_partitions_assigned(self, assigned: object) -> None:
        self._consumer.note_assigned()


class KafkaPythonConsumer(GroupConsumer):
    def __init__(self, settings: KafkaSource, worker: str) -> None:
        super().__init__()
        self._consumer = connect(
            KafkaConsumer,
            settings.connection,
            group_id=settings.group,
            group_instance_id=worker,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            allow_auto_create_topics=False,
            session_timeout_ms=int(settings.session_timeout * 1000),
            heartbeat_interval_ms=1000,
            metadata_max_age_ms=base.METADATA_SECONDS * 1000,
            metrics_enabled=False,
            max_poll_records=base.RECORDS_A_POLL,
            fetch_max_wait_ms=POLL_MS,
            fetch_min_bytes=base.GATHER_BYTES,
            fetch_max_bytes=base.FETCH_BYTES,
        )
        self._consumer.subscribe(
            settings.topic_names, settings.subscription_pattern, _RebalanceListener(self)
        )

    def poll(self) -> dict[TopicPartition, Batch]:
        try:
            fetched = self._consumer.poll(JOIN_POLL_MS if self.joining_since else POLL_MS)
            self.epochs |= {it: records[-1].leader_epoch for it, records in fetched.items()}
            return {
                partition: batch_of(partition, records) for partition, records in fetched.items()
            }
        except errors.NoOffsetForPartitionError:
            self.reassigned = True
        except errors.OffsetOutOfRangeError:
            self.out_of_range = True
        except errors.LogTruncationError as error:
            self.out_of_range = True
            self.truncated_at |= {
                partition: diverges.offset
                for partition, diverges in error.divergent_offsets.items()
                if diverges
            }
        return {}

    def assignment(self) -> list[TopicPartition]:
        return sorted(self._consumer.assignment())

    def topic_sizes(self) -> dict[str, int]:
        topics = sorted(self._consumer.subscription() or ())
        return {topic: len(self._consumer.partitions_for_topic(topic)) for topic in topics}

    def start(self, bookmarks: Mapping[TopicPartition, PartitionBookmark]) -> None:
        for partition, at in bookmarks.items():
            position = OffsetAndMetadata(at.offset, "", -1 if at.epoch is None else at.epoch)
            self._consumer._subscription.seek(partition, position)  # the public one takes no epoch
        self.pause_only(())

    def pause_only(self, partitions: Collection[TopicPartition]) -> None:
        self._consumer.pause(*partitions)
        self._consumer.resume(*self._consumer.paused().difference(partitions))

    def beginnings(self, partitions: Collection[TopicPartition]) -> Offsets:
        return dict(self._consumer.beginning_offsets(list(partitions), TIMEOUT_MS))

    def ends(self, partitions: Collection[TopicPartition]) -> Offsets:
        return dict(self._consumer.end_offsets(list(partitions), TIMEOUT_MS))

    def committed(self, partition: TopicPartition) -> int | None:
        offset: int | None = self._consumer.committed(partition, timeout_ms=TIMEOUT_MS)
        return offset

    def position(self, partition: TopicPartition) -> int:
        return self._consumer.position(partition, TIMEOUT_MS) or 0

    def commit(self, offsets: Offsets, *, wait: bool) -> None:
        with suppress(errors.KafkaError):
            if wait:
                self._consumer.commit(commits_of(offsets), timeout_ms=1000)
            else:
                self._consumer.commit_async(commits_of(offsets))

    def membership(self) -> ConsumerGroupMetadata:
        return self._consumer.group_metadata()

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=1000)
