"""Migrates a model from format 1, which release 0.2.0 saved, to format 2."""

from math import exp, inf

from msgspec import msgpack

from monitor.activity.actor import LOGINS, SERVER, WINDOW, Actor, Key, Scale, ShapeStats
from monitor.activity.counting import ERROR_COLUMNS, MIN_SAMPLES, slow_above
from monitor.activity.standardise import MIN_WINDOWS
from monitor.detector.format1_records import OldAccount, OldCase, OldPeak, OldState
from monitor.detector.format1_scope import risk_habits, upgraded
from monitor.detector.journal import Journal
from monitor.detector.order import LogOrder
from monitor.detector.state import DetectorState
from monitor.incidents.budget import Budget
from monitor.incidents.incident import Entry, Incident
from monitor.incidents.manager import IncidentState
from monitor.incidents.quarantine import Hold
from monitor.profiles.account import AccountProfile
from monitor.profiles.clock import DAY, WEEK, Clock
from monitor.profiles.peak import Peak
from monitor.profiles.store import ProfileStore
from monitor.profiles.values import Seen, ValueCounts
from monitor.records.finding import WARNING, Finding
from monitor.signals.fields import FieldSignal, FieldState

_KINDS = {"service network": "application network", "roaming network": "pool"}
_DROPPED_KINDS = ("origin", "stem", "error", "added")  # the next runs of a statement restore them


def migrate(saved: bytes) -> bytes:
    old = msgpack.decode(saved, type=OldState)
    calendar, journal, now = old.memory.calendar, old.journal, old.clock.present
    state = DetectorState(changes=old.transactions, overrides=old.orders)
    if now is not None:
        clock = Clock(now, calendar.opened - calendar.age if calendar.opened <= now else now)
        clock.widen_visit_gap()
        last_event = now if old.last_time is None else old.last_time
        state.order = LogOrder(last_event, old.clock.doubted, wrong_times=old.clock.wrong_times)
        state.order.longest_gap = min(old.memory.everyone.longest_absence, DAY)
        state.profiles, state.incidents = _profiles(old, clock), _incidents(old, clock)
        state.activity.counts.actors = _actors(old, clock)
        state.activity.counts.timed, state.activity.counts.fast = old.memory.timed, old.memory.fast
        state.activity.closes_at = (now // WINDOW + 1) * WINDOW
        state.signals[FieldSignal.name] = msgpack.encode(_fields(old, clock))
        state.refitted_age = clock.age
        state.journal = Journal(
            journal.timeline,
            now,
            now,
            old.memory.events,
            score_counts=journal.score_counts,
            score_sum=journal.score_sum,
            refits=journal.refits,
            refitted_at=journal.refitted_at,
            first_time=journal.first_time,
        )
    return msgpack.encode(state)


def _profiles(old: OldState, clock: Clock) -> ProfileStore:
    accounts = {name: _profile(it, clock) for name, it in old.memory.accounts.items()}
    store = ProfileStore(clock, accounts, _profile(old.memory.everyone, clock))
    store.events, store.everyone.visits = old.memory.events, max(old.memory.everyone.occasions, 1)
    for account in accounts.values():
        tables = account.known.get("table", ValueCounts()).values
        if account.is_application:
            by_table = {access.partition(" ")[2]: seen for access, seen in tables.items()}
            _merge(store.everyone, "application table", by_table)
        elif account.is_person:
            store.people.visits += account.visits
            for kind in ("table", "network", "wider network"):
                _merge(store.people, kind, account.known.get(kind, ValueCounts()).values)
    store.regroup()
    return store


def _profile(old: OldAccount, clock: Clock) -> AccountProfile:
    account = AccountProfile(
        old.name, old.born, old.first_time, old.occasions, old.last_active, old.longest_absence
    )
    account.statements = old.statements
    account.single_use = {str(number) for number in range(old.one_offs)}
    for kind, known in old.known.items():
        values = known.values
        if kind == "effect":
            names = {it: risk_habits(it) or ["admin"] for it in values}
            kind, values = "risk", {new: values[it] for it in values for new in names[it]}
        elif kind == "table":
            values = {k.replace(" into ", " ").replace(" from ", " "): values[k] for k in values}
        elif kind == "shape":
            account.unanalysed = set(values)
        if kind not in _DROPPED_KINDS:
            _merge(account, _KINDS.get(kind, kind), values)
    hours = [hour for hour, days in enumerate(old.hours) if days]
    _merge(account, "hour", {str(hour): Seen(2, old.born, clock.age) for hour in hours})
    return account


def _merge(account: AccountProfile, kind: str, values: dict[str, Seen]) -> None:
    counts = account.known.setdefault(kind, ValueCounts())
    counts.values |= values
    counts.novelties = sorted({seen.first for seen in counts.values.values()})


def _actors(old: OldState, clock: Clock) -> dict[str, Actor]:
    """The old peaks are their record. What format 1 did not measure, they take a week to learn."""
    actors = {name: _actor(name, it, clock) for name, it in old.memory.accounts.items()}
    actors[SERVER] = _actor(SERVER, old.memory.everyone, clock)
    actors[LOGINS] = logins = Actor(LOGINS, clock.age)
    for subject, attempts in old.logins["watched"].items():
        for column in ("failed_logins", "strange_logins"):
            _carry(logins, (column, subject.partition(" ")[2]), attempts.failures.peak)
    return actors


def _actor(name: str, old: OldAccount, clock: Clock) -> Actor:
    actor = Actor(name, old.born, learning_until=clock.age + WEEK + DAY)
    actor.gaps = [max(pair) for pair in zip(old.lulls[:24], old.lulls[24:], strict=True)]
    actor.short.closed = actor.hour.closed = MIN_WINDOWS
    _carry(actor, ("statements", ""), old.pace[1].peak)
    for matter, column in (("rows read", "largest_read"), ("rows written", "largest_write")):
        if peak := old.peaks.get(matter):
            _keep(
                actor.short, (column, ""), Peak(most := _peak(peak).most, highest=most, second=most)
            )
    for error, flow in old.errors.items():
        if column := ERROR_COLUMNS.get(error, error if actor.name == SERVER else ""):
            _carry(actor, (column, ""), flow.peak, factor=2)  # it was a sum over ten minutes
    for shape, habit in old.habits.items():
        samples, log_ms, _ = habit.duration
        stats = actor.shapes[shape] = ShapeStats(habit.born, habit.events, 0.0, samples, log_ms)
        stats.slow_ms = slow_above(exp(log_ms)) if samples >= MIN_SAMPLES else 0.0
        key = ("connections", "") if shape == "login" else ("repeats", shape)
        _carry(actor, key, habit.pace[1].peak)
        column = "largest_read" if shape.startswith(("select", "copy")) else "largest_write"
        _keep(actor.short, (column, shape), _peak(habit.rows))
        _keep(actor.short, ("longest", shape), _peak(habit.longest, 0.001))
    return actor


def _carry(actor: Actor, key: Key, hourly: OldPeak, factor: float = 1.0) -> None:
    """No ten minutes can have held more than the hour did."""
    for scale in (actor.short, actor.hour):
        _keep(scale, key, _peak(hourly, factor))


def _keep(scale: Scale, key: Key, peak: Peak) -> None:
    if peak.usual > scale.peaks.get(key, Peak(usual=1.0)).usual:
        scale.peaks[key] = peak
        scale.highs[key[0]] = max(scale.highs.get(key[0], 0.0), peak.usual)


def _peak(old: OldPeak, factor: float = 1.0) -> Peak:
    usual, highest = max(old.repeated, old.rising) * factor, max(old.highest, old.rising) * factor
    return Peak(usual, highest=highest, highest_at=old.highest_at, second=usual, typical=usual / 2)


def _fields(old: OldState, clock: Clock) -> FieldState:
    peaks = {
        f"{account.name} {name.removeprefix('field ')}".lstrip(): _peak(peak)
        for account in (old.memory.everyone, *old.memory.accounts.values())
        for name, peak in account.peaks.items()
        if name.startswith(("field ", "excess "))
    }
    return FieldState(models=old.numbers, peaks=peaks, day=int(clock.now // DAY))


def _incidents(old: OldState, clock: Clock) -> IncidentState:
    files, budget = old.files, old.files.budget
    state = IncidentState(
        {id: _incident(case, clock) for id, case in files.cases.items()},
        files.by_cause,
        budget=Budget(
            budget.day, {}, budget.notes, budget.folded, budget.folded_count, budget.digest
        ),
        suppressed=files.suppressed,
    )
    if budget.folded or budget.digest:
        state.budget.due = clock.age
    for phrase, hold in files.quarantine["holds"].items():
        if hold.retention != "strict" and hold.last_seen - hold.since > DAY:
            continue  # format 1 kept the holds of what had become routine
        last_seen = hold.last_seen - clock.origin
        for key in (phrase, *upgraded(phrase)):
            state.quarantine.holds[key] = Hold(
                "when_accepted" if hold.retention == "strict" else "when_routine",
                hold.severity == "critical",
                hold.age,
                last_seen,
                last_seen,
                hold.visit_began,
                hold.incident,
            )
    return state


def _incident(case: OldCase, clock: Clock) -> Incident:
    entries = {}
    for old, first, last in case.entries.values():
        finding = Finding("saved", old.matter, old.subject, "", old.strength, case.lead)
        finding.actual, finding.usual, finding.amount = old.headline, old.reason, old.amount
        finding.part = "detail" if old.aspect in ("shape", "host") else "action"
        is_untold = old.deed and old.strength >= WARNING and old.deed not in case.deeds_told
        ages = first - clock.origin, last - clock.origin
        entries[finding.key] = Entry(finding, *ages, notified=bool(case.told and not is_untold))
    return Incident(
        case.id,
        case.started,
        case.last,
        case.causes,
        entries,
        case.count,
        case.users,
        case.tables,
        [case.lead.shape] if case.lead.shape else [],
        case.score,
        case.severity,
        notified_severity=case.told,
        notified_at=case.last_told,
        sent=case.sent,
        status=case.status,
        notify_at=case.tell_at - clock.origin if case.tell_at < inf else inf,
        closes_at=case.closes_at - clock.origin,
        suppressed=case.suppressed,
        silence=(case.suppressed or "").removeprefix("silence: ") if case.silenced else None,
    )
