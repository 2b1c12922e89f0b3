"""Falls: an account that has stopped, and a job that is late or did too little."""

from collections.abc import Iterator

from monitor.activity.actor import STATEMENTS, Actor
from monitor.activity.standardise import YOUNG, Excess, value_of
from monitor.profiles.clock import DAY, HOUR, MINUTE, Clock, hour_of

GAP_FADING = 0.95  # each day
DAYS_KEPT = 8
MIN_DAYS = 5
LEEWAY = 70 * MINUTE  # daylight saving moves a job by an hour
RUNS_KEPT = 16


def note_gap(actor: Actor, clock: Clock) -> float:
    """The actor is active now. Returns the length of the pause that this ends."""
    actor.is_absent = False
    if actor.last_active is None:
        return float("inf")
    gap = clock.age - actor.last_active
    gaps, length = actor.gaps, max(gap, 1.0)
    for hour in _hours(clock.now - gap, clock.now):
        if length > gaps[hour]:
            gaps[hour] = length
    actor.daily_gaps[-1] = max(actor.daily_gaps[-1], gap)
    return gap


def end_day(actor: Actor) -> None:
    actor.alerted = {}
    actor.gaps = [gap * GAP_FADING for gap in actor.gaps]
    actor.daily_gaps = [*actor.daily_gaps[1 - DAYS_KEPT :], 0.0]


def pause(actor: Actor, clock: Clock, until: float) -> Excess | None:
    """The present pause, up to an age, against those that are usual at this time of day."""
    if actor.last_active is None or actor.is_absent or clock.age - actor.born < YOUNG:
        return None
    gap = until - actor.last_active
    if gap <= HOUR / 12 or gap <= actor.gaps[hour_of(clock.now)]:
        return None
    began = clock.origin + actor.last_active
    gaps = [actor.gaps[hour] for hour in _hours(began - HOUR, began + gap + HOUR)]
    if all(gaps) and (usual := max(gaps)) < HOUR / 2:  # 0 is an hour that it has never got through
        return Excess(value_of("idle", gap, usual), ("idle", ""), gap, usual)
    # A job keeps a schedule if its longest pause has been the same on every day.
    longest = max(actor.daily_gaps)
    days = actor.daily_gaps[1:-1]
    if gap > longest + LEEWAY and len(days) >= MIN_DAYS and min(days) > 0.9 * longest:
        return Excess(value_of("overdue", gap - longest - LEEWAY, 0), ("overdue", ""), gap, longest)
    return None


def shortfalls(actor: Actor, clock: Clock) -> Iterator[Excess]:
    """A run that has just ended, against the earlier ones."""
    size, sizes = actor.run.totals.get(STATEMENTS, 0), actor.run_sizes
    if not (actor.keeps_schedule(clock.age) and _is_punctual(actor, clock)):
        return
    yield Excess(value_of("short_run", min(sizes), size), ("short_run", ""), size, min(sizes))
    shapes = _shapes_of_run(actor)
    omitted = [shape for shape in actor.run_shapes or () if shape not in shapes]
    # A statement that is rewritten looks like one left out.
    if omitted and all(
        actor.shapes[it].born < actor.run.start for it in shapes & actor.shapes.keys()
    ):
        yield Excess(value_of("omitted", len(omitted), 0), ("omitted", omitted[0]), len(omitted), 0)


def end_run(actor: Actor, clock: Clock) -> None:
    if _is_punctual(actor, clock):
        actor.punctual_runs = min(actor.punctual_runs + 1, RUNS_KEPT)
    elif actor.punctual_runs > 1:
        actor.punctual_runs -= 1
    else:
        actor.run_minute, actor.punctual_runs = _minute_of_run(actor, clock), 1
    shapes = _shapes_of_run(actor)
    earlier = sorted(shapes) if actor.run_shapes is None else actor.run_shapes
    actor.run_shapes = [shape for shape in earlier if shape in shapes]
    actor.run_sizes = [*actor.run_sizes[1 - RUNS_KEPT :], actor.run.totals.get(STATEMENTS, 0)]
    actor.in_run = False


def _minute_of_run(actor: Actor, clock: Clock) -> float:
    return (clock.origin + actor.run.start) % HOUR / MINUTE


def _is_punctual(actor: Actor, clock: Clock) -> bool:
    return abs((_minute_of_run(actor, clock) - actor.run_minute + 30) % 60 - 30) <= 3


def _shapes_of_run(actor: Actor) -> set[str]:
    return {shape for column, shape in actor.run.totals if column == "repeats"}


def _hours(start: float, end: float) -> list[int]:
    first, last = int(max(start, end - DAY) // HOUR), int(end // HOUR)
    return [hour % 24 for hour in range(first, last + 1)]
