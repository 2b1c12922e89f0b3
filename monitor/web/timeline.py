"""Lays out a server's timeline. Each `x` is a percentage of the chart's width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from monitor.records.alert import Alert, rank
from monitor.records.summary import Period
from monitor.web.wording import moment

MINUTE, HOUR, DAY = 60, 3600, 86400
ROUND_SECONDS = (
    *(1, 5, 15),
    *(n * MINUTE for n in (1, 2, 5, 15, 30)),
    *(n * HOUR for n in (1, 2, 3, 6, 12)),
    *(n * DAY for n in (1, 2, 7, 14, 28, 91, 364)),
)
MAX_TICKS = 10
MARKER_SLOTS = 60  # incidents closer than one slot would hide each other
LOWEST_TOP_SCORE = 4.0  # keeps a quiet server's noise from filling the lane


@dataclass
class Column:
    start: float
    events: int = 0
    top_score: float = 0.0


@dataclass(frozen=True)
class Marker:
    x: float
    alert: Alert  # the gravest of its slot
    others: int


class Timeline:
    def __init__(self, periods: Sequence[Period], alerts: Sequence[Alert], columns: int) -> None:
        first = min(period.start for period in periods)
        last = max(period.start + max(period.seconds, 1) for period in periods)
        widest = max(1, *(period.seconds for period in periods))
        self.step = widest * math.ceil((last - first) / columns / widest)
        self.start = first // self.step * self.step
        count = math.ceil((last - self.start) / self.step)
        self.seconds = count * self.step
        self.columns = [Column(self.start + index * self.step) for index in range(count)]
        for period in periods:
            column = self.columns[int((period.start - self.start) // self.step)]
            column.events += period.events
            column.top_score = max(column.top_score, period.top_score)
        self.top_events = max(column.events for column in self.columns)
        self.top_score = max(column.top_score for column in self.columns)
        self.markers = self._markers(alerts)

    def events_path(self) -> str:
        return bars([column.events for column in self.columns], self.top_events)

    def scores_path(self) -> str:
        top = max(self.top_score, LOWEST_TOP_SCORE)
        return bars([column.top_score for column in self.columns], top)

    def ticks(self) -> list[tuple[float, str]]:
        least = self.seconds / MAX_TICKS
        every = next((n for n in ROUND_SECONDS if n >= least), math.ceil(least))
        clock = "%H:%M:%S" if every < MINUTE else "%H:%M"
        date = "%b %d" if self.seconds < 365 * DAY else "%b %Y"
        first = math.ceil(self.start / every) * every
        return [
            (self._x(time), moment(time, clock if time % DAY else date))
            for time in range(first, int(self.start + self.seconds * 0.96), every)
        ]

    def _markers(self, alerts: Sequence[Alert]) -> list[Marker]:
        slots: dict[int, list[Alert]] = {}
        for alert in alerts:
            x = self._x(alert.started.timestamp())
            if 0 <= x <= 100:
                slots.setdefault(int(x * MARKER_SLOTS / 100), []).append(alert)
        markers = []
        for _, slot in sorted(slots.items()):
            gravest = max(slot, key=lambda alert: rank(alert.severity))
            markers.append(Marker(self._x(gravest.started.timestamp()), gravest, len(slot) - 1))
        return markers

    def _x(self, time: float) -> float:
        return round(100 * (time - self.start) / self.seconds, 2)


def bars(values: Sequence[float], top: float = 1) -> str:
    """An SVG path of bars, one unit apart, in a box 100 high. Anything above 0 stays visible."""
    return "".join(
        f"M{index}.1 100v-{max(100 * value / top, 2):.1f}h.8V100z"
        for index, value in enumerate(values)
        if value > 0
    )
