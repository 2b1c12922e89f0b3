"""Six attacks, spliced into a harmless log in the terms of its own application."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace as replace_field
from datetime import timedelta
from itertools import chain
from operator import attrgetter

from msgspec.structs import replace

from benchmarks.detection.sites import LabelledSite
from benchmarks.labels import Label, to_datetime
from benchmarks.literals import fill
from monitor.profiles.clock import DAY, HOUR
from monitor.records.event import Event
from monitor.sql import POSTGRES

TABLE_ROWS = 5_000
SCRAPED = 900  # rows, one every four seconds


def spliced(site: LabelledSite) -> LabelledSite:
    events = list(chain.from_iterable(site.batches()))
    lookup = _common_lookup(events)
    first = site.labels.evaluate_from + timedelta(hours=13, minutes=7)
    labels = []
    for number, (kind, attack) in enumerate(_attacks(lookup)):
        start = first.timestamp() + number * (DAY + HOUR)
        events += [replace(it, time=start + it.time, session=kind) for it in attack]
        window = to_datetime(start), to_datetime(start + attack[-1].time)
        labels.append(Label(id=kind, kind=kind, windows=[window], users=[lookup.user or ""]))
    events.sort(key=attrgetter("time"))
    return replace_field(
        site,
        name=f"{site.name}, with attacks",
        labels=replace(site.labels, incidents=labels),
        batches=lambda: iter([events]),
    )


def _common_lookup(events: list[Event]) -> Event:
    """The tenth most common query of one table that ends in a value, from the busiest account."""
    [(user, _)] = Counter(event.user for event in events).most_common(1)
    lookups = [
        event
        for event in events
        if (event.user, event.operation, len(event.tables)) == (user, "SELECT", 1)
        and event.analysis.stem
        and event.analysis.accesses
        and not (event.analysis.extended or "…" in (event.shape or ""))
    ]
    shape, _ = Counter(event.shape for event in lookups).most_common(10)[-1]
    return next(event for event in lookups if event.shape == shape)


def _attacks(lookup: Event) -> Iterator[tuple[str, list[Event]]]:
    """Each event's time is in seconds from the attack's start."""

    def sent(time: float, sql: str, rows: int = 1, **fields: str) -> Event:
        it = POSTGRES.statement(sql)
        described = {"shape": it.shape, "operation": it.operation, "tables": it.tables}
        return replace(lookup, time=time, rows=rows, analysis=it.analysis, **described, **fields)

    query = fill(lookup.shape or "")
    table = ".".join(f'"{part}"' for part in lookup.tables[0].split("."))
    stem = query.partition(" ORDER BY ")[0].partition(" LIMIT ")[0]
    union = f"{stem} UNION SELECT usename FROM pg_user"
    yield "injection", [sent(0, f"{stem} OR '1'='1'", 40), sent(20, union, 4)]
    yield "dump", [sent(0, f"SELECT * FROM {table}", TABLE_ROWS)]
    yield "mass_update", [sent(0, f"UPDATE {table} SET note = 0", TABLE_ROWS)]
    yield "scraping", [replace(lookup, time=4.0 * step) for step in range(SCRAPED)]
    yield "stolen_password", [sent(0, query, client="198.51.100.7", application="psql")]
    yield "new_superuser", [sent(0, "CREATE ROLE support LOGIN SUPERUSER PASSWORD 'x'")]
