"""Three workers share a topic. One is killed, one is paused past its session, and one is added.

python -m benchmarks.drills.workers [--servers 6]
"""

import argparse
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.drills.feeders import KafkaFeeder
from benchmarks.drills.ledger import Verdict, judge, log_lines, scanned, webhook_channel
from benchmarks.markdown import print_table
from tests.servers.kafka import kafka
from tests.servers.support import answers, wait_for
from tests.servers.txmon import Daemon, daemon
from tests.servers.webhook import webhook

SESSION_SECONDS = 6


def shared_source(feeder: KafkaFeeder, client: str) -> dict[str, object]:
    state = {"state_topic": f"{feeder.topic}-state", "session_timeout": SESSION_SECONDS}
    return feeder.source | state | {"client": client}


def await_sharing(workers: list[Daemon], servers: int) -> None:
    """Until each of these workers watches some of the servers, and together they watch all."""

    def shared() -> bool:
        counts = [worker.get("/metrics").text.count("\ntxmon_accounts{") for worker in workers]
        return all(counts) and sum(counts) == servers

    wait_for(shared, "the workers to share the servers", 120)


def drill(broker: Any, directory: Path, servers: int, client: str = "kafka-python") -> Verdict:
    logs = {f"db{seed}": log_lines(None, seed) for seed in range(1, servers + 1)}
    expected = [it for server, lines in logs.items() for it in scanned(lines, server)]
    feeder = KafkaFeeder(broker, logs)
    with webhook() as receiver, ExitStack() as stack:
        config = {
            "sources": [shared_source(feeder, client)],
            "channels": [webhook_channel(receiver)],
        }

        def start_worker(name: str) -> Daemon:
            return stack.enter_context(daemon(directory / name, config, wait=False))

        killed, paused, steady = workers = [
            start_worker(name) for name in ("killed", "paused", "steady")
        ]
        wait_for(lambda: all(answers(f"{it.url}/readyz") for it in workers), "three workers")
        feeder.feed_to(0.8)
        await_sharing(workers, servers)

        # The simulated incidents are in the last tenth of each log.
        feeder.feed_to(0.92)
        killed.kill()
        await_sharing([paused, steady], servers)

        feeder.feed_to(0.95)
        paused.process.send_signal(signal.SIGSTOP)
        feeder.feed_to(0.97)
        await_sharing([steady], servers)
        paused.process.send_signal(signal.SIGCONT)

        added = start_worker("added")
        feeder.feed_to(0.985)
        wait_for(lambda: answers(f"{added.url}/readyz"), "the added worker")
        await_sharing([paused, steady, added], servers)
        feeder.feed_to(1)
        return judge(expected, receiver)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=int, default=6, help="at least 3")
    parser.add_argument("--client", default="kafka-python")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, kafka() as broker:
        verdict = drill(broker, Path(scratch), given.servers, given.client)
    print_table(
        ["Servers", "Incidents", "Missing", "Extra", "Other severity", "Repeats"],
        [[given.servers, verdict.expected, *map(len, verdict[1:4]), verdict.repeats]],
        text=0,
    )
    sys.exit(not verdict.same)


if __name__ == "__main__":
    main()
