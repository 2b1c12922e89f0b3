"""What the history lacks, so that an empty answer is not mistaken for "nothing happened"."""

import sqlite3
from collections.abc import Iterator, Mapping

from monitor.history.query import Query
from monitor.history.rows import HOUR_MS
from monitor.policies.matchers import value_matches
from monitor.records.history import GapReason
from monitor.records.units import HOUR
from monitor.store import Store
from monitor.text.words import moment, plural, utc

MAX_NOTES = 20

_LOSSES: dict[GapReason, str] = {
    "disk": "The history lacks {}: the disk had no room.",
    "flood": "The history counts {} without statement or origin: too many were new.",
    "elsewhere": "The history lacks {}: read by another worker, or not recorded.",
}


def describe_gaps(store: Store, query: Query) -> list[str]:
    """A sentence for each thing that is missing from the query's servers and period."""
    patterns = query.patterns.get("server", ("*",))
    first, last = query.milliseconds[0] // HOUR_MS, (query.milliseconds[1] - 1) // HOUR_MS
    with store.reading() as database:
        notes = list(_bounds(database, query))
        notes += [
            note
            for server, note in (*_other_workers(database, last), *_gaps(database, first, last))
            if any(value_matches("server", pattern, server) for pattern in patterns)
        ]
    if len(notes) > MAX_NOTES:
        notes[MAX_NOTES:] = [f"{plural(len(notes) - MAX_NOTES, 'more gap')}; narrow the search."]
    return notes


def describe_losses(lost: Mapping[GapReason, int]) -> list[str]:
    return [_LOSSES[reason].format(plural(events, "event")) for reason, events in lost.items()]


def _bounds(database: sqlite3.Connection, query: Query) -> Iterator[str]:
    first, last = database.execute("SELECT min(hour), max(hour) FROM hours").fetchone()
    since, until = query.milliseconds
    if first is None:
        yield "The history is empty. `txmon run` and `txmon scan --state` fill it."
    elif 0 < since < first * HOUR_MS or since >= (last + 1) * HOUR_MS or until <= first * HOUR_MS:
        yield f"The history runs from {_time(first)} to {_time(last + 1)}."


def _other_workers(database: sqlite3.Connection, last: int) -> Iterator[tuple[str, str]]:
    for server, worker, last_hour in database.execute(
        "SELECT server, other_worker, last_hour FROM coverage"
        " WHERE other_worker IS NOT NULL AND coalesce(last_hour, 0) <= ? ORDER BY server",
        (last,),
    ):
        lack = "all its history" if last_hour is None else f"its hours from {_time(last_hour)}"
        yield server, f"Worker {worker} watches {server}, so this one lacks {lack}."


def _gaps(database: sqlite3.Connection, first: int, last: int) -> Iterator[tuple[str, str]]:
    merged: list[tuple[str, GapReason, int, int, int]] = []
    for server, reason, start, end, events in database.execute(
        "SELECT * FROM gaps WHERE last_hour >= ? AND first_hour <= ? ORDER BY 1, 2, 3",
        (first, last),
    ):
        if merged and merged[-1][:2] == (server, reason) and start <= merged[-1][3] + 1:
            *_, start, earlier_end, earlier_events = merged.pop()
            end, events = max(end, earlier_end), events + earlier_events
        merged.append((server, reason, start, end, events))
    for server, reason, start, end, events in merged:
        period = f"between {_time(start)} and" if start else "before"
        what = f"{plural(events, 'event')} of {server} {period} {_time(end + 1)}"
        yield server, _LOSSES[reason].format(what)


def _time(hour: int) -> str:
    return moment(utc(hour * HOUR))
