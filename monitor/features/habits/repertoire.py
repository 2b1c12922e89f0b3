"""The values that one aspect of an account has taken, and how likely a new one is."""

from itertools import islice

from msgspec import Struct

from monitor.features.habits.calendar import DAY

MAX_VALUES = 10_000
SEEN_ONCE = 0.35  # how strange a value still is on its second occasion


class Seen(Struct, array_like=True, gc=False):
    occasions: int
    first: float  # ages, as the calendar counts them
    last: float


class Repertoire(Struct, array_like=True, gc=False):
    born: float
    values: dict[str, Seen] = {}
    # `closedness` as it stood when this occasion began, so that a burst of novelty cannot
    # excuse itself.
    closed: float = 0.0
    closed_at: float = -1.0

    def learn(self, value: str, age: float) -> None:
        seen = self.values.get(value)
        if seen is None:
            if len(self.values) >= MAX_VALUES:
                self.shrink(MAX_VALUES * 3 // 4)
            self.values[value] = Seen(1, age, age)
        elif seen.last != age:
            seen.occasions += 1
            seen.last = age

    def strangeness(self, value: str, age: float, hindsight: bool = False) -> float:
        """1 for a value that no earlier occasion had, and 0 for one that several had.

        In hindsight the occasion being judged is itself among those counted, and it may have
        run over into the next.
        """
        seen = self.values.get(value)
        if seen is None or seen.first == age:
            return 1.0
        if hindsight:
            return float(seen.occasions <= 2 and seen.last - seen.first < DAY / 8)
        return SEEN_ONCE if seen.occasions - (seen.last == age) == 1 else 0.0

    def closedness(self, age: float, occasions: int) -> float:
        """From 0, when new values turn up all the time, to 1, when they never do.

        Good and Turing estimate the chance of novelty by the share of values seen only once.
        Values that arrived late and stayed count too, since deploys bring those.
        """
        if self.closed_at != age:
            settled = self.born + (age - self.born) / 3
            novel = len(
                {
                    seen.first
                    for seen in self.values.values()
                    if seen.first != age and (seen.occasions == 1 or seen.first > settled)
                }
            )
            chance = min(1.0, (novel + 0.5) / (occasions + 1))
            each_day = novel / max((age - self.born) / DAY, 1.0)
            self.closed = (1 - chance) ** 3 / (1 + each_day / 4)
            self.closed_at = age
        return self.closed

    def commonest(self, count: int, before: float) -> list[str]:
        """Among the earliest values, which is where the common ones are."""
        earliest = islice(self.values.items(), 100)
        occasions = {value: seen.occasions for value, seen in earliest if seen.first < before}
        return sorted(occasions, key=occasions.__getitem__, reverse=True)[:count]

    def expire(self, before: float) -> None:
        self.values = {value: seen for value, seen in self.values.items() if seen.last >= before}

    def shrink(self, count: int) -> None:
        """Keep the most familiar values, and among equals the most recent."""
        ranked = sorted(self.values.items(), key=_standing, reverse=True)
        self.values = dict(ranked[:count])


def _standing(item: tuple[str, Seen]) -> tuple[int, float]:
    _, seen = item
    return (seen.occasions if seen.occasions < 3 else 3), seen.last
