"""`scan` and `run` on ten times the input, each beside the least that its source demands.

A young model examines far more events in full, so 1x holds a cost that 10x does not repeat, and
their ratio flatters. The input therefore comes in three stages, each with a rate of its own:
time is linear if the last stage is no slower than the second.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from tempfile import NamedTemporaryFile

from benchmarks.logs.postgres import jsonlog
from benchmarks.markdown import print_table
from benchmarks.peers.decoders import json_loads
from benchmarks.speed.meter import Cost, append, call_cost, follow_costs, scan_cost
from benchmarks.speed.reading import write_log
from benchmarks.speed.topics import CLIENTS, Topics
from benchmarks.speed.workloads import WORKLOADS

STAGES = (1, 1, 8)
HEADINGS = (
    "Traffic",
    "Path",
    "Events a second, first 1x",
    "Second 1x",
    "Last 8x",
    "Time, 10x over 1x",
    "Rate against the first path",
    "Peak MB, 1x and 10x",
)

Measure = Callable[[Sequence[Path]], list[Cost]]  # of each stage's log, read after the last


def from_files(events: int, scratch: Path) -> None:
    paths: dict[str, Measure] = {
        "`json.loads`": lambda logs: [call_cost(partial(json_loads, log)) for log in logs],
        "`scan`": _scan_costs,
        "`run`, file": follow_costs,
    }
    print_table(HEADINGS, _rows(paths, events, scratch), text=2)


def from_kafka(topics: Topics, events: int, scratch: Path) -> None:
    print_table(HEADINGS, _rows(topics.readers(CLIENTS), events, scratch), text=2)


@cache
def stage_logs(traffic: str, events: int, scratch: Path) -> list[Path]:
    stream = WORKLOADS[traffic]()
    return [
        write_log(scratch / f"{traffic} {number}.json", jsonlog, lambda: stream, stage * events)
        for number, stage in enumerate(STAGES)
    ]


def _scan_costs(logs: Sequence[Path]) -> list[Cost]:
    """A scan cannot be stopped between stages, so each costs what it adds to a whole scan."""
    totals = [Cost(0)]
    with NamedTemporaryFile(dir=logs[0].parent) as whole:
        for log in logs:
            append(Path(whole.name), log)
            totals.append(scan_cost(Path(whole.name)))
    return [Cost(now.seconds - then.seconds, now.megabytes) for then, now in pairwise(totals)]


def _rows(paths: dict[str, Measure], events: int, scratch: Path) -> Iterator[tuple[str, ...]]:
    for traffic in WORKLOADS:
        totals = []
        for name, measure in paths.items():
            costs = measure(stage_logs(traffic, events, scratch))
            first, last = costs[0], costs[-1]
            totals.append(sum(cost.seconds for cost in costs))
            yield (
                traffic,
                name,
                *(f"{n * events / it.seconds:,.0f}" for n, it in zip(STAGES, costs, strict=True)),
                f"{totals[-1] / first.seconds:.1f}",
                f"{totals[0] / totals[-1]:.2f}",
                f"{first.megabytes:.0f}, {last.megabytes:.0f}" if last.megabytes else "",
            )
