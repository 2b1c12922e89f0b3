"""Change streams in which each statement is a transaction that updates one row of its table."""

import json
from collections.abc import Iterable, Iterator

from benchmarks.logs.fields import clock, json_lines
from monitor.records.event import Event

Row = dict[str, object]
COLUMN_TYPES = {"id": "integer", "name": "text", "state": "text", "total": "numeric"}
_PRETTY_TRANSACTION = """{{
\t"xid": {xid},
\t"timestamp": "{time}",
\t"change": [
\t\t{{
\t\t\t"kind": "update",
\t\t\t"schema": "public",
\t\t\t"table": "{table}",
\t\t\t"columnnames": {names},
\t\t\t"columntypes": {types},
\t\t\t"columnvalues": {values},
\t\t\t"oldkeys": {{
\t\t\t\t"keynames": ["id"],
\t\t\t\t"keytypes": ["integer"],
\t\t\t\t"keyvalues": [{key}]
\t\t\t}}
\t\t}}
\t]
}}
"""


def maxwell(events: Iterable[Event]) -> bytes:
    return json_lines(
        {
            "database": e.database,
            "table": e.tables[0],
            "type": "update",
            "ts": ms // 1000,
            "xid": ms,
            "commit": True,
            "data": after,
            "old": {"state": before["state"]},
        }
        for e, ms, before, after in updates(events)
    )


def canal(events: Iterable[Event]) -> bytes:
    return json_lines(
        {
            "data": [{name: str(value) for name, value in after.items()}],
            "database": e.database,
            "es": ms,
            "id": ms,
            "isDdl": False,
            "mysqlType": COLUMN_TYPES,
            "old": [{"state": before["state"]}],
            "pkNames": ["id"],
            "sql": "",
            "table": e.tables[0],
            "ts": ms + 5,
            "type": "UPDATE",
        }
        for e, ms, before, after in updates(events)
    )


def wal2json(events: Iterable[Event]) -> bytes:
    """Format version 2, with transaction ids and timestamps, and without begin and commit."""

    def columns(row: Row) -> list[Row]:
        return [{"name": n, "type": COLUMN_TYPES[n], "value": value} for n, value in row.items()]

    return json_lines(
        {
            "action": "U",
            "xid": ms,
            "timestamp": f"{clock(ms // 1000)}.{ms % 1000:03}+00",
            "schema": "public",
            "table": e.tables[0],
            "columns": columns(after),
            "identity": columns(before)[:1],
        }
        for e, ms, before, after in updates(events)
    )


def pretty_wal2json(events: Iterable[Event]) -> bytes:
    """Format version 1, laid out as by its option pretty-print."""
    return "".join(
        _PRETTY_TRANSACTION.format(
            xid=ms,
            time=f"{clock(ms // 1000)}.{ms % 1000:03}+00",
            table=e.tables[0],
            names=json.dumps(list(after)),
            types=json.dumps(list(COLUMN_TYPES.values())),
            values=json.dumps(list(after.values())),
            key=before["id"],
        )
        for e, ms, before, after in updates(events)
    ).encode()


def updates(events: Iterable[Event]) -> Iterator[tuple[Event, int, Row, Row]]:
    for event in events:
        if event.tables:
            ms = round(event.time * 1000)
            row: Row = {"id": ms % 99_991, "name": f"item {ms}", "state": "new", "total": 19.5}
            yield event, ms, row, row | {"state": "paid"}
