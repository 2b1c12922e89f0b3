"""Old news. After an outage, or a first start over old records, a channel gets one summary."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import UTC, datetime

from msgspec import Struct

from monitor.records.alert import Alert, rank
from monitor.store.outbox import OutboxMessage
from monitor.text.words import moment, plural

OLD = 3600  # seconds after the event
HISTORY = 24 * 3600  # too old to wake anybody, even allowing for a wrong time zone
SETTLE_SECONDS = 5  # lets the pipeline resolve what ended with the old records
MAX_HOLD_SECONDS = 15 * 60  # a pipeline that never catches up still reports
LISTED = 10
PREFIX = "backlog-"


class DeliveryPlan(Struct):
    """What to do with the waiting messages now."""

    send: list[OutboxMessage] = []
    summarise: list[OutboxMessage] = []
    hold: list[OutboxMessage] = []


def is_summary(alert: Alert) -> bool:
    return alert.id.startswith(PREFIX)


def plan(
    waiting: list[OutboxMessage], firing: Collection[str], now: float, caught_up: bool
) -> DeliveryPlan:
    """Old incidents are held while more may follow, and fresh ones pass them by."""
    incidents = defaultdict(list)
    for message in waiting:
        incidents[message.alert.id].append(message)
    old = {key: messages for key, messages in incidents.items() if _age(messages, now) > OLD}
    entered = [message.entered_at for messages in old.values() for message in messages]
    if not old:
        return DeliveryPlan(send=waiting)
    if (
        not (caught_up and now - max(entered) >= SETTLE_SECONDS)
        and now - min(entered) < MAX_HOLD_SECONDS
    ):
        hold = [message for message in waiting if message.alert.id in old]
        return DeliveryPlan(
            send=[message for message in waiting if message.alert.id not in old], hold=hold
        )

    def deserves_its_own(messages: list[OutboxMessage]) -> bool:
        going_on = messages[-1].alert.status != "resolved"
        return _age(messages, now) <= HISTORY and (going_on or len(old) == 1)

    over = {key for key, messages in old.items() if not deserves_its_own(messages)}
    result = DeliveryPlan()
    for message in waiting:
        closes = message.alert.status == "resolved" and message.alert.id in firing
        (result.summarise if message.alert.id in over and not closes else result.send).append(
            message
        )
    return result


def summarise(messages: list[OutboxMessage], now: float) -> Alert:
    """Its severity is that of the worst incident of the last day, so history pages nobody."""
    raised = [message.alert for message in messages if message.alert.status != "resolved"]
    latest = {alert.id: alert for alert in raised}.values()
    incidents = sorted(latest, key=lambda alert: (rank(alert.severity), alert.time), reverse=True)
    recent = (alert.severity for alert in incidents if now - alert.time.timestamp() <= HISTORY)
    counts = Counter(alert.severity for alert in incidents)
    servers = sorted({alert.server for alert in incidents})
    lines = [
        f"{moment(alert.started)}, {alert.severity}, {alert.id}: {alert.title}"
        for alert in incidents[:LISTED]
    ]
    rest = f"And {len(incidents) - LISTED:,} more. " if len(incidents) > LISTED else ""
    members = " ".join(sorted(alert.notification_id for alert in incidents))
    return Alert(
        id=PREFIX + hashlib.sha256(members.encode()).hexdigest()[:10],
        time=datetime.fromtimestamp(now, UTC),
        status="open",
        severity=next(recent, "info"),
        title=f"txmon caught up on {plural(len(incidents), 'earlier incident')}"
        f" ({', '.join(f'{count:,} {severity}' for severity, count in counts.items())})",
        started=min(alert.started for alert in incidents),
        server=servers[0] if len(servers) == 1 else f"{len(servers)} servers",
        score=max(alert.score for alert in incidents),
        count=sum(alert.count for alert in incidents),
        reasons=(*lines, f"{rest}For the details, run: txmon incidents"),
    )


def _age(messages: list[OutboxMessage], now: float) -> float:
    """Of an incident's latest alarm. A resolution alone is never old: it wakes nobody."""
    times = [p.alert.time.timestamp() for p in messages if p.alert.status != "resolved"]
    return now - max(times, default=now)
