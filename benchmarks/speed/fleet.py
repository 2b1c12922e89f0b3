"""One worker that watches many servers."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from benchmarks.logs.postgres import shipped
from benchmarks.markdown import print_table
from benchmarks.saas.site import Site
from benchmarks.speed.meter import follow_costs
from benchmarks.speed.workloads import Workload, repetitive
from monitor.records.event import Event

SERVERS = 200
TURN = 50  # a shipper sends this many of one server's records at a time


def fleet(events_each: int, scratch: Path) -> None:
    def quiet_saas() -> Iterator[Event]:
        """Days of it, so that each model has seen the nightly jobs."""
        return chain.from_iterable(Site(rate=0.1).batches())

    def row(traffic: str, workload: Workload) -> tuple[object, ...]:
        log, total = scratch / "fleet.json", SERVERS * events_each
        _write_fleet(log, workload, events_each)
        (cost,) = follow_costs([log], server_from="host")
        return traffic, SERVERS, f"{total:,}", f"{total / cost.seconds:,.0f}", round(cost.megabytes)

    workloads = {"repetitive": repetitive, "saas": quiet_saas}
    headings = ("Traffic", "Servers", "Events", "Events a second", "Peak MB")
    print_table(headings, (row(*entry) for entry in workloads.items()))


def _write_fleet(path: Path, workload: Workload, events_each: int) -> None:
    events = islice(workload(), events_each)
    with path.open("wb") as log:
        while turn := shipped(islice(events, TURN)):
            for number in range(SERVERS):
                log.write(turn.replace(b'"host":"db1"', b'"host":"db%d"' % number))
