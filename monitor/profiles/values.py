"""The values of one kind that an account has had, and how often a new one comes."""

from bisect import bisect_right
from itertools import islice

from msgspec import Struct

from monitor.profiles.clock import DAY, WEEK, Clock

MAX_VALUES = 10_000
MAX_SEARCHED = 200
MAX_NOVELTIES = 64


class Seen(Struct, array_like=True, gc=False):
    visits: int
    first: float  # ages
    last: float  # at which the latest visit began


class ValueCounts(Struct, array_like=True, gc=False):
    values: dict[str, Seen] = {}
    novelties: list[float] = []  # the ages of the latest visits that brought a new value

    def learn(self, value: str, clock: Clock) -> None:
        age, seen = clock.age, self.values.get(value)
        if seen is None:
            if len(self.values) >= MAX_VALUES:
                self.shrink(MAX_VALUES * 3 // 4)
            self.values[value] = Seen(1, age, age)
            if not self.novelties or age - self.novelties[-1] >= clock.visit_gap:
                self.novelties.append(age)
                del self.novelties[:-MAX_NOVELTIES]
        elif age - seen.last >= clock.visit_gap:
            seen.visits += 1
            seen.last = age

    def stability(self, clock: Clock, born: float, visits: int) -> float:
        """From 0, when new values come all the time, to 1, when they never do.

        The first third of the account's life is left out, as everything was new then. So is the
        present visit, or a burst of novelty would excuse itself.
        """
        since = max(born + (clock.age - born) / 3, clock.age - 2 * WEEK)
        until = clock.age - clock.visit_gap
        earlier = bisect_right(self.novelties, since)
        novel = bisect_right(self.novelties, until, earlier) - earlier
        chance = min(1.0, (novel + 0.5) / (visits + 1))
        each_day = novel / max((clock.age - since) / DAY, 1.0)
        return (1 - chance) ** 2 / (1 + each_day / 2)

    def commonest(self, count: int, before: float) -> list[str]:
        """Common values are among the first seen, so a flood of new ones is not searched."""
        oldest = islice(self.values.items(), MAX_SEARCHED)
        earlier = {value: seen.visits for value, seen in oldest if seen.first < before}
        return sorted(earlier, key=earlier.__getitem__, reverse=True)[:count]

    def expire(self, before: float) -> None:
        self.values = {value: seen for value, seen in self.values.items() if seen.last >= before}

    def shrink(self, count: int) -> None:
        """Keep those that have recurred, and among equals the most recent."""
        ranked = sorted(self.values.items(), key=lambda it: (min(it[1].visits, 3), it[1].last))
        kept = dict(ranked[-count:])
        self.values = {value: seen for value, seen in self.values.items() if value in kept}
