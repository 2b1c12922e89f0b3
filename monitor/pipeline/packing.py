"""Events in a form that is cheap to pass between processes: what recurs is sent only once."""

from operator import attrgetter
from typing import Any, NamedTuple

from msgspec.structs import replace

from monitor.records.event import Event

MAX_TEMPLATES = 10_000

_VARYING = ("time", "session", "transaction", "duration_ms", "rows", "labels", "numbers")
_varying = attrgetter(*_VARYING)
_recurring = attrgetter(*(name for name in Event.__struct_fields__ if name not in _VARYING))


class PackedEvents(NamedTuple):
    starts_afresh: bool  # the earlier templates are forgotten
    new_templates: list[Event]
    templates: list[int]  # for each event
    values: list[tuple[Any, ...]]  # and the fields in which it differs from its template


class EventPacker:
    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}

    def pack(self, events: list[Event]) -> PackedEvents:
        numbers = self._numbers
        if len(numbers) > MAX_TEMPLATES:
            numbers.clear()
        packed = PackedEvents(not numbers, [], [], list(map(_varying, events)))
        for event in events:
            unused = len(numbers)
            number = numbers.setdefault(_recurring(event), unused)
            if number == unused:
                packed.new_templates.append(event)
            packed.templates.append(number)
        return packed


class EventUnpacker:
    """Must be given all that one packer has made, in order."""

    def __init__(self) -> None:
        self._templates: list[Event] = []
        self._shared: dict[object, Any] = {}

    def unpack(self, packed: PackedEvents) -> list[Event]:
        if packed.starts_afresh:
            self._templates.clear()
            self._shared.clear()
        share = self._shared.setdefault  # the detector's look-ups are quicker for the same object
        for it in packed.new_templates:
            it.shape, it.analysis = share(it.shape, it.shape), share(it.analysis, it.analysis)
        self._templates += packed.new_templates
        events = list(map(replace, map(self._templates.__getitem__, packed.templates)))
        for it, values in zip(events, packed.values, strict=True):
            it.time, it.session, it.transaction, it.duration_ms, it.rows, it.labels, it.numbers = (
                values
            )
        return events
