"""Puts the events of several streams in order of time, keeping each stream's own order.

A stream with unread records holds the others back, so a backlog merges the same way however it
is fetched. Once streams have caught up, an event waits only a moment for the rest.
"""

from bisect import bisect_left, bisect_right
from collections import deque
from itertools import accumulate
from math import inf

from monitor.records.event import Event

STALL_SECONDS = 30.0  # a stream that is behind but yields nothing is not awaited for longer
MAX_QUEUED_EVENTS = 50_000  # beyond this, the streams that are ahead are asked to pause


class EventQueue:
    """One stream's waiting events, each with a sort key that never falls."""

    def __init__(self, now: float) -> None:
        self.events: list[Event] = []
        self.behind = True
        self.active_at = now
        self._keys: list[float] = []
        self._arrivals: deque[tuple[float, int]] = deque()  # when, and how many had come by then
        self._taken = 0
        self._waited = 0

    def add(self, events: list[Event], now: float) -> None:
        self.active_at = now
        if events:
            self.events += events
            self._arrivals.append((now, self._taken + len(self.events)))

    def keys(self) -> list[float]:
        """An event sorts no later than its successor, so one wrong date holds nothing up."""
        if len(self._keys) < len(self.events):
            del self._keys[-1:]  # it had no successor then
            floor = self._keys[-1] if self._keys else -inf
            times = [event.time for event in self.events[len(self._keys) :]]
            if times[0] < floor or times != sorted(times):
                capped = map(min, times, [*times[1:], inf])
                times = list(accumulate(capped, max, initial=floor))[1:]
            self._keys += times
        return self._keys

    def watermark(self) -> float:
        """No event still to come will sort before this."""
        return self.keys()[-2] if len(self.events) > 1 else -inf

    def overdue(self, deadline: float) -> float:
        """The key of the last event that arrived by the deadline."""
        while self._arrivals and self._arrivals[0][0] <= deadline:
            self._waited = self._arrivals.popleft()[1]
        count = self._waited - self._taken
        return self.keys()[count - 1] if count > 0 else -inf

    def take(self, count: int) -> list[Event]:
        taken, self.events = self.events[:count], self.events[count:]
        del self._keys[:count]
        self._taken += count
        if not self.events:
            self._arrivals.clear()
        return taken


class Merge:
    """`now` is any steady clock, in seconds."""

    def __init__(self, wait: float) -> None:
        self.wait = wait
        self.queues: dict[str, EventQueue] = {}

    def open(self, name: str, now: float) -> EventQueue:
        queue = EventQueue(now)
        self.queues = dict(sorted({**self.queues, name: queue}.items()))  # names break ties
        return queue

    def release(self, now: float) -> list[Event]:
        if len(self.queues) == 1:
            (queue,) = self.queues.values()
            return queue.take(len(queue.events))

        queues = list(self.queues.values())
        for queue in queues:
            if len(queue.events) > 1:
                queue.active_at = now
        holding = {
            rank: queue.watermark()
            for rank, queue in enumerate(queues)
            if queue.behind and now - queue.active_at < STALL_SECONDS
        }
        overdue = max((queue.overdue(now - self.wait) for queue in queues), default=-inf)
        limit, last_rank = min([(overdue, len(queues)), *((at, n) for n, at in holding.items())])

        keys: list[float] = []
        events: list[Event] = []
        for rank, queue in enumerate(queues):
            count = (bisect_right if rank <= last_rank else bisect_left)(queue.keys(), limit)
            if rank in holding:
                count = min(count, len(queue.events) - 1)
            if count > 0:
                keys += queue.keys()[:count]
                events += queue.take(count)
        return [events[index] for index in sorted(range(len(keys)), key=keys.__getitem__)]

    def streams_to_pause(self) -> frozenset[str]:
        """The streams that should not be read for now."""
        sizes = {name: len(queue.events) for name, queue in self.queues.items()}
        if sum(sizes.values()) <= MAX_QUEUED_EVENTS:
            return frozenset()
        share = max(2, MAX_QUEUED_EVENTS // len(sizes))
        return frozenset(name for name, size in sizes.items() if size > share)
