"""Copies a detector's state into the records that people see."""

from collections import Counter
from heapq import nlargest

from monitor.detector.journal import Journal
from monitor.features.finding import DIMENSIONS
from monitor.features.habits.account import Account
from monitor.features.habits.calendar import DAY
from monitor.features.habits.memory import WARM_UP_EVENTS, WARM_UP_SECONDS, Memory
from monitor.incidents.desk import Files
from monitor.records.summary import AccountSummary, Aspect, Cell, ModelSummary, Progress
from monitor.text.words import span

MAX_ACCOUNTS = 200
MAX_VALUES = 12
# How much log each aspect needs, and whether a log of slow statements alone can show it.
_ASPECTS = (
    ("statements and origins", 0.0, True),
    ("rows and durations", 0.0, True),
    ("rates", 60.0, False),
    ("time of day", 2 * DAY, False),
    ("stopped traffic", 2 * DAY, False),
    ("missed jobs", 6 * DAY, False),
)


def progress_of(
    server: str,
    memory: Memory,
    journal: Journal,
    files: Files,
    cells: int,
    wrong_times: int,
    last_time: float | None,
) -> Progress:
    routine, *surprising = journal.score_counts
    return Progress(
        server=server,
        events=memory.events,
        first_time=journal.first_time,
        last_time=last_time,
        aspects=tuple(_aspect(memory, *aspect) for aspect in _ASPECTS),
        accounts=len(memory.accounts),
        cells=cells,
        refits=journal.refits,
        refitted_at=journal.refitted_at,
        score_counts=(max(routine, memory.events - sum(surprising)), *surprising),
        score_sum=journal.score_sum,
        open_incidents=dict(Counter(c.told for c in files.cases.values() if c.sent and c.told)),
        suppressed=dict(files.suppressed),
        wrong_times=wrong_times,
        partial=memory.partial,
    )


def portrait_of(
    progress: Progress, memory: Memory, journal: Journal, cells: tuple[Cell, ...]
) -> ModelSummary:
    calendar = memory.calendar
    busiest = nlargest(MAX_ACCOUNTS, memory.accounts.values(), key=lambda a: a.events)
    current = [journal.current(calendar.opened, calendar.closes, memory.events)]
    return ModelSummary(
        progress=progress,
        habits=tuple(map(_habits, busiest)),
        timeline=tuple(journal.timeline + current * bool(calendar.occasion)),
        dimensions=DIMENSIONS,
        cells=cells,
        oddities=tuple(sorted(journal.oddities.values(), key=lambda oddity: -oddity.score)),
    )


def _aspect(memory: Memory, name: str, needed: float, in_partial_log: bool) -> Aspect:
    calendar = memory.calendar
    if memory.partial and not in_partial_log:
        return Aspect(name, 0.0, "a log of all statements, not only the slow ones")
    if calendar.age < needed:
        return Aspect(name, calendar.age / needed, f"{span(needed - calendar.age)} more of log")
    if memory.warm:
        return Aspect(name, 1.0, "")
    if memory.events < WARM_UP_EVENTS:
        missing = WARM_UP_EVENTS - memory.events
        return Aspect(name, memory.events / WARM_UP_EVENTS, f"{missing} more events")
    return Aspect(name, calendar.age / WARM_UP_SECONDS, "a few more seconds of activity")


def _habits(account: Account) -> AccountSummary:
    def weights(aspect: str) -> dict[str, float]:
        usual = account.usual(aspect, MAX_VALUES)
        return {value: account.known[aspect].values[value].occasions for value in usual}

    runs = dict.fromkeys(account.usual("shape", MAX_VALUES), 1)
    runs |= {s: habit.events for s, habit in account.habits.items() if account.knows("shape", s)}
    return AccountSummary(
        account=account.name,
        events=account.events,
        first_time=account.first_time,
        last_time=account.last_time,
        exploratory=account.exploratory,
        hours=tuple(float(days.bit_count()) for days in account.hours),
        networks=weights("network"),
        applications=weights("application"),
        tables=weights("table"),
        shapes=dict(nlargest(MAX_VALUES, runs.items(), key=lambda run: run[1])),
    )
