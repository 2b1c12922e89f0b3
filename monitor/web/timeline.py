"""Lays out a server's timeline. Each `x` is a percentage of the chart's width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from monitor.records.alert import Alert, rank
from monitor.records.summary import Period
from monitor.records.units import DAY, HOUR, MINUTE
from monitor.web.filters import moment

ROUND_SECONDS = (
    *(1, 5, 15),
    *(n * MINUTE for n in (1, 2, 5, 15, 30)),
    *(n * HOUR for n in (1, 2, 3, 6, 12)),
    *(n * DAY for n in (1, 2, 7, 14, 28, 91, 364)),
)
MAX_TICKS = 10
LOWEST_TOP_SCORE = 4.0  # keeps a quiet server's noise from filling the lane


@dataclass
class TimelineColumn:
    start: float
    events: int = 0
    top_score: float = 0.0


@dataclass(frozen=True)
class Marker:
    """The incidents of one slot. Slots do not overlap, so a tap cannot open a neighbour."""

    x: float
    width: float
    since: int
    until: int
    alert: Alert  # the worst of them
    count: int


class Timeline:
    def __init__(self, periods: Sequence[Period], alerts: Sequence[Alert], columns: int) -> None:
        first = min(period.start for period in periods)
        last = max(period.start + max(period.seconds, 1) for period in periods)
        widest = max(1, *(period.seconds for period in periods))
        self.step = widest * math.ceil((last - first) / columns / widest)
        self.start = first // self.step * self.step
        count = math.ceil((last - self.start) / self.step)
        self.seconds = count * self.step
        self.columns = [TimelineColumn(self.start + index * self.step) for index in range(count)]
        for period in periods:
            column = self.columns[int((period.start - self.start) // self.step)]
            column.events += period.events
            column.top_score = max(column.top_score, period.top_score)
        self.top_events = max(column.events for column in self.columns)
        self.top_score = max(column.top_score for column in self.columns)
        self._alerts = alerts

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

    def markers(self, slots: int) -> list[Marker]:
        seconds = math.ceil(self.seconds / slots)
        start = math.floor(self.start)
        by_slot: dict[int, list[Alert]] = {}
        for alert in self._alerts:
            slot = int((alert.started.timestamp() - start) // seconds)
            if 0 <= slot < slots:
                by_slot.setdefault(slot, []).append(alert)
        return [
            Marker(
                x=round(100 * slot / slots, 2),
                width=round(100 / slots, 2),
                since=start + slot * seconds,
                until=start + (slot + 1) * seconds,
                alert=max(alerts, key=lambda alert: rank(alert.severity)),
                count=len(alerts),
            )
            for slot, alerts in sorted(by_slot.items())
        ]

    def _x(self, time: float) -> float:
        return round(100 * (time - self.start) / self.seconds, 2)


def bars(values: Sequence[float], top: float = 1) -> str:
    """An SVG path of bars, one unit apart, in a box 100 high. Anything above 0 stays visible."""
    return "".join(
        f"M{index}.1 100v-{max(100 * value / top, 2):.1f}h.8V100z"
        for index, value in enumerate(values)
        if value > 0
    )
