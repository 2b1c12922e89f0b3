"""CPU time and memory: of a call, of a command, and of the daemon."""

import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import NamedTuple

import click

from benchmarks.logs.postgres import jsonlog
from benchmarks.speed.workloads import repetitive
from tests.servers.txmon import Daemon, daemon

LAUNCHER = Path(__file__).with_name("launch.py")
WARM_UP_EVENTS = 5000
TRIES = 3
ROUNDS = 5
ENOUGH_SECONDS = 5  # no further try after this much
POLL_SECONDS = 0.5
STALL_SECONDS = 120


class Cost(NamedTuple):
    seconds: float  # of CPU, in all threads
    megabytes: float = 0  # the peak resident size


def least(measure: Callable[[], Cost]) -> Cost:
    """A busy machine only ever adds time, so the best of a few tries is the truest."""
    costs: list[Cost] = []
    while len(costs) < TRIES and sum(cost.seconds for cost in costs) < ENOUGH_SECONDS:
        costs.append(measure())
    return min(costs)


def in_turns(*measures: Callable[[], Cost]) -> list[float]:
    """The least seconds of each. They take turns, so that a slow spell spoils no ratio."""
    tries = [[measure().seconds for measure in measures] for _ in range(ROUNDS)]
    return list(map(min, zip(*tries, strict=True)))


def call_once(work: Callable[[], object]) -> Cost:
    began = time.process_time()
    work()
    return Cost(time.process_time() - began)


def call_cost(work: Callable[[], object]) -> Cost:
    return least(partial(call_once, work))


def command_cost(*command: str | Path) -> Cost:
    return least(lambda: Cost(*map(float, _launch(*command)[-2:])))


def scan_once(log: Path, *options: str | Path) -> Cost:
    """The whole of `txmon scan --state`, start-up aside, in a fresh process."""
    logs = short_log(log.parent, WARM_UP_EVENTS), log
    own, _, peak = _launch(sys.executable, "-m", "benchmarks.speed.timed_scan", *logs, *options)
    return Cost(float(own), float(peak))


def scan_cost(log: Path) -> Cost:
    return least(partial(scan_once, log))


def short_log(folder: Path, events: int) -> Path:
    (log := folder / "short.json").write_bytes(jsonlog(islice(repetitive(), events)))
    return log


def _launch(*command: str | Path) -> list[str]:
    """The words that the command prints, then its CPU seconds and peak megabytes."""
    result = subprocess.run([sys.executable, LAUNCHER, *command], capture_output=True, text=True)
    if result.returncode:
        raise click.ClickException(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result.stdout.split()


@contextmanager
def watching(source: dict[str, object]) -> Iterator[Daemon]:
    with TemporaryDirectory() as folder, daemon(Path(folder), {"sources": [source]}) as running:
        yield running


def cost_so_far(running: Daemon) -> Cost:
    seconds = running.metric("process_cpu_seconds_total")
    return Cost(seconds, megabytes_of(running.process.pid, "VmHWM"))


def run_costs(
    source: dict[str, object], supply: Callable[[Path], int], logs: Sequence[Path]
) -> list[Cost]:
    """What one daemon spends on each log in turn, as a backlog.

    `supply` puts a log in the source, and returns how many records that made.
    """
    costs, records = [], 0
    with watching(source) as running:
        for log in logs:
            before = cost_so_far(running)
            running.process.send_signal(signal.SIGSTOP)
            records += supply(log)
            running.process.send_signal(signal.SIGCONT)
            _await_records(running, records)
            after = cost_so_far(running)
            costs.append(Cost(after.seconds - before.seconds, after.megabytes))
    return costs


def _await_records(running: Daemon, records: int) -> None:
    seen, moved_at = 0, time.monotonic()
    while seen < records:
        time.sleep(POLL_SECONDS)
        if (now := running.metric("txmon_records_total")) > seen:
            seen, moved_at = now, time.monotonic()
        elif time.monotonic() > moved_at + STALL_SECONDS:
            raise click.ClickException(f"Stalled at {seen:,.0f} records:\n{running.output}")


def follow_costs(logs: Sequence[Path], **settings: str) -> list[Cost]:
    """`txmon run` on a file that grows by each of these in turn."""
    with NamedTemporaryFile(dir=logs[0].parent) as followed:
        source = {"type": "file", "path": followed.name, **settings}
        return run_costs(source, partial(append, Path(followed.name)), logs)


def append(whole: Path, log: Path) -> int:
    with log.open("rb") as source, whole.open("ab") as target:
        shutil.copyfileobj(source, target)
    return count_lines(log)


def count_lines(log: Path) -> int:
    with log.open("rb") as lines:
        return sum(1 for _ in lines)


def megabytes_of(pid: int | str, field: str) -> float:
    """A size from Linux's account of a process: VmRSS is the present one, VmHWM the peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024
