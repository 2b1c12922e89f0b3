"""Tells late records, wrong timestamps and jumps of the clock from the ordinary passing of time."""

from typing import Literal, NamedTuple

from msgspec import Struct

from monitor.profiles.clock import DAY, HOUR, MINUTE, Clock
from monitor.records.event import Event

MAX_LATENESS = 10 * MINUTE
MAX_STEP = 2 * HOUR  # an event further ahead waits for the next to confirm it
MAX_ORDINARY_GAP = 4 * DAY
STEP_BACK_EVENTS = 200  # so many late ones in a row are the clock's doing, and no shipper's
DISORDER_EVENTS = 20

Problem = Literal["gap", "step_back", "disorder"]


class Placed(NamedTuple):
    """An event, and what its time means."""

    event: Event
    step: Literal["advance", "jump", "late"]
    problem: Problem | None = None  # to be reported


class LogOrder(Struct, gc=False):
    last_event: float | None = None  # the log time of the latest that was in order
    doubted: Event | None = None
    ahead: float | None = None  # the time of the latest event, if it was doubted and not believed
    late_in_a_row: int = 0
    late_lately: int = 0
    last_late: float = 0.0  # an age
    longest_gap: float = 0.0  # of a log that is quiet at night or at weekends
    wrong_times: int = 0

    @property
    def horizon(self) -> float:
        """Ticks move time no further, or a long outage would wear the model away."""
        return (self.last_event or 0.0) + max(DAY + MAX_STEP, 2 * self.longest_gap)

    def place(self, event: Event, clock: Clock) -> Placed | None:
        """None if it must wait for the next event. Call `confirm` first."""
        if self.last_event is None:
            return Placed(event, "jump")
        if event.time > clock.now + MAX_STEP:
            self.doubted = event
            # On a quiet log the witness may come only after its forerunner was given up.
            is_second = self.ahead is not None and self.ahead < event.time
            return self.confirm(event.time, clock) if is_second else None
        self.ahead = None
        if event.time < self.last_event - MAX_LATENESS:
            self.late_in_a_row += 1
            if self.late_in_a_row < STEP_BACK_EVENTS:
                return self._late(event, clock)
            self.late_in_a_row = 0
            return Placed(event, "jump", "step_back")
        self.late_in_a_row = 0
        self.longest_gap = max(self.longest_gap, event.time - self.last_event)
        # Ticks run ahead of a shipper that is down, and then its backlog arrives.
        return Placed(event, "jump" if event.time < clock.now - MAX_LATENESS else "advance")

    def confirm(self, witness: float, clock: Clock) -> Placed | None:
        """Believe the doubted event if the time of the next is nearer to it than to the present."""
        event, self.doubted = self.doubted, None
        if event is None:
            return None
        if abs(witness - event.time) >= abs(witness - clock.now) and witness < event.time:
            self.ahead = event.time
            return self._late(event, clock)
        self.ahead = None
        gap, usual = event.time - clock.now, self.longest_gap
        self.longest_gap = min(max(usual, gap), MAX_ORDINARY_GAP)
        if gap <= 2 * usual:
            return Placed(event, "advance")
        if gap < MAX_ORDINARY_GAP and (usual > HOUR or clock.age < DAY):
            return Placed(event, "advance")  # its first quiet night or weekend
        return Placed(event, "jump", "gap")

    def _late(self, event: Event, clock: Clock) -> Placed:
        self.wrong_times += 1
        self.late_lately = self.late_lately + 1 if clock.age - self.last_late < HOUR else 1
        self.last_late = clock.age
        return Placed(event, "late", None if self.late_lately % DISORDER_EVENTS else "disorder")
