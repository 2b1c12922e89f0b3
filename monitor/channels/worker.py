"""Delivers one channel's messages from the outbox, and retries what fails.

When the channel is down, its whole queue waits. When it refuses an alert, only that incident
waits: the fault may lie in the alert, but as often in a key or a workflow that can be fixed.
"""

import threading
import time
import traceback
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from math import inf

from msgspec.structs import replace

from monitor.channels import backlog
from monitor.channels.backoff import Backoff, Timer
from monitor.channels.channel import Channel, DeliveryError
from monitor.channels.routing import misrouted
from monitor.channels.settings import Route
from monitor.records.alert import Alert
from monitor.records.status import ChannelStatus
from monitor.store.outbox import Outbox, OutboxMessage

MAX_MESSAGES = 10_000  # in view at once
REMINDER_SECONDS = 60.0
IDLE_SECONDS = 10.0  # how often to look when nobody has called `wake`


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
        self._stop_by = inf
        self._due: dict[int, OutboxMessage] = {}  # by number
        self._held = 0
        # Each incident's last message when it was refused; the least recently tried comes first.
        self._refused: dict[str, int] = {}
        self._outage, self._refusal, self._reminder = Backoff(clock), Backoff(clock), Timer(clock)
        self._delivered = self._failures = self._abandoned = 0
        self._last_error: str | None = None

    def run(self) -> None:
        """The body of the worker's thread."""
        while True:
            self._woken.clear()
            last_round = self._stop_by < inf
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
        due = list(self._due.values())
        return ChannelStatus(
            name=self.route.name,
            waiting=len(due) + self._held,
            oldest_waiting_at=min((message.entered_at for message in due), default=None),
            delivered=self._delivered,
            failures=self._failures,
            abandoned=self._abandoned + self._outbox.dropped[self.route.name],
            last_error=self._last_error,
        )

    def work(self) -> float:
        """Send all that is due. Returns the seconds until there may be more to do."""
        while self._replacements:
            self._channel.close()
            self.route, self._channel = self._replacements.popleft()
            self._refused.clear()
            self._outage.reset()
            self._reminder.set(0)
        try:
            return self._run_round()
        except DeliveryError as failure:
            self._note_failure(str(failure))
            self._outage.extend(failure.retry_after)
        except Exception as error:
            # The thread must live. A library's message may hold a secret, but its place cannot.
            place = traceback.extract_tb(error.__traceback__)[-1]
            self._note_failure(f"{type(error).__name__} at {place.filename}:{place.lineno}")
            self._outage.extend()
        return self._outage.left()

    def _run_round(self) -> float:
        waiting = self._outbox.waiting(self.route.name, MAX_MESSAGES)
        wanted = waiting or self._channel.needs_reminders
        firing = self._outbox.firing(self.route.name) if wanted else []
        plan = self._plan(waiting, {alert.id for alert in firing})
        self._held = len(plan.hold)
        self._due = {message.number: message for message in plan.summarise + plan.send}
        if seconds := self._outage.left():
            return seconds
        if self._channel.needs_reminders and not self._reminder.left():
            if firing:
                self._attempt(partial(self._channel.remind, firing))
            self._reminder.set(REMINDER_SECONDS)
        delivered = self._delivered
        self._send_due(plan, {alert.id for alert in firing})
        if not self._due and (self._delivered > delivered or not firing):
            self._last_error = None
        if self._delivered > delivered and (self._due or len(waiting) == MAX_MESSAGES):
            return 0
        pause = 1 if plan.hold else IDLE_SECONDS
        return min(pause, self._refusal.left()) if self._refused else pause

    def _plan(self, waiting: list[OutboxMessage], firing: set[str]) -> backlog.DeliveryPlan:
        if unwanted := misrouted(self.route, waiting, firing):
            self._outbox.discard(unwanted)
            numbers = {message.number for message in unwanted}
            waiting = [message for message in waiting if message.number not in numbers]
        if not self.route.summarise_backlog:
            return backlog.DeliveryPlan(send=waiting)
        return backlog.plan(
            waiting, firing, self._clock(), self._caught_up(), pager=self._channel.closes_alerts
        )

    def _send_due(self, plan: backlog.DeliveryPlan, firing: set[str]) -> None:
        queue = [(message.alert.id, message.alert, [message]) for message in plan.send]
        if plan.summarise:
            summary = backlog.summarise(plan.summarise, self._clock())
            queue.insert(0, (backlog.PREFIX, summary, plan.summarise))
        last = {incident: messages[-1].number for incident, _, messages in queue}
        self._refused = {key: number for key, number in self._refused.items() if key in last}
        refused_before = set(self._refused)
        # After each wait one refused incident is retried. So is any with a new message.
        skipped = {key for key, number in self._refused.items() if number == last[key]}
        if not self._refusal.left():
            skipped.discard(next(iter(self._refused), ""))

        refused: dict[str, list[OutboxMessage]] = defaultdict(list)
        for incident, alert, messages in queue:
            if self._replacements or self._clock() > self._stop_by:
                break
            # A later step may overtake one that is refused again, so one bad alert hides no other.
            overtakes = incident in refused_before and (
                alert.status != "resolved" or incident in firing
            )
            if incident in skipped or (refused[incident] and not overtakes):
                continue
            self._refused.pop(incident, None)
            if not self._deliver(alert, messages):
                refused[incident] += messages
                self._refused[incident] = last[incident]
                continue
            firing.add(incident)
            if overtaken := refused.pop(incident):
                self._abandoned += len(overtaken)
                self._remove(overtaken, self._outbox.discard)
            elif incident in refused_before:  # the channel has been fixed
                self._refused.clear()
                self._refusal.reset()

    def _deliver(self, alert: Alert, messages: list[OutboxMessage]) -> bool:
        """False if the channel refused."""
        if self.route.summarise_backlog and backlog.is_late(alert, self._clock()):
            alert = replace(alert, late=True)
        if self.route.send_resolved or alert.status != "resolved":
            if not self._attempt(partial(self._channel.send, alert)):
                return False
            self._delivered += 1
        is_summary = backlog.is_summary(alert)
        self._remove(messages, self._outbox.discard if is_summary else self._outbox.mark_delivered)
        return True

    def _remove(
        self, messages: list[OutboxMessage], from_outbox: Callable[[list[OutboxMessage]], None]
    ) -> None:
        from_outbox(messages)
        for message in messages:
            del self._due[message.number]

    def _attempt(self, action: Callable[[], None]) -> bool:
        """False if the channel refused. Any other failure is raised."""
        try:
            action()
        except DeliveryError as failure:
            if not failure.refused:
                raise
            self._note_failure(str(failure))
            if not self._refusal.left():
                self._refusal.extend(failure.retry_after)
            return False
        self._outage.reset()
        if not self._due:
            self._last_error = None
        return True

    def _note_failure(self, reason: str) -> None:
        self._failures += 1
        self._last_error = reason
