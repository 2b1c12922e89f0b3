"""Reading and writing the state file."""

import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from msgspec import Struct, json

from monitor.policies.overrides import Override
from monitor.records.alert import Alert
from monitor.records.errors import TxmonError
from monitor.records.parse_stats import Reject
from monitor.store import lock, schema

FILE_NAME = "txmon.db"
INCIDENT_DAYS = 90
INCIDENTS_KEPT = 100_000
REJECTS_KEPT = 1000

_decode_alert = json.Decoder(Alert).decode
_decode_order = json.Decoder(Override).decode


class Changes(Struct):
    """What one transaction writes."""

    state: dict[str, bytes] = {}
    incidents: dict[str, Alert] = {}  # by id
    rejects: list[Reject] = []

    def __bool__(self) -> bool:
        return bool(self.state or self.incidents or self.rejects)

    def then(self, later: "Changes") -> "Changes":
        """One transaction that has the effect of both."""
        rejects = (self.rejects + later.rejects)[-REJECTS_KEPT:]
        return Changes(self.state | later.state, self.incidents | later.incidents, rejects)


class OverrideRecord(Struct, frozen=True):
    """An order, or the fact that it was withdrawn. Of two records, the later one holds."""

    id: str
    changed_at: float
    order: Override | None


class Store:
    """Safe to call from any thread. Every failure is a `TxmonError`.

    The daemon and `scan` are owners: they create the directory and lock it. Other commands open
    what exists, also while an owner runs.
    """

    def __init__(self, directory: str | Path, *, owner: bool = False) -> None:
        self.directory = Path(directory).expanduser()
        self.path = self.directory / FILE_NAME
        self._mutex = threading.Lock()
        with ExitStack() as resources, self._explaining():
            if owner:
                self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
                if not self.path.exists():
                    self.path.touch(mode=0o600)  # SQLite gives its side files the same mode
            elif not self.path.exists():
                raise TxmonError(
                    f"There is no txmon state in {self.directory}. "
                    "Give the daemon's --config, or its state directory with --state."
                )
            if owner:
                resources.callback(os.close, lock.acquire(self.directory))
            self._connection = sqlite3.connect(self.path, timeout=10, check_same_thread=False)
            resources.callback(self._connection.close)
            schema.prepare(self._connection, self.path, thorough=owner)
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._mutex:
            self._resources.close()

    def write(self, changes: Changes) -> None:
        """Store all of the changes, or none."""
        now = time.time()
        with self._transaction() as database:
            database.executemany(
                "REPLACE INTO state VALUES (?, ?, ?)",
                ((key, zlib.crc32(value), value) for key, value in changes.state.items()),
            )
            database.executemany(
                "REPLACE INTO incidents VALUES (?, ?, ?, ?, ?, ?)",
                (
                    (it.id, it.server, it.status, it.time.timestamp(), now, json.encode(it))
                    for it in changes.incidents.values()
                ),
            )
            if changes.rejects:
                database.executemany(
                    "REPLACE INTO rejects VALUES (?, ?, ?)",
                    ((it.origin, it.position, it.reason) for it in changes.rejects),
                )
                database.execute(
                    "DELETE FROM rejects WHERE rowid <= (SELECT max(rowid) FROM rejects) - ?",
                    (REJECTS_KEPT,),
                )

    def state(self) -> dict[str, bytes]:
        """Everything that the stages have saved, by key."""
        with self._transaction() as database:
            rows = database.execute("SELECT key, checksum, value FROM state").fetchall()
        for key, checksum, value in rows:
            if zlib.crc32(value) != checksum:
                raise schema.damaged(self.path, f"the checksum of {key!r} is wrong")
        return {key: value for key, _, value in rows}

    def incidents(
        self, server: str | None = None, limit: int | None = None, *, only_open: bool = False
    ) -> list[Alert]:
        """The latest view of each incident, suppressed ones too, newest first."""
        with self._transaction() as database:
            rows = database.execute(
                "SELECT alert FROM incidents WHERE server = coalesce(?, server)"
                " AND NOT (? AND status = 'resolved') ORDER BY time DESC, id LIMIT ?",
                (server, only_open, -1 if limit is None else limit),
            ).fetchall()
        return [_decode_alert(alert) for (alert,) in rows]

    def incident(self, id: str) -> Alert | None:
        with self._transaction() as database:
            row = database.execute("SELECT alert FROM incidents WHERE id = ?", (id,)).fetchone()
        return _decode_alert(row[0]) if row else None

    def age_out(self, now: float) -> list[str]:
        """Forget resolved incidents that are old or too many. Returns their ids."""
        with self._transaction() as database:
            ids = database.execute(
                "SELECT id FROM incidents WHERE status = 'resolved' AND (stored_at < ? OR id IN"
                " (SELECT id FROM incidents ORDER BY time DESC LIMIT -1 OFFSET ?))",
                (now - INCIDENT_DAYS * 86_400, INCIDENTS_KEPT),
            ).fetchall()
            database.executemany("DELETE FROM incidents WHERE id = ?", ids)
        return [id for (id,) in ids]

    def rejects(self) -> list[Reject]:
        """The latest records that could not be read, oldest first."""
        with self._transaction() as database:
            rows = database.execute("SELECT * FROM rejects ORDER BY rowid").fetchall()
        return [Reject(*row) for row in rows]

    def orders(self) -> list[Override]:
        """Those not withdrawn, oldest first."""
        return [record.order for record in self.order_records() if record.order]

    def add_order(self, order: Override) -> None:
        """Replaces any order with the same id."""
        self._change_order(order.id, order)

    def withdraw_order(self, id: str) -> bool:
        """Returns whether there was such an order."""
        found = any(order.id == id for order in self.orders())
        if found:
            self._change_order(id, None)
        return found

    def _change_order(self, id: str, order: Override | None) -> None:
        """Later than the record that it replaces, even if that came from a faster clock."""
        earlier = [record.changed_at + 0.001 for record in self.order_records() if record.id == id]
        self.put_order_record(OverrideRecord(id, max([time.time(), *earlier]), order))

    def order_records(self) -> list[OverrideRecord]:
        with self._transaction() as database:
            rows = database.execute("SELECT * FROM orders ORDER BY changed_at, id").fetchall()
        return [
            OverrideRecord(id, at, _decode_order(body) if body else None) for id, at, body in rows
        ]

    def put_order_record(self, record: OverrideRecord) -> None:
        body = json.encode(record.order) if record.order else None
        with self._transaction() as database:
            database.execute(
                "INSERT INTO orders VALUES (:id, :at, :body) ON CONFLICT (id)"
                " DO UPDATE SET changed_at = :at, body = :body WHERE changed_at < :at",
                {"id": record.id, "at": record.changed_at, "body": body},
            )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._mutex, self._explaining(), self._connection:
            yield self._connection

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError, sqlite3.ProgrammingError) as error:
            raise TxmonError(
                f"Cannot use the state directory {self.directory}: "
                f"{getattr(error, 'strerror', error)}. "
                "Check that it has free space and that this user may write to it."
            ) from None
        except sqlite3.DatabaseError as error:
            raise schema.damaged(self.path, error) from None
