"""Limits the rate at which accounts and shapes are learned, as a flood is soon forgotten anyway."""

from msgspec import Struct

from monitor.profiles.clock import MINUTE
from monitor.records.event import Event

PERIOD = 10 * MINUTE
MAX_NEW_ACCOUNTS = 2000  # in a period
MAX_NEW_SHAPES = 1000  # of one account
MAX_WAITING = 10_000
# Past those, each waits for so many events, or for one that is more than a small, plain statement.
MIN_EVENTS = 10
FEW_ROWS, QUICK_MS = 10, 1000.0


class Admission(Struct, gc=False):
    """The events of what is not yet admitted are scored, but not learned from."""

    period: float = 0.0
    new_accounts: int = 0
    waiting: dict[str, int] = {}  # events so far, by account or by account and statement

    def admit_account(self, name: str, event: Event, now: float) -> bool:
        if now // PERIOD != self.period:
            self.period, self.new_accounts = now // PERIOD, 0
        is_admitted = self.new_accounts < MAX_NEW_ACCOUNTS or self.admit_past_limit(name, event)
        self.new_accounts += is_admitted
        return is_admitted

    def admit_past_limit(self, name: str, event: Event) -> bool:
        """Counts the event of one that has to go on waiting."""
        is_small = (event.rows or 0) <= FEW_ROWS and (event.duration_ms or 0.0) <= QUICK_MS
        if not is_small or event.error or event.analysis.risks or event.analysis.creates:
            return True
        if len(self.waiting) >= MAX_WAITING:
            self.waiting.clear()
        events = self.waiting[name] = self.waiting.get(name, 0) + 1
        return events >= MIN_EVENTS
