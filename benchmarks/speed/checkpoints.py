"""A whole checkpoint, of readers and models, from memory to the disk and back."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.markdown import print_table
from benchmarks.speed.fleet import SERVERS
from benchmarks.speed.meter import call_cost
from benchmarks.speed.scaling import stage_logs
from benchmarks.speed.workloads import WORKLOADS, mostly_new
from monitor.pipeline import SERVER_KEY, STREAM_KEY, Pipeline
from monitor.policies.settings import DetectionSettings
from monitor.sources.replay import read_batches
from monitor.sources.settings import StdinSource
from monitor.store import Changes, Store

HEADINGS = (
    "Traffic",
    "Servers",
    "Saved, MB",
    "Detection pauses, ms",
    "Writing, CPU ms",
    "Until on disk, ms",
    "Restoring, ms",
)


def checkpoints(events: int, scratch: Path) -> None:
    def rows() -> Iterator[tuple[object, ...]]:
        for traffic, workload in WORKLOADS.items():
            taught = _taught(stage_logs(traffic, events, scratch)[0])
            for servers in (1,) if workload is mostly_new else (1, SERVERS):
                with TemporaryDirectory(dir=scratch) as folder, Store(folder, owner=True) as store:
                    store.write(Changes(_copies(taught, servers)))
                    yield traffic, servers, *_measure(store)

    print_table(HEADINGS, rows())


def _taught(log: Path) -> dict[str, bytes]:
    pipeline = Pipeline(DetectionSettings(), {})
    pipeline.open("db", StdinSource(server="db"))
    for batch in read_batches(log):
        pipeline.read("db", batch)
        pipeline.advance()
    return pipeline.snapshot()


def _copies(state: dict[str, bytes], servers: int) -> dict[str, bytes]:
    """The stream and the model again under other names, as a fleet would have saved them."""
    return state | {f"{key}{n}": value for n in range(1, servers) for key, value in state.items()}


def _restore(store: Store) -> Pipeline:
    saved = store.state()
    pipeline = Pipeline(DetectionSettings(), saved)
    for key in saved:
        if key.startswith(SERVER_KEY):
            pipeline.servers.watch(key.removeprefix(SERVER_KEY))
        else:
            pipeline.open(key.removeprefix(STREAM_KEY), StdinSource(server="db"))
    return pipeline


def _measure(store: Store) -> list[str]:
    restoring = call_cost(partial(_restore, store)).seconds
    snapshot = partial(_restore(store).snapshot, everything=True)
    pause, changes = call_cost(snapshot).seconds, Changes(snapshot())
    began, cpu_began = time.monotonic(), time.process_time()
    store.write(changes)
    writing, waited = time.process_time() - cpu_began, time.monotonic() - began
    megabytes = sum(map(len, changes.state.values())) / 1e6
    times = (pause, writing, waited, restoring)
    return [f"{megabytes:,.1f}", *(f"{seconds * 1000:,.1f}" for seconds in times)]
