"""One server's detector: events in, alerts out, on event time alone."""

from collections.abc import Iterable, Sequence
from math import inf
from time import thread_time

import msgspec

from monitor.detector.clock import LONGEST_STEP
from monitor.detector.examiner import Examiner, Seat
from monitor.detector.portrayal import portrait_of, progress_of
from monitor.detector.state import State, decode_state
from monitor.detector.triage import Triage
from monitor.features.aspects import absence
from monitor.features.aspects.fields import Fields
from monitor.features.finding import WARNING, Finding, vector_of
from monitor.features.form import Form, form_of
from monitor.features.habits.calendar import DAY, HOUR, WEEK
from monitor.features.names import account_name
from monitor.features.scorer import GridScorer, Scorer
from monitor.incidents.desk import Desk
from monitor.policies.breaches import PolicySet
from monitor.policies.overrides import Override, Silence
from monitor.policies.settings import DetectionSettings
from monitor.records.alert import Alert
from monitor.records.event import Event
from monitor.records.summary import ModelSummary, Progress

OCCASIONS_A_REFIT = 6
MASS_HALF_LIFE = 2 * WEEK


class Detector:
    """The same events give the same alerts, however they are batched and across a snapshot."""

    def __init__(
        self,
        server: str,
        settings: DetectionSettings,
        state: bytes | None = None,
        scorer: Scorer | None = None,
    ) -> None:
        self.server = server
        self.refit_seconds = 0.0
        self.policies = PolicySet()
        self._state = saved = decode_state(server, state) if state else State()
        self._memory = memory = saved.memory
        self._scorer = GridScorer(saved.grid) if scorer is None else scorer
        self._fields = Fields(memory, saved.numbers)
        self._desk = Desk(server, settings, saved.files, memory, self._scorer)
        self._triage = Triage(memory, self._desk, saved.journal)
        self._examiner = Examiner(memory, saved.logins, self._fields, saved.hindsight, self._triage)
        self._examiner.seats.update((seat, memory.accounts[name]) for seat, name in saved.seats)
        self._triage.obey(saved.orders)

    @property
    def settings(self) -> DetectionSettings:
        return self._desk.settings

    @settings.setter
    def settings(self, settings: DetectionSettings) -> None:
        if settings != self._desk.settings:
            self._desk.settings = settings
            self._examiner.distrust()

    @property
    def last_time(self) -> float | None:
        """The time of the latest event judged."""
        return self._state.last_time

    def observe(self, events: Sequence[Event]) -> list[Alert]:
        self._fields.foresee(events)
        transactions = self._state.transactions
        if transactions.open or "change" in [event.kind for event in events]:
            self._judge(transactions.gather(events))
        else:
            self._judge(events)
        return self._notifications()

    def tick(self, now: float) -> list[Alert]:
        """Time has passed with nothing to read."""
        clock = self._state.clock
        self._judge(self._state.transactions.release(now))
        if clock.doubted and clock.believes(now):
            for event in clock.resolve(None):
                self._admit(event)
        if clock.present is not None and not clock.doubted:
            clock.advance(now)
            self._catch_up(now)
        return self._notifications()

    def finish(self) -> list[Alert]:
        """The log has ended: say what is left to say, and resolve what is open."""
        clock = self._state.clock
        self._judge(self._state.transactions.release(inf))
        for event in clock.resolve(clock.doubted.time if clock.doubted else None):
            self._admit(event)
        self._desk.close_all(self._state.last_time or 0.0)
        return self._notifications()

    def obey(self, orders: Sequence[Override]) -> list[Alert]:
        """Take the operator's current orders, in place of the earlier ones."""
        ours = [o for o in orders if isinstance(o, Silence) or o.server == self.server]
        if ours != self._state.orders:
            self._state.orders = ours
            self._triage.obey(ours)
            self._examiner.distrust()
            self._desk.accept(self._triage.accepted, self._state.clock.present or 0.0)
        return self._notifications()

    def take_updates(self) -> list[Alert]:
        """The latest view of each incident that has changed, the suppressed ones included."""
        return self._desk.take_updates()

    def take_evidence(self) -> list[tuple[str, Event]]:
        """The events that have joined an incident since the last call, each with its id."""
        evidence, self._desk.evidence = self._desk.evidence, []
        return evidence

    def is_person(self, user: str) -> bool:
        """Whether the account often does new things, as people do and applications do not."""
        account = self._memory.accounts.get(account_name(user))
        return account is not None and account.exploratory

    def forget(self, user: str) -> bool:
        """Drop what was learned of an account. Returns whether there was anything."""
        self._examiner.seats.clear()
        return self._memory.accounts.pop(account_name(user), None) is not None

    def progress(self) -> Progress:
        state = self._state
        return progress_of(
            self.server,
            state.memory,
            state.journal,
            state.files,
            len(self._scorer),
            state.clock.wrong_times,
            state.last_time,
        )

    def portrait(self) -> ModelSummary:
        return portrait_of(self.progress(), self._memory, self._state.journal, self._scorer.cells())

    def snapshot(self) -> bytes:
        state = msgspec.structs.replace(
            self._state,
            seats=[(seat, account.name) for seat, account in self._examiner.seats.items()],
            grid=self._scorer.snapshot(),
            numbers=self._fields.snapshot(),
        )
        return msgspec.msgpack.encode(state)

    def _judge(self, events: Iterable[Event]) -> None:
        events = iter(events)
        while untimely := self._judge_within(events, *self._window()):
            for event in self._state.clock.admit(untimely):
                self._admit(event)

    def _judge_within(self, events: Iterable[Event], earliest: float, due: float) -> Event | None:
        """The hot loop. An event that is routine in every way costs three look-ups.

        It stops at the first event that lies outside these times, and returns it unjudged.
        """
        state, memory, seats = self._state, self._memory, self._examiner.seats
        for event in events:
            now = event.time
            if not earliest <= now < due:
                return event
            state.last_time = now
            memory.events += 1
            form = form_of(event.kind, event.shape, event.operation, event.tables)
            seat = (event.user, event.client, event.pooler, event.application, event.database)
            account = seats.get(seat)
            if account is not None and not (event.error or event.labels or event.numbers):
                habit = account.habits.get(form.key)
                rows = event.rows or 0
                if (
                    habit is not None
                    and habit.credit
                    and rows <= habit.large
                    and (event.duration_ms or 0.0) <= habit.slow
                    and (form.trivial or now - account.last_time < account.lull)
                    and (form.schema is None or account.knows("schema", form.schema))
                ):
                    habit.credit -= 1
                    if not form.trivial:
                        account.unexamined_rows += rows
                        account.last_time = now
                    continue
            self._examine(event, form, seat)
            if self._desk.due < due or state.check_absences_at < due:
                due = min(self._desk.due, state.check_absences_at)
        return None

    def _window(self) -> tuple[float, float]:
        """Between these times nothing falls due."""
        state = self._state
        due = min(self._memory.calendar.closes, self._desk.due, state.check_absences_at)
        return state.clock.earliest, due

    def _admit(self, event: Event) -> None:
        """Bring time up to the event, and then judge it like any other."""
        calendar, now = self._memory.calendar, event.time
        if calendar.occasion and not -LONGEST_STEP <= now - calendar.opened < 5 * WEEK:
            self._restart_time(now)
        self._catch_up(now)
        if now >= calendar.closes:
            self._turn(now)
        self._judge_within([event], -inf, inf)

    def _examine(self, event: Event, form: Form, seat: Seat) -> None:
        memory, state, calendar = self._memory, self._state, self._memory.calendar
        calendar.now = calendar.opened if event.time < calendar.opened else event.time
        account = self._examiner.examine(event, form, seat)
        deadline = account.last_time + account.patience
        if deadline < state.check_absences_at and not account.stopped:
            state.check_absences_at = deadline
        if memory.crowded:
            self._make_room()

    def _catch_up(self, now: float) -> None:
        state, memory = self._state, self._memory
        while (due := state.check_absences_at) <= now:
            self._desk.advance(due)
            self._report_absences(absence.judge_stops(memory, due), due)
            state.check_absences_at = absence.next_deadline(memory)
        if self._desk.due <= now:
            self._desk.advance(now)

    def _report_absences(self, findings: list[Finding], now: float) -> None:
        for finding in findings:
            self._memory.calendar.now = now
            account = self._memory.accounts[finding.subject]
            database = next(iter(account.usual("database", 1)), None)
            event = Event(now, "statement", self.server, user=account.name, database=database)
            self._triage.weigh(event, [finding], self._triage.silence_of(event))

    def _restart_time(self, now: float) -> None:
        """The log's clock has been reset. Habits hold, but nothing that was under way does."""
        self._desk.close_all(self._memory.calendar.now)
        for account in self._memory.accounts.values():
            account.last_time, account.patience, account.day = now, inf, int(now // DAY)
        self._state.check_absences_at = inf
        self._memory.calendar.restart(now)

    def _turn(self, now: float) -> None:
        """End one occasion and open the next."""
        memory, journal = self._memory, self._state.journal
        calendar = memory.calendar
        if calendar.occasion:
            surprises = self._desk.take_vectors(calendar.opened)
            active = [a.last_active for a in memory.accounts.values()].count(calendar.age)
            self._scorer.learn(surprises, max(active - len(surprises), 1))
            journal.end_occasion(calendar.opened, calendar.closes, memory.events)
        else:
            journal.first_time = now
        new_hour = now // HOUR != calendar.opened // HOUR
        calendar.turn(now)
        calendar.now = now
        self._examiner.seats.clear()
        if new_hour:
            self._report_absences(absence.judge_missed_runs(memory, now), now)
        if calendar.occasion % OCCASIONS_A_REFIT == 0:
            self._refit()

    def _refit(self) -> None:
        """Fit the baseline afresh. Being a few milliseconds' work, it needs no thread."""
        began = thread_time()  # for the metrics only
        state, memory = self._state, self._memory
        calendar = memory.calendar
        decay = 0.5 ** ((calendar.age - state.refitted_age) / MASS_HALF_LIFE)
        suspects = list(state.hindsight.review(self._triage))
        vectors = [vector_of(suspect.findings) for suspect in suspects]
        peeled = self._scorer.refit(decay, vectors)
        for suspect, vector, is_outlier in zip(suspects, vectors, peeled, strict=True):
            score = self._scorer.score(vector) if is_outlier else 0.0
            if score >= WARNING:
                self._desk.report_late(suspect.lead, suspect.findings, score)
        self._fields.refit(decay)
        if calendar.age // DAY != state.refitted_age // DAY:
            self._make_room()
            state.files.quarantine.expire(calendar.now)
        state.refitted_age = calendar.age
        state.journal.refits += 1
        state.journal.refitted_at = calendar.now
        self.refit_seconds = thread_time() - began

    def _make_room(self) -> None:
        self._memory.make_room()
        self._examiner.seats.clear()

    def _notifications(self) -> list[Alert]:
        alerts, self._desk.notifications = self._desk.notifications, []
        return alerts
