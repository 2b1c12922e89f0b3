"""Writes the daemon's changes on a thread of its own, and then releases their alerts.

So a slow disk delays no alert, and what a full disk refuses is kept and written later.
"""

import threading
import time
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from monitor.daemon.state import Bookmarks, PendingWrite, StateStore
from monitor.pipeline import SERVER_KEY
from monitor.records.errors import TxmonError
from monitor.records.status import Problem
from monitor.sources.source import Handover
from monitor.store import Changes
from monitor.store.outbox import Outbox

IDLE_SECONDS = 0.5
RETRY_SECONDS = 1.0


class CheckpointWriter:
    def __init__(self, state: StateStore) -> None:
        self.state = state
        self.outbox = Outbox()
        self.failures = 0
        self.checkpointed_at: float | None = None
        self._error: str | None = None
        self._pending = PendingWrite()
        self._writing: PendingWrite | None = None
        self._change = threading.Condition()
        self._closed = threading.Event()

    def start(self, wake: Callable[[], None]) -> None:
        """`wake` is called whenever outbox messages have been released."""
        self._wake = wake
        self.state.start(self._closed)
        threading.Thread(target=self._run, name="checkpoints", daemon=True).start()

    def restart_from(self, handover: Handover) -> None:
        """Drop what is unwritten: later saves build on this state."""
        with self._change:
            self._pending = PendingWrite(handover)

    def save(self, changes: Changes, bookmarks: Bookmarks | None = None) -> None:
        """With bookmarks, this is a checkpoint."""
        with self._change:
            pending = self._pending
            pending.changes = pending.changes.then(changes)
            pending.last_message = self.outbox.last_number
            if bookmarks is not None:
                pending.bookmarks, pending.checkpoint = bookmarks, True
            if self._writing or self._error:
                self._release_unwritten(pending.last_message)
            self._change.notify_all()

    def load_server(self, name: str) -> Mapping[str, bytes]:
        """The latest state of a server that is not in memory, written or not."""
        key = SERVER_KEY + name
        with self._change:
            for write in filter(None, (self._pending, self._writing)):
                if key in write.changes.state and write.handover is self._pending.handover:
                    return {key: write.changes.state[key]}
        return self.state.load_server(name)

    def flush(self, seconds: float) -> bool:
        """Whether everything was written in this time."""
        with self._change:
            return self._change.wait_for(lambda: not (self._writing or self._is_due()), seconds)

    def close(self) -> None:
        self._closed.set()

    def problems(self) -> list[Problem]:
        return [Problem("storage", it) for it in [self._error] if it] + self.state.problems()

    def _is_due(self) -> bool:
        pending = self._pending
        # A shared store is fenced by offsets. A checkpoint with them follows each handover.
        if self.state.shared and not any(pending.bookmarks.values()):
            return False
        return bool(pending.changes or pending.checkpoint)

    def _run(self) -> None:
        while not self._closed.is_set():
            with self._change:
                pending, sent = None, PendingWrite()
                if self._change.wait_for(self._is_due, IDLE_SECONDS):
                    pending = self._pending
                    sent = self._writing = replace(pending)
                    pending.changes, pending.checkpoint = Changes(), False
            written = self._write(sent)
            with self._change:
                if written:
                    self._error = None
                    self.checkpointed_at = time.time() if sent.checkpoint else self.checkpointed_at
                elif pending:  # after a handover, nobody looks at it again
                    pending.changes = sent.changes.then(pending.changes)
                    pending.checkpoint |= sent.checkpoint
                self._writing = None
                self._change.notify_all()
            if not written:
                self._closed.wait(RETRY_SECONDS)

    def _write(self, sent: PendingWrite) -> bool:
        try:
            written = self.state.write(sent)
        except TxmonError as error:
            self.failures += 1
            self._error = str(error)
            self._release_unwritten(sent.last_message)
            return False
        if written:
            self._release(sent.last_message)
        return written

    def _release_unwritten(self, through: int) -> None:
        """An alert that may be repeated after a crash is better than one that waits for a disk.

        Not in a group, where a worker that has been replaced could contradict its successor.
        """
        if not self.state.shared:
            self._release(through)

    def _release(self, through: int) -> None:
        if self.outbox.release(through):
            self._wake()
