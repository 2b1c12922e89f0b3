"""Carries one channel's messages from the outbox, in order, waiting longer after each failure."""

import logging
import random
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from functools import partial

from monitor.channels import backlog
from monitor.channels.channel import Channel, DeliveryError
from monitor.channels.routing import misrouted
from monitor.channels.settings import Route
from monitor.records.alert import Alert
from monitor.records.status import ChannelStatus
from monitor.store.outbox import Outbox, OutboxMessage

log = logging.getLogger(__name__)

MAX_MESSAGES = 10_000  # in view at once
FIRST_WAIT, MAX_WAIT = 1.0, 60.0
MAX_RETRY_AFTER = 3600.0
REMIND_EVERY = 60.0
IDLE = 10.0  # how often to look when nobody has called `wake`


class DeliveryWorker:
    def __init__(
        self,
        route: Route,
        channel: Channel,
        outbox: Outbox,
        caught_up: Callable[[], bool],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.route = route
        self._channel = channel
        self._outbox = outbox
        self._caught_up = caught_up
        self._clock = clock
        self._woken = threading.Event()
        self._replacements: deque[tuple[Route, Channel]] = deque()
        self._stop_by: float | None = None
        self._due: deque[OutboxMessage] = deque()
        self._held = 0
        self._oldest: float | None = None
        self._wait = FIRST_WAIT
        self._backoff = Timer(clock)
        self._reminded = Timer(clock)
        self._delivered = self._failures = self._abandoned = 0

    def run(self) -> None:
        """The body of the worker's thread."""
        while True:
            self._woken.clear()
            last_round = self._stop_by is not None
            pause = self.work()
            if last_round:
                return self._channel.close()
            self._woken.wait(pause)

    def wake(self) -> None:
        self._woken.set()

    def stop(self, seconds: float) -> None:
        """Deliver what can be delivered in this time, and end. The rest stays in the outbox."""
        self._stop_by = self._clock() + seconds
        self.wake()

    def replace(self, route: Route, channel: Channel) -> None:
        """Take new settings between two attempts, and try them at once."""
        self._replacements.append((route, channel))
        self.wake()

    def status(self) -> ChannelStatus:
        return ChannelStatus(
            name=self.route.name,
            waiting=len(self._due) + self._held,
            oldest_waiting_at=self._oldest,
            delivered=self._delivered,
            failures=self._failures,
            abandoned=self._abandoned,
        )

    def work(self) -> float:
        """Send all that is due. Returns the seconds until there may be more to do."""
        while self._replacements:
            self._channel.close()
            self.route, self._channel = self._replacements.popleft()
            self._backoff.set(0)
            self._reminded.set(0)
        try:
            return self._make_round()
        except DeliveryError as failure:
            self._back_off(str(failure), failure.retry_after)
        except Exception as error:
            # The thread must live. A library's message may hold a secret, but its place cannot.
            place = traceback.extract_tb(error.__traceback__)[-1]
            self._back_off(f"unexpected {type(error).__name__} at {place.filename}:{place.lineno}")
        return self._backoff.left()

    def _make_round(self) -> float:
        waiting = self._outbox.waiting(self.route.name, MAX_MESSAGES)
        firing = (
            self._outbox.firing(self.route.name) if waiting or self._channel.needs_reminders else []
        )
        plan = self._plan(waiting, {alert.id for alert in firing})
        self._held = len(plan.hold)
        self._show(deque(plan.summarise + plan.send))
        if rest := self._backoff.left():
            return rest
        if self._channel.needs_reminders and not self._reminded.left():
            if firing:
                self._attempt(partial(self._channel.remind, firing))
            self._reminded.set(REMIND_EVERY)
        if plan.summarise:
            self._deliver(backlog.summarise(plan.summarise, self._clock()), plan.summarise)
        for message in plan.send:
            if self._replacements or self._clock() > (self._stop_by or float("inf")):
                break
            self._deliver(message.alert, [message])
        if len(waiting) == MAX_MESSAGES and self._held < MAX_MESSAGES:
            return 0
        return 1 if plan.hold else IDLE

    def _plan(self, waiting: list[OutboxMessage], firing: set[str]) -> backlog.DeliveryPlan:
        if unwanted := misrouted(self.route, waiting, firing):
            self._outbox.discard(unwanted)
            numbers = {message.number for message in unwanted}
            waiting = [message for message in waiting if message.number not in numbers]
        if not self.route.summarise_backlog:
            return backlog.DeliveryPlan(send=waiting)
        return backlog.plan(waiting, firing, self._clock(), self._caught_up())

    def _deliver(self, alert: Alert, messages: list[OutboxMessage]) -> None:
        resolves = alert.status == "resolved"
        taken = False
        if self.route.send_resolved or not resolves:
            taken = self._attempt(partial(self._channel.send, alert))
            self._delivered += taken
        if resolves or (taken and not backlog.is_summary(alert)):
            self._outbox.settle(messages)
        else:
            self._outbox.discard(messages)
        for _ in messages:
            self._due.popleft()
        self._show(self._due)

    def _attempt(self, action: Callable[[], None]) -> bool:
        """False if the channel refused for good."""
        try:
            action()
        except DeliveryError as failure:
            if not failure.final:
                raise
            self._abandoned += 1
            log.error("Channel %s refused an alert for good: %s.", self.route.name, failure)
            return False
        if self._wait > FIRST_WAIT:
            log.info("Channel %s works again.", self.route.name)
        self._wait = FIRST_WAIT
        return True

    def _show(self, due: deque[OutboxMessage]) -> None:
        self._due = due
        self._oldest = due[0].entered_at if due else None

    def _back_off(self, reason: str, at_least: float = 0) -> None:
        seconds = max(self._wait * random.uniform(0.8, 1), min(at_least, MAX_RETRY_AFTER))
        self._backoff.set(max(seconds, self._backoff.left()))
        self._wait = min(self._wait * 2, MAX_WAIT)
        self._failures += 1
        log.warning("Channel %s: %s. Next attempt in %.0f s.", self.route.name, reason, seconds)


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
