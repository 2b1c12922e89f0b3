"""An incident's details: its statements, what surrounded them, and what to check next."""

import glob
import re
import shlex
import sqlite3
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import starmap

from msgspec import Struct
from msgspec.structs import replace

from monitor.history.recorder import CONTEXT_BEFORE, CONTEXT_SECONDS
from monitor.history.rows import EVENT_COLUMNS, HistoryRow, RowBuilder
from monitor.records.alert import Alert
from monitor.records.errors import NotFoundError
from monitor.store import Store

CONNECTIONS_SHOWN = 5
EVENTS_SHOWN = 100  # of each connection

_ACTIVITY = """SELECT origin, shape, min(first), max(last), sum(count), sum(rows),
    iif(count(*) = 1, session, NULL)
    FROM evidence WHERE incident = ? GROUP BY origin, shape ORDER BY 3, 2"""
_EVIDENCE = """SELECT origin, shape, first, last, count, rows, session
    FROM evidence WHERE incident = ? ORDER BY first, shape"""

_CATALOGS = ("pg_", "information_schema.")

# PostgreSQL's session id: the start time and the process id, in hexadecimal.
_POSTGRES_SESSION = re.compile(r"([0-9a-f]{8})\.([0-9a-f]{1,6})")


class ConnectionHistory(Struct, frozen=True):
    """What one connection did from shortly before its part in an incident until shortly after."""

    session: str | None
    user: str | None
    client: str | None
    application: str | None
    events: tuple[HistoryRow, ...]
    more: bool  # there are later ones than these


class NextStep(Struct, frozen=True):
    question: str
    command: str  # for a shell, or SQL for the server
    terms: tuple[str, ...] = ()  # for a search, its FIELD=PATTERN
    by: str | None = None  # and its --by
    since: datetime | None = None


class IncidentDetails(Struct, frozen=True):
    activity: tuple[HistoryRow, ...]  # each distinct statement and origin, in order of time
    connections: tuple[ConnectionHistory, ...]
    next_steps: tuple[NextStep, ...]


def find_incident(store: Store, name: str) -> Alert:
    """By its id, or by enough of the id's beginning."""
    name = name.strip().lower()
    if incident := store.incident(name):
        return incident
    found = store.incidents(id_prefix=name) if name else []
    if len(found) == 1:
        return found[0]
    problem = f"{len(found)} incidents begin with" if found else "There is no incident"
    raise NotFoundError(f"{problem} {name!r}. See: txmon incidents")


def incident_details(store: Store, incident: Alert) -> IncidentDetails:
    """A worker that did not watch the incident's server has only the next steps to give."""
    with store.reading() as database:
        builder = RowBuilder(database)
        activity = tuple(starmap(builder.build, database.execute(_ACTIVITY, (incident.id,))))
        by_session = database.execute(_EVIDENCE, (incident.id,))
        parts = _by_connection(starmap(builder.build, by_session))
        connections = tuple(
            _connection_history(database, builder, it) for it in parts[:CONNECTIONS_SHOWN]
        )
    connections = tuple(it for it in connections if it.events)
    session = next(
        (it.session for it in parts[::-1] if it.session), None if activity else incident.session
    )
    return IncidentDetails(activity, connections, tuple(_next_steps(incident, activity, session)))


def incident_activity(store: Store, ids: Iterable[str]) -> dict[str, list[HistoryRow]]:
    """The statements of each of these incidents."""
    with store.reading() as database:
        build = RowBuilder(database).build
        return {id: list(starmap(build, database.execute(_ACTIVITY, (id,)))) for id in ids}


def _by_connection(rows: Iterator[HistoryRow]) -> list[HistoryRow]:
    """The first row of each, stretched to its last. A login that failed made none."""
    parts: dict[object, HistoryRow] = {}
    for row in (it for it in rows if not (it.kind == "login" and it.error)):
        first = parts.get(key := row.session or (row.user, row.client), row)
        parts[key] = replace(first, last_time=max(first.last_time, row.last_time))
    return list(parts.values())


def _connection_history(
    database: sqlite3.Connection, builder: RowBuilder, part: HistoryRow
) -> ConnectionHistory:
    def events(since: float, until: float, order: str, limit: int) -> list[HistoryRow]:
        found = database.execute(
            f"SELECT {EVENT_COLUMNS} FROM events JOIN origins ON origins.id = origin"
            " WHERE time >= ?1 AND time < ?2 AND server = ?3 AND session IS ?4"
            " AND (?4 IS NOT NULL OR (user IS ?5 AND client IS ?6))"
            f" ORDER BY time {order}, events.id {order} LIMIT {limit}",
            (round(since * 1000), round(until * 1000), *connection),
        )
        return list(starmap(builder.build, found))

    connection = (part.server, part.session, part.user, part.client)
    first, last = part.time.timestamp(), part.last_time.timestamp()
    found = events(first - CONTEXT_SECONDS, first, "DESC", CONTEXT_BEFORE)[::-1]
    found += events(first, last + CONTEXT_SECONDS, "ASC", EVENTS_SHOWN + 1)
    shown, more = tuple(found[:EVENTS_SHOWN]), len(found) > EVENTS_SHOWN
    return ConnectionHistory(part.session, part.user, part.client, part.application, shown, more)


def _next_steps(
    incident: Alert, activity: tuple[HistoryRow, ...], session: str | None
) -> Iterator[NextStep]:
    def search(question: str, since: datetime | None, by: str, **fields: str) -> NextStep:
        fields = {"server": incident.server, **fields}
        terms = tuple(f"{name}={_pattern_for(name, value)}" for name, value in fields.items())
        words = ["txmon", "search", *terms, "--by", by]
        words += ["--since", f"{since:%Y-%m-%dT%H:00}"] if since else []
        return NextStep(question, shlex.join(words), terms, by, since)

    if query := _connection_query(session or ""):
        yield NextStep("Is the connection still open?", query)
    day_before = incident.started - timedelta(days=1)
    if any(it.error == "authentication" for it in activity) and incident.client:
        question = "Did a login from this address succeed?"
        yield search(question, day_before, "user,error", client=incident.client, kind="login")
    elif incident.client:
        question = "What else has come from this address, and since when?"
        yield search(question, None, "user,application", client=incident.client)
    if incident.user:
        yield search(
            "What else did the account do?",
            day_before,
            "client,operation,table",
            user=incident.user,
        )
    if tables := [it for it in incident.tables if not it.lower().startswith(_CATALOGS)]:
        yield search("Who else uses the table?", None, "user,operation", table=tables[0])
    if incident.shape:
        yield search("When did the statement first appear?", None, "user", shape=incident.shape)


def _pattern_for(field: str, value: str) -> str:
    """One that fits this value alone, although a client such as [local] looks like a pattern."""
    return value if field == "shape" else glob.escape(value)


def _connection_query(session: str) -> str | None:
    """Only numbers go into it, as people will paste it into a privileged session."""
    if postgres := _POSTGRES_SESSION.fullmatch(session):
        started, pid = (int(it, 16) for it in postgres.groups())
        return (
            f"SELECT pid, state, query FROM pg_stat_activity WHERE pid = {pid}"
            f" AND backend_start < to_timestamp({started + 1});"
        )
    if session.isascii() and session.isdecimal():
        return (
            f"SELECT * FROM information_schema.processlist WHERE id = {session};  -- MySQL;"
            f" on PostgreSQL: SELECT * FROM pg_stat_activity WHERE pid = {session};"
        )
    return None
