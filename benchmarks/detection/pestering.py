"""A variant of a site with the two troubles that grid-LOF and HOD are there for."""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from random import Random

import msgspec

from benchmarks.detection.sites import LabelledSite
from benchmarks.labels import Labels
from benchmarks.saas.calendar import HOUR
from monitor.records.event import Event

GUESSES = 12
HOURS_APART = (2, 6)


def pestered(site: LabelledSite) -> LabelledSite:
    """Scanners guess at a password all week, and a table is stolen before anything is judged.

    The guesses have no label, so each warning about them is noise.
    """

    def batches() -> Iterator[list[Event]]:
        added = None
        for events in filter(None, site.batches()):
            if added is None:
                added = [_theft(events[0]), *_guesses(site.labels)]
            due = [event for event in added if event.time <= events[-1].time]
            del added[: len(due)]
            yield sorted(events + due, key=attrgetter("time")) if due else events

    return replace(site, name=f"{site.name}, pestered", batches=batches)


def _theft(first: Event) -> Event:
    read = {"operation": "SELECT", "tables": ("cards",), "shape": "SELECT * FROM cards"}
    return msgspec.structs.replace(
        first, time=first.time + 5, kind="statement", duration_ms=900.0, rows=50_000, **read
    )


def _guesses(labels: Labels) -> Iterator[Event]:
    random, moment = Random(0), labels.log_from.timestamp()
    while (moment := moment + random.uniform(*HOURS_APART) * HOUR) < labels.evaluate_to.timestamp():
        client = f"100.{random.randrange(64, 128)}.{random.randrange(256)}.1"
        for second in range(GUESSES):
            who = {"user": "admin", "client": client}
            yield Event(moment + second, "login", labels.site, error="authentication", **who)
