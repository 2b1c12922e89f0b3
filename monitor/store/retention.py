"""Deletes old incidents and history. Age counts from when a thing was stored."""

import sqlite3

from monitor.records.units import DAY, HOUR

MAX_INCIDENTS = 100_000
SHRINK_TO = 0.9  # of the size limit, so that it is not reached again at once


def delete_old_incidents(database: sqlite3.Connection, before: float) -> list[str]:
    """Those that are resolved, and old or too many. Returns their ids."""
    ids = database.execute(
        "SELECT id FROM incidents WHERE status = 'resolved' AND (stored_at < ? OR id IN"
        " (SELECT id FROM incidents ORDER BY time DESC LIMIT -1 OFFSET ?))",
        (before, MAX_INCIDENTS),
    ).fetchall()
    database.executemany("DELETE FROM incidents WHERE id = ?", ids)
    database.executemany("DELETE FROM evidence WHERE incident = ?", ids)
    return [id for (id,) in ids]


def delete_old_history(database: sqlite3.Connection, before: float) -> int:
    """Returns how many hours went. They go a day's worth at once, as the sweep after is slow."""
    (oldest,) = database.execute("SELECT min(stored_at) FROM hours").fetchone()
    if oldest is None or oldest >= before - DAY:
        return 0
    hours = database.execute("SELECT hour FROM hours WHERE stored_at < ?", (before,)).fetchall()
    _delete_hours(database, [hour for (hour,) in hours])
    return len(hours)


def shrink_history(database: sqlite3.Connection, max_bytes: int) -> int:
    """Delete the oldest hours while the history is too large. Returns how many went."""
    size = history_bytes(database)
    if size <= max_bytes:
        return 0
    hours = [hour for (hour,) in database.execute("SELECT hour FROM hours ORDER BY hour")]
    deleted = 0
    while size > SHRINK_TO * max_bytes and deleted < len(hours):
        # Hours differ in size, so go half of the way and measure again.
        share = (1 - SHRINK_TO * max_bytes / size) / 2
        step = hours[deleted : deleted + 1 + int(share * (len(hours) - deleted))]
        _delete_hours(database, step)
        deleted += len(step)
        size = history_bytes(database)
    return deleted


def history_bytes(database: sqlite3.Connection) -> int:
    """The pages in use, less the models and incidents. Freed pages are used again."""
    size: int = database.execute(
        "SELECT (page_count - freelist_count) * page_size"
        " - (SELECT coalesce(sum(length(value)), 0) FROM state)"
        " - (SELECT coalesce(sum(length(alert)), 0) FROM incidents)"
        " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    ).fetchone()[0]
    return size


def _delete_hours(database: sqlite3.Connection, hours: list[int]) -> None:
    for statement in (
        "DELETE FROM hours WHERE hour = ?1",
        "DELETE FROM counts WHERE hour = ?1",
        "DELETE FROM days WHERE day = ?1 / 24",
        "DELETE FROM daily WHERE day = ?1 / 24",
        f"DELETE FROM events WHERE time >= ?1 * {HOUR}000 AND time < (?1 + 1) * {HOUR}000",
    ):
        database.executemany(statement, [(hour,) for hour in hours])
    database.execute("DELETE FROM gaps WHERE last_hour < (SELECT min(hour) FROM hours)")
    for it in ("origin", "shape"):
        database.execute(
            f"DELETE FROM {it}s WHERE id NOT IN (SELECT {it} FROM counts"
            f" UNION ALL SELECT {it} FROM events UNION ALL SELECT {it} FROM evidence)"
        )
