"""What the recorder hands to the store."""

from operator import attrgetter
from typing import Literal

from msgspec import Struct

from monitor.records.event import Event

HOUR = 3600

# Events that agree in these fields are one series, and are counted together.
series_key = attrgetter(
    *("server", "user", "client", "application", "database"),
    *("kind", "operation", "tables", "shape", "analysis", "error"),
)
SeriesKey = tuple[object, ...]

# disk: there was no room. flood: counted, but not under their own statement or origin.
# elsewhere: another worker read them, history was off, or they were dropped unwritten.
GapReason = Literal["disk", "flood", "elsewhere"]


class HourlyCount(Struct, gc=False):
    sample: Event  # any one of the series
    count: int
    rows: int | None
    first: float
    last: float
    notable: str | None  # why its events are also kept one by one


class Span(Struct):
    """Which of a server's events a batch holds. They are numbered, so that a gap shows."""

    start: int
    stop: int
    first_hour: int
    last_hour: int


class HistoryBatch(Struct):
    """What was recorded between two checkpoints. Hours are counted from the epoch."""

    counts: dict[int, dict[SeriesKey, HourlyCount]] = {}  # by hour
    events: list[Event] = []  # those kept one by one; they are in `counts` too
    evidence: list[tuple[str, str, Event]] = []  # an incident's id, a session and its event
    spans: dict[str, Span] = {}  # by server

    def __len__(self) -> int:
        return sum(map(len, self.counts.values())) + len(self.events) + len(self.evidence)
