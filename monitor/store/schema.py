"""The layout of the state file, and the checks that it is ours, sound and not from the future."""

import sqlite3
from pathlib import Path

from monitor.records.errors import TxmonError

APPLICATION_ID = int.from_bytes(b"txmn")
VERSION = 1

TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS state (
    key TEXT PRIMARY KEY, checksum INTEGER NOT NULL, value BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS incidents (
    id TEXT PRIMARY KEY, server TEXT NOT NULL, status TEXT NOT NULL, time REAL NOT NULL,
    stored_at REAL NOT NULL, alert BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS incidents_by_time ON incidents (time);
CREATE TABLE IF NOT EXISTS orders (
    id TEXT PRIMARY KEY, changed_at REAL NOT NULL, body BLOB  -- no body once withdrawn
);
CREATE TABLE IF NOT EXISTS rejects (
    origin TEXT NOT NULL, position INTEGER NOT NULL, reason TEXT NOT NULL,
    UNIQUE (origin, position)
);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""


def damaged(path: Path, why: object) -> TxmonError:
    return TxmonError(
        f"The state file {path} is damaged ({why}). It has been left as it is. "
        "Restore it from a backup, or move its directory away to start learning afresh."
    )


def prepare(connection: sqlite3.Connection, path: Path, *, thorough: bool) -> None:
    """Refuse a file that must not be written to, and lay out an empty one."""

    def ask(query: str) -> object:
        return connection.execute(query).fetchone()[0]

    empty = ask("SELECT count(*) FROM sqlite_master") == 0
    if not empty:
        if ask("PRAGMA application_id") != APPLICATION_ID:
            raise TxmonError(f"{path} is not a txmon state file. Choose another state directory.")
        if (version := ask("PRAGMA user_version")) != VERSION:
            raise TxmonError(
                f"The state file {path} was written by a newer txmon (format {version}; this one "
                f"reads {VERSION}). Upgrade txmon, or choose another state directory."
            )
        if thorough and ask("PRAGMA quick_check(1)") != "ok":
            raise damaged(path, "it fails SQLite's integrity check")
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA journal_size_limit = 16777216")
    if empty:
        connection.executescript(TABLES)
