"""Gets each step of the daemon into the store, on a thread of its own.

So a slow disk delays no alert, and what a full disk refuses is kept and written later.
"""

import threading
import time
from collections.abc import Callable, Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from monitor.records.alert import Alert
from monitor.records.errors import TxmonError
from monitor.sources.source import Source
from monitor.store import Changes, Store
from monitor.store.outbox import Outbox

IDLE_SECONDS = 0.5
RETRY_SECONDS = 1.0

Bookmarks = Mapping[Source, Mapping[str, object]]


class PendingWrite(Struct):
    """What awaits writing."""

    basis: Mapping[str, bytes] = {}  # the saved state that it follows from
    changes: Changes = field(default_factory=Changes)
    bookmarks: Bookmarks = {}  # of the latest checkpoint, written or not
    checkpoint: bool = False
    last_message: int = 0


class CheckpointWriter:
    def __init__(self, store: Store, outbox: Outbox) -> None:
        self.store = store
        self.outbox = outbox
        self.failures = 0
        self.checkpointed_at: float | None = None
        self._trouble: str | None = None
        self._pending = PendingWrite()
        self._writing = False
        self._change = threading.Condition()
        self._closed = threading.Event()

    def start(self, wake: Callable[[], None]) -> None:
        """`wake` is called whenever messages have been released."""
        self._wake = wake
        threading.Thread(target=self._work, name="writer", daemon=True).start()

    def hand_over(self, saved: Mapping[str, bytes]) -> None:
        """Drop what is unwritten: from now on, all that is saved follows from this state."""
        with self._change:
            self._pending = PendingWrite(saved)

    def save(self, changes: Changes, bookmarks: Bookmarks | None = None) -> None:
        """With bookmarks, this is a checkpoint."""
        with self._change:
            pending = self._pending
            pending.changes = pending.changes.then(changes)
            pending.last_message = self.outbox.last_number
            if bookmarks is not None:
                pending.bookmarks, pending.checkpoint = bookmarks, True
            if self._writing or self._trouble:
                self._release_unwritten(pending.last_message)
            self._change.notify_all()

    def flush(self, seconds: float) -> bool:
        """Whether everything was written in this time."""
        with self._change:
            return self._change.wait_for(lambda: not (self._writing or self._is_due()), seconds)

    def close(self) -> None:
        self._closed.set()

    def is_ours(self, incident: Alert) -> bool:
        """Whether it is for this worker to resolve."""
        return True

    def age_out(self, before: float) -> None:
        self.store.delete_old_incidents(before)

    def troubles(self) -> list[str]:
        return [self._trouble] if self._trouble else []

    def _write(self, sent: PendingWrite) -> bool:
        """The order of these steps is what loses nothing:

        1. Models, half-assembled statements, bookmarks and the outbox are written together.
        2. Kafka's offsets are committed, so they are never ahead of the state.
        3. The workers get the new messages.
        """
        try:
            if sent.changes:
                self.store.write(sent.changes)  # 1
        except TxmonError as error:
            self._fail(f"{error} Detection and alerts go on, and saving will be tried again.")
            self._release_unwritten(sent.last_message)
            return False
        for source, bookmarks in sent.bookmarks.items():
            source.commit(bookmarks)  # 2
        self._release(sent.last_message)  # 3
        return True

    def _release_unwritten(self, through: int) -> None:
        """An alert that may be repeated after a crash is better than one that waits for a disk."""
        self._release(through)

    def _release(self, through: int) -> None:
        if self.outbox.release(through):
            self._wake()

    def _fail(self, words: str) -> None:
        self.failures += 1
        self._trouble = words

    def _is_due(self) -> bool:
        return bool(self._pending.changes or self._pending.checkpoint)

    def _work(self) -> None:
        while not self._closed.is_set():
            with self._change:
                due = self._change.wait_for(self._is_due, IDLE_SECONDS)
                pending, self._writing = self._pending, due
                sent = replace(pending) if due else PendingWrite()
                if due:
                    pending.changes, pending.checkpoint = Changes(), False
            written = self._write(sent)
            with self._change:
                if written:
                    self._trouble = None
                    self.checkpointed_at = time.time() if sent.checkpoint else self.checkpointed_at
                else:  # after a handover, nobody looks at `pending` again
                    pending.changes = sent.changes.then(pending.changes)
                    pending.checkpoint |= sent.checkpoint
                self._writing = False
                self._change.notify_all()
            if not written:
                self._closed.wait(RETRY_SECONDS)
