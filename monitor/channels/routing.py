"""Which alerts go to which channel."""

from collections.abc import Collection, Iterable, Mapping

from monitor.channels.settings import Route
from monitor.policies.matchers import matches
from monitor.records.alert import Alert, rank
from monitor.store.outbox import OutboxMessage


def wants(route: Route, alert: Alert) -> bool:
    return (
        rank(alert.severity) >= rank(route.min_severity)
        and _matches(route.match, alert)
        and not any(_matches(matchers, alert) for matchers in route.exclude)
    )


def _matches(matchers: Mapping[str, str], alert: Alert) -> bool:
    """`policy: "*"` means any policy, so it does not fit an alert that has none."""
    return matches(matchers, alert) and ("policy" not in matchers or alert.policy is not None)


def route_alert(routes: Iterable[Route], alert: Alert) -> list[str]:
    """The channels to queue an alert for.

    An escalation or a resolution must follow its incident even if the incident's tables or the
    config have changed since. So it is queued for all, and `misrouted` sorts it out.
    """
    return [route.name for route in routes if alert.status != "open" or wants(route, alert)]


def misrouted(
    route: Route, waiting: list[OutboxMessage], firing: Collection[str]
) -> list[OutboxMessage]:
    """The follow-ups to incidents that this channel was never sent, and does not want."""
    notified = set(firing)
    unwanted = []
    for message in waiting:
        alert = message.alert
        if alert.status == "open" or (alert.status == "escalated" and wants(route, alert)):
            notified.add(alert.id)
        elif alert.id not in notified:
            unwanted.append(message)
    return unwanted
