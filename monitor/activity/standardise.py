"""Measures a window against its actor's past, and against its peers' where it has little."""

from collections.abc import Iterator, Sequence
from math import inf, log2, sqrt
from statistics import median

from msgspec import Struct

from monitor.activity.actor import WINDOW, Actor, ActorWindow, Key, Scale
from monitor.activity.columns import COLUMNS, MAXIMA
from monitor.profiles.clock import DAY, HOUR, Clock

MIN_VALUE = 0.25  # less does not leave the grid's central cell
MIN_WINDOWS = 2  # closed ones, before a scale has a record
YOUNG = 2 * DAY
MATURE = 5 * DAY
PEER_SHARE = 0.5
MAIN_SHAPES = 9
LOOP_SECONDS = 60.0
_IN_FORMAT_1 = ("statements", "repeats", "connections", "broken", "failed", "slow_for", *MAXIMA)
_FLOORS = {name: column.floor for name, column in COLUMNS.items()}


class Excess(Struct, gc=False):
    """One column of a vector, with the amounts behind it."""

    value: float
    key: Key
    actual: float
    usual: float
    scale: Scale | None = None
    amount: float | None = None  # in the present ten minutes


class _Traffic(Struct, gc=False):
    """An actor's main statements at one scale, looked up only when they are needed."""

    scale: Scale
    amounts: dict[Key, float]
    rises: dict[Key, float] | None = None

    def rise_besides(self, key: Key) -> float:
        """How far the others are above their own usual."""
        if self.rises is None:
            peaks, totals = self.scale.peaks, self.scale.totals
            usuals = {it: peak.usual for it, peak in peaks.items() if it[0] == "repeats"}
            self.rises = {
                it: (totals.get(it, 0) + self.amounts.get(it, 0) + 1) / (usuals[it] + 1)
                for it in sorted(usuals, key=usuals.__getitem__, reverse=True)[: MAIN_SHAPES + 1]
            }
        others = [rise for it, rise in self.rises.items() if it != key][:MAIN_SHAPES]
        return max(1.0, median(others)) if others else 1.0


def value_of(column: str, actual: float, usual: float) -> float:
    floor = _FLOORS[column]
    return COLUMNS[column].weight * log2((actual + floor) / (usual + floor))


def excesses(
    actor: Actor,
    window: ActorWindow,
    amounts: dict[Key, float],
    peers: Sequence[Actor],
    clock: Clock,
) -> Iterator[Excess]:
    """Every amount that is above the usual, at every scale."""
    for scale in actor.scales if actor.is_job(clock.age) else actor.scales[:-1]:
        totals, peaks, traffic = scale.totals, scale.peaks, _Traffic(scale, amounts)
        for key, amount in (amounts | window.maxima if scale is actor.short else amounts).items():
            total = totals.get(key, 0) + amount
            if total > _FLOORS[key[0]] and (not (it := peaks.get(key)) or total > 1.15 * it.usual):
                excess = _excess(actor, scale, key, traffic, total, peers, clock)
                if excess and _is_going_on(actor, excess, scale, amount, clock):
                    excess.amount = amount
                    yield excess


def _excess(
    actor: Actor,
    scale: Scale,
    key: Key,
    traffic: _Traffic,
    total: float,
    peers: Sequence[Actor],
    clock: Clock,
) -> Excess | None:
    name = key[0]
    column, confidence = COLUMNS[name], 1.0
    needs_record = column.needs_record or scale is actor.day
    if needs_record and not _has_record(actor, scale, key, peers, clock.age):
        return None
    usual = scale.usual(key, clock)
    if value_of(name, total, usual) < MIN_VALUE:  # each step below can only lower it
        return None
    if needs_record:
        if _lacks_own_record(actor, scale, key, clock.age) or _is_loop(actor, key, total, clock):
            usual = max(usual, scale.highs.get(name, 0.0))
        if clock.age - actor.born < YOUNG:
            usual = max(usual, peer_high(peers, scale, name))
        elif len(peers) > 1:
            usual = max(usual, _peer_usual(peers, scale, key))
        confidence = max(0.5, min(1.0, sqrt((clock.age - actor.born) / MATURE)))
    value = confidence * value_of(name, total, usual)
    if value >= MIN_VALUE and usual and column.scales_with_traffic:
        value = confidence * value_of(name, total, usual * traffic.rise_besides(key))
    return Excess(value, key, total, usual, scale) if value >= MIN_VALUE else None


def _has_record(actor: Actor, scale: Scale, key: Key, peers: Sequence[Actor], age: float) -> bool:
    """Whether the actor, or its peers, can say what is usual for the column at this scale."""
    name = key[0]
    if name == "job_work" and not actor.keeps_schedule(age):
        return False
    if age < actor.learning_until:
        return name in _IN_FORMAT_1 and scale.seconds in (WINDOW, HOUR)
    if scale.closed >= MIN_WINDOWS or peer_high(peers, scale, "statements"):
        return True
    return name in MAXIMA and actor.has_first_record


def _lacks_own_record(actor: Actor, scale: Scale, key: Key, age: float) -> bool:
    """A new shape is held to the most that any of its account's shapes does."""
    shape = actor.shapes.get(key[1])
    is_new = shape is not None and age - shape.born < min(YOUNG, (age - actor.born) / 2)
    return is_new or (age < actor.learning_until and key not in scale.peaks)


def _is_loop(actor: Actor, key: Key, total: float, clock: Clock) -> bool:
    """Whether most of the runs came within moments, as when a program works through a list."""
    (name, shape), window, stats = key, actor.window, actor.shapes.get(key[1])
    if name != "repeats" or not (window and stats) or window.repeats[shape] < total / 2:
        return False
    return window.latest[shape].time - clock.origin - stats.first_in_window < LOOP_SECONDS


def follow_streaks(
    actor: Actor, window: ActorWindow, amounts: dict[Key, float], clock: Clock
) -> Iterator[Excess]:
    """The few shapes that stay above their usual rate. An application's bursts are soon over."""
    scale, earlier = actor.short, actor.streaks
    actor.streaks = {shape: windows - 2 for shape, windows in earlier.items() if windows > 2}
    rises = {}
    for shape, runs in window.repeats.items():
        if runs > 2 and (rise := runs / (scale.usual(("repeats", shape), clock) + 1)) > 1:
            stats = actor.shapes.get(shape)
            if stats and clock.age - stats.born >= YOUNG:
                actor.streaks[shape], rises[shape] = min(earlier.get(shape, 0) + 1, 12), rise
    lasting = [shape for shape in rises if actor.streaks[shape] > 2]
    if len(lasting) > max(1, min(MAIN_SHAPES, len(window.repeats)) / 2):
        return  # a busy day
    traffic = _Traffic(scale, amounts)
    for shape in lasting:
        seconds = actor.streaks[shape] * WINDOW
        rise = rises[shape] / traffic.rise_besides(("repeats", shape))
        value = value_of("persistent", seconds - 2 * WINDOW, 0) * min(1.0, log2(rise) / 1.5)
        yield Excess(value, ("persistent", shape), seconds, 0)


def peer_high(peers: Sequence[Actor], scale: Scale, column: str) -> float:
    return max((it.highs.get(column, 0.0) for it in _peer_scales(peers, scale)), default=0.0)


def _peer_usual(peers: Sequence[Actor], scale: Scale, key: Key) -> float:
    """One member of a group may do now what another does often."""
    theirs = _peer_scales(peers, scale)
    return PEER_SHARE * max((it.peaks[key].usual for it in theirs if key in it.peaks), default=0.0)


def _peer_scales(peers: Sequence[Actor], scale: Scale) -> Iterator[Scale]:
    return (it for peer in peers for it in peer.scales if it.seconds == scale.seconds)


def _is_going_on(actor: Actor, excess: Excess, scale: Scale, amount: float, clock: Clock) -> bool:
    """A long window stays above the usual after the trouble has ended."""
    if scale.start <= actor.alerted.get(excess.key, -inf) < clock.age - 3 * WINDOW:
        return False
    even_share = excess.usual * WINDOW / (scale.seconds or inf)
    is_adding = amount >= max(2 * even_share, (excess.actual - excess.usual) / 24)
    return scale is actor.short or is_adding
