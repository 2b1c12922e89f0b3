"""The format that a `mapping` chooses. Each file may be JSON or CSV."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct, field, msgpack

from monitor.formats.jsonstream import JsonStream
from monitor.formats.mapped.delimited import CsvReader, Layout
from monitor.formats.mapped.fields import EventBuilder
from monitor.formats.mapped.names import MAX_NAMES, flatten, no_such_field, normalise_name, value_at
from monitor.formats.mapped.proposal import propose
from monitor.formats.parser import Context
from monitor.records.batch import Batch
from monitor.records.errors import TxmonError
from monitor.records.event import Event

MAX_SEARCHES = 100  # records in which a field's other spellings are looked for

_JSON = re.compile(rb"\s*+(?:\{|\[\s*+(?:\{|\Z))")
_STRING_OR_NAN = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity')
_decode = msgspec.json.Decoder(dict[str, Any]).decode


class _MappedState(Struct):
    is_json: bool | None = None
    layout: Layout = field(default_factory=Layout)
    paths: dict[str, list[str]] = {}  # where in the JSON each field was found
    day_first: bool | None = None
    decimal: str | None = None


class Mapped(JsonStream):
    def __init__(self, context: Context, state: bytes | None = None) -> None:
        super().__init__(context)
        mapping = context.settings.mapping
        if mapping is None:
            raise TxmonError(
                "The format mapped needs a `mapping`. Leave the format out to see one."
            )
        self._names, self._wanted = mapping.fields, set(mapping.fields)
        self._state = msgpack.decode(state, type=_MappedState) if state else _MappedState()
        self._fields = fields = EventBuilder(context, mapping)
        self._csv = CsvReader(fields, self._state.layout)
        known = self._state.paths  # the mapping may have changed since
        self._state.paths = {name: known[name] for name in self._names if name in known}
        if mapping.day_first is None:
            fields.time_parser.day_first = self._state.day_first
        fields.number_parser.decimal = mapping.decimal or self._state.decimal
        self._searches = 0
        self._seen_paths: dict[str, None] = {}  # names in the JSON, for suggesting the nearest

    @staticmethod
    def advice(records: Sequence[bytes]) -> str | None:
        return propose(records)

    def read(self, batch: Batch) -> list[Event]:
        events: list[Event] = []
        state, start = self._state, 0
        # Titles and comments say nothing about the layout.
        while state.is_json is None and start < len(batch.records):
            if _JSON.match(batch.records[start]):
                state.is_json = True
                break
            if events := self._csv.read(batch.part(start, start + 1)):
                state.is_json = False
            start += 1
        read = super().read if state.is_json else self._csv.read
        return events + read(batch.part(start))

    def parse(self, text: bytes, position: int) -> list[Event]:
        try:
            record = _decode(text)
        except msgspec.DecodeError:  # Python writes NaN and Infinity, though JSON has neither
            record = _decode(_STRING_OR_NAN.sub(lambda found: found[1] or b"null", text))
        paths = self._state.paths
        if "schema" in record and isinstance(record.get("payload"), dict):
            record = record["payload"]  # as Kafka Connect writes it
        if len(paths) < len(self._names):
            self._search(record)
        row = record
        if not record.keys() >= self._wanted:
            row = {
                name: record[name]
                if name in record
                else value_at(record, paths.get(name) or name.split("."))
                for name in self._names
            }
        try:
            return [self._fields.event(row, position)]
        except ValueError as error:
            self._fields.reject_time(position, error)
            return []

    def _search(self, record: dict[str, Any]) -> None:
        state = self._state
        for name in self._names:
            if name not in state.paths and (name in record or value_at(record, name.split("."))):
                state.paths[name] = name.split(".")
        if self._searches >= MAX_SEARCHES:
            return
        self._searches += 1
        offered = {normalise_name(path): path for path, _ in islice(flatten(record), MAX_NAMES)}
        self._seen_paths = dict.fromkeys(offered.values())
        for name in self._names:
            if name not in state.paths and (path := offered.get(normalise_name(name))):
                state.paths[name] = [path] if path in record else path.split(".")

    @property
    def held_from(self) -> int | None:
        held = self._csv.held
        return held[0][0] if held else super().held_from

    def close_record(self) -> list[Event]:
        return super().close_record() + self._csv.close()

    def end_origin(self) -> list[Event]:
        events = self.close_record()
        self._state.is_json, self._state.layout.titles = None, 0
        return events

    def snapshot(self) -> bytes:
        self._state.day_first = self._fields.time_parser.day_first
        self._state.decimal = self._fields.number_parser.decimal
        return msgpack.encode(self._state)

    def diagnosis(self) -> str | None:
        state = self._state
        missing = [name for name in self._names if self._searches and name not in state.paths]
        if missing:
            return no_such_field(missing[0], self._seen_paths)
        return (None if state.is_json else self._csv.diagnosis()) or self._fields.diagnosis()

    def blind_spots(self) -> list[str]:
        return [
            f"{place}: {name} is not a number. Such values are left out of their records."
            for name, place in self._fields.not_numbers.items()
        ]
