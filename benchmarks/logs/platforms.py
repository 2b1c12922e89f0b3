"""PostgreSQL's log as platforms pass it on, and a pooler's own."""

from collections.abc import Iterable

from benchmarks.logs import postgres
from benchmarks.logs.fields import clock, iso, json_lines
from monitor.records.event import Event


def cloudnativepg(events: Iterable[Event]) -> bytes:
    return json_lines(
        {
            "level": "info",
            "ts": f"{r.timestamp[:10]}T{r.timestamp[11:19]}Z",
            "logger": "postgres",
            "msg": "record",
            "logging_pod": "db-1",
            "record": {
                "log_time": r.timestamp,
                "user_name": r.user,
                "database_name": r.dbname,
                "process_id": str(r.pid),
                "connection_from": f"{r.remote_host}:{r.remote_port}",
                "session_id": r.session_id,
                "session_line_num": str(r.line_num),
                "command_tag": r.ps,
                "session_start_time": r.session_start,
                "virtual_transaction_id": r.vxid,
                "transaction_id": "0",
                "error_severity": r.error_severity,
                "sql_state_code": r.state_code or "00000",
                "message": r.message,
                "application_name": r.application_name or "",
                "backend_type": r.backend_type,
                "query_id": "0",
            },
        }
        for r in postgres.records(events)
    )


def cloudsql(events: Iterable[Event]) -> bytes:
    labels = {"database_id": "project:db1", "project_id": "project", "region": "europe-west1"}
    return json_lines(
        {
            "textPayload": f"{r.timestamp} [{r.pid}]: [{r.line_num}-1] "
            f"db={r.dbname},user={r.user} {r.error_severity}:  {r.message}",
            "insertId": f"s={r.session_id};i={r.line_num:x}",
            "resource": {"type": "cloudsql_database", "labels": labels},
            "timestamp": iso(event.time),
            "severity": "INFO",
            "logName": "projects/project/logs/cloudsql.googleapis.com%2Fpostgres.log",
            "receiveTimestamp": iso(event.time + 1),
        }
        for event in events
        for r in postgres.records([event])
    )


def pgbouncer(events: Iterable[Event]) -> bytes:
    """It logs no statements, so each becomes a client that connects and leaves."""
    lines = []
    for e in events:
        second, ms = divmod(round(e.time * 1000), 1000)
        who = f"{e.database}/{e.user}@{e.client}:{32768 + (second * 1000 + ms) % 28000}"
        head = f"{clock(second)}.{ms:03} UTC [7] LOG C-0x55d0c1a2b3c0: {who}"
        lines.append(f"{head} login attempt: db={e.database} user={e.user} tls=no\n")
        lines.append(f"{head} closing because: client close request (age=0s)\n")
    return "".join(lines).encode()
