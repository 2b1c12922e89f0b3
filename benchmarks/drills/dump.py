"""Real PostgreSQL under pgbench, through real Kafka; then another role dumps a table.

python -m benchmarks.drills.dump [--seconds 60]
"""

import argparse
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.drills.ledger import Notification
from tests.servers.kafka import kafka
from tests.servers.postgres import postgres
from tests.servers.support import wait_for
from tests.servers.txmon import daemon
from tests.servers.webhook import webhook

AFTERMATH_SECONDS = 6  # the load goes on for this long after the dump
ROLES = """
CREATE ROLE shop LOGIN; GRANT ALL ON SCHEMA public TO shop;
CREATE ROLE intern LOGIN IN ROLE pg_read_all_data;
"""


class Outcome(NamedTuple):
    events: float
    during_load: list[Notification]
    after_dump: list[Notification]
    delay: float  # from the start of pg_dump to the webhook
    counted: float  # alerts in the metrics


@contextmanager
def _shipping(log: Path, broker: Any, topic: str) -> Iterator[None]:
    """A shipper that starts at the end of the log."""
    stopping = threading.Event()

    def ship(file: Any) -> None:
        unfinished = b""
        while not stopping.wait(0.1):
            *lines, unfinished = (unfinished + file.read()).split(b"\n")
            if lines:
                broker.produce(topic, lines)

    with log.open("rb") as file, ThreadPoolExecutor() as pool:
        file.read()
        shipping = pool.submit(ship, file)
        try:
            yield
        finally:
            stopping.set()
        shipping.result()


def drill(database: Any, broker: Any, directory: Path, seconds: int) -> Outcome:
    database.sql(ROLES)
    database.run("pgbench", "-i", user="shop")
    topic = broker.create_topic(f"drill-{uuid.uuid4().hex[:8]}")
    source = {"type": "kafka", "brokers": broker.bootstrap, "topics": topic, "group": topic}
    load = ["-n", "-c", 4, "-R", 50, "-T", seconds + AFTERMATH_SECONDS]
    with webhook() as receiver, ThreadPoolExecutor() as pool:
        config = {"sources": [source], "channels": [{"type": "webhook", "url": receiver.url}]}
        with daemon(directory, config) as running, _shipping(database.log(), broker, topic):
            loading = pool.submit(database.run, "pgbench", *load, user="shop")
            time.sleep(seconds)
            quiet, began = len(receiver.accepted), time.time()
            database.run("pg_dump", "-t", "pgbench_accounts", user="intern", source="127.30.1.14")
            first = receiver.wait(quiet + 1)[quiet]
            loading.result()
            counted = wait_for(lambda: running.metric("txmon_alerts_total"))
            sent = [request.json for request in receiver.accepted]
            events = running.metric("txmon_events_total")
    return Outcome(events, sent[:quiet], sent[quiet:], first.time - began, counted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    seconds = parser.parse_args().seconds
    with (
        tempfile.TemporaryDirectory() as scratch,
        kafka() as broker,
        postgres(pgaudit=True) as server,
    ):
        outcome = drill(server, broker, Path(scratch), seconds)
    print(f"{outcome.events:,.0f} events, and {len(outcome.during_load)} warnings during the load.")
    print(f"The webhook heard of the dump {outcome.delay:.1f} s after pg_dump started.")
    print(f"txmon_alerts_total is {outcome.counted:.0f}.")
    for alert in outcome.during_load + outcome.after_dump:
        heading = f"\n{alert['id']} {alert['status']} {alert['severity']}: {alert['title']}"
        print(heading, *alert["reasons"], sep="\n  ")


if __name__ == "__main__":
    main()
