"""What a detector keeps only to show people: activity over time and the most unusual events."""

from bisect import bisect_left

from msgspec import Struct, field

from monitor.features.finding import Finding, Vector
from monitor.records.event import Event
from monitor.records.summary import SCORE_BOUNDS, Period, TopAnomaly

MAX_PERIODS = 1_000
MAX_ODDITIES = 20


class Journal(Struct):
    timeline: list[Period] = []
    events_before: int = 0  # the count when this occasion opened
    top_score: float = 0.0  # in this occasion
    oddities: dict[str, TopAnomaly] = {}  # the best of each account and kind of surprise
    score_counts: list[int] = field(default_factory=lambda: [0] * (len(SCORE_BOUNDS) + 1))
    score_sum: float = 0.0
    refits: int = 0
    refitted_at: float | None = None
    first_time: float | None = None

    def note(self, event: Event, findings: list[Finding], vector: Vector, score: float) -> None:
        self.score_counts[bisect_left(SCORE_BOUNDS, score)] += 1
        self.score_sum += score
        self.top_score = max(self.top_score, score)
        strongest = max(findings, key=lambda finding: finding.strength)
        key = f"{strongest.subject} {strongest.aspect}"
        rival: str | None = key if key in self.oddities else None
        if rival is None and len(self.oddities) >= MAX_ODDITIES:
            rival = min(self.oddities, key=lambda key: self.oddities[key].score)
        if rival is not None:
            if self.oddities[rival].score >= score:
                return
            del self.oddities[rival]
        self.oddities[key] = TopAnomaly(
            event.time, strongest.subject, score, strongest.reason, vector, event.shape
        )

    def current(self, opened: float, closes: float, events: int) -> Period:
        return Period(opened, closes - opened, events - self.events_before, self.top_score)

    def end_occasion(self, opened: float, closes: float, events: int) -> None:
        self.timeline.append(self.current(opened, closes, events))
        del self.timeline[:-MAX_PERIODS]
        self.events_before, self.top_score = events, 0.0
