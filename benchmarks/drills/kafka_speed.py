"""One worker on a real broker: its rate beside that of merely consuming, and its delay.

python -m benchmarks.drills.kafka_speed [--log FILE]
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import NamedTuple

import confluent_kafka

from benchmarks.drills.ledger import joined, log_lines
from benchmarks.drills.traffic import intrusion, record, routine
from benchmarks.markdown import print_table
from benchmarks.speed.topics import CLIENTS, Topics, rates
from tests.servers.kafka import kafka
from tests.servers.support import wait_for
from tests.servers.txmon import Daemon, daemon, txmon
from tests.servers.webhook import webhook

PROBES_A_SECOND = 5
STEP_SECONDS = 0.02
SEARCH = "/api/v1/search/totals?by=table"  # the slowest kind, over the whole history
SEARCH_PAUSE = 1.0
HEADINGS = (
    "Client",
    "Messages a second",
    "Searches",
    "Refits",
    "Alerts",
    "Median, s",
    "p99, s",
    "Longest, s",
)


class Delays(NamedTuple):
    seconds: list[float]
    rate: float  # that was really produced
    searches: int
    refits: int


@contextmanager
def _searching(running: Daemon) -> Iterator[list[object]]:
    """Searches the history meanwhile. Gives the answers so far."""
    answers: list[object] = []
    done = Event()

    def search() -> None:
        while not done.wait(SEARCH_PAUSE):
            answers.append(running.get(SEARCH).raise_for_status())

    with ThreadPoolExecutor() as pool:
        searches = pool.submit(search)
        try:
            yield answers
        finally:
            done.set()
        searches.result()


def delays(topics: Topics, log: Path, client: str, rate: float, seconds: int) -> Delays:
    """From produce to webhook, under steady traffic and searches of this log's history.

    Each probe is an intrusion on one of many small servers, so each is an incident of its own.
    """
    broker, topic, probes = topics.broker, topics.create(), seconds * PROBES_A_SECOND
    # Only the first hundred servers have metrics of their own, and the busy one's are needed.
    broker.produce(topic, routine(time.time(), 1, 0), key="db0")
    for probe in range(probes):
        broker.produce(topic, routine(time.time(), 400), key=f"probe{probe}")
    settings = {"bootstrap.servers": broker.bootstrap, "compression.type": topics.compression}
    producer = confluent_kafka.Producer(settings)
    sent: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as scratch, webhook() as receiver:
        config = {
            "sources": [topics.source(topic, client) | {"server_from": "key"}],
            "channels": [{"type": "webhook", "url": receiver.url}],
        }
        txmon("scan", "--state", Path(scratch, "state"), "--server", "past", log)
        with daemon(Path(scratch), config) as running, _searching(running) as answers:
            wait_for(lambda: running.metric("txmon_records_total") == 1 + probes * 400)
            refits = running.metric("txmon_refits_total")
            began, produced = time.time(), 0
            while len(sent) < probes:
                now = time.time()
                line = record(now, "SELECT total FROM orders WHERE id = #")
                due = min(int((now - began) * rate), produced + int(rate))
                for number in range(produced, due):
                    busy = number % topics.partitions
                    producer.produce(topic, line.replace(b"#", b"%d" % number), f"db{busy}", busy)
                produced = due
                if now - began > len(sent) / PROBES_A_SECOND:
                    server, now = f"probe{len(sent)}", time.time()
                    sent[server] = now
                    producer.produce(topic, intrusion(now), server)
                producer.poll(0)
                time.sleep(STEP_SECONDS)
            achieved = produced / (time.time() - began)
            producer.flush()

            def heard() -> dict[str, float]:
                sent = [(it.json, it.time) for it in reversed(receiver.accepted)]
                return {
                    alert["server"]: at for alert, at in sent if alert["client"] == "203.0.113.9"
                }

            wait_for(lambda: len(heard()) == probes, "every probe's alert")
            refits = running.metric("txmon_refits_total") - refits
    waits = [at - sent[server] for server, at in heard().items()]
    return Delays(waits, achieved, len(answers), int(refits))


def _delay_row(topics: Topics, log: Path, client: str, rate: float, seconds: int) -> list[object]:
    seen, achieved, *counts = delays(topics, log, client, rate, seconds)
    percentiles = statistics.quantiles(seen, n=100, method="inclusive")
    figures = (percentiles[49], percentiles[98], max(seen))
    return [
        client,
        f"{achieved:,.0f}",
        *counts,
        len(seen),
        *(f"{it:.2f}" for it in figures),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", type=Path, help="instead of the demo's simulated shop")
    parser.add_argument("--client", action="append", choices=CLIENTS, help="instead of both")
    parser.add_argument("--compression", default="none", help="gzip, snappy, lz4 or zstd")
    parser.add_argument("--partitions", type=int, default=1, help="a server on each")
    parser.add_argument("--seconds", type=int, default=40, help="of the delay test; 0 skips it")
    parser.add_argument("--rate", type=float, help="for the delay test alone, in messages a second")
    given = parser.parse_args()
    clients = given.client or CLIENTS
    with kafka() as broker, tempfile.NamedTemporaryFile() as file:
        topics = Topics(broker, given.compression, given.partitions)
        (log := Path(file.name)).write_bytes(joined(log_lines(given.log)))
        if given.rate:
            loads = dict.fromkeys(clients, given.rate)
        else:
            loads = {client: rate / 2 for client, rate in rates(topics, log, clients).items()}
        if given.seconds:
            print_table(
                HEADINGS,
                (_delay_row(topics, log, *load, given.seconds) for load in loads.items()),
            )


if __name__ == "__main__":
    main()
