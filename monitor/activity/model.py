"""Closes windows as time passes, scores them on the grid, and reports the unusual ones."""

from collections.abc import Callable, Iterable
from heapq import nlargest
from math import exp, inf

from msgspec import Struct, field

from monitor.activity import absence
from monitor.activity.actor import MAX_RUN, STATEMENTS, WINDOW, Actor, Key, Scale, Window
from monitor.activity.columns import COLUMNS
from monitor.activity.counting import LOGINS, SERVER, Counter, Counts
from monitor.activity.grid import ActivityGrid, GridState
from monitor.activity.standardise import (
    MIN_VALUE,
    YOUNG,
    Excess,
    excesses,
    follow_streaks,
    peer_high,
)
from monitor.profiles.clock import DAY, HOUR, hour_of
from monitor.profiles.store import ProfileStore
from monitor.records.alert import Measure
from monitor.records.event import Event
from monitor.records.finding import CRITICAL, INFO, MIN_SCORE, WARNING, Finding

NAME = "activity"
MAX_SHAPES = 15_000
MAX_PEERS = 20
MAX_SCORE = CRITICAL - 0.5  # an amount alone never pages
_ALWAYS_SHOWN: tuple[Key, ...] = (STATEMENTS, ("rows_read", ""), ("rows_written", ""))


class ActivityState(Struct, gc=False):
    counts: Counts = field(default_factory=Counts)
    grid: GridState = field(default_factory=GridState)
    closes_at: float = -inf  # the log time at which the open windows end


class ActivityModel:
    def __init__(
        self,
        server: str,
        state: ActivityState,
        profiles: ProfileStore,
        report: Callable[[list[Finding]], object],
        note_return: Callable[[str], None],
        grid: ActivityGrid,
    ) -> None:
        self.counter = Counter(state.counts, profiles.clock, self._check, note_return)
        self.grid, self._note_return = grid, note_return
        self._server, self._state, self._profiles, self._report = server, state, profiles, report
        self._actors, self._clock = state.counts.actors, profiles.clock

    def close_windows(self, last_event: float) -> None:
        """The clock stands at `closes_at`. `last_event` is the age of the server's latest."""
        clock = self._clock
        ends_hour, ends_day = clock.now % HOUR == 0, clock.now % DAY == 0
        self._state.closes_at = clock.now + WINDOW
        for actor in list(self._actors.values()):
            is_young = clock.age - actor.born < YOUNG
            if actor.window:
                self._close(actor, actor.window, is_young)
            elif actor.streaks:
                actor.streaks = {}
            if actor.in_run and clock.age - (actor.last_active or 0.0) >= WINDOW:
                self._end_run(actor, is_young)
            if ends_hour and actor.hour.totals:
                actor.hour.close(actor.hour.totals, self._clock, is_young)
            if ends_day:
                self._end_day(actor, is_young)
        if ends_hour:
            self._state.counts.previous.clear()
        counts = self._state.counts
        self._profiles.slow_log_only = counts.timed >= 30 and counts.fast < counts.timed / 20
        if self._judges_falls:
            self._check_pauses(last_event)

    def score_open_windows(self) -> None:
        for actor in list(self._actors.values()):
            self._check(actor)

    def restart(self) -> None:
        """The clock has jumped. What was under way is dropped, and no pause counts."""
        self._state.closes_at = (self._clock.now // WINDOW + 1) * WINDOW
        for actor in self._actors.values():
            actor.window, actor.last_active, actor.in_run = None, None, False
            for scale in actor.scales:
                scale.totals = {}

    def note_event(self, previous: float) -> None:
        """The server's first event in a window. `previous` is the age of the one before."""
        server = self.counter.actor(SERVER)
        if server.is_absent:  # nobody was late; the log was
            self._note_return("server")
            for actor in self._actors.values():
                actor.last_active = None
        server.last_active = previous
        absence.note_gap(server, self._clock)

    def refit(self, decay: float) -> None:
        active = sum(bool(actor.day.totals) for actor in self._actors.values())
        self.grid.refit(decay, active)

    @property
    def is_crowded(self) -> bool:
        return self._state.counts.shapes > MAX_SHAPES

    def apply_limits(self) -> None:
        """Drop the actors of forgotten accounts and, past the limit, the least used shapes."""
        for name in self._actors.keys() - self._profiles.accounts.keys() - {SERVER, LOGINS}:
            del self._actors[name]
        shapes = [(actor, key) for actor in self._actors.values() for key in actor.shapes]
        if len(shapes) > MAX_SHAPES:
            shapes.sort(key=lambda it: -it[0].shapes[it[1]].runs)
            for actor, key in shapes[MAX_SHAPES * 3 // 4 :]:
                del actor.shapes[key]
        self._state.counts.shapes = sum(len(actor.shapes) for actor in self._actors.values())

    def measures(self, name: str) -> tuple[Measure, ...]:
        """An account's present ten minutes, to show beside an incident that others found."""
        actor = self._actors.get(name)
        if actor is None or actor.window is None:
            return ()
        return self._measures(actor, actor.short, actor.window.amounts(), [])

    def state(self) -> ActivityState:
        self._state.grid = self.grid.state()
        return self._state

    @property
    def _judges_falls(self) -> bool:
        return self._clock.trusts_hours and not self._profiles.slow_log_only

    def _check(self, actor: Actor) -> None:
        if window := actor.window:
            self._score_window(actor, window, window.amounts())

    def _close(self, actor: Actor, window: Window, is_young: bool) -> None:
        amounts = window.amounts()
        self._score_window(
            actor, window, amounts, follow_streaks(actor, window, amounts, self._clock)
        )
        actor.short.close(amounts | window.maxima, self._clock, is_young)
        actor.hour.add(amounts)
        actor.day.add(amounts)
        if actor.in_run and self._clock.age - actor.run.start < MAX_RUN:
            actor.run.add(amounts)
        elif actor.in_run:
            actor.last_long_run, actor.run.totals = self._clock.age, {}
        actor.by_hour[hour_of(self._clock.now - WINDOW)] += window.statements
        actor.window = None

    def _end_run(self, actor: Actor, is_young: bool) -> None:
        if self._judges_falls:
            self._score(
                actor, absence.shortfalls(actor, self._clock), lambda _: self._stand_in(actor)
            )
        absence.end_run(actor, self._clock)
        actor.run.close(actor.run.totals, self._clock, is_young)

    def _end_day(self, actor: Actor, is_young: bool) -> None:
        if actor.day.totals:
            actor.day.close(actor.day.totals, self._clock, is_young)
        for scale in actor.scales:
            scale.end_day(is_young)
        absence.end_day(actor)

    def _check_pauses(self, last_event: float) -> None:
        """An account is silent only for as long as the log has gone on without it."""
        clock, server = self._clock, self.counter.actor(SERVER)
        server.last_active = last_event
        for actor in self._actors.values():
            excess = absence.pause(actor, clock, clock.age if actor is server else last_event)
            if excess and excess.value >= MIN_SCORE and not self._is_excused(actor):
                event = self._stand_in(self._busiest(1)[0] if actor is server else actor)
                score = self._score(actor, [excess], lambda _, event=event: event)  # type: ignore[misc]
                actor.is_absent = score >= WARNING

    def _is_excused(self, actor: Actor) -> bool:
        """A person may stay away, and so may a role whose work a newer one has taken up."""
        work = nlargest(3, actor.shapes, key=lambda key: actor.shapes[key].runs)
        return self._is_person(actor) or any(
            work and all(key in other.shapes for key in work)
            for other in self._actors.values()
            if other.born > max(actor.born, self._clock.age - YOUNG)
        )

    def _score_window(
        self, actor: Actor, window: Window, amounts: dict[Key, float], more: Iterable[Excess] = ()
    ) -> None:
        age = self._clock.age
        peers = self._peers(actor) if age - actor.born < YOUNG else []
        peers = [peer for peer in peers if age - peer.born >= YOUNG]
        found: Iterable[Excess] = excesses(actor, window, amounts, peers, self._clock)
        if self._profiles.slow_log_only:  # a statement's rate is how often it is slow
            found, more = map(_as_slowness, found), ()
        self._score(actor, [*found, *more], window.example)

    def _score(
        self, actor: Actor, found: Iterable[Excess], example: Callable[[Key], Event]
    ) -> float:
        columns: dict[str, Excess] = {}
        for excess in found:
            name = excess.key[0]
            if self._is_person(actor):
                excess = excess._replace(value=excess.value * COLUMNS[name].people)
            if excess.value > (columns[name].value if name in columns else MIN_VALUE):
                columns[name] = excess
        if not columns:
            return 0.0
        vector = {name: excess.value for name, excess in columns.items()}
        is_person = self._is_person(actor)
        score = min(self.grid.score(vector, is_person), MAX_SCORE)
        self.grid.learn(actor.name, vector, is_person)
        profile = self._profiles.accounts.get(actor.name)
        if profile and profile.is_migrating(self._clock):  # it is as busy as the tables make it
            score /= 3
        if score >= MIN_SCORE:
            ranked = sorted(columns.values(), key=lambda excess: -excess.value)
            shown = [it for it in ranked if it.value >= ranked[0].value / 3]
            findings = [
                self._finding(actor, it, score * it.value / ranked[0].value, example(it.key))
                for it in shown
            ]
            if (scale := ranked[0].scale) and actor.window:
                findings[0].measures = self._measures(actor, scale, actor.window.amounts(), shown)
            if score >= (INFO + WARNING) / 2:
                actor.alerted |= {excess.key: self._clock.age for excess in shown}
            self._report(findings)
        return score

    def _finding(self, actor: Actor, excess: Excess, score: float, event: Event) -> Finding:
        name, object = excess.key
        column, shape = COLUMNS[name], actor.shapes.get(object)
        actual, usual, seconds = excess.actual, excess.usual, None
        if name == "slow_for" and shape:
            actual, usual, seconds = exp(shape.slow_log_ms), exp(shape.log_ms), excess.actual
        elif excess.scale:
            seconds = excess.scale.seconds
        return Finding(
            NAME,
            name,
            "server" if actor.name in (SERVER, LOGINS) else actor.name,
            object,
            score,
            event,
            column.part,
            actual,
            usual,
            excess.amount,
            cause=column.cause,
            seconds=seconds,
        )

    def _measures(
        self, actor: Actor, scale: Scale, amounts: dict[Key, float], shown: list[Excess]
    ) -> tuple[Measure, ...]:
        actuals = {it.key: it.actual for it in shown if it.scale is scale}
        actuals |= {k: scale.totals.get(k, 0) + amounts[k] for k in _ALWAYS_SHOWN if k in amounts}
        peers = self._peers(actor) if self._profile_peers(actor) else []
        return tuple(
            Measure(
                COLUMNS[key[0]].unit,
                float(actual),
                round(peak.typical, 1) if (peak := scale.peaks.get(key)) else 0.0,
                round(scale.usual(key, self._clock), 1),
                round(peer_high(peers, scale, key[0]), 1) if peers else None,
            )
            for key, actual in actuals.items()
        )

    def _profile_peers(self, actor: Actor) -> list[str]:
        profile = self._profiles.accounts.get(actor.name)
        return profile.peers if profile else []

    def _peers(self, actor: Actor) -> list[Actor]:
        """Its group or, until it has one, the busiest accounts."""
        if actor.name in (SERVER, LOGINS):
            return []
        group = [self._actors[it] for it in self._profile_peers(actor) if it in self._actors]
        return group or [it for it in self._busiest(MAX_PEERS) if it is not actor]

    def _busiest(self, count: int) -> list[Actor]:
        return nlargest(
            count, self._actors.values(), key=lambda it: it.day.highs.get("statements", 0)
        )

    def _is_person(self, actor: Actor) -> bool:
        profile = self._profiles.accounts.get(actor.name)
        return profile is not None and profile.is_person

    def _stand_in(self, actor: Actor) -> Event:
        """For what did not happen there is no event."""
        profile = self._profiles.accounts.get(actor.name)
        databases = profile.commonest("database", 1, self._clock) if profile else []
        user, database = actor.name if profile else None, next(iter(databases), None)
        return Event(self._clock.now, "statement", self._server, user=user, database=database)


def _as_slowness(excess: Excess) -> Excess:
    column, shape = excess.key
    is_rate = column in ("statements", "repeats", "job_work")
    return excess._replace(key=("slow_statements", shape)) if is_rate else excess
