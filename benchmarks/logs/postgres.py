"""PostgreSQL 15's log formats, with pgaudit records wherever an event has a row count."""

from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from benchmarks.logs.fields import clock, iso, json_lines, session_parts, sql_of
from monitor.records.event import Event

FAILURES = {
    "authentication": ("28P01", 'password authentication failed for user "{user}"'),
    "permission": ("42501", "permission denied for table accounts"),
    "syntax": ("42601", "syntax error at end of input"),
    "undefined": ("42703", 'column "name" does not exist'),
    "constraint": ("23505", 'duplicate key value violates unique constraint "accounts_pkey"'),
    "deadlock": ("40P01", "deadlock detected"),
    "timeout": ("57014", "canceling statement due to statement timeout"),
    "resources": ("53100", 'could not extend file "base/16384/16402": No space left on device'),
    "other": ("XX000", "could not receive data from WAL stream"),
}
REFUSALS = FAILURES | {
    "resources": ("53300", "sorry, too many clients already"),
    "other": ("57P03", "the database system is starting up"),
}
AUDIT_CLASSES = {"SELECT": "READ", "INSERT": "WRITE", "UPDATE": "WRITE", "DELETE": "WRITE"}


class Record(Struct, omit_defaults=True, kw_only=True):
    """Named and ordered as in jsonlog."""

    timestamp: str
    user: str | None
    dbname: str | None
    pid: int
    remote_host: str | None
    remote_port: int | None = None
    session_id: str
    line_num: int
    ps: str
    session_start: str
    vxid: str
    txid: int
    error_severity: str
    state_code: str | None = None
    message: str
    statement: str | None = None
    application_name: str | None = None
    backend_type: str
    query_id: int


def jsonlog(events: Iterable[Event]) -> bytes:
    return json_lines(records(events))


def csvlog(events: Iterable[Event]) -> bytes:
    """The server quotes each text that it has, and nothing else."""
    lines = []
    for r in records(events):
        peer = f"{r.remote_host}:{r.remote_port}" if r.remote_port else r.remote_host
        lines.append(
            f"{r.timestamp},{_quoted(r.user)},{_quoted(r.dbname)},{r.pid},{_quoted(peer)},"
            f"{r.session_id},{r.line_num},{_quoted(r.ps)},{r.session_start},{r.vxid},{r.txid},"
            f"{r.error_severity},{r.state_code or '00000'},{_quoted(r.message)},,,,,,"
            f"{_quoted(r.statement)},,,{_quoted(r.application_name or '')},"
            f"{_quoted(r.backend_type)},,{r.query_id}\n"
        )
    return "".join(lines).encode()


def _quoted(text: str | None) -> str:
    return "" if text is None else '"' + text.replace('"', '""') + '"'


def stderr(events: Iterable[Event]) -> bytes:
    lines = []
    for r in records(events):
        application = r.application_name or "[unknown]"
        prefix = f"{r.timestamp} [{r.pid}] {r.user}@{r.dbname} {r.remote_host} {application} "
        lines.append(f"{prefix}{r.error_severity}:  {r.message}\n")
        if r.statement:
            lines.append(f"{prefix}STATEMENT:  {r.statement}\n")
    return "".join(lines).encode()


def syslog(events: Iterable[Event]) -> bytes:
    lines = []
    for event in events:
        header = f"{iso(event.time)} db1 postgres[{session_parts(event)[1]}]:"
        for line in stderr([event]).decode().splitlines():
            lines.append(f"{header} [{len(lines)}-1] {line}\n")
    return "".join(lines).encode()


def shipped(events: Iterable[Event], write: Callable[[Iterable[Event]], bytes] = jsonlog) -> bytes:
    """Each line inside the envelope that Vector's file source gives it."""
    envelope = {"file": "/var/log/postgresql/postgresql.json", "host": "db1", "source_type": "file"}
    return json_lines(envelope | {"message": line} for line in write(events).decode().splitlines())


def records(events: Iterable[Event]) -> Iterator[Record]:
    for event in events:
        serial = round(event.time * 1000)
        if event.kind == "login":
            yield _login(event, serial)
            continue
        sql = sql_of(event)
        if event.error:
            record = _record(event, serial, "")
            record.error_severity, record.statement = "ERROR", sql
            record.state_code, record.message = FAILURES[event.error]
            yield record
            continue
        if event.rows is not None:
            kind = AUDIT_CLASSES.get(event.operation or "", "MISC")
            audit = f"{serial % 10**8},1,{kind},{event.operation},,,{_quoted(sql)},<not logged>"
            yield _record(event, serial, f"AUDIT: SESSION,{audit},{event.rows}")
        yield _record(event, serial, f"duration: {event.duration_ms:.3f} ms  statement: {sql}")


def _login(event: Event, serial: int) -> Record:
    message = f"connection authorized: user={event.user} database={event.database}"
    if event.application:
        message += f" application_name={event.application}"
    record = _record(event, serial, message)
    record.application_name = None
    if event.error:
        record.state_code, refusal = REFUSALS[event.error]
        record.error_severity, record.message = "FATAL", refusal.format(user=event.user)
    return record


def _record(event: Event, serial: int, message: str) -> Record:
    opened, pid = session_parts(event)
    return Record(
        timestamp=f"{clock(serial // 1000)}.{serial % 1000:03} UTC",
        user=event.user,
        dbname=event.database,
        pid=pid,
        remote_host=event.client,
        remote_port=None if event.client == "[local]" else 32768 + pid % 28000,
        session_id=f"{opened:x}.{pid:x}",
        line_num=serial - opened * 1000 + 1,  # rises within a session, which is all that matters
        ps=event.operation or "authentication",
        session_start=f"{clock(opened)} UTC",
        vxid=f"{pid % 200}/0",
        txid=0,
        error_severity="LOG",
        message=message,
        application_name=event.application,
        backend_type="client backend",
        query_id=0,
    )
