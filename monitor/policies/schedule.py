"""Hours that recur every week, for silences and policies."""

from datetime import time, timedelta
from zoneinfo import ZoneInfo

from msgspec import Struct

from monitor.records.errors import TxmonError
from monitor.text.times import parse_zone
from monitor.text.words import utc

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY_GROUPS = {"day": "mon-sun", "weekday": "mon-fri", "weekend": "sat-sun"}


class WeeklyWindow(Struct, frozen=True):
    """The same hours on some days of every week. It may run past midnight."""

    weekdays: tuple[int, ...]  # on which it opens; Monday is 0
    opens: time
    closes: time
    zone: str

    def contains(self, moment: float) -> bool:
        local = utc(moment).astimezone(ZoneInfo(self.zone))
        if self.opens < self.closes:
            return local.weekday() in self.weekdays and self.opens <= local.time() < self.closes
        if local.time() >= self.opens:
            return local.weekday() in self.weekdays
        yesterday = local - timedelta(days=1)
        return yesterday.weekday() in self.weekdays and local.time() < self.closes

    def __str__(self) -> str:
        days = ",".join(_DAYS[day] for day in self.weekdays)
        return f"every {days} {self.opens:%H:%M}-{self.closes:%H:%M} {self.zone}"


def parse_window(days: str | None, hours: str | None, zone: str) -> WeeklyWindow:
    """From text such as "mon-wed,fri" and "22:00-02:00". None is every day, or the whole day."""
    opens, closes = _parse_hours(hours or "0:00-0:00")
    return WeeklyWindow(_parse_days(days or "day"), opens, closes, parse_zone(zone).key)


def _parse_days(text: str) -> tuple[int, ...]:
    weekdays: set[int] = set()
    try:
        for stretch in _DAY_GROUPS.get(text.lower().removesuffix("s"), text.lower()).split(","):
            ends = [_DAYS.index(day.strip()[:3]) for day in stretch.split("-")]
            weekdays.update((ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1))
    except ValueError:
        raise TxmonError(f"{text!r} names no days. Try day, weekday, sun or mon-wed,fri.") from None
    return tuple(sorted(weekdays))


def _parse_hours(text: str) -> tuple[time, time]:
    try:
        opens, closes = (
            time.fromisoformat(end.strip().zfill(5)).replace(tzinfo=None)
            for end in text.replace("24:00", "00:00").split("-")
        )
    except ValueError:
        raise TxmonError(f"{text!r} is no range of hours. Write it as 22:00-02:00.") from None
    return opens, closes
