"""Maintains and publishes the history in the background, and says what it is losing."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from monitor.history.gaps import describe_losses
from monitor.history.settings import HistorySettings
from monitor.history.upkeep import maintain_history
from monitor.records.errors import TxmonError
from monitor.records.history import GapReason
from monitor.records.status import Problem
from monitor.store import Store

UPKEEP_SECONDS = 60.0
PROBLEM_SECONDS = 600.0  # a loss counts as a problem for so long

_REMEDIES: dict[GapReason, str] = {
    "disk": "Free some space, or lower history.max_megabytes.",
    "flood": "See whose they are: txmon search --since 1h --by user",
}

log = logging.getLogger(__name__)


class HistoryService:
    """`store` must be the one that the checkpoints are written with."""

    def __init__(self, store: Store, settings: HistorySettings, worker: str) -> None:
        self.settings = settings
        self._store = store
        self._lost: dict[GapReason, int] = {}
        self._lost_at: dict[GapReason, float] = {}
        self._stopping = threading.Event()
        self._tasks: list[Callable[[threading.Event], None]] = [self._maintain]
        self._publisher = None
        if settings.kafka:
            from monitor.history.publisher import HistoryPublisher  # slow to import

            self._publisher = HistoryPublisher(settings.kafka, store, worker)
            self._tasks.append(self._publisher.run)

    def start(self) -> None:
        for task in self._tasks:
            threading.Thread(target=task, args=[self._stopping], daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    @property
    def lost(self) -> dict[GapReason, int]:
        return self._store.history_lost

    def problems(self) -> list[Problem]:
        """That another worker had a server for a while is normal, and `search` says so."""
        now, lost, before = time.monotonic(), self.lost, self._lost
        self._lost = lost
        self._lost_at |= {it: now for it in lost if lost[it] > before.get(it, 0)}
        messages = [
            f"{describe_losses({reason: lost[reason]})[0]} {remedy}"
            for reason, remedy in _REMEDIES.items()
            if reason in lost and now - self._lost_at[reason] < PROBLEM_SECONDS
        ]
        if self._publisher and self._publisher.problem:
            messages.append(self._publisher.problem)
        return [Problem("history", message) for message in messages]

    def _maintain(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            with suppress(TxmonError):  # the checkpoints report a store that fails
                for warning in maintain_history(self._store, self.settings):
                    log.warning("%s", warning)
            stopping.wait(UPKEEP_SECONDS)
