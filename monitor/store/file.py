"""Opening the state file, and transactions on it."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Self

from monitor.records.errors import StoreError
from monitor.store import lock, schema

FILE_NAME = "txmon.db"
BUSY_SECONDS = 10
# SQLite needs room for its side files even to read. Deleting this file makes it on a full disk.
RESERVE_NAME, RESERVE_BYTES = "reserved-space", 512 * 1024


class StateFile:
    """Safe to call from any thread. Every failure is a `StoreError`.

    The daemon and `scan` are owners: they create the directory and lock it. Other commands open
    what exists, also while an owner runs.
    """

    def __init__(self, directory: str | Path, *, owner: bool = False) -> None:
        self.directory = Path(directory).expanduser()
        self.path = self.directory / FILE_NAME
        self._mutex = threading.RLock()
        with ExitStack() as resources, self._explaining():
            if owner:
                self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
                if not self.path.exists():
                    self.path.touch(mode=0o600)  # SQLite gives its side files the same mode
                resources.callback(os.close, lock.acquire(self.directory))
            else:
                require_state(self.directory)
            try:
                self._connection = self._open(owner)
            except sqlite3.OperationalError:
                (self.directory / RESERVE_NAME).unlink(missing_ok=True)
                self._connection = self._open(owner)
            if owner:
                resources.callback(self._reserve_space)
            resources.callback(self._connection.close)
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._mutex:
            self._resources.close()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One snapshot, on a connection of its own: no read waits for another, or for a write."""
        with self._explaining(), closing(self._connect()) as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._mutex, self._explaining(), self._connection:
            yield self._connection

    def _connect(self) -> sqlite3.Connection:
        uri = f"{self.path.absolute().as_uri()}?mode=rw"
        connection = sqlite3.connect(uri, BUSY_SECONDS, check_same_thread=False, uri=True)
        connection.execute("PRAGMA temp_store = MEMORY")  # /tmp may be read-only, and is shared
        return connection

    def _open(self, owner: bool) -> sqlite3.Connection:
        with ExitStack() as on_failure:
            connection = on_failure.enter_context(closing(self._connect()))
            schema.prepare(connection, self.path, owner=owner)
            on_failure.pop_all()
        return connection

    def _reserve_space(self) -> None:
        """On closing, which is when SQLite deletes its side files."""
        reserve = self.directory / RESERVE_NAME
        with suppress(OSError):
            reserve.touch(mode=0o600)
            if reserve.stat().st_size < RESERVE_BYTES:
                reserve.write_bytes(os.urandom(RESERVE_BYTES))  # zeros might take no room

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError, sqlite3.ProgrammingError) as error:
            remedy = "Check that it has free space and that this user may write to it."
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                remedy = "If `txmon scan` is filling it, try again when that has ended."
            raise StoreError(
                f"Cannot use the state directory {self.directory}: "
                f"{getattr(error, 'strerror', error)}. {remedy}"
            ) from None
        except sqlite3.DatabaseError as error:
            raise schema.damaged(self.path, error) from None


def require_state(directory: Path) -> None:
    if not (directory.expanduser() / FILE_NAME).exists():
        raise StoreError(
            f"There is no txmon state in {directory}. "
            "Give the daemon's --config, or its state directory with --state."
        )
