"""Logs on a real broker: the daemon's cost, and that of merely consuming them."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from kafka import KafkaConsumer, TopicPartition

from benchmarks.markdown import print_table
from benchmarks.speed.meter import TRIES, Cost, call_cost, count_lines, run_costs
from monitor.pipeline.process import tune_process
from monitor.sources.kafka.consumer import RECORDS_A_POLL

CLIENTS = ("kafka-python", "confluent-kafka")
MERELY_CONSUMING = "kafka-python, merely consuming"
SESSION_SECONDS = 300  # the daemon is frozen while its backlog is written


class Topics(NamedTuple):
    """Makes a new topic for each measurement. Each partition gets the log, as another server's."""

    broker: Any
    compression: str = "none"
    partitions: int = 1

    def create(self) -> str:
        return self.broker.create_topic(uuid.uuid4().hex, self.partitions)

    def source(self, topic: str, client: str) -> dict[str, object]:
        where = {"brokers": self.broker.bootstrap, "topics": topic, "group": topic}
        return {"type": "kafka", **where, "client": client, "session_timeout": SESSION_SECONDS}

    def readers(self, clients: Sequence[str]) -> dict[str, Callable[[Sequence[Path]], list[Cost]]]:
        daemons = {f"`run` with {client}": partial(self._run_costs, client) for client in clients}
        return {MERELY_CONSUMING: lambda logs: list(map(self._consuming_cost, logs))} | daemons

    def _run_costs(self, client: str, logs: Sequence[Path]) -> list[Cost]:
        topic = self.create()
        naming = {"server_from": "key"} if self.partitions > 1 else {}
        return run_costs(self.source(topic, client) | naming, partial(self._fill, topic), logs)

    def _fill(self, topic: str, log: Path) -> int:
        lines, settings = log.read_bytes().splitlines(), {"compression.type": self.compression}
        for number in range(self.partitions):
            self.broker.produce(topic, lines, key=f"db{number}", partition=number, **settings)
        return len(lines) * self.partitions

    def _consuming_cost(self, log: Path) -> Cost:
        """With no group, and with every setting that makes the daemon's own consumer faster."""
        tune_process()
        topic = self.create()
        count = self._fill(topic, log)
        consumer = KafkaConsumer(
            bootstrap_servers=self.broker.bootstrap,
            max_poll_records=RECORDS_A_POLL,
            metrics_enabled=False,
        )
        partitions = [TopicPartition(topic, number) for number in range(self.partitions)]
        consumer.assign(partitions)

        def consume() -> None:
            for partition in partitions:
                consumer.seek(partition, 0)
            seen = 0
            while seen < count:
                seen += sum(len([it.value for it in part]) for part in consumer.poll(1000).values())

        with closing(consumer):
            return call_cost(consume)


def rates(
    topics: Topics, log: Path, clients: Sequence[str], rounds: int = TRIES
) -> dict[str, float]:
    """Prints the best of each reader's rounds, and returns the clients' messages a CPU second."""
    readers, messages = topics.readers(clients), count_lines(log) * topics.partitions
    costs = [[measure([log])[0] for measure in readers.values()] for _ in range(rounds)]
    found = [messages / min(tries).seconds for tries in zip(*costs, strict=True)]
    print_table(
        ("Reader", "Messages a CPU second", "Ratio"),
        (
            (name, f"{rate:,.0f}", f"{rate / found[0]:.2f}")
            for name, rate in zip(readers, found, strict=True)
        ),
    )
    return dict(zip(clients, found[1:], strict=True))
