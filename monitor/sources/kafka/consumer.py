"""What the follower needs of a Kafka client: a member of a consumer group."""

import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping

from kafka import ConsumerGroupMetadata, TopicPartition

from monitor.records.batch import Batch
from monitor.sources.kafka.bookmark import PartitionBookmark

POLL_SECONDS = 0.1
TIMEOUT_SECONDS = 5
METADATA_SECONDS = 10  # new topics and partitions are found this soon
RECORDS_A_POLL = 2000
FETCH_BYTES = 8 * 1024 * 1024
# A fetch costs as much as a hundred records, so the broker gathers this much, or for one poll.
GATHER_BYTES = 512 * 1024

Offsets = Mapping[TopicPartition, int]


class GroupConsumer(ABC):
    """Reads only committed records, and never moves an offset by itself.

    A request that gets no answer raises kafka-python's `KafkaTimeoutError`.
    """

    def __init__(self) -> None:
        self.joining_since: float | None = time.monotonic()
        self.reassigned = False  # the follower must call `start` before reading on
        self.out_of_range = False  # some partition lacks the offset that was asked for
        self.truncated_at: dict[TopicPartition, int] = {}  # where those diverge, if that is known
        self.epochs: dict[TopicPartition, int | None] = {}  # of each last record polled

    def note_revoked(self) -> None:
        self.joining_since = self.joining_since or time.monotonic()

    def note_assigned(self) -> None:
        self.joining_since, self.reassigned = None, True

    @abstractmethod
    def poll(self) -> dict[TopicPartition, Batch]: ...

    @abstractmethod
    def assignment(self) -> list[TopicPartition]: ...

    @abstractmethod
    def topic_sizes(self) -> dict[str, int]:
        """The number of partitions of each subscribed topic; 0 if it does not exist."""

    @abstractmethod
    def start(self, bookmarks: Mapping[TopicPartition, PartitionBookmark]) -> None:
        """Read every assigned partition from here, with none paused.

        Given the epoch, the client finds a truncation even if the log has since grown again.
        """

    @abstractmethod
    def pause_only(self, partitions: Collection[TopicPartition]) -> None: ...

    @abstractmethod
    def beginnings(self, partitions: Collection[TopicPartition]) -> Offsets: ...

    @abstractmethod
    def ends(self, partitions: Collection[TopicPartition]) -> Offsets: ...

    @abstractmethod
    def committed(self, partition: TopicPartition) -> int | None: ...

    @abstractmethod
    def position(self, partition: TopicPartition) -> int:
        """Past the records polled and any transaction markers after them; 0 if unknown."""

    @abstractmethod
    def commit(self, offsets: Offsets, *, wait: bool) -> None:
        """A failure is ignored, as the next checkpoint commits again."""

    @abstractmethod
    def membership(self) -> ConsumerGroupMetadata: ...

    @abstractmethod
    def close(self) -> None: ...
