"""Finding stored incidents."""

import sqlite3
from datetime import datetime
from typing import TypedDict

from msgspec import json

from monitor.policies.matchers import names_table
from monitor.records.alert import SEVERITIES, Alert, Severity, rank
from monitor.store.schema import INCIDENT_STARTED


class IncidentFilter(TypedDict, total=False):
    """None leaves a field open. `user` and `table` are patterns."""

    user: str | None
    table: str | None
    severity: Severity | None  # at least this
    only_open: bool
    only_resolved: bool
    only_breaches: bool
    id_prefix: str | None
    since: datetime | None  # an incident is found if any of it lies between these
    until: datetime | None


def _field(name: str) -> str:
    return f"json_extract(CAST(alert AS TEXT), '$.{name}')"


def _any_of(name: str, condition: str) -> str:
    return f"EXISTS (SELECT * FROM json_each(CAST(alert AS TEXT), '$.{name}') WHERE {condition})"


_RANK = "CASE {} {} END".format(
    _field("severity"), " ".join(f"WHEN '{it}' THEN {rank(it)}" for it in SEVERITIES)
)
_CONDITIONS = {
    "server": "server = :server",
    "user": f"{_field('user')} GLOB :user OR {_any_of('users', 'value GLOB :user')}",
    "table": _any_of("tables", "names_table(:table, value)"),
    "severity": f"{_RANK} >= :rank",
    "only_open": "status IN ('open', 'escalated')",
    "only_resolved": "status = 'resolved'",
    "only_breaches": f"{_field('policy')} IS NOT NULL",
    "id_prefix": "id >= :id_prefix AND id < :id_prefix || x'ff'",
    "since": f"julianday(coalesce({_field('last_seen')}, {_field('time')})) >= julianday(:since)",
    "until": f"{INCIDENT_STARTED} < julianday(:until)",
}
_decode = json.Decoder(Alert).decode


def select_incidents(
    database: sqlite3.Connection,
    server: str | None,
    filters: IncidentFilter,
    *,
    limit: int | None,
    offset: int,
    worst_first: bool,
) -> list[Alert]:
    order = f"{INCIDENT_STARTED} DESC, id"
    if worst_first:
        order = f"{_RANK} DESC, {order}"
    page = f"ORDER BY {order} LIMIT {-1 if limit is None else limit:d} OFFSET {offset:d}"
    return [_decode(alert) for (alert,) in _query(database, "alert", server, filters, page)]


def count_incidents(
    database: sqlite3.Connection, server: str | None, filters: IncidentFilter
) -> int:
    count: int = _query(database, "count(*)", server, filters).fetchone()[0]
    return count


def _query(
    database: sqlite3.Connection,
    columns: str,
    server: str | None,
    filters: IncidentFilter,
    page: str = "",
) -> sqlite3.Cursor:
    database.create_function("names_table", 2, lambda pattern, name: names_table([pattern], name))
    values = {
        name: value.isoformat() if isinstance(value, datetime) else value
        for name, value in {"server": server, **filters}.items()
        if value
    }
    where = " AND ".join(f"({_CONDITIONS[name]})" for name in values) or "TRUE"
    values["rank"] = rank(filters.get("severity") or "info")
    return database.execute(f"SELECT {columns} FROM incidents WHERE {where} {page}", values)
