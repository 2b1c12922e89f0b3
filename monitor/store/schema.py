"""The layout of the state file, its migrations, and the checks that it is ours and sound."""

import sqlite3
from pathlib import Path

from monitor.records.errors import StoreError

APPLICATION_ID = int.from_bytes(b"txmn")

INCIDENT_STARTED = "julianday(json_extract(CAST(alert AS TEXT), '$.started'))"

_FORMAT_1 = f"""
CREATE TABLE IF NOT EXISTS state (
    key TEXT PRIMARY KEY, checksum INTEGER NOT NULL, value BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS incidents (
    id TEXT PRIMARY KEY, server TEXT NOT NULL, status TEXT NOT NULL, time REAL NOT NULL,
    stored_at REAL NOT NULL, alert BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS incidents_by_time ON incidents (time);
CREATE TABLE IF NOT EXISTS orders (  -- the overrides in force
    id TEXT PRIMARY KEY, changed_at REAL NOT NULL, body BLOB  -- no body once withdrawn
);
CREATE TABLE IF NOT EXISTS rejects (
    origin TEXT NOT NULL, position INTEGER NOT NULL, reason TEXT NOT NULL,
    UNIQUE (origin, position)
);
PRAGMA application_id = {APPLICATION_ID};
"""

# Times in the history are milliseconds since the epoch, or into the hour.
_FORMAT_2 = f"""
CREATE INDEX IF NOT EXISTS incidents_by_start ON incidents ({INCIDENT_STARTED});
CREATE INDEX IF NOT EXISTS incidents_by_status ON incidents (status);

CREATE TABLE IF NOT EXISTS audit_log (
    id TEXT PRIMARY KEY, time REAL NOT NULL, announced INTEGER NOT NULL, entry BLOB NOT NULL
);
INSERT OR IGNORE INTO audit_log
SELECT id, changed_at, TRUE, json_object(
    'id', id, 'time', json_extract(body, '$.created'), 'action', json_extract(body, '$.type'),
    'comment', json_extract(body, '$.comment'), 'server', json_extract(body, '$.server'),
    'override', json(body)
)
FROM (SELECT id, changed_at, CAST(body AS TEXT) AS body FROM orders WHERE body IS NOT NULL)
WHERE json_extract(body, '$.author') IS NULL;

CREATE TABLE IF NOT EXISTS origins (
    id INTEGER PRIMARY KEY,
    server TEXT NOT NULL, user TEXT, client TEXT, application TEXT, database TEXT
);
CREATE INDEX IF NOT EXISTS origins_by_value
    ON origins (server, user, client, application, database);
CREATE TABLE IF NOT EXISTS shapes (  -- one for each outcome; tables and actions are JSON
    id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, kind TEXT NOT NULL, operation TEXT,
    text TEXT, error TEXT, tables TEXT NOT NULL, actions TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS hours (
    hour INTEGER PRIMARY KEY, stored_at REAL NOT NULL,
    revision INTEGER NOT NULL DEFAULT 1, published INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS counts (
    hour INTEGER, origin INTEGER, shape INTEGER, count INTEGER NOT NULL, rows INTEGER,
    first INTEGER NOT NULL, last INTEGER NOT NULL, PRIMARY KEY (hour, origin, shape)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time INTEGER NOT NULL,
    origin INTEGER NOT NULL, shape INTEGER NOT NULL, session TEXT, rows INTEGER, duration_ms REAL
);
CREATE INDEX IF NOT EXISTS events_by_time ON events (time);
CREATE TABLE IF NOT EXISTS evidence (
    incident TEXT, origin INTEGER, shape INTEGER, session TEXT,
    count INTEGER NOT NULL, rows INTEGER, first INTEGER NOT NULL, last INTEGER NOT NULL,
    PRIMARY KEY (incident, origin, shape, session)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS coverage (  -- how far the history of each server reaches
    server TEXT PRIMARY KEY, events INTEGER NOT NULL DEFAULT 0, last_hour INTEGER,
    other_worker TEXT  -- the one that watches it now, if this one does not
);
CREATE TABLE IF NOT EXISTS gaps (
    server TEXT, reason TEXT, first_hour INTEGER, last_hour INTEGER, events INTEGER NOT NULL,
    PRIMARY KEY (server, reason, first_hour, last_hour)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS publishing (last_event INTEGER NOT NULL);
INSERT INTO publishing SELECT 0 WHERE NOT EXISTS (SELECT * FROM publishing);
"""

# Sums of `counts`, which only save time. Their times are milliseconds since the epoch.
_FORMAT_3 = """
CREATE TABLE IF NOT EXISTS days (day INTEGER PRIMARY KEY, revision INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS daily (
    day INTEGER, side TEXT, origin INTEGER, shape INTEGER,
    first INTEGER NOT NULL, last INTEGER NOT NULL, count INTEGER NOT NULL, rows INTEGER,
    PRIMARY KEY (day, side, shape, origin)
) WITHOUT ROWID;
"""

# Each leads from the format before it. They only add, and may be run twice: see `prepare`.
MIGRATIONS = (_FORMAT_1, _FORMAT_2, _FORMAT_3)
VERSION = len(MIGRATIONS)

# Checked at each start. The history may be gigabytes, and detection does not depend on it.
_ESSENTIAL_TABLES = ("state", "incidents", "orders")


def damaged(path: Path, why: object) -> StoreError:
    return StoreError(
        f"The state file {path} is damaged ({why}). It has been left as it is. "
        "Restore it from a backup, or move its directory away to start learning afresh."
    )


def prepare(connection: sqlite3.Connection, path: Path, *, owner: bool) -> None:
    """Refuse a file that must not be written to, and migrate an old or empty one.

    Only an owner marks it with the new format, so a mere `txmon incidents` does not lock out an
    older daemon that is still in use.
    """

    def ask(query: str) -> int | str:
        answer: int | str = connection.execute(query).fetchone()[0]
        return answer

    version = int(ask("PRAGMA user_version"))
    if ask("SELECT count(*) FROM sqlite_master"):
        if ask("PRAGMA application_id") != APPLICATION_ID:
            raise StoreError(f"{path} is not a txmon state file. Choose another state directory.")
        if version > VERSION:
            raise StoreError(
                f"The state file {path} was written by a newer txmon (format {version}; this one "
                f"reads {VERSION}). Upgrade txmon, or choose another state directory."
            )
        if owner and any(ask(f"PRAGMA quick_check({it})") != "ok" for it in _ESSENTIAL_TABLES):
            raise damaged(path, "it fails SQLite's integrity check")
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA journal_size_limit = 16777216")
    if version < VERSION:
        mark = f"PRAGMA user_version = {VERSION};" if owner else ""
        connection.executescript(f"BEGIN IMMEDIATE; {''.join(MIGRATIONS[version:])} {mark} COMMIT;")
