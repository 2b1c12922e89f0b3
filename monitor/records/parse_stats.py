"""Where each record of a stream went."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

REJECTS_KEPT = 100


class Reject(Struct, frozen=True):
    """A record that could not be read. Its text is not kept, as it may hold secrets."""

    origin: str
    position: int
    reason: str


class ParseStats(Struct):
    """Counts for one stream. Reasons are short fixed words, since they become metric labels."""

    format: str | None = None
    records: int = 0
    events: dict[str, int] = {}  # by kind
    skipped: dict[str, int] = {}  # understood, but nothing to judge: tombstone, snapshot, ...
    rejected: dict[str, int] = {}  # not understood: malformed, too_long, ...
    rejects: list[Reject] = []  # the latest

    def skip(self, reason: str, count: int = 1) -> None:
        self.skipped[reason] = self.skipped.get(reason, 0) + count

    def reject(self, origin: str, position: int, reason: str) -> None:
        self.rejected[reason] = self.rejected.get(reason, 0) + 1
        self.rejects.append(Reject(origin, position, reason))
        del self.rejects[:-REJECTS_KEPT]

    @property
    def unread(self) -> int:
        """A fragment is skipped without complaint, but nothing was learned from it."""
        return sum(self.rejected.values()) + self.skipped.get("fragment", 0)

    @property
    def share_understood(self) -> float:
        """The lower of two counts, as an event may take many records and a record give many."""
        outcomes = sum(sum(it.values()) for it in (self.events, self.skipped, self.rejected))
        return max(0.0, 1 - self.unread / max(1, min(self.records, outcomes)))


def total_of(streams: Iterable[ParseStats]) -> ParseStats:
    """The counts of several streams together."""
    total = ParseStats(events=Counter(), skipped=Counter(), rejected=Counter())
    for stats in streams:
        total.records += stats.records
        total.events.update(stats.events)
        total.skipped.update(stats.skipped)
        total.rejected.update(stats.rejected)
    return total
