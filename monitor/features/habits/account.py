"""What is remembered of one account."""

from math import inf

from msgspec import Struct, field

from monitor.features.form import Form
from monitor.features.habits.calendar import HOUR, MINUTE
from monitor.features.habits.gauges import Flow, Peak, Typical, minute_and_hour
from monitor.features.habits.repertoire import Repertoire, Seen

DAYS_KEPT = 35
SAMPLES_NEEDED = 8  # events, before anything is typical of a shape
SHORTEST_LULL = MINUTE


class Habit(Struct, array_like=True, gc=False):
    """One account's use of one shape."""

    born: float
    events: int = 0
    # The next `credit` events go unexamined if they keep within `slow` and `large`. This is
    # what makes routine traffic cheap.
    credit: int = 0
    granted: int = 0
    slow: float = inf
    large: float = inf
    trusted_until: float = -1.0  # the age before which the shape itself need not be judged again
    duration: Typical = field(default_factory=Typical)
    longest: Peak = field(default_factory=Peak)
    rows: Peak = field(default_factory=Peak)
    pace: tuple[Flow, Flow] = field(default_factory=minute_and_hour)
    slow_run: float = 0.0  # about how many in a row have been slow
    slow_since: float = 0.0
    slow_duration: float = 0.0

    def settle(self) -> int:
        """How many events there have been since the last one examined, this one included."""
        count = self.granted - self.credit + 1
        self.granted = self.credit = 0
        return count

    def grant(self) -> None:
        """A busy shape is sampled more thinly, but still several times in its busiest minute."""
        stride = self.events // 8
        if stride > 31:
            often = int(self.pace[0].peak.repeated / 4)
            stride = min(stride, often, 255) if often > 31 else 31
        self.credit = self.granted = stride if stride > 7 else 7

    def distrust(self) -> None:
        self.granted -= self.credit
        self.credit = 0
        self.trusted_until = -1.0


class Account(Struct, gc=False):
    """A database role or, where a log names none, a table."""

    name: str
    born: float  # an age
    first_time: float
    last_time: float
    events: int = 0
    occasions: int = 0
    last_active: float = -1.0  # an age
    longest_absence: float = 0.0
    known: dict[str, Repertoire] = {}  # by aspect
    habits: dict[str, Habit] = {}  # by shape
    statements: int = 0
    one_offs: int = 0  # shapes that it has run only once
    # For each UTC hour, the days on which it was active then; bit 0 is `day`.
    hours: list[int] = field(default_factory=lambda: [0] * 24)
    day: int = 0
    # The longest pause that touched each UTC hour, on weekdays and then at weekends; 0 if unknown.
    lulls: list[float] = field(default_factory=lambda: [0.0] * 48)
    lull: float = SHORTEST_LULL  # a shorter pause teaches nothing
    patience: float = inf  # a longer one means that its traffic has stopped
    patience_set: float = -1.0  # an age
    stopped: bool = False
    rollout_at: float = -inf  # when it last gained a host
    pace: tuple[Flow, Flow] = field(default_factory=minute_and_hour)
    unexamined_rows: int = 0
    volume: Flow = field(default_factory=lambda: Flow(HOUR))
    peaks: dict[str, Peak] = {}  # amounts that belong to no one shape
    errors: dict[str, Flow] = {}  # by class

    @property
    def rigidity(self) -> float:
        """1 for an application, which repeats itself, and 0 for a person, who does not."""
        if self.statements <= 4 * self.one_offs:
            return 0.0
        return (1 - 4 * self.one_offs / self.statements) * min(1.0, self.statements / 40)

    @property
    def is_application(self) -> bool:
        return self.statements >= 500 and self.rigidity > 0.5

    @property
    def exploratory(self) -> bool:
        return self.one_offs > self.statements / 4

    def learn(self, aspect: str, value: str, age: float) -> None:
        repertoire = self.known.get(aspect)
        if repertoire is None:
            repertoire = self.known[aspect] = Repertoire(self.born)
        repertoire.learn(value, age)

    def knows(self, aspect: str, value: str) -> bool:
        return aspect in self.known and value in self.known[aspect].values

    def seen(self, aspect: str, value: str) -> Seen | None:
        return self.known[aspect].values.get(value) if aspect in self.known else None

    def occasions_of(self, aspect: str, value: str) -> int:
        seen = self.seen(aspect, value)
        return 0 if seen is None else seen.occasions

    def usual(self, aspect: str, count: int, before: float = inf) -> list[str]:
        return self.known[aspect].commonest(count, before) if aspect in self.known else []

    def peak(self, name: str) -> Peak:
        return self.peaks.get(name) or self.peaks.setdefault(name, Peak())

    def count(self, habit: Habit, form: Form, events: int) -> None:
        if not form.trivial:
            self.statements += events
            if habit.events == 0:
                self.one_offs += 1
            elif habit.events == 1 and self.one_offs:
                self.one_offs -= 1
        habit.events += events
        self.events += events

    def attend(self, age: float) -> None:
        if self.last_active != age:
            if self.occasions:
                self.longest_absence = max(self.longest_absence, age - self.last_active)
            self.occasions += 1
            self.last_active = age

    def turn_to(self, day: int) -> None:
        """Shift the record of active hours so that bit 0 is this day."""
        if day > self.day:
            days = min(day - self.day, DAYS_KEPT)
            kept, fading = (1 << DAYS_KEPT) - 1, 0.85**days
            self.hours = [(mask << days) & kept for mask in self.hours]
            self.lulls = [lull * fading for lull in self.lulls]
        self.day = day

    def days_active(self, hour: int) -> int:
        """On how many earlier days it was active at this UTC hour."""
        return (self.hours[hour % 24] >> 1).bit_count()

    def days_around(self, hour: int) -> int:
        """The same, summed over this hour and its two neighbours."""
        return self.days_active(hour - 1) + self.days_active(hour) + self.days_active(hour + 1)

    def distrust(self) -> None:
        for habit in self.habits.values():
            habit.distrust()
