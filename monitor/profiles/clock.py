"""The time of one server's log."""

from msgspec import Struct

MINUTE = 60.0
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY


class Clock(Struct, gc=False):
    """`age` is the time watched. Unlike log time it never jumps, so timers and habits use it."""

    now: float = 0.0  # log time
    origin: float = 0.0  # the log time at which age was 0. A jump moves it
    hours_trusted_from: float = 0.0  # an age: after a jump, the time of day may be another
    # Sightings closer than this count as one visit, so that a burst cannot make itself normal.
    visit_gap: float = 5.0
    age: float = 0.0  # `now - origin`, kept as a field because scoring reads it all the time

    def __post_init__(self) -> None:
        self.age = self.now - self.origin

    @property
    def trusts_hours(self) -> bool:
        return self.age >= self.hours_trusted_from

    @property
    def rest_of_visit(self) -> float:
        """Seconds until an account that goes on working must be noted again."""
        return min(self.visit_gap, HOUR - self.now % HOUR)

    def widen_visit_gap(self) -> None:
        """It grows with age, which lets a server watched for a minute have a minute's habits."""
        self.visit_gap = min(max(self.age / 20, self.visit_gap), HOUR)

    def advance(self, time: float) -> None:
        """An earlier time changes nothing."""
        if time > self.now:
            self.now, self.age = time, time - self.origin

    def jump(self, time: float) -> None:
        """Go to another log time without growing older."""
        self.origin += time - self.now
        self.now, self.age = time, time - self.origin


def hour_of(time: float) -> int:
    return int(time % DAY // HOUR)


def on_schedule(earlier: float, now: float, tolerance: float) -> bool:
    """Whether a daily, weekday, weekly or monthly job could have run at both moments."""
    days = round((now - earlier) / DAY)
    off = abs(now - earlier - days * DAY)
    is_daylight_saving = abs(off - HOUR) <= tolerance / 4
    is_period = 1 <= days <= 3 or 28 <= days <= 31 or (days > 0 and days % 7 == 0)
    return is_period and (off <= tolerance or is_daylight_saving)
