"""The most that is usual for an amount."""

from msgspec import Struct

from monitor.profiles.clock import HOUR, on_schedule

FADING = 0.97  # each day, so that a record halves in about three weeks
SINGLE_DAY = 0.3  # the share of a record that counts when no other day came near it


class Peak(Struct, array_like=True, gc=False):
    """What was reached on two days is usual. Today is left out, so a rise cannot hide itself.

    A record set on one day holds in full only at its time of day. So one incident does not raise
    the bar, and a weekly job does not trip it.
    """

    usual: float = 0.0
    today: float = 0.0
    today_at: float = 0.0  # log times
    highest: float = 0.0
    highest_at: float = 0.0
    second: float = 0.0
    typical: float = 0.0  # only shown to people

    def note(self, amount: float, time: float, is_young: bool = False) -> None:
        """A young account has too few days to compare, so all that it has done is usual."""
        if amount > self.today:
            self.today, self.today_at = amount, time
            if is_young and amount > self.usual:
                self.usual = amount

    def end_day(self, is_young: bool = False) -> None:
        self.highest *= FADING
        self.second *= FADING
        if self.today > self.highest:
            self.second, self.highest, self.highest_at = self.highest, self.today, self.today_at
        elif self.today > self.second:
            self.second = self.today
        self.today = 0.0
        self.usual = self.highest if is_young else max(self.second, SINGLE_DAY * self.highest)

    @property
    def most(self) -> float:
        return max(self.highest, self.usual)

    def usual_at(self, time: float) -> float:
        return self.most if on_schedule(self.highest_at, time, 2 * HOUR) else self.usual
