"""Late alerts. After an outage, or a first start over old records, a channel gets one summary."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import UTC, datetime

from msgspec import Struct

from monitor.records.alert import SEVERITIES, Alert, rank
from monitor.records.units import DAY, HOUR
from monitor.store.outbox import OutboxMessage
from monitor.text.words import format_counts, moment, plural

LATE_SECONDS = HOUR  # after the event
STALE_SECONDS = DAY  # too old for a warning to wake anybody, even with a wrong time zone
SETTLE_SECONDS = 5  # lets the pipeline resolve what ended with the old records
MAX_HOLD_SECONDS = 15 * 60  # a pipeline that never catches up still reports
MAX_LISTED = 10
PREFIX = "backlog-"


class DeliveryPlan(Struct):
    """What to do with the waiting messages now."""

    send: list[OutboxMessage] = []
    summarise: list[OutboxMessage] = []
    hold: list[OutboxMessage] = []


def is_summary(alert: Alert) -> bool:
    return alert.id.startswith(PREFIX)


def is_late(alert: Alert, now: float) -> bool:
    return alert.status != "resolved" and now - alert.time.timestamp() > LATE_SECONDS


def plan(
    waiting: list[OutboxMessage],
    firing: Collection[str],
    now: float,
    caught_up: bool,
    *,
    pager: bool = False,
) -> DeliveryPlan:
    """Old incidents are held while more may follow, and fresh ones pass them by.

    A `pager` gets those that have ended only in the summary: a resolution would cancel the page.
    """
    incidents = defaultdict(list)
    for message in waiting:
        incidents[message.alert.id].append(message)
    old = {
        key: messages for key, messages in incidents.items() if _age(messages, now) > LATE_SECONDS
    }
    if not old:
        return DeliveryPlan(send=waiting)
    entered = [message.entered_at for messages in old.values() for message in messages]
    settled = caught_up and now - max(entered) >= SETTLE_SECONDS
    if not settled and now - min(entered) < MAX_HOLD_SECONDS:
        fresh = [message for message in waiting if message.alert.id not in old]
        return DeliveryPlan(send=fresh, hold=[it for it in waiting if it.alert.id in old])

    def is_sent_alone(messages: list[OutboxMessage]) -> bool:
        latest, is_lone = messages[-1].alert, len(old) == 1
        urgent = _age(messages, now) <= STALE_SECONDS or (is_lone and latest.severity == "critical")
        return urgent and (latest.status != "resolved" or (is_lone and not pager))

    summarised = {key for key, messages in old.items() if not is_sent_alone(messages)}
    result = DeliveryPlan()
    for message in waiting:
        closes = message.alert.status == "resolved" and message.alert.id in firing
        in_summary = message.alert.id in summarised and not closes
        (result.summarise if in_summary else result.send).append(message)
    return result


def summarise(messages: list[OutboxMessage], now: float) -> Alert:
    """As severe as its worst incident, except that warnings of over a day ago wake nobody."""
    raised = [message.alert for message in messages if message.alert.status != "resolved"]
    steps = sorted(
        {(alert.id, alert.step): alert for alert in raised}.values(),
        key=lambda alert: (rank(alert.severity), alert.time),
        reverse=True,
    )
    incidents = {alert.id: alert for alert in reversed(steps)}.values()
    urgent = (
        alert.severity
        for alert in steps
        if alert.severity == "critical" or now - alert.time.timestamp() <= STALE_SECONDS
    )
    counts = Counter(alert.severity for alert in incidents)
    by_severity = format_counts((it, counts[it]) for it in reversed(SEVERITIES))
    servers = sorted({alert.server for alert in incidents})
    lines = [
        f"{moment(it.started)}, {it.severity}, {it.id}: {it.title}" for it in steps[:MAX_LISTED]
    ]
    lines += [f"And {len(steps) - MAX_LISTED:,} more."] if len(steps) > MAX_LISTED else []
    members = " ".join(sorted(alert.notification_id for alert in steps))
    return Alert(
        id=PREFIX + hashlib.sha256(members.encode()).hexdigest()[:10],
        time=datetime.fromtimestamp(now, UTC),
        status="open",
        severity=next(urgent, "info"),
        title=f"txmon caught up on {plural(len(incidents), 'earlier incident')} ({by_severity})"
        f", worst: {steps[0].title}",
        started=min(alert.started for alert in incidents),
        server=servers[0] if len(servers) == 1 else f"{len(servers)} servers",
        score=max(alert.score for alert in incidents),
        count=sum(alert.count for alert in incidents),
        reasons=tuple(lines),
        late=True,
    )


def _age(messages: list[OutboxMessage], now: float) -> float:
    """Of an incident's latest alert. A resolution alone is never old: it wakes nobody."""
    times = [it.alert.time.timestamp() for it in messages if it.alert.status != "resolved"]
    return now - max(times, default=now)
