"""Closes windows as time passes, and has them scored."""

from collections.abc import Callable
from heapq import nlargest
from math import inf

from msgspec import Struct, field

from monitor.activity import absence
from monitor.activity.actor import LOGINS, MAX_RUN, SERVER, WINDOW, Actor, ActorWindow
from monitor.activity.counting import Counts, WindowCounter
from monitor.activity.grid import ActivityGrid, GridState
from monitor.activity.scoring import WindowScorer
from monitor.activity.standardise import YOUNG, Excess, follow_streaks
from monitor.profiles.clock import DAY, HOUR, hour_of
from monitor.profiles.store import ProfileStore
from monitor.records.alert import Measure
from monitor.records.event import Event
from monitor.records.finding import MIN_SCORE, WARNING, Finding

MAX_SHAPES = 15_000


class ActivityState(Struct, gc=False):
    counts: Counts = field(default_factory=Counts)
    grid: GridState = field(default_factory=GridState)
    closes_at: float = -inf  # the log time at which the open windows end


class ActivityModel:
    """`note_return` hears of the subject of a reported pause that has ended."""

    def __init__(
        self,
        server: str,
        state: ActivityState,
        profiles: ProfileStore,
        report: Callable[[list[Finding]], object],
        note_return: Callable[[str], None],
        grid: ActivityGrid,
    ) -> None:
        self._server, self._state, self._profiles = server, state, profiles
        self._actors, self._clock = state.counts.actors, profiles.clock
        self._scorer = scorer = WindowScorer(grid, self._actors, profiles, report)
        self._note_return = note_return
        self.counter = WindowCounter(
            state.counts, self._clock, scorer.score_open_window, note_return
        )
        self.grid = grid

    def close_windows(self, last_event: float) -> None:
        """The clock stands at `closes_at`. `last_event` is the age of the server's latest."""
        clock, counts = self._clock, self._state.counts
        ends_hour, ends_day = clock.now % HOUR == 0, clock.now % DAY == 0
        self._state.closes_at = clock.now + WINDOW
        for actor in self._actors.values():
            is_young = clock.age - actor.born < YOUNG
            if actor.window:
                self._close(actor, actor.window, is_young)
            elif actor.streaks:
                actor.streaks = {}
            if actor.in_run and clock.age - (actor.last_active or 0.0) >= WINDOW:
                self._end_run(actor, is_young)
            if ends_hour and actor.hour.totals:
                actor.hour.close(actor.hour.totals, clock, is_young)
            if ends_day:
                self._end_day(actor, is_young)
        if ends_hour:
            counts.previous.clear()
        self._profiles.slow_log_only = counts.lacks_fast_statements
        if self._judges_falls:
            self._check_pauses(last_event)

    def score_open_windows(self) -> None:
        for actor in self._actors.values():
            self._scorer.score_open_window(actor)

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
        self.grid.refit(decay, sum(bool(actor.day.totals) for actor in self._actors.values()))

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
        """An account's present ten minutes, to show beside an incident that a signal found."""
        actor = self._actors.get(name)
        return self._scorer.measures(actor, actor.short) if actor else ()

    def state(self) -> ActivityState:
        self._state.grid = self.grid.state()
        return self._state

    @property
    def _judges_falls(self) -> bool:
        return self._clock.trusts_hours and not self._profiles.slow_log_only

    def _close(self, actor: Actor, window: ActorWindow, is_young: bool) -> None:
        clock, amounts = self._clock, window.amounts()
        streaks = (
            () if self._profiles.slow_log_only else follow_streaks(actor, window, amounts, clock)
        )
        self._scorer.score_window(actor, window, amounts, streaks)
        actor.short.close(amounts | window.maxima, clock, is_young)
        actor.hour.add(amounts)
        actor.day.add(amounts)
        if actor.in_run and clock.age - actor.run.start < MAX_RUN:
            actor.run.add(amounts)
        elif actor.in_run:
            actor.last_long_run, actor.run.totals = clock.age, {}
        actor.by_hour[hour_of(clock.now - WINDOW)] += window.statements
        actor.window = None

    def _end_run(self, actor: Actor, is_young: bool) -> None:
        if self._judges_falls:
            self._score_fall(actor, list(absence.shortfalls(actor, self._clock)), actor)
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
            if excess and excess.value >= MIN_SCORE and not self._may_be_away(actor):
                named = self._scorer.busiest(1)[0] if actor is server else actor
                actor.is_absent = self._score_fall(actor, [excess], named) >= WARNING

    def _may_be_away(self, actor: Actor) -> bool:
        """A person may, as may one of a group that works shifts, or a role with a successor."""
        profile = self._profiles.accounts.get(actor.name)
        if profile and len(profile.peers) > 1 and max(actor.gaps) > DAY / 4:
            return True
        work = nlargest(3, actor.shapes, key=lambda key: actor.shapes[key].runs)
        return self._scorer.is_person(actor) or any(
            work and all(key in other.shapes for key in work)
            for other in self._actors.values()
            if other.born > max(actor.born, self._clock.age - YOUNG)
        )

    def _score_fall(self, actor: Actor, found: list[Excess], named: Actor) -> float:
        """What did not happen has no event, so one is made for the account that is named."""

        def stand_in(_: object) -> Event:
            event = Event(self._clock.now, "statement", self._server)
            if profile := self._profiles.accounts.get(named.name):
                event.user = profile.name
                event.database = next(iter(profile.commonest("database", 1, self._clock)), None)
            return event

        return self._scorer.score(actor, found, stand_in)
