"""A shape that has got slower, one statement that ran away, or many that piled up."""

from collections.abc import Iterator
from math import exp, inf, log10

from monitor.features.aspects.look import Look
from monitor.features.finding import PERFORMANCE, Finding, tempered
from monitor.features.habits.account import SAMPLES_NEEDED, Habit
from monitor.features.habits.calendar import HOUR, MINUTE
from monitor.features.habits.gauges import Flow
from monitor.records.alert import Evidence
from monitor.text.words import figure, round_up, span

SLOW_RUN = 4.5
STALL_MS = 1000.0
CROWD = 5  # stalls in a minute


def judge_duration(look: Look, habit: Habit, count: int) -> list[Finding]:
    """`count` is the number of events that this one stands for; the others were not slow."""
    duration = look.event.duration_ms
    findings: list[Finding] = []
    if duration is None:
        return findings
    if habit.slow_run or duration > habit.slow:
        findings += _slowdown(look, habit, duration, count)
    if duration >= STALL_MS:
        findings += _runaway(look, habit, duration)
    if (duration > STALL_MS and duration > habit.slow) or look.memory.partial:
        findings += _pile_up(look, duration)
    return findings


def learn_duration(look: Look, habit: Habit, sampled: bool) -> None:
    """Only a `sampled` event, examined in its turn and not for being slow, shows the typical."""
    memory, duration = look.memory, look.event.duration_ms
    if duration is None:
        return
    memory.note_duration(duration)
    if duration >= STALL_MS or memory.partial:
        habit.longest.note(duration, memory.calendar)
        look.account.peak("duration").note(duration, memory.calendar)
        for flow in (*memory.waiting, *memory.stalls):
            flow.peak.note(flow.level, memory.calendar)
    # A slow run is left to show itself before it is learned as the new normal.
    if sampled and (habit.slow_run < 2.0 or look.event.time - habit.slow_since > HOUR):
        typical = habit.duration
        typical.note(duration)
        if typical.samples >= SAMPLES_NEEDED:
            margin = exp(2.5 * typical.spread)
            habit.slow = typical.value * (margin if margin > 4.0 else 4.0) + 1.0


def _slowdown(look: Look, habit: Habit, duration: float, count: int) -> Iterator[Finding]:
    """One slow execution is a lock wait. Nearly all of them, for minutes, is a changed plan."""
    is_slow = duration > habit.slow
    habit.slow_run *= 0.5 ** (count - is_slow)
    if habit.slow_run < 0.9:
        habit.slow_run, habit.slow_since, habit.slow_duration = 0.0, look.event.time, duration
    if not is_slow:
        return
    habit.slow_run = min(habit.slow_run + 1, 32)
    habit.slow_duration *= (duration / habit.slow_duration) ** (1 / habit.slow_run)
    now, usual = habit.slow_duration, habit.duration.value
    lasted, is_stalled = look.event.time - habit.slow_since, now >= STALL_MS
    if habit.slow_run < SLOW_RUN or lasted < (20 if is_stalled else 2 * MINUTE):
        return
    persistence = 1.0 if is_stalled else min(1.0, 0.65 + lasted / HOUR)  # cold caches warm up
    yield Finding(
        "duration",
        look.account.name,
        f"milliseconds for {look.form.key}",
        tempered((0.8 + 2.2 * log10(now / usual)) * persistence),
        f"has a statement that got {figure(now / usual)} times slower",
        f"takes {span(now / 1000)} (usually {span(usual / 1000)}), and has for {span(lasted)}",
        Evidence("duration", now, usual, "ms"),
        now,
        PERFORMANCE,
    )


def _runaway(look: Look, habit: Habit, duration: float) -> Iterator[Finding]:
    account, is_known = look.account, habit.slow < inf
    longest = (habit.longest if is_known else account.peak("duration")).usual(look.memory.calendar)
    limit = max(longest, habit.slow if is_known else 0.0, 300.0)
    if duration < 5 * limit or not account.rigidity:
        return
    # Seconds are a hiccup, and minutes a problem.
    strength = min(1.5 * log10(duration / limit), 0.6 + 1.2 * log10(duration / 1000), 4.0)
    usual = habit.duration.value if is_known else round_up(limit)
    typical = span(usual / 1000) if is_known else f"under {span(usual / 1000)}"
    yield Finding(
        "duration",
        account.name,
        f"milliseconds once for {look.form.key}",
        strength * account.rigidity,
        f"ran a statement for {span(duration / 1000)}",
        f"took {span(duration / 1000)} (usually {typical})",
        Evidence("duration", duration, usual, "ms"),
        duration,
        PERFORMANCE,
    )


def _pile_up(look: Look, duration: float) -> Iterator[Finding]:
    """Many statements stalled at once, by their number and the seconds lost between them."""
    memory, now = look.memory, look.event.time
    stalls = [flow.add(1, now) for flow in memory.stalls]
    for flow in memory.waiting:
        # Capped, so that one long statement cannot pass for a crowd.
        flow.add(min(duration / 1000, MINUTE), now)
    if stalls[0] < CROWD:
        return
    for flow, least in zip(memory.waiting, (10.0, 60.0), strict=True):
        yield from _excess(look, flow, least, "seconds in slow statements")
    if memory.partial:  # here even the slightly slow show, by their number
        for flow, least in zip(memory.stalls, (10.0, 60.0), strict=True):
            yield from _excess(look, flow, least, "slow statements")


def _excess(look: Look, flow: Flow, least: float, what: str) -> Iterator[Finding]:
    usual = max(flow.peak.usual(look.memory.calendar), least)
    if flow.level > usual:
        unit = f"{what} {flow.each}"
        weight = 4 if flow.span == MINUTE else 5  # short bursts are common
        yield Finding(
            "duration",
            "the server",
            unit,
            tempered(weight * log10(flow.level / usual)),
            "has statements piling up",
            f"{figure(flow.level)} {unit} (usually under {figure(usual)})",
            Evidence("pile-up", flow.level, usual, unit),
            flow.level,
            PERFORMANCE,
        )
