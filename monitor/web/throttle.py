"""Keeps HTTP requests from taking the interpreter away from detection."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

BURST_SECONDS = 2.0  # of CPU time, so that somebody clicking about never has to wait
MAX_WAIT_SECONDS = 5.0
MAX_QUEUED = 6  # as many connections as one browser opens


class Throttled(Exception):
    """The request would have had to wait too long for its turn."""


class CpuThrottle:
    """A token bucket of CPU seconds, filled at `share()` of one core, for one thread at a time."""

    def __init__(self, share: Callable[[], float], burst: float = BURST_SECONDS) -> None:
        self._share = share
        self._burst = burst
        self._queue = threading.Semaphore(MAX_QUEUED)
        self._turn = threading.Lock()
        self._balance = burst
        self._refilled_at = time.monotonic()

    @contextmanager
    def metered(self) -> Iterator[None]:
        """Wait for a turn, then charge the CPU time of the block. Raises `Throttled`."""
        with _holding(self._queue, timeout=0), _holding(self._turn, timeout=MAX_WAIT_SECONDS):
            share, now = self._share(), time.monotonic()
            self._balance = min(self._balance + (now - self._refilled_at) * share, self._burst)
            self._refilled_at = now
            if self._balance < 0:
                wait = -self._balance / share
                time.sleep(min(wait, MAX_WAIT_SECONDS))
                if wait > MAX_WAIT_SECONDS:
                    raise Throttled
            began = time.thread_time()
            try:
                yield
            finally:
                self._balance -= time.thread_time() - began


class RateLimit:
    """Spaces calls out evenly. A call after a pause does not wait."""

    def __init__(self, per_second: float) -> None:
        self._interval = 1 / per_second
        self._mutex = threading.Lock()
        self._next_at = 0.0

    def wait(self) -> None:
        with self._mutex:
            time.sleep(max(self._next_at - time.monotonic(), 0))
            self._next_at = time.monotonic() + self._interval


@contextmanager
def _holding(lock: "threading.Lock | threading.Semaphore", timeout: float) -> Iterator[None]:
    if not lock.acquire(timeout=timeout):
        raise Throttled
    try:
        yield
    finally:
        lock.release()
