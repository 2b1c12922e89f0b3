"""Limits the rate at which accounts and shapes are learned, so that a flood displaces nothing."""

from msgspec import Struct

from monitor.profiles.clock import MINUTE
from monitor.records.event import Event

PERIOD = 10 * MINUTE
MAX_NEW = 1000  # in a period: accounts of a server, or shapes of an account
MAX_WAITING = 10_000
# Past that rate, each waits for so many events, or for one that is risky, fails or is larger.
MIN_EVENTS = 10
FEW_ROWS, QUICK_MS = 10, 1000.0


class Admission(Struct, gc=False):
    """What waits is still scored, each time as something that has never been seen."""

    period: float = 0.0
    new_accounts: int = 0
    waiting: dict[str, int] = {}  # the events of each

    def admits_account(self, name: str, event: Event, now: float) -> bool:
        if now // PERIOD != self.period:
            self.period, self.new_accounts = now // PERIOD, 0
        if self.new_accounts >= MAX_NEW and self.must_wait(name, event):
            return False
        self.new_accounts += 1
        return True

    def must_wait(self, name: str, event: Event) -> bool:
        """Notes an event of an account or a shape that has come past the limit."""
        is_small = (event.rows or 0) <= FEW_ROWS and (event.duration_ms or 0.0) <= QUICK_MS
        if not is_small or event.error or event.analysis.risks:
            return False
        if len(self.waiting) >= MAX_WAITING:
            self.waiting.clear()
        events = self.waiting[name] = self.waiting.get(name, 0) + 1
        return events < MIN_EVENTS
