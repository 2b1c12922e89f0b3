"""A sample of some partitions, for `txmon check`. It joins no group."""

import re
import time
from typing import Any

from kafka import KafkaConsumer, TopicPartition, errors

from monitor.kafka.connection import batch_of, connect, explain
from monitor.records.batch import Batch
from monitor.records.errors import TxmonError
from monitor.sources.kafka.follower import client_for
from monitor.sources.settings import KafkaSource

RECORDS = 2000
PARTITIONS = 32
SECONDS = 10.0


def sample_kafka(settings: KafkaSource) -> list[list[Batch]]:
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
