"""What the recorder hands to the store."""

from typing import Literal

from msgspec import Struct

from monitor.records.event import Event

CountKey = tuple[object, ...]

# disk: there was no room. flood: counted, but not under their own statement or origin.
# elsewhere: another worker read them, history was off, or they were dropped unwritten.
GapReason = Literal["disk", "flood", "elsewhere"]


def origin_key(it: Event) -> CountKey:
    return it.server, it.user, it.client, it.application, it.database


def shape_key(it: Event) -> CountKey:
    return it.kind, it.operation, it.shape, it.error, it.tables, it.analysis


def count_key(it: Event) -> CountKey:
    """Events that agree in origin and shape are counted together. One flat tuple is quickest."""
    return (
        it.server, it.user, it.client, it.application, it.database,
        it.kind, it.operation, it.shape, it.error, it.tables, it.analysis,
    )  # fmt: skip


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
