"""What the recorder hands to the store."""

from operator import attrgetter
from typing import Literal

from msgspec import Struct

from monitor.records.event import Event

_ORIGIN = ("server", "user", "client", "application", "database")
_SHAPE = ("kind", "operation", "shape", "error", "tables", "analysis")
origin_key, shape_key = attrgetter(*_ORIGIN), attrgetter(*_SHAPE)
count_key = attrgetter(*_ORIGIN, *_SHAPE)  # events that agree in these are counted together
CountKey = tuple[object, ...]

# disk: there was no room. flood: counted, but not under their own statement or origin.
# elsewhere: another worker read them, history was off, or they were dropped unwritten.
GapReason = Literal["disk", "flood", "elsewhere"]


class HourlyCount(Struct, gc=False):
    sample: Event  # any one of them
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

    counts: dict[int, dict[CountKey, HourlyCount]] = {}  # by hour
    events: list[Event] = []  # those kept one by one; they are in `counts` too
    evidence: list[tuple[str, str, Event]] = []  # an incident's id, a session and its event
    spans: dict[str, Span] = {}  # by server

    def __len__(self) -> int:
        return sum(map(len, self.counts.values())) + len(self.events) + len(self.evidence)
