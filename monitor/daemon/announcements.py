"""Tells the channels of each entry in the audit trail, so that no silence goes unnoticed."""

from collections.abc import Iterable

from monitor.channels.settings import Route
from monitor.policies.audit_log import AuditEntry
from monitor.policies.matchers import matches
from monitor.policies.overrides import Silence
from monitor.records.alert import ANNOUNCEMENT, Alert, rank

ALL_SERVERS = "all servers"
MAX_DETAILS = 10


def announcement(entry: AuditEntry) -> Alert:
    """A warning, unless alerts are only being restored."""
    return Alert(
        id=ANNOUNCEMENT + entry.id,
        time=entry.time,
        status="open",
        severity="info" if entry.action == "withdraw" else "warning",
        title=f"{entry.author or 'Someone'} {entry.summary}",
        started=entry.time,
        server=_server_of(entry),
        reasons=(*entry.details[:MAX_DETAILS], f"Reason: {entry.comment or 'none given'}"),
        signals=("override",),
    )


def channels_to_notify(routes: Iterable[Route], alert: Alert) -> list[str]:
    """Whatever else a channel selects by, the override may hide alerts that it would have had."""

    def covers_server(route: Route) -> bool:
        server = {"server": route.match.get("server", "*")}
        return alert.server == ALL_SERVERS or matches(server, alert)

    routes = (it for it in routes if rank(alert.severity) >= rank(it.min_severity))
    return [route.name for route in routes if covers_server(route)]


def _server_of(entry: AuditEntry) -> str:
    if isinstance(entry.override, Silence):
        pattern = entry.override.matchers.get("server", "*")
        return ALL_SERVERS if set(pattern) & set("*?[") else pattern
    return entry.new_name or entry.server or ALL_SERVERS
