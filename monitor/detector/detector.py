"""One server's detector: events in, alerts out, on event time alone."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from math import inf
from time import thread_time

from msgspec import msgpack

from monitor.activity.grid import ActivityGrid, GridState
from monitor.activity.model import ActivityModel
from monitor.detector import format1
from monitor.detector.order import MAX_LATENESS, MAX_STEP, Placed
from monitor.detector.reporter import Reporter
from monitor.detector.routine import Routine
from monitor.detector.scorer import EventScorer
from monitor.detector.state import DetectorState
from monitor.detector.summary import progress_of, summary_of
from monitor.incidents.manager import WAIT_SECONDS, IncidentManager
from monitor.policies.breaches import PolicySet
from monitor.policies.overrides import Override, Silence
from monitor.policies.settings import DetectionSettings
from monitor.profiles.clock import DAY, HOUR, MINUTE, WEEK
from monitor.profiles.names import account_name
from monitor.profiles.statement import LOGIN, statement_info
from monitor.records.alert import Alert
from monitor.records.codec import decode_state
from monitor.records.event import Event
from monitor.records.summary import ModelSummary, Progress
from monitor.signals.table import SIGNALS

HALF_LIFE = 2 * WEEK  # of what the grids have learned
HOURS_DOUBTED = 2 * DAY  # after the log's clock has gone wrong


class Detector:
    """The same events give the same alerts, however they are batched and across a snapshot.

    `grid` lets a benchmark put another scorer in the place of the activity model's.
    """

    def __init__(
        self,
        server: str,
        settings: DetectionSettings,
        state: bytes | None = None,
        grid: Callable[[GridState], ActivityGrid] = ActivityGrid,
    ) -> None:
        self.server = server
        self.refit_seconds = 0.0
        self._state = saved = DetectorState() if state is None else _decode(server, state)
        self._profiles, self._clock = saved.profiles, saved.profiles.clock
        self._signals = [it(weights, saved.signals.get(it.name)) for it, weights in SIGNALS.items()]
        self._incidents = IncidentManager(
            server, settings, saved.incidents, self._clock, lambda it: self._activity.measures(it)
        )
        self._reporter = Reporter(saved, self._incidents)
        self._activity: ActivityModel = ActivityModel(
            server,
            saved.activity,
            saved.profiles,
            self._reporter.report,
            self._incidents.note_return,
            grid(saved.activity.grid),
        )
        counter = self._activity.counter
        self._routine = Routine(saved.routine, saved.profiles, counter)
        self._scorer = EventScorer(saved, self._signals, counter, self._routine, self._reporter)

    @property
    def settings(self) -> DetectionSettings:
        return self._incidents.settings

    @settings.setter
    def settings(self, settings: DetectionSettings) -> None:
        if settings != self._incidents.settings:
            self._incidents.settings = settings
            self._routine.clear()

    @property
    def policies(self) -> PolicySet:
        return self._reporter.policies

    @policies.setter
    def policies(self, policies: PolicySet) -> None:
        self._reporter.policies = policies

    @property
    def last_time(self) -> float | None:
        """The time of the latest event judged."""
        return self._state.order.last_event

    def observe(self, events: Sequence[Event]) -> list[Alert]:
        """Blanks, in place, the name in a failed login if it has never logged in."""
        for signal in self._signals:
            signal.prepare(events)
        changes = self._state.changes
        has_changes = changes.open or "change" in [event.kind for event in events]
        self._judge(changes.gather(events) if has_changes else events)
        return self._take_notifications()

    def tick(self, now: float) -> list[Alert]:
        """Time has passed with nothing to read."""
        order = self._state.order
        self._judge(self._state.changes.release(now))
        now = min(now, order.horizon)
        if order.doubted and now - self._clock.now <= MAX_STEP:
            self._admit(order.confirm(self._clock.now, self._clock))
        if order.last_event is not None and not order.doubted:
            self._advance(now)
        return self._take_notifications()

    def finish(self) -> list[Alert]:
        """The log has ended: say what is left to say, and resolve what is open."""
        order = self._state.order
        self._judge(self._state.changes.release(inf))
        if order.doubted:
            self._admit(order.confirm(order.doubted.time, self._clock))
        if order.last_event is not None:
            self._activity.score_open_windows()
            self._advance(self._clock.now + WAIT_SECONDS)
        self._incidents.close_all()
        return self._take_notifications()

    def apply_overrides(self, overrides: Sequence[Override]) -> list[Alert]:
        """Take the operator's current acceptances and silences, in place of the earlier ones."""
        ours = [it for it in overrides if isinstance(it, Silence) or it.server == self.server]
        if ours != self._state.overrides:
            self._reporter.apply_overrides(ours)
            self._routine.clear()
            self._incidents.close_accepted(self._reporter.accepted)
        return self._take_notifications()

    def take_updates(self) -> list[Alert]:
        """The latest view of each incident that has changed, the suppressed ones included."""
        return self._incidents.take_updates()

    def take_evidence(self) -> list[tuple[str, Event]]:
        """The events that have joined an incident since the last call, each with its id."""
        evidence, self._incidents.evidence = self._incidents.evidence, []
        return evidence

    def is_person(self, user: str) -> bool:
        """Whether the account often does new things, as people do and applications do not."""
        account = self._profiles.accounts.get(account_name(user))
        return account is not None and account.is_person

    def safe_to_save(self, event: Event) -> Event:
        """An event that has not been observed yet, without a name that may be a password."""
        if event.kind == "login" and event.error:
            self._scorer.hide_unknown_name(event := copy(event))
        return event

    def forget(self, user: str) -> bool:
        """Drop what was learned of an account. Returns whether there was anything."""
        was_known = self._profiles.accounts.pop(account_name(user), None) is not None
        self._state.incidents.quarantine.forget(account_name(user))
        self._apply_limits()
        return was_known

    def progress(self) -> Progress:
        return progress_of(self.server, self._state, self._activity.grid.cells)

    def summary(self) -> ModelSummary:
        return summary_of(self.progress(), self._state)

    def snapshot(self) -> bytes:
        state = self._state
        state.signals = {it.name: saved for it in self._signals if (saved := it.snapshot())}
        state.activity, state.routine = self._activity.state(), self._routine.state()
        return msgpack.encode(state)

    def _judge(self, events: Iterable[Event]) -> None:
        order, remaining = self._state.order, iter(events)
        while untimely := self._judge_between(remaining, self._earliest(), self._due()):
            self._admit(order.confirm(untimely.time, self._clock))
            self._admit(order.place(untimely, self._clock))

    def _judge_between(self, events: Iterator[Event], earliest: float, due: float) -> Event | None:
        """The hot loop. It stops at the first event outside these times, and returns it."""
        clock, order, profiles = self._clock, self._state.order, self._profiles
        incidents, reporter, counter = self._incidents, self._reporter, self._activity.counter
        connections, count, origin = self._routine.connections, counter.count, clock.origin
        policies, has_policies = reporter.policies, bool(reporter.policies)
        for event in events:
            now = event.time
            if not earliest <= now < due:
                return event
            order.last_event = now
            if now > clock.now:  # `advance`, without the call
                clock.now, clock.age = now, now - origin
            age = clock.age
            profiles.events += 1
            statement = statement_info(
                event.kind, event.shape, event.operation, event.tables, event.analysis
            )
            key = (event.user, event.client, event.pooler, event.application, event.database)
            connection = connections.get(key)
            if (
                connection is not None
                and (age < connection.until or self._routine.renew(key))
                and (limits := connection.statements.get(statement.identity)) is not None
                and age < limits[0]
                and (event.rows or 0) <= limits[1]
                and (event.duration_ms or 0.0) <= limits[2]
                and not (event.error or event.labels or event.numbers)
                and not (incidents.silences and reporter.silence_of(event))
            ):
                if has_policies and (breached := policies.breaches(event)):
                    reporter.report_breaches(event, breached, None)
                if not statement.is_trivial:
                    connection.account.statements += 1
                    count(connection.actor, event, statement, age)
                elif statement is LOGIN:
                    counter.add(connection.actor, ("connections", ""), event)
                elif event.operation == "COMMIT":
                    counter.count_commit(connection.actor, event, statement.key)
            else:
                self._scorer.score(event, statement)
                if profiles.is_crowded or self._activity.is_crowded:
                    self._apply_limits()
            if statement.bounds_transaction and event.session:
                reporter.note_transaction(event, event.session)
            if origin + incidents.due < due:
                due = origin + incidents.due
        return None

    def _earliest(self) -> float:
        order = self._state.order
        if order.doubted or order.ahead or order.late_in_a_row or self._state.is_window_empty:
            return inf
        return self._clock.now - MAX_LATENESS

    def _due(self) -> float:
        """The log time at which the next timer falls due."""
        state = self._state
        ages = min(self._incidents.due, self._refit_due())
        return min(state.activity.closes_at, state.journal.closes, self._clock.origin + ages)

    def _refit_due(self) -> float:
        age = self._state.refitted_age
        return age + min(max(age / 4, MINUTE / 2), 6 * HOUR)

    def _admit(self, placed: Placed | None) -> None:
        """Bring time up to the event, and then judge it like any other."""
        if placed is None:
            return
        (event, step, problem), state, clock = placed, self._state, self._clock
        distance = event.time - clock.now
        if step == "jump":
            clock.jump(event.time)
            self._activity.restart()
            state.journal.start_period(clock, self._profiles.events)
            state.order.last_event = event.time
        if step == "late" or problem:
            doubted = clock.age + (HOURS_DOUBTED if problem else HOUR)
            clock.hours_trusted_from = max(clock.hours_trusted_from, doubted)
        if problem:
            self._reporter.report_disorder(self.server, problem, distance)
        if step == "late":
            self._profiles.events += 1
            info = statement_info(
                event.kind, event.shape, event.operation, event.tables, event.analysis
            )
            self._scorer.score(event, info, is_late=True)
            return
        self._advance(event.time)
        if state.is_window_empty:
            state.is_window_empty = False
            self._activity.note_event((state.order.last_event or 0.0) - clock.origin)
        self._judge_between(iter([event]), -inf, inf)

    def _advance(self, time: float) -> None:
        """Run the timers that fall due by then, each as of its own moment."""
        state, clock = self._state, self._clock
        while (due := self._due()) <= time:
            clock.advance(due)
            if clock.origin + self._incidents.due == due:
                self._incidents.run_due()
            elif state.activity.closes_at == due:
                self._activity.close_windows((state.order.last_event or 0.0) - clock.origin)
                state.is_window_empty = True
            elif state.journal.closes == due:
                clock.widen_visit_gap()
                state.journal.start_period(clock, self._profiles.events)
            else:
                self._refit()
        clock.advance(time)

    def _refit(self) -> None:
        """Being a few milliseconds' work, it needs no thread."""
        began = thread_time()  # for the metrics only
        state, clock = self._state, self._clock
        decay = 0.5 ** ((clock.age - state.refitted_age) / HALF_LIFE)
        self._activity.refit(decay)
        for signal in self._signals:
            signal.refit(decay)
        self._profiles.regroup()
        if clock.age // WEEK != state.refitted_age // WEEK:
            self._apply_limits()
            state.incidents.quarantine.expire(clock.age)
        state.refitted_age, state.journal.refitted_at = clock.age, clock.now
        state.journal.refits += 1
        self.refit_seconds = thread_time() - began

    def _apply_limits(self) -> None:
        self._profiles.apply_limits()
        self._activity.apply_limits()
        self._routine.clear()

    def _take_notifications(self) -> list[Alert]:
        alerts, self._incidents.notifications = self._incidents.notifications, []
        return alerts


def _decode(server: str, saved: bytes) -> DetectorState:
    return decode_state(saved, DetectorState, f"model of {server}", [format1.migrate])
