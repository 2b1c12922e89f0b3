"""Where to resume a partition."""

from collections.abc import Mapping

from kafka import TopicPartition
from msgspec import Struct, msgpack
from msgspec.structs import replace


class PartitionBookmark(Struct, frozen=True, array_like=True):
    offset: int  # the next to read
    topic_id: str | None = None  # tells a topic from an earlier one of its name; from Kafka 2.8
    replay_until: int = 0  # the group has alerted on earlier records, under state that is gone
    epoch: int | None = None  # the leader epoch of the record before `offset`

    def skipped_to(self, offset: int) -> "PartitionBookmark":
        """Past offsets that were not read, and so may be of a later epoch."""
        return replace(self, offset=offset, epoch=None) if offset > self.offset else self


# Format 1 saved the offset alone.
_DECODER: msgpack.Decoder[int | PartitionBookmark] = msgpack.Decoder(int | PartitionBookmark)


def decode_bookmark(saved: bytes) -> PartitionBookmark:
    bookmark = _DECODER.decode(saved)
    return PartitionBookmark(bookmark) if isinstance(bookmark, int) else bookmark


def partition_of(stream: str) -> TopicPartition:
    _, topic, number = stream.rsplit("/", 2)
    return TopicPartition(topic, int(number))


def group_offsets(bookmarks: Mapping[str, object]) -> dict[TopicPartition, int]:
    """What to commit for these streams. A replay does not move the group back."""
    offsets = {}
    for stream, bookmark in bookmarks.items():
        assert isinstance(bookmark, PartitionBookmark)
        offsets[partition_of(stream)] = max(bookmark.offset, bookmark.replay_until)
    return offsets
