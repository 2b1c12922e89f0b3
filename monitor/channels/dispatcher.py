"""All the channels, each with a worker on a thread of its own, so that none delays another."""

import time
from collections.abc import Callable, Iterable, Sequence
from threading import Thread
from typing import Self

from monitor.channels.catalogue import ChannelSettings
from monitor.channels.routing import route_alert
from monitor.channels.worker import DeliveryWorker
from monitor.records.alert import Alert
from monitor.records.status import ChannelStatus
from monitor.store.outbox import Outbox

DRAIN_SECONDS = 3.0


class Dispatcher:
    """`caught_up` says whether every source is at its end. Until then, old alerts are held."""

    def __init__(
        self,
        channels: Sequence[ChannelSettings],
        outbox: Outbox,
        caught_up: Callable[[], bool] = lambda: True,
    ) -> None:
        self._first = channels
        self._outbox = outbox
        self._caught_up = caught_up
        self._settings: dict[str, ChannelSettings] = {}
        self._workers: dict[str, DeliveryWorker] = {}
        self._threads: dict[str, Thread] = {}

    def __enter__(self) -> Self:
        self.reconfigure(self._first)
        return self

    def __exit__(self, *_: object) -> None:
        self._stop(self._workers, DRAIN_SECONDS)

    def route(self, alert: Alert) -> list[str]:
        """The channels for which to add this alert to the outbox."""
        return route_alert(self._settings.values(), alert)

    def wake(self) -> None:
        """Call once new messages are in the outbox."""
        for worker in self._workers.values():
            worker.wake()

    def status(self) -> tuple[ChannelStatus, ...]:
        return tuple(worker.status() for worker in list(self._workers.values()))

    def reconfigure(self, channels: Sequence[ChannelSettings]) -> None:
        """A channel keeps its queue as long as it keeps its name. On TxmonError nothing changes."""
        settings = {channel.name: channel for channel in channels}
        opened = {
            name: channel.open()
            for name, channel in settings.items()
            if channel != self._settings.get(name)
        }
        self._stop(self._workers.keys() - settings.keys(), 0)
        self._settings = settings
        for name, channel in opened.items():
            if name in self._workers:
                self._workers[name].replace(settings[name], channel)
            else:
                worker = DeliveryWorker(settings[name], channel, self._outbox, self._caught_up)
                self._workers[name] = worker
                # A daemon thread, so that one stuck in an attempt cannot keep the process alive.
                self._threads[name] = Thread(target=worker.run, name=name, daemon=True)
                self._threads[name].start()

    def _stop(self, names: Iterable[str], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        names = list(names)
        for name in names:
            self._workers.pop(name).stop(seconds)
        for name in names:
            self._threads.pop(name).join(max(0, deadline - time.monotonic()))
