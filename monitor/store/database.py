"""What the state file holds, read and written as records."""

import shutil
import sqlite3
import time
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Unpack

from msgspec import Struct, field, json

from monitor.policies.audit_log import AuditEntry
from monitor.policies.overrides import Override
from monitor.records.alert import Alert
from monitor.records.history import GapReason, HistoryBatch
from monitor.records.parse_stats import Reject
from monitor.store import retention, schema
from monitor.store.file import StateFile
from monitor.store.history import HistoryWriter
from monitor.store.incidents import IncidentFilter, count_incidents, select_incidents

MAX_REJECTS = 1000
MAX_UNWRITTEN_HISTORY = 200_000  # rows, while the disk refuses them
# History leaves this much of the disk to the models and the outbox: the lesser of the two.
SPARE_BYTES, SPARE_SHARE = 64 * 1024 * 1024, 0.05


_decode_override = json.Decoder(Override).decode
_decode_entry = json.Decoder(AuditEntry).decode


class Changes(Struct):
    """What one transaction writes."""

    state: dict[str, bytes] = {}  # an empty value deletes its key
    incidents: dict[str, Alert] = {}  # by id
    rejects: list[Reject] = []
    history: list[HistoryBatch] = []
    announced: list[str] = []  # the ids of audit entries that are now in the outbox

    def __bool__(self) -> bool:
        return bool(self.state or self.incidents or self.rejects or self.history or self.announced)

    def then(self, later: "Changes") -> "Changes":
        """One transaction that has the effect of both."""
        history = self.history + later.history
        while len(history) > 1 and sum(map(len, history)) > MAX_UNWRITTEN_HISTORY:
            del history[0]  # the next write finds the gap
        return Changes(
            self.state | later.state,
            self.incidents | later.incidents,
            (self.rejects + later.rejects)[-MAX_REJECTS:],
            history,
            self.announced + later.announced,
        )


class OverrideRecord(Struct, frozen=True):
    """An override, or the fact that it was withdrawn. Of two records, the later one holds."""

    id: str
    changed_at: float
    override: Override | None = field(name="order")


class Store(StateFile):
    def __init__(self, directory: str | Path, *, owner: bool = False) -> None:
        super().__init__(directory, owner=owner)
        self._history = HistoryWriter(self._connection)

    @property
    def history_lost(self) -> dict[GapReason, int]:
        """The events that the history lacks, of those met since this was opened."""
        return dict(self._history.lost)

    def write(self, changes: Changes) -> None:
        """Store all of the changes, or none. History is left out if only the rest fits."""
        with self._mutex:
            lost = self._history.lost.copy()
            has_history = changes.history or self._connection.in_transaction
            for with_history in (True, False):
                try:
                    with self.transaction() as database:
                        self._write_history(changes.history, with_history and self.has_room())
                        _write_changes(database, changes)
                    return
                except Exception:
                    self._history.clear_cache()
                    self._history.lost = lost.copy()
                    if not (with_history and has_history):
                        raise

    def stage_history(self, batch: HistoryBatch) -> None:
        """Write it now, to be committed by the next `write`. So a long scan needs little memory."""
        with self._mutex:
            try:
                self._write_history([batch], self.has_room())
            except (sqlite3.Error, OverflowError):
                self._connection.rollback()  # the next batch finds the gap
                self._history.clear_cache()

    def state(self) -> dict[str, bytes]:
        """Everything that the stages have saved, by key."""
        return self._read_state("SELECT * FROM state")

    def saved(self, key: str) -> bytes | None:
        return self._read_state("SELECT * FROM state WHERE key = ?", key).get(key)

    def servers(self) -> list[str]:
        """All that have a model here, or are known to the history."""
        with self.reading() as database:
            found = database.execute(
                "SELECT substr(key, 8) FROM state WHERE key GLOB 'server/*'"
                " UNION SELECT server FROM coverage"
            )
            return [server for (server,) in found]

    def _read_state(self, query: str, *values: str) -> dict[str, bytes]:
        with self.reading() as database:
            rows = database.execute(query, values).fetchall()
        for key, checksum, value in rows:
            if zlib.crc32(value) != checksum:
                raise schema.damaged(self.path, f"the checksum of {key!r} is wrong")
        return {key: value for key, _, value in rows}

    def incidents(
        self,
        server: str | None = None,
        limit: int | None = None,
        *,
        offset: int = 0,
        worst_first: bool = False,
        **filters: Unpack[IncidentFilter],
    ) -> list[Alert]:
        """The latest view of each incident, suppressed ones too. The last to start comes first."""
        with self.reading() as database:
            return select_incidents(
                database, server, filters, limit=limit, offset=offset, worst_first=worst_first
            )

    def count_incidents(self, server: str | None = None, **filters: Unpack[IncidentFilter]) -> int:
        with self.reading() as database:
            return count_incidents(database, server, filters)

    def incident(self, id: str) -> Alert | None:
        with self.reading() as database:
            row = database.execute("SELECT alert FROM incidents WHERE id = ?", (id,)).fetchone()
        return json.decode(row[0], type=Alert) if row else None

    def rejects(self) -> list[Reject]:
        """The latest records that could not be read, oldest first."""
        with self.reading() as database:
            return [
                Reject(*row) for row in database.execute("SELECT * FROM rejects ORDER BY rowid")
            ]

    def overrides(self) -> list[Override]:
        """Those not withdrawn, oldest first."""
        return [record.override for record in self.override_records() if record.override]

    def override_records(self) -> list[OverrideRecord]:
        with self.reading() as database:
            rows = database.execute("SELECT * FROM orders ORDER BY changed_at, id").fetchall()
        return [OverrideRecord(id, at, body and _decode_override(body)) for id, at, body in rows]

    def audit_log(self, *, only_unannounced: bool = False) -> list[AuditEntry]:
        """Oldest first."""
        query = "SELECT entry FROM audit_log WHERE NOT (? AND announced) ORDER BY time, id"
        with self.reading() as database:
            return [_decode_entry(it) for (it,) in database.execute(query, (only_unannounced,))]

    def audit_log_length(self) -> int:
        with self.reading() as database:
            length: int = database.execute("SELECT count(*) FROM audit_log").fetchone()[0]
        return length

    def add_audit_entry(self, entry: AuditEntry) -> None:
        """Record it, and in the same transaction add or withdraw its override."""
        with self.transaction() as database:
            write_audit_entry(database, entry)
            if override := entry.override:
                body = None if entry.action == "withdraw" else json.encode(override)
                # Later than the record that it replaces, even if that came from a faster clock.
                database.execute(
                    "INSERT INTO orders VALUES (?1, ?2, ?3) ON CONFLICT (id)"
                    " DO UPDATE SET changed_at = max(?2, changed_at + 0.001), body = ?3",
                    (override.id, time.time(), body),
                )

    def replicate(
        self,
        records: Iterable[OverrideRecord],
        entries: Iterable[AuditEntry] = (),
        announced: Iterable[str] = (),
    ) -> None:
        """Take in what the workers of a group were told, and which of it they have announced."""
        with self.transaction() as database:
            database.executemany(
                "INSERT INTO orders VALUES (?1, ?2, ?3) ON CONFLICT (id)"
                " DO UPDATE SET changed_at = ?2, body = ?3 WHERE changed_at < ?2",
                [
                    (it.id, it.changed_at, it.override and json.encode(it.override))
                    for it in records
                ],
            )
            for entry in entries:
                write_audit_entry(database, entry)
            _mark_announced(database, announced)

    def set_other_workers(self, workers: Mapping[str, str | None]) -> None:
        """Who watches each of these servers now. None is this worker."""
        with self.transaction() as database:
            database.executemany(
                "INSERT INTO coverage (server, other_worker) VALUES (?1, ?2)"
                " ON CONFLICT (server) DO UPDATE SET other_worker = ?2",
                workers.items(),
            )

    def delete_old_incidents(self, before: float) -> list[str]:
        """Returns their ids."""
        with self.transaction() as database:
            return retention.delete_old_incidents(database, before)

    def trim_history(self, before: float, max_bytes: int) -> int:
        """Delete what is too old. Returns how many more hours had to go for its size."""
        with self.transaction() as database:
            expired = retention.delete_old_history(database, before)
            evicted = retention.shrink_history(database, max_bytes)
            if expired or evicted:
                self._history.clear_cache()
        return evicted

    def has_room(self) -> bool:
        """Whether the disk can spare more history."""
        disk = shutil.disk_usage(self.directory)
        return disk.free >= min(SPARE_BYTES, SPARE_SHARE * disk.total)

    def _write_history(self, batches: Sequence[HistoryBatch], has_room: bool) -> None:
        for batch in batches:
            (self._history.write if has_room else self._history.skip)(batch)


def write_audit_entry(database: sqlite3.Connection, entry: AuditEntry) -> None:
    database.execute(
        "INSERT OR IGNORE INTO audit_log VALUES (?, ?, FALSE, ?)",
        (entry.id, entry.time.timestamp(), json.encode(entry)),
    )


def write_state(database: sqlite3.Connection, state: Mapping[str, bytes]) -> None:
    database.executemany(
        "REPLACE INTO state VALUES (?, ?, ?)",
        ((key, zlib.crc32(value), value) for key, value in state.items() if value),
    )
    database.executemany(
        "DELETE FROM state WHERE key = ?", [(key,) for key, value in state.items() if not value]
    )


def _mark_announced(database: sqlite3.Connection, ids: Iterable[str]) -> None:
    database.executemany("UPDATE audit_log SET announced = TRUE WHERE id = ?", zip(ids))


def _write_changes(database: sqlite3.Connection, changes: Changes) -> None:
    now = time.time()
    write_state(database, changes.state)
    database.executemany(
        "REPLACE INTO incidents VALUES (?, ?, ?, ?, ?, ?)",
        (
            (it.id, it.server, it.status, it.time.timestamp(), now, json.encode(it))
            for it in changes.incidents.values()
        ),
    )
    _mark_announced(database, changes.announced)
    if changes.rejects:
        database.executemany(
            "REPLACE INTO rejects VALUES (?, ?, ?)",
            ((it.origin, it.position, it.reason) for it in changes.rejects),
        )
        database.execute(
            "DELETE FROM rejects WHERE rowid <= (SELECT max(rowid) FROM rejects) - ?",
            (MAX_REJECTS,),
        )
