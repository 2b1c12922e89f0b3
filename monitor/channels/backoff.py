"""Waiting between attempts."""

import random
from collections.abc import Callable

FIRST_WAIT, MAX_WAIT = 1.0, 60.0
MAX_RETRY_AFTER = 3600.0


class Timer:
    """Runs out early if the clock is set back, as that would otherwise prolong it."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self.set(0)

    def set(self, seconds: float) -> None:
        self._start = self._clock()
        self._end = self._start + seconds

    def left(self) -> float:
        now = self._clock()
        return self._end - now if self._start <= now < self._end else 0


class Backoff(Timer):
    """Exponential, with jitter."""

    _wait = FIRST_WAIT

    def extend(self, retry_after: float = 0) -> None:
        self.set(max(self._wait * random.uniform(0.8, 1), min(retry_after, MAX_RETRY_AFTER)))
        self._wait = min(self._wait * 2, MAX_WAIT)

    def reset(self) -> None:
        self.set(0)
        self._wait = FIRST_WAIT
