"""Copies a detector's state into the records that people see."""

from collections import Counter
from heapq import nlargest

from monitor.activity.absence import MIN_DAYS
from monitor.activity.actor import WINDOW, Actor
from monitor.activity.standardise import MIN_WINDOWS, YOUNG
from monitor.detector.state import DetectorState
from monitor.incidents.text import describe
from monitor.profiles.account import AccountProfile
from monitor.profiles.clock import DAY
from monitor.profiles.store import WARM_UP_EVENTS, WARM_UP_SECONDS, ProfileStore
from monitor.records.finding import key_of
from monitor.records.summary import AccountSummary, Aspect, ModelSummary, Progress, TopAnomaly
from monitor.text.words import span

MAX_ACCOUNTS = 200
MAX_VALUES = 12
# How much log each aspect needs, and whether a log of slow statements alone can show it.
_ASPECTS = (
    ("statements and origins", 0.0, True),
    ("rows and durations", MIN_WINDOWS * WINDOW, True),
    ("rates", MIN_WINDOWS * WINDOW, True),
    ("time of day", YOUNG, False),
    ("stopped traffic", YOUNG, False),
    ("missed jobs", (MIN_DAYS + 1) * DAY, False),
)
_LISTS = {
    "networks": "network",
    "applications": "application",
    "tables": "table",
    "shapes": "shape",
}


def progress_of(server: str, state: DetectorState, cells: int) -> Progress:
    profiles, journal, incidents = state.profiles, state.journal, state.incidents.open.values()
    routine, *unusual = journal.score_counts
    return Progress(
        server=server,
        events=profiles.events,
        first_time=journal.first_time,
        last_time=state.order.last_event,
        aspects=tuple(_aspect(profiles, *aspect) for aspect in _ASPECTS),
        accounts=len(profiles.accounts),
        cells=cells,
        refits=journal.refits,
        refitted_at=journal.refitted_at,
        score_counts=(max(routine, profiles.events - sum(unusual)), *unusual),
        score_sum=journal.score_sum,
        open_incidents=dict(Counter(str(it.notified_severity) for it in incidents if it.sent)),
        suppressed=dict(state.incidents.suppressed),
        wrong_times=state.order.wrong_times,
        partial=profiles.slow_log_only,
    )


def summary_of(progress: Progress, state: DetectorState) -> ModelSummary:
    profiles, journal, actors = state.profiles, state.journal, state.activity.counts.actors
    busiest = nlargest(MAX_ACCOUNTS, profiles.accounts.values(), key=lambda it: it.statements)
    current = [] if journal.first_time is None else [journal.current(profiles.events)]
    return ModelSummary(
        progress=progress,
        accounts=tuple(_account(it, actors.get(it.name), state) for it in busiest),
        timeline=(*journal.timeline, *current),
        anomalies=tuple(
            TopAnomaly(it.event.time, it.subject, score, describe(it).reason, it.event.shape)
            for score, it in sorted(journal.anomalies.values(), key=lambda it: -it[0])
        ),
    )


def _aspect(profiles: ProfileStore, name: str, needed: float, in_slow_log: bool) -> Aspect:
    age = profiles.clock.age
    if profiles.slow_log_only and not in_slow_log:
        return Aspect(name, 0.0, "a log of all statements, not only the slow ones")
    if age < needed:
        return Aspect(name, age / needed, f"{span(needed - age)} more of log")
    if profiles.is_warm:
        return Aspect(name, 1.0, "")
    if profiles.events < WARM_UP_EVENTS:
        missing = WARM_UP_EVENTS - profiles.events
        return Aspect(name, profiles.events / WARM_UP_EVENTS, f"{missing} more events")
    return Aspect(name, age / WARM_UP_SECONDS, "a few more seconds of activity")


def _account(account: AccountProfile, actor: Actor | None, state: DetectorState) -> AccountSummary:
    clock, quarantine = state.profiles.clock, state.incidents.quarantine
    lists: dict[str, dict[str, float]] = {}
    totals = {}
    for name, kind in _LISTS.items():
        values = account.known[kind].values if kind in account.known else {}
        prefix = "" if kind == "table" else kind  # an access begins with its finding's name
        keys = {it: key_of(account.name, f"{prefix} {it}".strip(), "") for it in values}
        weights = {it: float(values[it].visits) for it in values if keys[it] not in quarantine}
        if kind == "shape" and actor:
            weights = {k: float(it.runs) if (it := actor.shapes.get(k)) else 1.0 for k in weights}
        lists[name] = dict(nlargest(MAX_VALUES, weights.items(), key=lambda item: item[1]))
        totals[name] = len(weights)
    last_active = max(account.last_visit, (actor and actor.last_active) or 0.0)
    return AccountSummary(
        account=account.name,
        events=account.statements,
        first_time=account.first_time,
        last_time=clock.origin + last_active,
        exploratory=account.is_person,
        hours=tuple(map(float, actor.statements_by_hour(clock) if actor else [0] * 24)),
        totals=totals,
        peers=tuple(account.peers),
        **lists,
    )
