"""Traffic that stops, and scheduled jobs that do not run."""

from functools import lru_cache
from math import inf

from monitor.features.aspects.look import Look
from monitor.features.finding import SILENCE, Finding
from monitor.features.habits.account import SHORTEST_LULL, Account
from monitor.features.habits.calendar import DAY, HOUR, MINUTE, hour_of, is_weekend
from monitor.features.habits.memory import Memory
from monitor.records.alert import Evidence
from monitor.text.words import span

STOPPED = 3.6
LULLS_OF_PATIENCE = 5
MIN_PATIENCE = 5 * MINUTE
MAX_PATIENCE = 55 * MINUTE  # sparser traffic pauses by chance
LONGEST_JOB_HOURS = 8  # an account with more is a service, whose quiet hours come by chance
DAYS_RUNNING = 6  # more than a working week, so that a weekend is not missed work


def note_presence(look: Look) -> bool:
    """Says whether the account had been given up as silent."""
    memory, account, calendar = look.memory, look.account, look.memory.calendar
    if account.last_active != calendar.age:
        account.attend(calendar.age)
        account.lull = 0.0  # so that its next statement is examined
        memory.everyone.attend(calendar.age)
    if look.form.trivial:  # logins and pings are not work: a hung pool still sends them
        return False
    was_stopped = account.stopped
    if account.patience_set != calendar.age:
        _set_patience(memory, account, calendar.now)
    if was_stopped or calendar.now - account.last_time >= account.lull:
        _end_pause(account, calendar.now)
    account.last_time = calendar.now
    return was_stopped


def _end_pause(account: Account, now: float) -> None:
    lulls, hour = account.lulls, int(now // HOUR)
    pause = max(now - account.last_time, 1.0)
    if not account.stopped:
        for touched in range(max(int(account.last_time // HOUR), hour - 7 * 24), hour + 1):
            slot = _slot(touched)
            if pause > lulls[slot]:
                lulls[slot] = pause
    account.stopped = False
    account.lull = max(SHORTEST_LULL, lulls[_slot(hour)])


def _set_patience(memory: Memory, account: Account, now: float) -> None:
    """Once an occasion, so that traffic which dwindles cannot stretch its own allowance."""
    hour = int(now // HOUR)
    lulls, patience = account.lulls, inf
    if account.days_active(hour) >= 2 and account.rigidity > 0.5 and not memory.partial:
        around = lulls[_slot(hour - 1)], lulls[_slot(hour)], lulls[_slot(hour + 1)]
        if all(around):
            patience = max(MIN_PATIENCE, LULLS_OF_PATIENCE * max(around))
    account.patience = patience if patience <= MAX_PATIENCE else inf
    account.patience_set = memory.calendar.age


@lru_cache(maxsize=256)
def _slot(hour: int) -> int:
    """Where an hour since the epoch is kept in `Account.lulls`."""
    return hour % 24 + 24 * is_weekend(hour // 24)


def next_deadline(memory: Memory) -> float:
    accounts = memory.accounts.values()
    return min((a.last_time + a.patience for a in accounts if not a.stopped), default=inf)


def judge_stops(memory: Memory, now: float) -> list[Finding]:
    findings = []
    for account in memory.accounts.values():
        if not account.stopped and now >= account.last_time + account.patience:
            lull = account.patience / LULLS_OF_PATIENCE
            reason = (
                f"nothing from {account.name} for {span(now - account.last_time)}"
                f" (it rarely pauses for more than {span(lull)} at this hour)"
            )
            findings += _absent(memory, account, now, lull, "has gone silent", reason)
    return findings


def judge_missed_runs(memory: Memory, now: float) -> list[Finding]:
    """Accounts that are active every day at the hour before last, and today were not."""
    findings = []
    due = (now // HOUR - 2) * HOUR
    every_day = (1 << DAYS_RUNNING) - 1
    for account in memory.accounts.values():
        if account.stopped or account.last_time >= due - 3 * HOUR or memory.partial:
            continue
        # Either of two hours, for a job that starts on the hour or has met daylight saving.
        days = _days_before(account, due) | _days_before(account, due - HOUR)
        if days & every_day == every_day and _is_job(account):
            reason = (
                f"{account.name} has run at about {hour_of(due):02}:00 UTC on each of the last"
                f" {DAYS_RUNNING} days, and was last seen {span(now - account.last_time)} ago"
            )
            findings += _absent(memory, account, now, DAY, "missed its usual run", reason)
    return findings


def _is_job(account: Account) -> bool:
    return sum(map(bool, account.hours)) <= LONGEST_JOB_HOURS and not account.exploratory


def _days_before(account: Account, time: float) -> int:
    """A bit for each earlier day on which it was active at this hour; bit 0 is the day before."""
    shift = account.day - int(time // DAY) + 1
    return account.hours[hour_of(time)] >> shift if shift >= 0 else 0


def _absent(
    memory: Memory, account: Account, now: float, usual: float, headline: str, reason: str
) -> list[Finding]:
    account.stopped = True
    if _replaced(memory, account):
        return []
    matter = f"pause at {hour_of(now):02} UTC"
    evidence = Evidence("pause", now - account.last_time, usual, "s")
    return [
        Finding("silence", account.name, matter, STOPPED, headline, reason, evidence, None, SILENCE)
    ]


def _replaced(memory: Memory, account: Account) -> bool:
    """Whether another role has lately taken up its work, as when credentials are rotated."""
    busiest = sorted(account.habits, key=lambda shape: -account.habits[shape].events)
    work = [shape for shape in busiest if account.knows("shape", shape)][:3]
    return any(
        other.last_time > account.last_time
        and work
        and all(shape in other.habits for shape in work)
        for other in memory.accounts.values()
    )
