"""How fast a shape, or an account, is going. A rise that the rest share is not its own."""

from math import log10

from msgspec.structs import replace

from monitor.features.aspects.look import Look
from monitor.features.finding import FAINT, INFO, PERFORMANCE, Finding, tempered
from monitor.features.habits.account import Habit
from monitor.features.habits.calendar import DAY, Calendar
from monitor.features.habits.gauges import Flow
from monitor.records.alert import Evidence
from monitor.text.words import figure

MIN_EXCESS = 30  # events; fewer come by chance
MIN_LOGINS = 60  # a pool that reconnects opens this many
MIN_EXCESS_ROWS = 20_000
ROWS_IN_FULL = MIN_EXCESS_ROWS / 10  # a statement adds at least this many, if it has them
# Strength for each tenfold rise, over a minute and over an hour. Short bursts are common.
SHAPE_WEIGHTS = (3.5, 5.0)
ACCOUNT_WEIGHTS = (2.5, 3.2)


def add_to_pace(look: Look, habit: Habit, count: int) -> bool:
    """Add events to the running rates, and say whether the shape's is up.

    A rise in the account's totals is told, and learned, by the shapes that make it.
    """
    memory, account = look.memory, look.account
    now, events = memory.calendar.now, float(count)
    minute, hour = habit.pace
    before = hour.level
    minute.add(events, now, count > 1)
    hour.add(events, now, count > 1)
    for flow in account.pace + memory.everyone.pace:
        flow.add(events, now)
    rows: float = account.unexamined_rows + (look.event.rows or 0)
    account.unexamined_rows = 0
    if rows > 0:
        # Volume is about many statements. One large one is a finding of its own.
        if rows > ROWS_IN_FULL:
            rows = min(rows, count * max(account.volume.peak.repeated / 2, ROWS_IN_FULL))
        account.volume.add(rows, now)
    return _is_up(minute, 1.0) or (_is_up(hour, 1.0) and hour.level > 0.9 * before)


def judge_pace(look: Look, habit: Habit) -> list[Finding]:
    """For a shape whose rate is up."""
    memory, account, age = look.memory, look.account, look.memory.calendar.age
    # A newcomer's rate is still finding its level.
    if age - account.born < min(DAY, age / 2) or memory.partial:
        return []
    is_established = age - habit.born >= min(3 * DAY, age / 2)
    findings = []
    for index, server in enumerate(memory.everyone.pace):
        own, whole = habit.pace[index], account.pace[index]
        if is_established and _is_up(own, MIN_EXCESS):
            findings.append(_shape(look, own, _general(look, habit, index), SHAPE_WEIGHTS[index]))
        if _is_up(whole, MIN_EXCESS):
            others = _rise(server, whole, memory.calendar)
            findings.append(_account(look, whole, others, ACCOUNT_WEIGHTS[index]))
    if look.event.rows and _is_up(account.volume, MIN_EXCESS_ROWS):
        weight = (2.0 + 2.0 * account.rigidity) * memory.ripeness**2
        words = "rows", "goes through rows"
        findings.append(_finding(look, account.volume, _general(look, habit, 1), weight, *words))
    return list(filter(None, findings))


def learn_pace(look: Look, habit: Habit, is_up: bool) -> None:
    calendar, account = look.memory.calendar, look.account
    period = calendar.period
    for flow in habit.pace + account.pace + look.memory.everyone.pace + (account.volume,):
        peak = flow.peak
        is_news = flow.level > peak.rising or peak.period != period
        if is_news and (is_up or not peak.repeated or not _is_up(flow, 1.0)):
            peak.note(flow.level, calendar)


def _general(look: Look, habit: Habit, index: int) -> float:
    """How much of a rise the account's other shapes, or the other accounts, share."""
    calendar, whole = look.memory.calendar, look.account.pace[index]
    server, own = look.memory.everyone.pace[index], habit.pace[index]
    return max(_rise(whole, own, calendar), _rise(server, whole, calendar))


def _shape(look: Look, flow: Flow, general: float, weight: float) -> Finding | None:
    if look.form.key == "login":
        is_rollout = look.memory.is_deploying(look.account)
        if flow.level < MIN_LOGINS * (4 if is_rollout else 1):
            return None
        finding = _finding(look, flow, general, weight, "logins", "is connecting")
        return finding and replace(finding, causes=PERFORMANCE)  # it ends in refusals for all
    if look.form.trivial:
        return None
    what = f"runs of {look.form.key}"
    return _finding(look, flow, general, weight, what, "repeats one statement", "times")


def _account(look: Look, flow: Flow, general: float, weight: float) -> Finding | None:
    finding = _finding(look, flow, general, weight, "statements", "is running")
    if finding and look.memory.calendar.age < DAY:
        finding.strength *= 0.45  # the first morning is a rise on the first night
    elif finding and look.account.rigidity < 0.5:
        finding.strength *= 0.6  # a person at work
    elif finding and general > 1.5:  # a busy day: worth a word, no more
        finding.strength = max(finding.strength, INFO + 0.1)
    return finding


def _finding(
    look: Look, flow: Flow, general: float, weight: float, what: str, doing: str, unit: str = ""
) -> Finding | None:
    usual = flow.peak.usual(look.memory.calendar)
    if not usual or flow.level < 2 * usual:
        return None
    strength = tempered(weight * log10(flow.level / (usual * general)))
    if strength < FAINT / 2:
        return None
    unit = f"{unit or what} {flow.each}"
    return Finding(
        "rate",
        look.account.name,
        f"{what} {flow.each}",
        strength,
        f"{doing} at {figure(flow.level / usual)} times its highest usual rate",
        f"{figure(flow.level)} {unit} (usually at most {figure(usual)})",
        Evidence("rate", flow.level, usual, unit),
        flow.level,
    )


def _is_up(flow: Flow, margin: float) -> bool:
    return flow.level > 2.0 * flow.peak.repeated + margin


def _rise(whole: Flow, part: Flow, calendar: Calendar) -> float:
    """How far everything but the part stands above its own usual peak; at least 1."""
    usual = whole.peak.usual(calendar)
    if not usual:
        return 1.0
    rest_usual = max(usual - part.peak.usual(calendar), usual / 4)
    return max(1.0, (whole.level - part.level) / rest_usual)
