"""The wall time of `txmon scan --state` on all cores, beside one core and another release."""

import subprocess
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.endurance import CALM, new_users
from benchmarks.logs.postgres import jsonlog, shipped
from benchmarks.markdown import print_table
from benchmarks.speed.meter import Cost, in_turns
from benchmarks.speed.reading import write_log
from benchmarks.speed.workloads import mostly_new, repetitive, saas
from monitor.records.event import Event
from tests.servers.txmon import COMMAND

SERVERS = 10


def backlogs(sites: Sequence[Path], baseline: Path | None, events: int, scratch: Path) -> None:
    others = {"Over one core": ["taskset", "--cpu-list", "0", *COMMAND]}
    others |= {"Over the baseline": [str(baseline)]} if baseline else {}

    def row(name: str, arguments: Sequence[str | Path]) -> list[str]:
        commands = (COMMAND, *others.values())
        ours, *theirs = in_turns(*(partial(_wall_time, it, arguments) for it in commands))
        return [name, *(f"{it:.2f}" for it in (ours, *(ours / other for other in theirs)))]

    rows = (row(*it) for it in _backlogs(sites, events, scratch))
    print_table(["Backlog", "Wall seconds", *others], rows)


def _backlogs(
    sites: Sequence[Path], events: int, scratch: Path
) -> Iterator[tuple[str, Sequence[str | Path]]]:
    def flood() -> Iterator[Event]:
        return islice(new_users(), CALM - events, None)

    for site in sites:
        yield f"{site.name}, zstd", [site / "postgresql.json.zst"]
    for name, workload, size in (
        ("repetitive", repetitive, 20 * events),
        ("saas", saas, 20 * events),
        ("mostly new", mostly_new, 20 * events),
        ("a flood of new users", flood, 20 * events),
    ):
        yield f"{name}, {size:,} events", [write_log(scratch / "log", jsonlog, workload, size)]
    text = write_log(scratch / "log", shipped, saas, 2 * events).read_bytes()
    logs = [scratch / f"db{number}.json" for number in range(SERVERS)]
    for log in logs:
        log.write_bytes(text.replace(b'"host":"db1"', b'"host":"%s"' % log.stem.encode()))
    yield f"{SERVERS} saas servers, {2 * events:,} events each", logs


def _wall_time(command: Sequence[str], arguments: Sequence[str | Path]) -> Cost:
    with TemporaryDirectory() as state:
        scan = [*command, "scan", "--json", "--state", state, *arguments]
        began = time.monotonic()
        subprocess.run(scan, capture_output=True, check=True)
        return Cost(time.monotonic() - began)
