"""Kafka partitions as streams. Saved bookmarks decide where to read; group offsets follow them."""

import logging
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress

from kafka import ConsumerGroupMetadata, KafkaAdminClient, TopicPartition, errors
from msgspec.structs import replace

from monitor.kafka.connection import connect, explain, name_of
from monitor.kafka.options import client_options
from monitor.records.batch import Batch
from monitor.records.errors import TxmonError
from monitor.sources.bookmarks import saved_bookmark
from monitor.sources.kafka.bookmark import PartitionBookmark, decode_bookmark, group_offsets
from monitor.sources.kafka.consumer import GroupConsumer, Offsets
from monitor.sources.kafka.kafka_python import KafkaPythonConsumer
from monitor.sources.settings import KafkaSource
from monitor.sources.source import Gap, Handover, Source, Stopped, StreamUpdate, split_replay

END_OFFSETS_SECONDS = 0.25  # how often to ask where the partitions end; less than the merge's wait
TOPIC_ID_SECONDS = 1.0  # no topic is deleted, created and refilled faster
RETRY_SECONDS = 2.0

TakeOver = Callable[[ConsumerGroupMetadata, list[str]], Handover]

log = logging.getLogger(__name__)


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
        client_options(settings.connection)  # refuses unreadable TLS files now
        self._open_consumer = client_for(settings)
        self._worker = worker
        self._take_over = take_over
        self._streams: dict[TopicPartition, str] = {}
        self._next: dict[TopicPartition, PartitionBookmark] = {}
        self._topic_ids: dict[str, str | None] = {}
        self._identified_at = 0.0
        self._ends: Offsets = {}
        self._ends_due = 0.0
        self._ends_are_new = False
        self._paused: frozenset[str] = frozenset()
        self._saved_bookmarks: Mapping[str, object] = {}
        self._committed: Mapping[str, object] = {}
        self._assignment_problem: str | None = None

    def commit(self, bookmarks: Mapping[str, object]) -> None:
        self._saved_bookmarks = bookmarks

    def read(self) -> None:
        while True:
            try:
                with (
                    closing(self._open_consumer(self.settings, self._worker)) as self._consumer,
                    closing(connect(KafkaAdminClient, self.settings.connection)) as self._admin,
                ):
                    with suppress(Stopped):
                        while not self.stopping.is_set():
                            self._step()
                    self._commit(wait=True)
            except Exception as error:  # the clients raise more kinds than their own
                log.debug("The Kafka consumer failed.", exc_info=True)
                self.problem = explain(self.settings.connection, error)
            self.sleep(RETRY_SECONDS)

    def _step(self) -> None:
        consumer = self._consumer
        fetched = consumer.poll()
        if consumer.joining_since:
            if time.monotonic() - consumer.joining_since > 2 * self.settings.session_timeout + 10:
                raise errors.KafkaTimeoutError(f"group {self.settings.group} cannot be joined")
        elif consumer.reassigned:  # what this poll fetched will be fetched again
            consumer.reassigned = consumer.out_of_range = False
            self._take_assignment()
        elif consumer.out_of_range or (self._may_have_moved(fetched) and self._any_recreated()):
            self._skip_gaps()
        else:
            self._report_batches(fetched)
            self._pause()
            self._commit(wait=False)

    def _take_assignment(self) -> None:
        partitions, server = self._consumer.assignment(), self.settings.default_server
        self._streams = {it: f"kafka/{server}/{name_of(it)}" for it in partitions}
        self._assignment_problem = self._check_assignment()
        handover = None
        if self._take_over:
            handover = self._take_over(self._consumer.membership(), list(self._streams.values()))
            self.saved, self._next = handover.state, {}
        self._identify_topics()
        self._next |= {it: self._first_bookmark(it) for it in partitions if it not in self._next}
        self._start()
        assigned = {stream: self._next[it] for it, stream in self._streams.items()}
        self.report(assigned=assigned, handover=handover)
        log.info("Partitions assigned in group %s: %d.", self.settings.group, len(partitions))
        if self._any_recreated():
            self._skip_gaps()

    def _start(self) -> None:
        self._consumer.start({it: self._next[it] for it in self._streams})
        self._ends, self._ends_due, self._paused = {}, 0.0, frozenset()

    def _first_bookmark(self, partition: TopicPartition) -> PartitionBookmark:
        """Without a saved one the models are new too, so they learn from all that is retained."""
        consumer, topic_id = self._consumer, self._topic_ids.get(partition.topic)
        if saved := saved_bookmark(self.saved, self._streams[partition], self.settings):
            bookmark = decode_bookmark(saved)
            return replace(bookmark, topic_id=bookmark.topic_id or topic_id)
        committed, end = consumer.committed(partition), consumer.ends([partition])[partition]
        first = consumer.beginnings([partition])[partition]
        if committed is None or committed > end:  # as it may be from an earlier topic of this name
            return PartitionBookmark(end if self.settings.start == "end" else first, topic_id)
        return PartitionBookmark(min(first, committed), topic_id, replay_until=committed)

    def _may_have_moved(self, fetched: Mapping[TopicPartition, Batch]) -> bool:
        return bool(fetched) or any(end != self._next[it].offset for it, end in self._ends.items())

    def _identify_topics(self) -> None:
        topics = sorted({partition.topic for partition in self._streams})
        for topic in self._admin.describe_topics(topics) if topics else ():
            if topic_id := topic.get("topic_id"):
                self._topic_ids[topic["name"]] = str(topic_id)
        self._identified_at = time.monotonic()

    def _any_recreated(self) -> bool:
        if time.monotonic() - self._identified_at > TOPIC_ID_SECONDS:
            self._identify_topics()
        return any(map(self._is_recreated, self._streams))

    def _is_recreated(self, partition: TopicPartition) -> bool:
        known = self._next[partition].topic_id
        return known is not None and known != self._topic_ids.get(partition.topic, known)

    def _check_assignment(self) -> str | None:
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

    def _report_batches(self, fetched: Mapping[TopicPartition, Batch]) -> None:
        updates = []
        for partition, batch in fetched.items():
            earlier, epoch = self._next[partition], self._consumer.epochs[partition]
            self._next[partition] = replace(earlier, offset=batch.positions[-1] + 1, epoch=epoch)
            update = StreamUpdate(self._streams[partition], batch, self._next[partition])
            updates += split_replay(update, earlier.replay_until, earlier)
        passed = self._ends_are_new and self._skip_markers()
        due = self._ends_are_new = time.monotonic() >= self._ends_due
        if updates or passed:
            self.report(updates=updates, lag=None if due else self._lag())
        if due:
            self._fetch_end_offsets()
            self.report(lag=self._lag())

    def _skip_markers(self) -> bool:
        """Move past transaction markers, which are no lag. Returns whether there was any lag.

        This follows a poll, as otherwise every busy partition would seem short of its end, and
        kafka-python goes through all partitions to give the position of one.
        """
        short = [it for it, end in self._ends.items() if end > self._next[it].offset]
        for partition in short:
            position = self._consumer.position(partition)
            self._next[partition] = self._next[partition].skipped_to(position)
        return bool(short)

    def _lag(self) -> dict[str, int]:
        ends = self._ends.items()
        return {self._streams[it]: max(0, end - self._next[it].offset) for it, end in ends}

    def _fetch_end_offsets(self) -> None:
        """An answer is also the proof that the brokers are there, without which no time passes."""
        try:
            self._ends = self._consumer.ends(self._streams)
        except errors.KafkaTimeoutError as error:
            # Reading goes on in between, as only one of the brokers may be missing.
            self._ends, self._ends_due = {}, time.monotonic() + RETRY_SECONDS
            self.problem = explain(self.settings.connection, error)
            return
        self._ends_due = time.monotonic() + END_OFFSETS_SECONDS
        self.problem = self._assignment_problem

    def _skip_gaps(self) -> None:
        """Move each partition that has lost its offset to where it can be read from."""
        consumer = self._consumer
        self._identify_topics()
        firsts, ends = consumer.beginnings(self._streams), consumer.ends(self._streams)
        for partition, stream in self._streams.items():
            old, name = self._next[partition], name_of(partition)
            first, end = firsts[partition], consumer.truncated_at.get(partition, ends[partition])
            if self._is_recreated(partition) or (old.offset > end and not old.topic_id):
                new = PartitionBookmark(first, self._topic_ids.get(partition.topic))
                message = (
                    f"The topic of {name} was deleted and created again. Any records after offset "
                    f"{old.offset:,} of the old one are lost. txmon is reading the new one."
                )
            elif old.offset > end:
                new = PartitionBookmark(max(first, end), old.topic_id)
                message = (
                    f"Kafka truncated {name} from offset {old.offset:,} to {end:,}, so records may "
                    "be lost. Turn off unclean leader election, and produce with acks=all."
                )
            elif old.offset < first:
                new = old.skipped_to(first)
                message = (
                    f"Offsets {old.offset:,} to {first - 1:,} of {name} expired before txmon read "
                    "them. Raise the topic's retention, or shorten txmon's downtime."
                )
            else:  # its epoch may be one that the broker does not know
                self._next[partition] = replace(old, epoch=None)
                continue
            self._next[partition] = new
            # What expires during a replay was judged before.
            is_lost = not old.offset < first <= new.replay_until
            gap = Gap(stream, f"{old.topic_id}:{old.offset}", message) if is_lost else None
            self.report(gap=gap, updates=[StreamUpdate(stream, None, new)])
        consumer.out_of_range, consumer.truncated_at = False, {}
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
        offsets = {it: at for it, at in group_offsets(bookmarks).items() if it in self._streams}
        if offsets:
            self._consumer.commit(offsets, wait=wait)
