"""What a detector keeps only to show people: activity over time and the most unusual events."""

from bisect import bisect_left
from math import inf

from msgspec import Struct, field

from monitor.profiles.clock import HOUR, Clock
from monitor.records.finding import Finding
from monitor.records.summary import SCORE_BOUNDS, Period

MAX_PERIODS = 1_000
MAX_ANOMALIES = 20


class Journal(Struct, gc=False):
    timeline: list[Period] = []
    opened: float = 0.0  # the log times of the present period
    closes: float = -inf
    events_before: int = 0
    top_score: float = 0.0
    anomalies: dict[str, tuple[float, Finding]] = {}  # the highest of each subject and name
    score_counts: list[int] = field(default_factory=lambda: [0] * (len(SCORE_BOUNDS) + 1))
    score_sum: float = 0.0
    refits: int = 0
    refitted_at: float | None = None
    first_time: float | None = None

    def note(self, finding: Finding, score: float) -> None:
        self.score_counts[bisect_left(SCORE_BOUNDS, score)] += 1
        self.score_sum += score
        self.top_score = max(self.top_score, score)
        key = f"{finding.subject} {finding.name}"
        if score > self.anomalies.get(key, (0.0,))[0]:
            self.anomalies[key] = score, finding
            if len(self.anomalies) > MAX_ANOMALIES:
                del self.anomalies[min(self.anomalies, key=lambda key: self.anomalies[key][0])]

    def current(self, events: int) -> Period:
        length = self.closes - self.opened
        return Period(self.opened, length, events - self.events_before, self.top_score)

    def start_period(self, clock: Clock, events: int) -> None:
        if self.first_time is None:
            self.first_time = clock.now
        elif events > self.events_before or self.top_score:
            self.timeline = [*self.timeline[1 - MAX_PERIODS :], self.current(events)]
        self.opened = clock.now
        self.closes = min(clock.now + clock.visit_gap, (clock.now // HOUR + 1) * HOUR)
        self.events_before, self.top_score = events, 0.0
