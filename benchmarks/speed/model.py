"""The detector with no parsing before it, and the cost of keeping it."""

import time
import tracemalloc
from functools import partial

from benchmarks.markdown import print_table
from benchmarks.speed.meter import call_cost
from benchmarks.speed.workloads import WORKLOADS, Workload, in_batches
from monitor.detector import Detector
from monitor.policies.settings import DetectionSettings

HEADINGS = (
    "Traffic",
    "Events",
    "Events a second",
    "Slowest refit, ms",
    "Snapshot, ms",
    "Restore, ms",
    "Saved, MB",
    "In memory, MB",
)


def detector(events: int) -> None:
    rows = (
        (traffic, f"{size:,}", *_measure(workload, size))
        for traffic, workload in WORKLOADS.items()
        for size in (events, 10 * events)
    )
    print_table(HEADINGS, rows)


def _measure(workload: Workload, size: int) -> tuple[str, ...]:
    build = partial(Detector, "db1", DetectionSettings())
    model, seconds, slowest_refit = build(), 0.0, 0.0
    for events in in_batches(workload(), size):
        began = time.process_time()
        model.observe(events)
        model.take_updates()
        seconds += time.process_time() - began
        slowest_refit = max(slowest_refit, model.refit_seconds)
    saved = model.snapshot()
    tracemalloc.start()
    model = build(saved)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return (
        f"{size / seconds:,.0f}",
        f"{slowest_refit * 1000:.1f}",
        f"{call_cost(model.snapshot).seconds * 1000:.1f}",
        f"{call_cost(partial(build, saved)).seconds * 1000:.1f}",
        f"{len(saved) / 1e6:.2f}",
        f"{held / 1e6:.1f}",
    )
