"""Old news. After an outage, or a first start over old records, a channel gets one summary."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import UTC, datetime

from msgspec import Struct

from monitor.channels.contract import Parcel
from monitor.records.alert import Alert, rank
from monitor.text.words import moment, plural

OLD = 3600  # seconds after the event
HISTORY = 24 * 3600  # too old to wake anybody, even allowing for a wrong time zone
LULL = 5  # lets the pipeline resolve what ended with the old records
PATIENCE = 15 * 60  # a pipeline that never catches up still reports
LISTED = 10
PREFIX = "backlog-"


class Plan(Struct):
    """What to do with the waiting parcels now."""

    send: list[Parcel] = []
    summarise: list[Parcel] = []
    hold: list[Parcel] = []


def is_summary(alert: Alert) -> bool:
    return alert.id.startswith(PREFIX)


def plan(waiting: list[Parcel], firing: Collection[str], now: float, caught_up: bool) -> Plan:
    """Old incidents are held while more may follow, and fresh ones pass them by."""
    incidents = defaultdict(list)
    for parcel in waiting:
        incidents[parcel.alert.id].append(parcel)
    old = {key: parcels for key, parcels in incidents.items() if _age(parcels, now) > OLD}
    entered = [parcel.entered_at for parcels in old.values() for parcel in parcels]
    if not old:
        return Plan(send=waiting)
    if not (caught_up and now - max(entered) >= LULL) and now - min(entered) < PATIENCE:
        hold = [parcel for parcel in waiting if parcel.alert.id in old]
        return Plan(send=[parcel for parcel in waiting if parcel.alert.id not in old], hold=hold)

    def deserves_its_own(parcels: list[Parcel]) -> bool:
        going_on = parcels[-1].alert.status != "resolved"
        return _age(parcels, now) <= HISTORY and (going_on or len(old) == 1)

    over = {key for key, parcels in old.items() if not deserves_its_own(parcels)}
    result = Plan()
    for parcel in waiting:
        closes = parcel.alert.status == "resolved" and parcel.alert.id in firing
        (result.summarise if parcel.alert.id in over and not closes else result.send).append(parcel)
    return result


def summarise(parcels: list[Parcel], now: float) -> Alert:
    """Its severity is that of the worst incident of the last day, so history pages nobody."""
    raised = [parcel.alert for parcel in parcels if parcel.alert.status != "resolved"]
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


def _age(parcels: list[Parcel], now: float) -> float:
    """Of an incident's latest alarm. A resolution alone is never old: it wakes nobody."""
    times = [p.alert.time.timestamp() for p in parcels if p.alert.status != "resolved"]
    return now - max(times, default=now)
