"""The MySQL family's logs, for logins and statements that succeed."""

from collections.abc import Iterable

from benchmarks.logs.fields import clock, iso, json_lines, session_parts, sql_of
from monitor.records.event import Event


def general(events: Iterable[Event]) -> bytes:
    def line(e: Event) -> str:
        if e.kind == "login":
            entry = f"Connect\t{e.user}@{e.client} on {e.database} using TCP/IP"
        else:
            entry = f"Query\t{sql_of(e)}"
        return f"{iso(e.time)}\t{_id(e):5} {entry}\n"

    return "".join(map(line, events)).encode()


def slow(events: Iterable[Event]) -> bytes:
    return "".join(
        f"# Time: {iso(e.time)}\n"
        f"# User@Host: {e.user}[{e.user}] @  [{e.client}]  Id: {_id(e):5}\n"
        f"# Query_time: {(e.duration_ms or 0) / 1000:.6f}  Lock_time: 0.000002"
        " Rows_sent: 1  Rows_examined: 1\n"
        f"SET timestamp={int(e.time)};\n"
        f"{sql_of(e)};\n"
        for e in _statements(events)
    ).encode()


def mariadb_audit(events: Iterable[Event]) -> bytes:
    def line(e: Event) -> str:
        head = f"{clock(int(e.time), '%Y%m%d %H:%M:%S')},db1,{e.user},{e.client},{_id(e)}"
        if e.kind == "login":
            return f"{head},0,CONNECT,{e.database},,0\n"
        sql = sql_of(e).replace("'", r"\'")
        return f"{head},{round(e.time * 1000)},QUERY,{e.database},'{sql}',0\n"

    return "".join(map(line, events)).encode()


def percona_audit(events: Iterable[Event]) -> bytes:
    return json_lines(
        {
            "audit_record": {
                "name": "Query",
                "record": f"{round(e.time * 1000)}_2026-01-01T00:00:00",
                "timestamp": clock(int(e.time), "%Y-%m-%dT%H:%M:%S UTC"),
                "command_class": (e.operation or "").lower(),
                "connection_id": str(_id(e)),
                "status": 0,
                "sqltext": sql_of(e),
                "user": f"{e.user}[{e.user}] @  [{e.client}]",
                "host": "",
                "os_user": "",
                "ip": e.client,
                "db": e.database,
            }
        }
        for e in _statements(events)
    )


def enterprise_audit(events: Iterable[Event]) -> bytes:
    records = json_lines(
        {
            "timestamp": clock(int(e.time)),
            "id": 0,
            "class": "general",
            "event": "status",
            "connection_id": _id(e),
            "account": {"user": e.user, "host": "%"},
            "login": {"user": e.user, "os": "", "ip": e.client, "proxy": ""},
            "general_data": {
                "command": "Query",
                "sql_command": (e.operation or "").lower(),
                "query": sql_of(e),
                "status": 0,
            },
        }
        for e in _statements(events)
    )
    return records.replace(b"\n", b",\n")  # they are elements of one array that is still open


def _statements(events: Iterable[Event]) -> Iterable[Event]:
    return (event for event in events if event.kind == "statement")


def _id(event: Event) -> int:
    return session_parts(event)[1]
