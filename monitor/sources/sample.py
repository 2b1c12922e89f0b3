"""A sample of a source, for `txmon check`. It moves no bookmark and joins no group."""

import re
import time
from contextlib import closing
from itertools import islice
from typing import Any

from monitor.records.batch import Batch
from monitor.records.errors import TxmonError
from monitor.sources.discovery import FileFinder
from monitor.sources.replay import read_batches
from monitor.sources.settings import CloudWatchSource, FileSource, KafkaSource

RECORDS = 2000
PARTITIONS = 32
FILE_BATCHES = 16
SECONDS = 10.0


def sample_source(settings: FileSource | KafkaSource | CloudWatchSource) -> list[list[Batch]]:
    """The batches of each of some streams."""
    if isinstance(settings, CloudWatchSource):
        from monitor.sources.cloudwatch.sample import sample_cloudwatch  # needs an extra

        return sample_cloudwatch(settings)
    return sample_file(settings) if isinstance(settings, FileSource) else sample_kafka(settings)


def sample_file(settings: FileSource) -> list[list[Batch]]:
    """The start of the newest file that holds anything, since a header may be needed."""
    finder = FileFinder(settings.path)
    files = [found for found in finder.find() if found.head]
    if finder.problem:
        raise TxmonError(finder.problem)
    if not files:
        return []
    with closing(read_batches(files[-1].path)) as batches:
        return [list(islice(batches, FILE_BATCHES))]


def sample_kafka(settings: KafkaSource) -> list[list[Batch]]:
    """The batches of each of some partitions."""
    from kafka import KafkaConsumer, TopicPartition, errors  # slow to import

    from monitor.kafka.connection import batch_of, connect, explain
    from monitor.sources.kafka.follower import client_for

    client_for(settings)  # refuses a client that is not installed
    consumer = connect(
        KafkaConsumer,
        settings.connection,
        enable_auto_commit=False,
        allow_auto_create_topics=False,
        isolation_level="read_committed",
    )
    timeout_ms = int(SECONDS * 1000)
    try:
        partitions = [
            TopicPartition(topic, number)
            for topic in _topics(settings, consumer.topics())
            for number in sorted(consumer.partitions_for_topic(topic))
        ]
        firsts = consumer.beginning_offsets(partitions, timeout_ms)
        ends = consumer.end_offsets(partitions, timeout_ms)
        unread = sorted(it for it in partitions if ends[it] > firsts[it])[:PARTITIONS]
        batches: dict[Any, list[Batch]] = {partition: [] for partition in unread}
        consumer.assign(unread)
        for partition in unread:
            consumer.seek(partition, max(firsts[partition], ends[partition] - RECORDS))
        deadline = time.monotonic() + SECONDS
        while time.monotonic() < deadline and any(
            consumer.position(it) < ends[it] for it in unread
        ):
            for partition, records in consumer.poll(200).items():
                batches[partition].append(batch_of(partition, records))
        return list(batches.values())
    except errors.KafkaError as error:
        raise TxmonError(explain(settings.connection, error)) from None
    finally:
        consumer.close(timeout_ms=1000)


def _topics(settings: KafkaSource, existing: set[str]) -> list[str]:
    pattern = settings.subscription_pattern
    topics = (
        sorted(filter(re.compile(pattern).match, existing)) if pattern else settings.topic_names
    )
    if topics and existing.issuperset(topics):
        return list(topics)
    wanted = settings.topic_pattern or ", ".join(sorted(set(topics) - existing))
    visible = ", ".join(sorted(existing)[:20]) or "none"
    raise TxmonError(f"There is no topic {wanted}. The topics that txmon may see: {visible}.")
