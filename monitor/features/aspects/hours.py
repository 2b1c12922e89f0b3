"""When an account works."""

from collections.abc import Iterator
from functools import cache, reduce
from operator import or_

from monitor.features.finding import Finding
from monitor.features.habits.account import DAYS_KEPT, Account
from monitor.features.habits.calendar import DAY, hour_of, is_weekend
from monitor.records.alert import Evidence

ODD_HOUR = 2.4
# By the distance to its nearest usual hour. One hour is nothing, which covers daylight saving.
_HOURS_AWAY = (0.0, 0.0, 0.5, 0.8, 1.0)


def judge_time(account: Account, time: float) -> list[Finding]:
    hour, day = hour_of(time), int(time // DAY)
    findings: list[Finding] = []
    if not (account.days_active(hour) or account.days_around(hour)):
        findings += _odd_hour(account, time)
    if is_weekend(day):
        findings += _odd_weekend(account, day)
    return findings


def _earlier_days(account: Account) -> int:
    """A bit for each day on which it was active, with yesterday as bit 0."""
    return reduce(or_, account.hours) >> 1


def _odd_hour(account: Account, time: float) -> Iterator[Finding]:
    hour, days = hour_of(time), _earlier_days(account).bit_count()
    if days < 2:
        return
    usual = [h for h in range(24) if account.days_active(h)]
    away = min(min((h - hour) % 24, (hour - h) % 24) for h in usual)
    # Good-Turing again: hours that it kept only once promise more of the kind.
    lone = sum(account.days_around(h) == 1 for h in usual)
    regularity = (1 - lone / sum(map(account.days_active, usual))) ** 2
    longest_rest = max((b - a - 1) % 24 for a, b in zip(usual, usual[1:] + usual[:1], strict=True))
    regularity *= min(1.0, max(0.0, (longest_rest - 5) / 3))  # some work comes round the clock
    hours = _stretches(usual)
    yield Finding(
        "hour",
        account.name,
        f"hour {hour:02} UTC",
        ODD_HOUR * _HOURS_AWAY[min(away, 4)] * regularity * days / (days + 0.5),
        "was active at an unusual hour",
        f"at {hour:02}:{int(time % 3600 // 60):02} UTC (usually {hours})",
        Evidence("time of day", f"{hour:02}:00 UTC", hours),
    )


def _odd_weekend(account: Account, today: int) -> Iterator[Finding]:
    days = _earlier_days(account)
    known_for_a_week = days >> 7 and days.bit_count() >= 5
    if known_for_a_week and not days & _weekends_before(today % 7):
        yield Finding(
            "hour",
            account.name,
            "weekends",
            ODD_HOUR / 2,
            "was active at the weekend",
            f"on a Saturday or Sunday, UTC (its {days.bit_count()} earlier days were all weekdays)",
            Evidence("day", "weekend", "weekdays"),
        )


@cache
def _weekends_before(day: int) -> int:
    """A bit for each Saturday and Sunday, with the day before this one as bit 0."""
    return sum(1 << back for back in range(DAYS_KEPT) if is_weekend(day - 1 - back))


def _stretches(hours: list[int]) -> str:
    """[8, 9, 10, 14] is "08-11, 14-15 UTC"."""
    starts = [hour for hour in hours if hour - 1 not in hours]
    ends = [hour + 1 for hour in hours if hour + 1 not in hours]
    return ", ".join(f"{a:02}-{b:02}" for a, b in zip(starts, ends, strict=True)) + " UTC"
