"""Kill the daemon at random moments, and compare the history's counts with `txmon events`."""

import json
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Hashable
from pathlib import Path

import click

from benchmarks.drills.feeders import FileFeeder
from benchmarks.drills.ledger import joined, log_lines
from benchmarks.markdown import print_table
from tests.servers.support import wait_for
from tests.servers.txmon import Daemon, txmon

LIFE_SECONDS = 3.0  # at most; a checkpoint follows an alert by one
FIELDS = ("kind", "client", "application", "database", "shape", "error")


def count_by_key(json_lines: str) -> Counter[tuple[Hashable, str]]:
    """Events and rows by hour. The history omits the name in a failed login that never worked."""
    counts: Counter[tuple[Hashable, str]] = Counter()
    for it in map(json.loads, json_lines.splitlines()):
        user = None if it["kind"] == "login" and it["error"] else it["user"]
        key = (it["time"][:13], user, *(it[field] for field in FIELDS))
        counts.update({(key, "events"): it.get("count", 1), (key, "rows"): it["rows"] or 0})
    return counts


def drill(
    directory: Path, logs: list[list[bytes]], kills: int, seed: int
) -> list[tuple[int, int, int]]:
    """For each log, its number of events, and how many hourly counts and sums of rows differ.

    A sum may: a row count that comes after a pause or a rotation is too late for its statement.
    """
    chance = random.Random(seed)
    feeders = [FileFeeder(directory / f"{n}.log", it, chance) for n, it in enumerate(logs)]
    events = [txmon("events", "-", input=joined(it).decode()).stdout for it in logs]
    sources = [it.source | {"server": f"log-{n}"} for n, it in enumerate(feeders)]
    daemon = Daemon(directory / "daemon", {"sources": sources})
    try:
        for life in range(kills):
            daemon.start()
            for feeder in feeders:
                feeder.feed_to((life + 1) / kills)
                feeder.disturb()
            time.sleep(chance.random() * LIFE_SECONDS)
            daemon.kill()
        daemon.start()
        total = sum(it.count("\n") for it in events)
        wait_for(lambda: daemon.metric("txmon_server_events_total") >= total, timeout=300)
        daemon.stop()
    finally:
        daemon.kill()
    results = []
    for n, lines in enumerate(events):
        found = count_by_key(
            txmon("search", f"server=log-{n}", "--json", "--state", daemon.state).stdout
        )
        expected = count_by_key(lines)
        wrong = (found - expected) + (expected - found)
        for key in wrong:
            print(f"log-{n}: {found[key]}, not {expected[key]}: {key}", file=sys.stderr)
        measures = [measure for _, measure in wrong]
        results.append((lines.count("\n"), measures.count("events"), measures.count("rows")))
    return results


@click.command(help=__doc__)
@click.argument("logs", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--kills", default=50)
@click.option("--seed", default=1)
def main(logs: tuple[Path, ...], kills: int, seed: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        results = drill(Path(scratch), [log_lines(it) for it in logs or [None]], kills, seed)
    rows = ([name, kills, *it] for name, it in zip(logs or ["demo"], results, strict=True))
    print_table(["Log", "Kills", "Events", "Wrong counts", "Other sums of rows"], rows)
    sys.exit(any(wrong for _, wrong, _ in results))


if __name__ == "__main__":
    main()
