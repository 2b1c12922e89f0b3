"""Keeps one wrong timestamp from dragging the model through time."""

from math import inf

from msgspec import Struct
from msgspec.structs import replace

from monitor.features.habits.calendar import HOUR
from monitor.records.event import Event

LONGEST_STEP = 2 * HOUR


class Clock(Struct):
    """An event far from the present waits for the next one to say which of the two is right."""

    present: float | None = None
    doubted: Event | None = None
    wrong_times: int = 0

    @property
    def earliest(self) -> float:
        """Events from here on need no check, as long as the occasion lasts."""
        return inf if self.present is None or self.doubted else self.present - LONGEST_STEP

    def believes(self, time: float) -> bool:
        return self.present is None or abs(time - self.present) <= LONGEST_STEP

    def admit(self, event: Event) -> list[Event]:
        """The events that can be judged now."""
        admitted = self.resolve(event.time) if self.doubted else []
        if self.believes(event.time):
            self.advance(event.time)
            return [*admitted, event]
        self.doubted = event
        return admitted

    def advance(self, time: float) -> None:
        self.present = time if self.present is None else max(self.present, time)

    def resolve(self, witness: float | None) -> list[Event]:
        """Believe the doubted event if the witness's time is nearer to it than to the present.

        Otherwise it is judged as if it happened now.
        """
        event, self.doubted = self.doubted, None
        if event is None or self.present is None:
            return []
        if witness is not None and abs(witness - event.time) < abs(witness - self.present):
            self.present = event.time
            return [event]
        if witness is not None and self.present < event.time <= witness:
            self.present = event.time
            return [event]
        self.wrong_times += 1
        return [replace(event, time=self.present)]
