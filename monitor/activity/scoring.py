"""Makes a vector of an actor's excesses, scores it on the grid, and reports it if unusual."""

from collections.abc import Callable, Iterable
from heapq import nlargest
from math import exp

from msgspec.structs import replace

from monitor.activity.actor import LOGINS, SERVER, STATEMENTS, Actor, ActorWindow, Key, Scale
from monitor.activity.columns import COLUMNS
from monitor.activity.grid import ActivityGrid
from monitor.activity.standardise import MIN_VALUE, YOUNG, Excess, excesses, peer_high
from monitor.profiles.clock import Clock
from monitor.profiles.peers import MAX_PEERS
from monitor.profiles.store import ProfileStore
from monitor.records.alert import Measure
from monitor.records.event import Event
from monitor.records.finding import CRITICAL, INFO, MIN_SCORE, WARNING, Finding

NAME = "activity"
MAX_SCORE = CRITICAL - 0.5
IN_MIGRATION = 1 / 3
_ALWAYS_SHOWN: tuple[Key, ...] = (STATEMENTS, ("rows_read", ""), ("rows_written", ""))


class WindowScorer:
    def __init__(
        self,
        grid: ActivityGrid,
        actors: dict[str, Actor],
        profiles: ProfileStore,
        report: Callable[[list[Finding]], object],
    ) -> None:
        self._grid, self._actors, self._report = grid, actors, report
        self._profiles, self._clock = profiles, profiles.clock

    def score_open_window(self, actor: Actor) -> None:
        if window := actor.window:
            self.score_window(actor, window, window.amounts())

    def score_window(
        self,
        actor: Actor,
        window: ActorWindow,
        amounts: dict[Key, float],
        more: Iterable[Excess] = (),
    ) -> None:
        age = self._clock.age
        peers = self._peers(actor) if age - actor.born < YOUNG else self._group(actor)
        peers = [peer for peer in peers if age - peer.born >= YOUNG]
        found = [*excesses(actor, window, amounts, peers, self._clock), *more]
        if self._profiles.slow_log_only:
            found = [_as_slowness(excess) for excess in found]
        if found:
            self.score(actor, found, window.example)

    def score(
        self, actor: Actor, found: Iterable[Excess], example: Callable[[Key], Event]
    ) -> float:
        """Each column takes the key and the time scale at which it is most unusual."""
        profile = self._profiles.accounts.get(actor.name)
        columns: dict[str, Excess] = {}
        is_person, improvisation = self.is_person(actor), profile.improvisation if profile else 0.0
        for excess in sorted(found, key=lambda excess: -excess.value):
            value = excess.value * (1 - improvisation * (1 - COLUMNS[excess.key[0]].people))
            if value > MIN_VALUE:
                columns.setdefault(excess.key[0], replace(excess, value=value))
        if not columns:
            return 0.0
        vector = {name: excess.value for name, excess in columns.items()}
        score = min(self._grid.score(vector, is_person), MAX_SCORE)
        self._grid.learn(actor.name, vector, is_person)
        lead, *others = sorted(columns.values(), key=lambda excess: -excess.value)
        if self._is_migration(actor, lead.key, example):
            score *= IN_MIGRATION
        if score < MIN_SCORE:
            return score

        shown = [lead, *(excess for excess in others if excess.value >= lead.value / 3)]
        if score >= (INFO + WARNING) / 2:
            actor.alerted |= {excess.key: self._clock.age for excess in shown}
        findings = [
            _finding(
                actor, excess, score * excess.value / lead.value, example(excess.key), self._clock
            )
            for excess in shown
        ]
        if lead.scale:
            findings[0].measures = self.measures(actor, lead.scale, shown)
        self._report(findings)
        return score

    def measures(
        self, actor: Actor, scale: Scale, shown: Iterable[Excess] = ()
    ) -> tuple[Measure, ...]:
        amounts = actor.window.amounts() if actor.window else {}
        actuals = {it.key: it.actual for it in shown if it.scale is scale}
        actuals |= {k: scale.totals.get(k, 0) + amounts[k] for k in _ALWAYS_SHOWN if k in amounts}
        peers = self._group(actor)
        return tuple(self._measure(scale, key, actual, peers) for key, actual in actuals.items())

    def is_person(self, actor: Actor) -> bool:
        profile = self._profiles.accounts.get(actor.name)
        return profile is not None and profile.is_person

    def busiest(self, count: int) -> list[Actor]:
        actors = self._actors.values()
        return nlargest(count, actors, key=lambda it: it.day.highs.get("statements", 0))

    def _measure(self, scale: Scale, key: Key, actual: float, peers: list[Actor]) -> Measure:
        peak, high = scale.peaks.get(key), float(scale.usual(key, self._clock))
        typical = min(float(peak.typical) if peak else 0.0, high)
        theirs = round(float(peer_high(peers, scale, key[0])), 1) if peers else None
        unit = COLUMNS[key[0]].unit
        return Measure(unit, float(actual), round(typical, 1), round(high, 1), theirs)

    def _group(self, actor: Actor) -> list[Actor]:
        profile = self._profiles.accounts.get(actor.name)
        return [self._actors[it] for it in profile.peers if it in self._actors] if profile else []

    def _peers(self, actor: Actor) -> list[Actor]:
        """Its group or, until it has one, the busiest accounts."""
        if actor.name in (SERVER, LOGINS):
            return []
        return self._group(actor) or self.busiest(MAX_PEERS)

    def _is_migration(self, actor: Actor, key: Key, example: Callable[[Key], Event]) -> bool:
        """A migration is as busy as its tables make it, but that excuses no rows of others."""
        profile = self._profiles.accounts.get(actor.name)
        if profile is None or not profile.is_migrating(self._clock):
            return False
        tables = example(key).tables[:1] if key[0].startswith(("rows", "largest")) else ()
        return all(profile.has_altered(table, self._clock) for table in tables)


def _finding(actor: Actor, excess: Excess, score: float, event: Event, clock: Clock) -> Finding:
    (name, object), actual, usual = excess.key, excess.actual, excess.usual
    seconds = excess.scale.seconds if excess.scale else None
    if name == "slow_for" and (shape := actor.shapes.get(object)):
        actual, usual = exp(shape.slow_log_ms), exp(shape.log_ms)
        seconds = max(1.0, event.time - clock.origin - shape.slow_since)
    return Finding(
        NAME,
        name,
        "server" if actor.name in (SERVER, LOGINS) else actor.name,
        object,
        score,
        event,
        COLUMNS[name].part,
        actual,
        usual,
        excess.amount,
        cause=f"shape {object}" if name in ("repeats", "persistent") else COLUMNS[name].cause,
        high_risk="mass write" if name == "largest_write" else None,
        seconds=seconds,
    )


def _as_slowness(excess: Excess) -> Excess:
    """In a log of slow statements, a statement's rate is how often it is slow."""
    column, shape = excess.key
    is_rate = column in ("statements", "repeats", "job_work")
    return replace(excess, key=("slow_statements", shape)) if is_rate else excess
