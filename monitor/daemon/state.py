"""Where the daemon's state is kept: on the local disk, or in a Kafka topic (`group.py`)."""

import threading
from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct, field

from monitor.pipeline import SERVER_KEY
from monitor.records.errors import TxmonError
from monitor.records.status import Problem
from monitor.sources.source import Handover, Source
from monitor.store import Changes, Store

Bookmarks = Mapping[Source, Mapping[str, object]]


class PendingWrite(Struct):
    handover: Handover | None = None  # the state that this follows from, if a group gave it
    changes: Changes = field(default_factory=Changes)
    bookmarks: Bookmarks = {}  # of the latest checkpoint, written or not
    checkpoint: bool = False
    last_message: int = 0  # the number of the latest outbox message in `changes`


class StateStore(Protocol):
    """Failures are raised as `TxmonError`."""

    shared: bool  # with other workers, which may replace this one at any time

    def start(self, stopping: threading.Event) -> None: ...

    def write(self, pending: PendingWrite) -> bool:
        """All or nothing. False if this worker has been replaced. Also called when idle."""

    def load_server(self, name: str) -> Mapping[str, bytes]:
        """What is saved of a server that is not in memory, by key."""

    def age_out(self, before: float) -> None:
        """Delete the incidents that were resolved by then."""

    def leading_server(self) -> str | None:
        """One that this worker watches, if it is the one to send its group's announcements."""

    def problems(self) -> list[Problem]: ...


class LocalState(StateStore):
    shared = False

    def __init__(self, store: Store) -> None:
        self._store = store

    def start(self, stopping: threading.Event) -> None:
        """Nothing runs in the background."""

    def write(self, pending: PendingWrite) -> bool:
        """Kafka's offsets are committed second, so they are never ahead of the state."""
        try:
            if pending.changes:
                self._store.write(pending.changes)
        except TxmonError as error:
            raise TxmonError(f"{error} Detection and alerts go on meanwhile.") from None
        for source, bookmarks in pending.bookmarks.items():
            source.commit(bookmarks)
        return True

    def load_server(self, name: str) -> Mapping[str, bytes]:
        return {SERVER_KEY + name: self._store.saved(SERVER_KEY + name) or b""}

    def age_out(self, before: float) -> None:
        self._store.delete_old_incidents(before)

    def leading_server(self) -> str | None:
        return None

    def problems(self) -> list[Problem]:
        return []
