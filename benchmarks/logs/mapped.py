"""An application's own audit records, which txmon reads through a mapping."""

import csv
import io
from collections.abc import Iterable, Iterator

from benchmarks.logs.fields import iso, json_lines, sql_of
from monitor.records.event import Event

COLUMNS = {
    "time": "at",
    "actor": "user",
    "client": "address",
    "database": "db",
    "sql": "query",
    "duration": "millis",
}
MAPPING = COLUMNS | {"columns": list(COLUMNS.values())}


def as_json(events: Iterable[Event]) -> bytes:
    return json_lines(dict(zip(COLUMNS.values(), row, strict=True)) for row in _rows(events))


def as_csv(events: Iterable[Event]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(_rows(events))
    return text.getvalue().encode()


def _rows(events: Iterable[Event]) -> Iterator[tuple[object, ...]]:
    for e in events:
        if e.kind == "statement":
            yield iso(e.time), e.user, e.client, e.database, sql_of(e), e.duration_ms
