"""Keys for pagers, which page once a key and close an alert by it."""

from monitor.channels.settings import Route
from monitor.records.alert import SEVERITIES, Alert, rank


def dedup_key(alert: Alert, route: Route) -> str:
    """Each escalation has a key of its own, or it would join the open alert and page nobody."""
    rose = alert.status == "escalated" and rank(alert.severity) > rank(route.min_severity)
    return _key(alert.id, alert.severity if rose else "", alert.step)


def keys_to_close(resolution: Alert, route: Route) -> list[str]:
    """Every key that the incident may have had. Pagers ignore those that are not open."""
    higher = SEVERITIES[rank(route.min_severity) + 1 : rank(resolution.severity) + 1]
    return [
        _key(resolution.id, severity, step)
        for severity in ("", *higher)
        for step in range(resolution.step + 1)
    ]


def _key(incident: str, severity: str, step: int) -> str:
    return "-".join(str(part) for part in ("txmon", incident, severity, step) if part)
