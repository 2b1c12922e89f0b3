"""`txmon scan` beside other readers, and on each format."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from unittest.mock import patch

import zstandard
from msgspec.structs import replace

from benchmarks.labels import read_labels
from benchmarks.logs import changes, debezium, mapped, mysql, platforms, postgres
from benchmarks.logs.events import event_lines
from benchmarks.markdown import print_table
from benchmarks.peers.decoders import json_loads, msgspec_decode, pgbadger_command
from benchmarks.speed.meter import (
    call_cost,
    call_once,
    command_cost,
    in_turns,
    scan_cost,
    scan_once,
)
from benchmarks.speed.workloads import BATCH, Workload, in_batches, mostly_new, repetitive
from monitor.formats.cdc.settings import SchemaRegistry
from monitor.pipeline import Pipeline
from monitor.policies.settings import DetectionSettings
from monitor.records.batch import Batch
from monitor.records.event import Event
from monitor.sources.settings import StdinSource

Writer = Callable[[Iterable[Event]], bytes]

POSTGRESQL: dict[str, Writer] = {
    "PostgreSQL jsonlog": postgres.jsonlog,
    "PostgreSQL csvlog": postgres.csvlog,
    "PostgreSQL stderr": postgres.stderr,
    "PostgreSQL syslog": postgres.syslog,
    "jsonlog in a shipper's envelope": postgres.shipped,
    "stderr in a shipper's envelope": partial(postgres.shipped, write=postgres.stderr),
    "CloudNativePG": platforms.cloudnativepg,
    "Cloud SQL": platforms.cloudsql,
}
MAPPED: dict[str, Writer] = {"Mapped JSON": mapped.as_json, "Mapped CSV": mapped.as_csv}
WITH_SQL: dict[str, Writer] = {
    **POSTGRESQL,
    "MySQL general log": mysql.general,
    "MySQL slow log": mysql.slow,
    "MariaDB audit": mysql.mariadb_audit,
    "Percona audit": mysql.percona_audit,
    "MySQL Enterprise audit": mysql.enterprise_audit,
    "`txmon events` output": event_lines,
    **MAPPED,
}
WRITERS: dict[str, Writer] = {
    **WITH_SQL,
    "PgBouncer, a login each": platforms.pgbouncer,
    "wal2json": changes.wal2json,
    "wal2json 1, pretty-printed": changes.pretty_wal2json,
    "Maxwell": changes.maxwell,
    "Canal": changes.canal,
    "Debezium": debezium.bare,
    "Debezium with its schema": debezium.with_schema,
    "Debezium, flattened": debezium.flattened,
    "Debezium as CloudEvents": debezium.cloud_events,
}


def write_log(path: Path, write: Writer, workload: Workload, events: int) -> Path:
    with path.open("wb") as log:
        log.writelines(map(write, in_batches(workload(), events)))
    return path


def peers(site: Path, scratch: Path) -> None:
    """A labelled site's log, in the three formats that its server wrote at once."""
    labels = read_labels(site / "labels.json")
    jsonlog, csvlog, stderr = (
        unpack(site / f"postgresql.{suffix}.zst", scratch) for suffix in ("json", "csv", "log")
    )
    measures = {
        "`json.loads` on each line": partial(call_once, partial(json_loads, jsonlog)),
        "msgspec, seven typed fields": partial(call_once, partial(msgspec_decode, jsonlog)),
        "`txmon scan`, jsonlog": partial(scan_once, jsonlog),
        "`txmon scan`, csvlog": partial(scan_once, csvlog),
        "`txmon scan`, stderr": partial(scan_once, stderr),
    }
    seconds = dict(zip(measures, in_turns(*measures.values()), strict=True))
    if command := pgbadger_command(stderr, labels.log_line_prefix):
        seconds["pgBadger, stderr"] = command_cost(*command).seconds
    base = next(iter(seconds.values()))
    print_table(
        (f"On `{labels.site}`", "CPU seconds", "Against `json.loads`"),
        ((name, f"{spent:.2f}", f"{spent / base:.2f}") for name, spent in seconds.items()),
    )


def unpack(packed: Path, scratch: Path) -> Path:
    with zstandard.open(packed) as source, (scratch / packed.stem).open("wb") as target:
        shutil.copyfileobj(source, target)
    return scratch / packed.stem


def audited() -> Iterator[Event]:
    """With a row count, each statement gets a pgaudit record as well."""
    return (replace(event, rows=1) if event.shape else event for event in repetitive())


def formats(events: int, scratch: Path) -> None:
    loads = (
        (WRITERS, repetitive, events),
        (POSTGRESQL, audited, events),
        (WITH_SQL, mostly_new, events // 5),
    )
    bases: dict[Workload, float] = {}

    def cells(workload: Workload, size: int, seconds: float) -> list[str]:
        return [f"{size / seconds:,.0f}", f"{seconds / bases.setdefault(workload, seconds):.2f}"]

    def rows() -> Iterator[list[str]]:
        for name, write in WRITERS.items():
            row = [name]
            for writers, workload, size in loads:
                if name in writers:
                    log = write_log(scratch / "log", write, workload, size)
                    row += cells(workload, size, _scan_seconds(log, name in MAPPED))
                else:
                    row += ["", ""]
            yield row
        yield ["Debezium Avro", *cells(repetitive, events, _avro_seconds(events)), *[""] * 4]

    titles = ("Repetitive, a second", "With pgaudit, a second", "Mostly new, a second")
    print_table(("Format", *chain(*((title, "Against jsonlog") for title in titles))), rows())


def _scan_seconds(log: Path, is_mapped: bool) -> float:
    source = {"type": "file", "path": str(log), "mapping": mapped.MAPPING if is_mapped else None}
    config = log.with_name("monitor.yml")
    config.write_text(json.dumps({"sources": [{"type": "stdin", "server": "other"}, source]}))
    with patch.dict(os.environ, TXMON_CONFIG=str(config)):
        return scan_cost(log).seconds


def _avro_seconds(events: int) -> float:
    """No file of lines can hold Avro, so its messages go straight into the pipeline of `scan`."""
    messages = list(debezium.avro(islice(repetitive(), events)))
    topic = Batch("shop/0", messages, range(len(messages)), [None] * len(messages))

    def scan(settings: StdinSource) -> None:
        pipeline = Pipeline(DetectionSettings(), {})
        pipeline.open(topic.origin, settings)
        for start in range(0, len(messages), BATCH):
            pipeline.read(topic.origin, topic.part(start, start + BATCH))
            pipeline.advance()
        pipeline.finish()

    with debezium.registry() as url:
        settings = StdinSource(schema_registry=SchemaRegistry(url=url))
        return call_cost(partial(scan, settings)).seconds
