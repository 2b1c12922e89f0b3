"""Running summaries of amounts: how high they get, how fast they come, where they usually lie."""

from math import copysign, exp, expm1, log

from msgspec import Struct, field

from monitor.features.habits.calendar import HOUR, MINUTE, Calendar, on_schedule

PERIODS_KEPT = 16


class Peak(Struct, array_like=True, gc=False):
    """The usual high-water mark. The current period is left out, so a rise cannot hide itself."""

    period: int = 0
    rising: float = 0.0  # the current period's highest
    rising_at: float = 0.0
    past: list[tuple[float, float]] = []  # (highest, when) of each period
    highest: float = 0.0
    highest_at: float = 0.0
    repeated: float = 0.0  # reached in at least two periods

    def note(self, amount: float, calendar: Calendar) -> None:
        if self.period != calendar.period:
            self._settle(calendar.period)
        if amount > self.rising:
            self.rising, self.rising_at = amount, calendar.now

    def usual(self, calendar: Calendar) -> float:
        """0 until a period has ended. A record set only once holds only at its time of day."""
        if self.period != calendar.period:
            self._settle(calendar.period)
        if self.highest > 1.5 * self.repeated and on_schedule(
            self.highest_at, calendar.now, 2 * HOUR
        ):
            return self.highest
        return self.repeated

    def _settle(self, period: int) -> None:
        if self.rising:
            self.past.append((self.rising, self.rising_at))
            del self.past[:-PERIODS_KEPT]
            ranked = sorted(self.past)
            self.highest, self.highest_at = ranked[-1]
            self.repeated = ranked[-2][0] if len(ranked) >= 5 else self.highest
        self.period, self.rising = period, 0.0


class Flow(Struct, array_like=True, gc=False):
    """A sum that leaks: about how much came in the last `span` seconds."""

    span: float
    level: float = 0.0
    at: float = 0.0
    peak: Peak = field(default_factory=Peak)

    @property
    def each(self) -> str:
        return "a minute" if self.span == MINUTE else "an hour"

    def add(self, amount: float, now: float, spread: bool = False) -> float:
        """With `spread`, the amount came evenly since the last call, and not all now."""
        spans = (now - self.at) / self.span
        if spans > 0.0:
            self.level *= exp(-spans)
            if spread:
                amount *= -expm1(-spans) / spans
        self.level += amount
        self.at = now
        return self.level


def minute_and_hour() -> tuple[Flow, Flow]:
    return Flow(MINUTE), Flow(HOUR)


class Typical(Struct, array_like=True, gc=False):
    """The centre and spread of a heavy-tailed amount, on a log scale."""

    samples: int = 0
    centre: float = 0.0
    spread: float = 0.0

    def note(self, amount: float) -> None:
        self.samples += 1
        step = 1 / self.samples if self.samples < 200 else 1 / 200
        deviation = log(1e-3 if amount < 1e-3 else amount) - self.centre
        limit = 1.0 + 3.0 * self.spread
        if abs(deviation) > limit and self.samples > 8:  # enough to know a freak when it comes
            deviation = copysign(limit, deviation)
        self.centre += step * deviation
        if self.samples > 1:
            self.spread += step * (abs(deviation) - self.spread)

    @property
    def value(self) -> float:
        return exp(self.centre)
