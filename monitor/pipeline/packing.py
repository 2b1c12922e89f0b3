"""Events in a form that is cheap to pass between processes: what recurs is sent only once."""

from typing import Any

from msgspec import Struct, msgpack
from msgspec.structs import replace

from monitor.records.event import Event

MAX_TEMPLATES = 10_000


class _PackedEvents(Struct, array_like=True):
    starts_afresh: bool  # the earlier templates are forgotten
    new_templates: list[Event]
    events: list[Any]  # each is the number of its template, and the fields that vary


_decode = msgpack.Decoder(_PackedEvents).decode


class EventPacker:
    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}

    def pack(self, events: list[Event]) -> bytes:
        numbers = self._numbers
        if len(numbers) > MAX_TEMPLATES:
            numbers.clear()
        packed = _PackedEvents(not numbers, [], [])
        for it in events:
            recurring = (
                it.server, it.user, it.client, it.pooler, it.application, it.database,
                it.kind, it.operation, it.shape, it.tables, it.columns, it.analysis,
                it.error, it.outcome_logged, it.blocker,
            )  # fmt: skip
            if (number := numbers.get(recurring)) is None:
                number = numbers[recurring] = len(numbers)
                packed.new_templates.append(it)
            varying = (
                number, it.time, it.session, it.transaction,
                it.duration_ms, it.rows, it.labels, it.numbers,
            )  # fmt: skip
            packed.events.append(varying)
        return msgpack.encode(packed)


class EventUnpacker:
    """Must be given all that one packer has made, in order."""

    def __init__(self) -> None:
        self._templates: list[Event] = []
        self._shared: dict[object, Any] = {}

    def unpack(self, data: bytes) -> list[Event]:
        packed, templates = _decode(data), self._templates
        if packed.starts_afresh:
            templates.clear()
            self._shared.clear()
        templates += map(self._with_shared_values, packed.new_templates)
        events = [replace(templates[varying[0]]) for varying in packed.events]
        for it, varying in zip(events, packed.events, strict=True):
            (
                _, it.time, it.session, it.transaction,
                it.duration_ms, it.rows, it.labels, it.numbers,
            ) = varying  # fmt: skip
        return events

    def _with_shared_values(self, it: Event) -> Event:
        """The detector's look-ups are quicker for the same object than for an equal one."""
        share = self._shared.setdefault
        it.shape, it.tables = share(it.shape, it.shape), share(it.tables, it.tables)
        it.analysis = share(it.analysis, it.analysis)
        return it
