"""Kafka partitions as streams. Saved bookmarks decide where to read; group offsets follow them."""

import logging
import time
from collections.abc import Callable, Mapping, MutableMapping
from contextlib import closing, suppress

from kafka import ConsumerGroupMetadata, TopicPartition, errors
from msgspec import msgpack

from monitor.kafka.connection import explain, name_of
from monitor.records.batch import Batch
from monitor.records.errors import TxmonError
from monitor.sources.kafka.consumer import GroupConsumer, Offsets
from monitor.sources.kafka.kafka_python import KafkaPythonConsumer
from monitor.sources.positions import BOOKMARK_KEY
from monitor.sources.settings import KafkaSource
from monitor.sources.source import Gap, Source, Stopped, StreamUpdate

ENDS_SECONDS = 0.25  # how often to ask where the partitions end; less than the merge's wait
RETRY_SECONDS = 2.0

TakeOver = Callable[[ConsumerGroupMetadata, list[str]], MutableMapping[str, bytes]]

log = logging.getLogger(__name__)


def offsets_of(bookmarks: Mapping[str, object]) -> Offsets:
    offsets = {}
    for stream, offset in bookmarks.items():
        assert isinstance(offset, int)
        _, topic, number = stream.rsplit("/", 2)
        offsets[TopicPartition(topic, int(number))] = offset
    return offsets


def client_for(settings: KafkaSource) -> Callable[[KafkaSource, str], GroupConsumer]:
    if settings.client == "kafka-python":
        return KafkaPythonConsumer
    try:
        from monitor.sources.kafka.confluent import ConfluentConsumer
    except ImportError:
        raise TxmonError("client: confluent-kafka needs: pip install 'txmon[confluent]'") from None
    return ConfluentConsumer


class KafkaFollower(Source):
    """`worker` names this member, so that it gets its partitions back at once after a restart.

    Where workers share the group, `take_over` fetches the state of each new assignment.
    """

    settings: KafkaSource
    _consumer: GroupConsumer

    def __init__(
        self,
        settings: KafkaSource,
        saved: Mapping[str, bytes],
        worker: str,
        take_over: TakeOver | None = None,
    ) -> None:
        super().__init__(settings, saved)
        settings.connection.client_options()  # refuses unreadable TLS files now
        self._join = client_for(settings)
        self._worker = worker
        self._take_over = take_over
        self._streams: dict[TopicPartition, str] = {}
        self._next: dict[TopicPartition, int] = {}  # the offset to read next
        self._ends: Offsets = {}
        self._ask_at = 0.0
        self._just_asked = False
        self._paused: frozenset[str] = frozenset()
        self._saved_bookmarks: Mapping[str, object] = {}
        self._committed: Mapping[str, object] = {}
        self._standing_trouble: str | None = None

    def commit(self, bookmarks: Mapping[str, object]) -> None:
        self._saved_bookmarks = bookmarks

    def read(self) -> None:
        while True:
            try:
                with closing(self._join(self.settings, self._worker)) as self._consumer:
                    with suppress(Stopped):
                        while not self.stopping.is_set():
                            self._step()
                    self._commit(wait=True)
            except Exception as error:  # the clients raise more kinds than their own
                log.debug("The Kafka consumer failed.", exc_info=True)
                self.trouble = explain(self.settings.connection, error)
            self.sleep(RETRY_SECONDS)

    def _step(self) -> None:
        member = self._consumer
        fetched = member.poll()
        if member.joining_since:
            if time.monotonic() - member.joining_since > 2 * self.settings.session_timeout + 10:
                raise errors.KafkaTimeoutError(f"group {self.settings.group} cannot be joined")
        elif member.reassigned:  # what this poll fetched will be fetched again
            member.reassigned = member.out_of_range = False
            self._take_assignment()
        else:
            self._deliver(fetched)
            if member.out_of_range:
                member.out_of_range = False
                self._skip_gaps()
            self._pause()
            self._commit(wait=False)

    def _take_assignment(self) -> None:
        partitions, server = self._consumer.assignment(), self.settings.default_server
        self._streams = {it: f"kafka/{server}/{name_of(it)}" for it in partitions}
        self._standing_trouble = self._review()
        handover = None
        if self._take_over:
            handover = self._take_over(self._consumer.membership(), list(self._streams.values()))
            self.saved, self._next = handover, {}
        self._next |= {it: self._first_offset(it) for it in partitions if it not in self._next}
        self._start()
        assigned = {stream: self._next[it] for it, stream in self._streams.items()}
        self.report(assigned=assigned, handover=handover)
        log.info("Partitions assigned in group %s: %d.", self.settings.group, len(partitions))

    def _start(self) -> None:
        self._consumer.start({partition: self._next[partition] for partition in self._streams})
        self._ends, self._ask_at, self._paused = {}, 0.0, frozenset()

    def _first_offset(self, partition: TopicPartition) -> int:
        if saved := self.saved.get(BOOKMARK_KEY + self._streams[partition]):
            return msgpack.decode(saved, type=int)
        if (offset := self._consumer.committed(partition)) is not None:
            return offset
        ask = self._consumer.ends if self.settings.start == "end" else self._consumer.beginnings
        return ask([partition])[partition]

    def _review(self) -> str | None:
        """What is wrong with the assignment, if anything."""
        settings, sizes = self.settings, self._consumer.topic_sizes()
        if not sizes:
            return f"No topic matches {settings.topic_pattern} yet. Check topic_pattern."
        if missing := [topic for topic, size in sizes.items() if not size]:
            return f"There is no topic {', '.join(missing)} yet. Check the name, or create it."
        if len(self._streams) < sum(sizes.values()) and not settings.state_topic:
            return (
                f"Other consumers in group {settings.group} hold some of the partitions, so this "
                "txmon sees only part of the log. Give it a group of its own, or set state_topic "
                "on every worker so that they share the work."
            )
        return None

    def _deliver(self, fetched: Mapping[TopicPartition, Batch]) -> None:
        self._next |= {partition: batch.positions[-1] + 1 for partition, batch in fetched.items()}
        updates = [StreamUpdate(self._streams[it], fetched[it], self._next[it]) for it in fetched]
        passed = self._just_asked and self._pass_markers()
        due = self._just_asked = time.monotonic() >= self._ask_at
        if updates or passed:
            self.report(updates=updates, lag=None if due else self._lag())
        if due:
            self._ask_ends()
            self.report(lag=self._lag())

    def _pass_markers(self) -> bool:
        """What a poll has left before an end may be no records, but the transaction markers.

        Returns whether it left anything. Asking before that poll would be asking for every busy
        partition, and kafka-python goes through all partitions to answer for one.
        """
        short = [partition for partition, end in self._ends.items() if end > self._next[partition]]
        self._next |= {it: max(self._next[it], self._consumer.position(it)) for it in short}
        return bool(short)

    def _lag(self) -> dict[str, int]:
        return {self._streams[it]: max(0, end - self._next[it]) for it, end in self._ends.items()}

    def _ask_ends(self) -> None:
        """An answer is also the proof that the brokers are there, without which no time passes."""
        try:
            self._ends = self._consumer.ends(self._streams)
        except errors.KafkaTimeoutError as error:
            # Reading goes on in between, as only one of the brokers may be missing.
            self._ends, self._ask_at = {}, time.monotonic() + RETRY_SECONDS
            self.trouble = explain(self.settings.connection, error)
            return
        self._ask_at, self.trouble = time.monotonic() + ENDS_SECONDS, self._standing_trouble

    def _skip_gaps(self) -> None:
        firsts, ends = self._consumer.beginnings(self._streams), self._consumer.ends(self._streams)
        for partition, stream in self._streams.items():
            wanted, first = self._next[partition], firsts[partition]
            if wanted < first:
                words = (
                    f"Offsets {wanted:,} to {first - 1:,} of {name_of(partition)} expired before "
                    "txmon read them. Raise the topic's retention, or shorten txmon's downtime."
                )
            elif wanted > ends[partition]:
                words = (
                    f"{name_of(partition)} no longer reaches offset {wanted:,}: it was truncated "
                    "or created anew. txmon is reading it from its start."
                )
            else:
                continue
            self._next[partition] = first
            gap = Gap(stream, str(wanted), words)
            self.report(gap=gap, updates=[StreamUpdate(stream, None, first)])
        self._start()

    def _pause(self) -> None:
        if (paused := self.paused) != self._paused:
            self._paused = paused
            self._consumer.pause_only([it for it, name in self._streams.items() if name in paused])

    def _commit(self, *, wait: bool) -> None:
        """The last commit waits, and is made even if one like it is still on its way."""
        bookmarks = self._saved_bookmarks
        if bookmarks is self._committed and not wait:
            return
        self._committed = bookmarks
        if offsets := {it: at for it, at in offsets_of(bookmarks).items() if it in self._streams}:
            self._consumer.commit(offsets, wait=wait)
