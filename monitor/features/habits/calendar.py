"""How a model tells time.

Familiarity is counted in *occasions* and peaks are kept by *period*, never by event, so a burst
cannot make itself normal. Both start short and grow with the model's age: a server watched for
a minute has a minute's worth of habits, and one watched for a month has a month's.
"""

from msgspec import Struct

MINUTE = 60.0
HOUR = 3600.0
DAY = 24 * HOUR
WEEK = 7 * DAY

SHORTEST_OCCASION = 5.0


class Calendar(Struct, gc=False):
    now: float = 0.0  # the event being examined
    # Seconds watched before this occasion, which it also names. Unlike event time, age never
    # jumps or runs backwards.
    age: float = 0.0
    occasion: int = 0
    opened: float = 0.0
    closes: float = float("-inf")
    period: int = 0
    period_ends: float = 0.0  # an age

    def turn(self, now: float) -> None:
        """Open the occasion that begins with an event at `now`."""
        if self.occasion:
            self.age += min(max(now - self.opened, 1.0), 24 * self._length())
        self.occasion += 1
        self.opened = now
        self.closes = min(now + self._length(), (now // HOUR + 1) * HOUR)
        if self.age >= self.period_ends:
            self.period += 1
            self.period_ends = self.age + min(max(self.age / 4, 2 * SHORTEST_OCCASION), DAY)

    def restart(self, now: float) -> None:
        """End the occasion without counting the jump to `now` as time watched."""
        self.opened, self.closes = now - self._length(), now

    def _length(self) -> float:
        return min(max(self.age / 20, SHORTEST_OCCASION), HOUR)


def hour_of(time: float) -> int:
    return int(time % DAY // HOUR)


def is_weekend(day: int) -> bool:
    """For a day since the epoch, which began on a Thursday."""
    return day % 7 in (2, 3)


def on_schedule(earlier: float, now: float, tolerance: float) -> bool:
    """Whether a daily, weekday or weekly job could have run at both moments."""
    days = round((now - earlier) / DAY)
    off = abs(now - earlier - days * DAY)
    daylight_saving = abs(off - HOUR) <= tolerance / 4
    return days > 0 and (days <= 3 or days % 7 == 0) and (off <= tolerance or daylight_saving)
