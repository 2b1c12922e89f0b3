"""txmon's own JSON Lines, as `txmon events` prints them."""

from collections.abc import Iterable

from msgspec.structs import asdict

from benchmarks.logs.fields import iso, json_lines
from monitor.records.event import Event


def event_lines(events: Iterable[Event]) -> bytes:
    return json_lines(asdict(event) | {"time": iso(event.time)} for event in events)
