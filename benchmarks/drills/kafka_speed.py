"""One worker on a real broker: its rate beside that of merely consuming, and its delay.

python -m benchmarks.drills.kafka_speed [--log FILE]
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import confluent_kafka

from benchmarks.drills.ledger import joined, log_lines
from benchmarks.drills.traffic import intrusion, record, routine
from benchmarks.markdown import print_table
from benchmarks.speed.topics import CLIENTS, Topics, rates
from tests.servers.kafka import kafka
from tests.servers.support import wait_for
from tests.servers.txmon import daemon
from tests.servers.webhook import webhook

PROBES_A_SECOND = 5
STEP_SECONDS = 0.02


def delays(topics: Topics, client: str, rate: float, seconds: int) -> tuple[list[float], float]:
    """From produce to webhook under steady traffic, and the rate that was really produced.

    Each probe is an intrusion on one of many small servers, so each is an incident of its own.
    """
    broker, topic, probes = topics.broker, topics.create(), seconds * PROBES_A_SECOND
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
        with daemon(Path(scratch), config) as running:
            wait_for(lambda: running.metric("txmon_records_total") == probes * 400)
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
    return [at - sent[server] for server, at in heard().items()], achieved


def _delay_row(topics: Topics, client: str, rate: float, seconds: int) -> list[object]:
    seen, achieved = delays(topics, client, rate, seconds)
    percentiles = statistics.quantiles(seen, n=100, method="inclusive")
    figures = (percentiles[49], percentiles[98], max(seen))
    return [client, f"{achieved:,.0f}", len(seen), *(f"{figure:.2f}" for figure in figures)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", type=Path, help="instead of the demo's simulated shop")
    parser.add_argument("--client", action="append", choices=CLIENTS, help="instead of both")
    parser.add_argument("--compression", default="none", help="gzip, snappy, lz4 or zstd")
    parser.add_argument("--partitions", type=int, default=1, help="a server on each")
    parser.add_argument("--seconds", type=int, default=30, help="of the delay test; 0 skips it")
    parser.add_argument("--rate", type=float, help="for the delay test alone, in messages a second")
    given = parser.parse_args()
    clients = given.client or CLIENTS
    with kafka() as broker, tempfile.NamedTemporaryFile() as file:
        topics = Topics(broker, given.compression, given.partitions)
        if given.rate:
            loads = dict.fromkeys(clients, given.rate)
        else:
            (log := Path(file.name)).write_bytes(joined(log_lines(given.log)))
            loads = {client: rate / 2 for client, rate in rates(topics, log, clients).items()}
        if given.seconds:
            print_table(
                ["Client", "Messages a second", "Alerts", "Median, s", "p99, s", "Longest, s"],
                (_delay_row(topics, client, load, given.seconds) for client, load in loads.items()),
            )


if __name__ == "__main__":
    main()
