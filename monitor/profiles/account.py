"""What is known of one account."""

from math import inf

from msgspec import Struct

from monitor.profiles.clock import DAY, HOUR, Clock
from monitor.profiles.names import table_name
from monitor.profiles.values import Seen, ValueCounts

MIGRATION_SECONDS = HOUR / 2
RUNS_PER_NOVELTY = 8  # a person runs at least one statement in so many only once


class AccountProfile(Struct, gc=False):
    """A database role or, in a change stream, a table."""

    name: str
    born: float  # an age
    first_time: float
    visits: int = 0  # stretches of activity, each at most `Clock.visit_gap` long
    last_visit: float = -inf  # an age
    longest_absence: float = 0.0
    statements: int = 0  # those that do something: no BEGIN, no ping
    known: dict[str, ValueCounts] = {}  # by kind: "network", "table", "shape", ...
    single_use: set[str] = set()  # the statements that it has run only once
    # Shapes known from a model that saw less of their SQL. The next run of each is only learned.
    unanalysed: set[str] = set()
    peers: list[str] = []  # accounts that do like work
    deployed_at: float = -inf  # the age at which it last changed the schema in a new way

    @property
    def repetitiveness(self) -> float:
        """1 for an application, which repeats its statements, and 0 for a person, who does not."""
        if self.statements <= 4 * len(self.single_use):
            return 0.0
        return (1 - 4 * len(self.single_use) / self.statements) * min(1.0, self.statements / 40)

    @property
    def is_application(self) -> bool:
        return self.statements >= 500 and self.repetitiveness > 0.5

    @property
    def improvisation(self) -> float:
        """From 0 to 1, by the share of its statements that it runs only once."""
        return min(1.0, RUNS_PER_NOVELTY * len(self.single_use) / max(self.statements, 1))

    @property
    def is_person(self) -> bool:
        """Whether its improvisation is 1."""
        return bool(self.single_use) and RUNS_PER_NOVELTY * len(self.single_use) >= self.statements

    def is_newcomer(self, clock: Clock) -> bool:
        known_for = clock.age - self.born
        return known_for <= DAY and known_for <= clock.age / 2

    def is_migrating(self, clock: Clock) -> bool:
        return clock.age - self.deployed_at < MIGRATION_SECONDS

    def has_altered(self, table: str | None, clock: Clock) -> bool:
        """Whether it has changed the table's definition in the last hours."""
        altered = self.seen("altered", table_name(table or ""))
        return altered is not None and clock.age - altered.last < 2 * HOUR

    def backdate(self, shape: str, clock: Clock) -> None:
        """What has just been learned from a shape is as old as the shape."""
        if earlier := self.seen("shape", shape):
            for counts in filter(None, map(self.known.get, ("risk", "table", "stem"))):
                for seen in counts.values.values():
                    if seen.first == clock.age:
                        seen.visits, seen.first = earlier.visits, earlier.first
                counts.novelties = [age for age in counts.novelties if age != clock.age]

    def note_visit(self, clock: Clock) -> None:
        if (absence := clock.age - self.last_visit) >= clock.visit_gap:
            if self.visits:
                self.longest_absence = max(self.longest_absence, absence)
            self.visits += 1
            self.last_visit = clock.age

    def learn(self, kind: str, value: str, clock: Clock) -> None:
        counts = self.known.get(kind)
        if counts is None:
            counts = self.known[kind] = ValueCounts()
        counts.learn(value, clock)

    def seen(self, kind: str, value: str) -> Seen | None:
        counts = self.known.get(kind)
        return counts.values.get(value) if counts else None

    def knows(self, kind: str, value: str, clock: Clock) -> bool:
        """Whether it had the value before the present visit."""
        seen = self.seen(kind, value)
        return seen is not None and clock.age - seen.first >= clock.visit_gap

    def has_habit(self, kind: str, value: str, clock: Clock) -> bool:
        """Whether the value has come back after its first day, which one incident would not."""
        seen = self.seen(kind, value)
        return seen is not None and seen.last - seen.first > min(12 * HOUR, clock.age / 4)

    def stability(self, kind: str, clock: Clock) -> float:
        counts = self.known.get(kind) or ValueCounts()
        return counts.stability(clock, self.born, self.visits)

    def commonest(self, kind: str, count: int, clock: Clock) -> list[str]:
        counts = self.known.get(kind)
        return counts.commonest(count, clock.age - clock.visit_gap) if counts else []
