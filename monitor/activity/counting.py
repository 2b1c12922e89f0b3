"""Counts events into their actors' open windows."""

from collections.abc import Callable
from math import exp, inf, log

from msgspec import Struct

from monitor.activity import absence
from monitor.activity.actor import (
    LOGINS,
    MAX_KEYS,
    SERVER,
    STATEMENTS,
    WINDOW,
    Actor,
    ActorWindow,
    Key,
    ShapeStats,
)
from monitor.activity.columns import COLUMNS
from monitor.profiles.clock import DAY, HOUR, MINUTE, Clock
from monitor.profiles.peak import Peak
from monitor.profiles.statement import StatementInfo
from monitor.records.event import Event

MAX_SESSIONS = 20_000
MAX_FAILING = 4_000
SAMPLED = 16  # one ordinary duration in so many
MAX_CHECKS = 32
MIN_SAMPLES = 8  # before a duration is typical
STALL_MS = 1000.0
MIN_IN_ORDER = 100  # runs after the same statement, before that is a rule
_FEW_ROWS = COLUMNS["largest_write"].floor
ERROR_COLUMNS = {"permission": "denied", "syntax": "broken", "undefined": "broken"}
ERROR_COLUMNS |= {"data": "broken", "constraint": "failed", "other": "failed"}


def slow_above(typical_ms: float) -> float:
    return 5 * typical_ms + 3


class Counts(Struct, gc=False):
    actors: dict[str, Actor] = {}
    previous: dict[str, str] = {}  # each connection's latest shape
    failing: dict[str, float] = {}  # by role, or role and client: the age of its last failed login
    timed: float = 0.0  # statements sampled, the older ones fading
    fast: float = 0.0
    shapes: int = 0

    @property
    def lacks_fast_statements(self) -> bool:
        """A whole log is full of them, so this one holds only the slow."""
        return self.timed >= 30 and self.fast < self.timed / 20


class WindowCounter:
    """`check` scores a window while it fills. `note_return` hears that a reported pause ended."""

    def __init__(
        self,
        counts: Counts,
        clock: Clock,
        check: Callable[[Actor], None],
        note_return: Callable[[str], None],
    ) -> None:
        self._counts, self._clock = counts, clock
        self._check, self._note_return = check, note_return

    def actor(self, name: str) -> Actor:
        actors = self._counts.actors
        return actors.get(name) or actors.setdefault(name, Actor(name, self._clock.age))

    def count(self, actor: Actor, event: Event, statement: StatementInfo, age: float) -> None:
        """A statement that ran. This is called for nearly every event."""
        window = actor.window or self._open(actor)
        if not window.statements:
            self._resume(actor)
        actor.last_active = age
        key = statement.key
        runs = window.repeats[key] = window.repeats.get(key, 0) + 1
        window.latest[key] = event
        window.statements += 1
        shape = actor.shapes.get(key) or self._add_shape(actor, key)
        shape.runs += 1
        if runs == 1:
            shape.first_in_window = age

        if rows := event.rows:
            if statement.writes:
                window.rows_written += rows
            else:
                window.rows_read += rows
            if rows > _FEW_ROWS:
                column = "largest_write" if statement.writes else "largest_read"
                self.note_maximum(actor, (column, key), rows, event)
        duration = event.duration_ms
        if duration is not None and (
            duration > shape.slow_ms or shape.slow_runs or not shape.runs % SAMPLED
        ):
            self._time(actor, shape, key, duration, event)
        if session := event.session:
            latest = self._counts.previous
            previous, latest[session] = latest.get(session), key
            if previous == shape.previous:
                shape.in_order += 1
            elif shape.in_order < MIN_IN_ORDER:
                shape.previous, shape.in_order = previous, 0
            else:
                self._note_disorder(actor, shape, key, previous, event)
        if window.statements >= window.check_at:
            window.check_at *= 2
            self._check(actor)
            self._limit(window)

    def count_in_totals(self, actor: Actor, event: Event, statement: StatementInfo) -> None:
        """A small statement, in a window that has too many new shapes to count each by itself."""
        window = actor.window or self._open(actor)
        actor.last_active = self._clock.age
        window.statements += 1
        if statement.writes:
            window.rows_written += event.rows or 0
        else:
            window.rows_read += event.rows or 0

    def count_commit(self, actor: Actor, event: Event, key: str) -> None:
        """It does nothing of its own, but is the first to show slow storage."""
        shape = actor.shapes.get(key) or self._add_shape(actor, key)
        shape.runs += 1
        duration = event.duration_ms
        if duration is not None and (
            duration > shape.slow_ms or shape.slow_runs or not shape.runs % SAMPLED
        ):
            self._time(actor, shape, key, duration, event)

    def count_error(self, actor: Actor, event: Event) -> None:
        if column := ERROR_COLUMNS.get(event.error or ""):
            self.add(actor, (column, ""), event)
        else:
            self.count_server_error(event)

    def count_server_error(self, event: Event) -> None:
        """Contention and exhaustion are no one account's doing."""
        if event.error in COLUMNS:
            self.add(self.actor(SERVER), (event.error, ""), event)

    def count_failed_login(self, event: Event, role: str, is_strange: bool) -> None:
        actor, source = self.actor(LOGINS), event.client or event.user or "an unknown client"
        if self._begins_failing(role):
            self.add(actor, ("failing_roles", ""), event)
        if event.user and is_strange and self._begins_failing(f"{role} {source}"):
            self.add(actor, ("failing_clients", role), event)
        self.add(actor, ("strange_logins" if is_strange else "failed_logins", source), event)

    def add(self, actor: Actor, key: Key, event: Event, amount: float = 1.0) -> None:
        window = actor.window or self._open(actor)
        if key in window.sums or len(window.sums) < MAX_KEYS:
            total = window.sums[key] = window.sums.get(key, 0.0) + amount
            self._note(actor, window, key, total, event)

    def note_maximum(self, actor: Actor, key: Key, amount: float, event: Event) -> None:
        window = actor.window or self._open(actor)
        if amount > window.maxima.get(key, COLUMNS[key[0]].floor / 2):
            window.maxima[key] = amount
            if not actor.has_first_record:  # this one needs no closed window
                actor.short.peaks[key] = Peak(amount)
                actor.short.highs[key[0]] = max(actor.short.highs.get(key[0], 0.0), amount)
            self._note(actor, window, key, amount, event)

    def _begins_failing(self, name: str) -> bool:
        age, failing = self._clock.age, self._counts.failing
        pause, failing[name] = age - failing.pop(name, -inf), age
        if len(failing) > MAX_FAILING:
            self._counts.failing = dict(list(failing.items())[MAX_FAILING // 2 :])
        return pause > 6 * HOUR

    def _note(
        self, actor: Actor, window: ActorWindow, key: Key, amount: float, event: Event
    ) -> None:
        window.examples[key] = event
        peak = actor.short.peaks.get(key)
        usual = COLUMNS[key[0]].floor + (peak.usual if peak else 0.0)
        if amount > 2 * usual and amount > 1.25 * window.checked.get(key, 0.0):
            window.checked[key] = amount
            window.growths += 1
            # Each look goes over the whole window, so under a flood they come ever more seldom.
            if window.growths <= MAX_CHECKS or window.growths.bit_count() == 1:
                self._check(actor)

    def _open(self, actor: Actor) -> ActorWindow:
        clock, peak = self._clock, actor.short.peaks.get(STATEMENTS)
        for scale in (actor.short, actor.hour, actor.day):
            scale.start = clock.age - clock.now % scale.seconds
        actor.window = ActorWindow(check_at=32 + int(peak.usual if peak else 0))
        return actor.window

    def _resume(self, actor: Actor) -> None:
        if actor.is_absent:
            self._note_return(actor.name)
        absence.note_gap(actor, self._clock)
        if not actor.in_run:
            actor.in_run, actor.run.start, actor.run.totals = True, self._clock.age, {}

    def _add_shape(self, actor: Actor, key: str) -> ShapeStats:
        self._counts.shapes += 1
        shape = actor.shapes[key] = ShapeStats(self._clock.age)
        return shape

    def _limit(self, window: ActorWindow) -> None:
        if len(self._counts.previous) > MAX_SESSIONS:
            self._counts.previous.clear()
        if len(window.repeats) > MAX_KEYS:
            repeated = [(key, runs) for key, runs in window.repeats.items() if runs > 1]
            window.repeats = dict(repeated[:MAX_KEYS] or [(next(iter(window.latest)), 1)])
            window.latest = {key: window.latest[key] for key in window.repeats}

    def _time(self, actor: Actor, shape: ShapeStats, key: str, ms: float, event: Event) -> None:
        """Called for a sample of runs, for a slow run, and for those that follow one."""
        counts, age, log_ms = self._counts, self._clock.age, log(max(ms, 0.01))
        is_known = shape.samples >= MIN_SAMPLES
        if ms > STALL_MS and not (is_known and shape.slow_ms < STALL_MS):  # else it has stalled
            self.note_maximum(actor, ("longest", key), ms / 1000, event)
        if is_known and ms > shape.slow_ms:
            if not shape.slow_runs:
                shape.slow_since, shape.slow_log_ms = age, log_ms
            shape.slow_runs += 1
            shape.slow_log_ms += (log_ms - shape.slow_log_ms) / min(shape.slow_runs, 8)
            # A few runs far apart say as little as many within a moment.
            seconds = min(age - shape.slow_since, 4 * MINUTE * (shape.slow_runs - 2))
            urgency = 4 if shape.slow_log_ms > log(STALL_MS) else 1
            self.note_maximum(actor, ("slow_for", key), urgency * seconds, event)
            if ms > STALL_MS:
                self.add(self.actor(SERVER), ("waited", ""), event, (ms - shape.slow_ms) / 1000)
            if age - shape.slow_since < 36 * WINDOW:  # after that it is the new normal
                return
        elif shape.slow_runs:
            shape.slow_runs = min(shape.slow_runs, 32) / 2 if shape.slow_runs > 1 else 0.0
            return
        shape.samples += 1
        shape.log_ms += (log_ms - shape.log_ms) / min(shape.samples, 64)
        if shape.samples >= MIN_SAMPLES:
            shape.slow_ms = slow_above(exp(shape.log_ms))
        counts.timed = 0.999 * counts.timed + 1
        counts.fast = 0.999 * counts.fast + (ms < 5)

    def _is_outnumbering(self, actor: Actor, key: str, usual_previous: str) -> bool:
        """A step that was only put off, or had another put after it, was not left out."""
        repeats = actor.window.repeats if actor.window else {}
        return repeats.get(key, 0) > repeats.get(usual_previous, 0)

    def _note_disorder(
        self, actor: Actor, shape: ShapeStats, key: str, previous: str | None, event: Event
    ) -> None:
        if previous is None:
            return
        shape.out_of_order += 1
        before = actor.shapes.get(previous)
        has_code_changed = before is None or before.born > shape.born + DAY
        if has_code_changed or shape.out_of_order > MIN_IN_ORDER + shape.in_order / 20:
            shape.in_order = shape.out_of_order = 0
        elif self._clock.age - shape.born < 4 * DAY:
            shape.in_order //= 2  # a rule that breaks this early was chance
        elif shape.previous is not None and self._is_outnumbering(actor, key, shape.previous):
            self.add(actor, ("skipped_steps", key), event)
