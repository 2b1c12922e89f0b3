"""Notifications on their way to the channels.

The outbox works in memory and is saved with everything else, so alerts still go out when the
disk is full. It is saved by server, so that a server's alerts can follow it to another worker.
"""

import logging
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from operator import attrgetter

from msgspec import Struct, field, msgpack
from msgspec.structs import replace

from monitor.records.alert import ANNOUNCEMENT, Alert
from monitor.records.units import DAY

OUTBOX_KEY = "mail/"
MAX_QUEUED = 20_000  # for each server
MAX_NOTIFICATION_IDS = 2000  # for each server; far more than a crash can replay
ORPHAN_SECONDS = 7 * DAY  # messages wait this long for a channel that left the config

log = logging.getLogger(__name__)


class OutboxMessage(Struct, frozen=True):
    """One notification waiting for one channel."""

    number: int
    channel: str
    alert: Alert
    entered_at: float
    saved_with: str | None = None  # a server other than the alert's


class ServerOutbox(Struct):
    """One server's part of the outbox."""

    messages: dict[str, OutboxMessage] = field(default_factory=dict, name="parcels")
    firing: dict[str, dict[str, Alert]] = {}  # by channel and incident
    entered: list[str] = []  # the ids of the latest notifications


def _key(message: OutboxMessage) -> str:
    return f"{message.channel}/{message.alert.notification_id}"


class Outbox:
    """A queue for each channel, safe in any thread. A message is offered once it is released."""

    def __init__(self) -> None:
        self.last_number = 0
        self.dropped: Counter[str] = Counter()  # by channel, for want of room
        self._released = 0
        self._mutex = threading.RLock()
        self._by_server: dict[str, ServerOutbox] = {}
        self._changed: set[str] = set()

    def restore(self, saved: Mapping[str, bytes]) -> None:
        """Replace the contents with those saved."""
        with self._mutex:
            self._by_server, self._changed = {}, set()
            self.load(saved)
            self._released = self.last_number

    def load(self, saved: Mapping[str, bytes]) -> None:
        """Add the saved parts of servers that have none here."""
        with self._mutex:
            for key, value in saved.items():
                server = key.removeprefix(OUTBOX_KEY)
                if key.startswith(OUTBOX_KEY) and value and server not in self._by_server:
                    box = self._by_server[server] = msgpack.decode(value, type=ServerOutbox)
                    for name, message in box.messages.items():
                        self.last_number += 1
                        box.messages[name] = replace(message, number=self.last_number)

    def add(
        self, alert: Alert, channels: Iterable[str], now: float, saved_with: str | None = None
    ) -> bool:
        """False if this notification was added before, as it is when a crash is replayed."""
        with self._mutex:
            server = saved_with or alert.server
            box = self._by_server.setdefault(server, ServerOutbox())
            if alert.notification_id in box.entered:
                return False
            box.entered = [*box.entered[1 - MAX_NOTIFICATION_IDS :], alert.notification_id]
            for channel in channels:
                self.last_number += 1
                message = OutboxMessage(self.last_number, channel, alert, now, saved_with)
                box.messages[_key(message)] = message
            while len(box.messages) > MAX_QUEUED:
                dropped = box.messages.pop(next(iter(box.messages)))
                self.dropped[dropped.channel] += 1
                log.error("The outbox is full: %s will not be delivered.", _key(dropped))
            self._changed.add(server)
            return True

    @property
    def changed(self) -> bool:
        """Since the last snapshot."""
        return bool(self._changed)

    def holds(self, server: str) -> bool:
        return server in self._by_server

    def release(self, through: int) -> bool:
        """Let the workers have the messages up to this number. Returns whether any are new."""
        with self._mutex:
            before, self._released = self._released, max(self._released, through)
            return through > before

    def waiting(self, channel: str, limit: int) -> list[OutboxMessage]:
        with self._mutex:
            messages = [
                message
                for box in self._by_server.values()
                for message in box.messages.values()
                if message.channel == channel and message.number <= self._released
            ]
        return sorted(messages, key=attrgetter("number"))[:limit]

    def mark_delivered(self, messages: list[OutboxMessage]) -> None:
        with self._mutex:
            for message in messages:
                box = self._remove(message)
                if box and not message.alert.id.startswith(ANNOUNCEMENT):
                    firing = box.firing.setdefault(message.channel, {})
                    firing[message.alert.id] = message.alert
                    if message.alert.status == "resolved":
                        del firing[message.alert.id]

    def discard(self, messages: list[OutboxMessage]) -> None:
        """These were not sent on their own, so `firing` stays as it is."""
        with self._mutex:
            for message in messages:
                self._remove(message)

    def firing(self, channel: str) -> list[Alert]:
        """The latest delivered notification of each incident that has not resolved since."""
        with self._mutex:
            return [
                it
                for box in self._by_server.values()
                for it in box.firing.get(channel, {}).values()
            ]

    def age_out(self, channels: Collection[str], now: float) -> None:
        """Forget what is kept for channels other than these."""
        with self._mutex:
            for box in self._by_server.values():
                box.firing = {name: it for name, it in box.firing.items() if name in channels}
                orphans = [it for it in box.messages.values() if it.channel not in channels]
                self.discard([it for it in orphans if now - it.entered_at > ORPHAN_SECONDS])

    def snapshot(self, *, everything: bool = False) -> dict[str, bytes]:
        with self._mutex:
            servers, self._changed = set(self._by_server) if everything else self._changed, set()
            return {
                OUTBOX_KEY + server: msgpack.encode(self._by_server[server]) for server in servers
            }

    def _remove(self, message: OutboxMessage) -> ServerOutbox | None:
        server = message.saved_with or message.alert.server
        box = self._by_server.get(server)
        if not (box and box.messages.pop(_key(message), None)):
            return None  # its server has gone to another worker
        self._changed.add(server)
        return box
