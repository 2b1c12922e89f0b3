"""wal2json, as pg_recvlogical prints it. An object is a transaction in version 1, a row in 2."""

import re
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import astuple

from monitor.formats.cdc.changes import OLD_ROW_MISSING, ChangeStream, changed_columns, qualified
from monitor.formats.jsonstream import Name
from monitor.records.event import Event

_OPERATIONS = {
    "I": "INSERT",
    "U": "UPDATE",
    "D": "DELETE",
    "T": "TRUNCATE",
    "insert": "INSERT",
    "update": "UPDATE",
    "delete": "DELETE",
    "truncate": "TRUNCATE",
}
_MARKERS = {"B": "transaction", "C": "transaction", "M": "message", "message": "message"}
_VERSION_1 = (
    "Version 1 of wal2json's format leaves out truncates, and changes to a column that was null. "
    "Pass -o format-version=2."
)
_VERSION_1_SIGNATURE = re.compile(
    rb'"change": ?\[(?:\s*+(?:\]|\Z)|\{"(?:kind|columnnames|oldkeys)")'
)
_VERSION_2_SIGNATURE = re.compile(
    rb'"action": ?"(?:[BC]"(?:\}|,?\s*+\Z|, ?"(?:xid|timestamp|lsn)")|([IUDTM])")'
)


class _OldKeys(Struct, gc=False):
    keynames: list[Name] = []
    keyvalues: list[Any] = []


class _WalChange(Struct, gc=False):
    kind: str
    schema: Name | None = None
    table: Name | None = None
    columnnames: list[Name] = []
    columnvalues: list[Any] = []
    oldkeys: _OldKeys = field(default_factory=_OldKeys)


class _WalColumn(Struct, gc=False):
    name: Name
    value: Any = None


class _Wal2jsonRecord(Struct, gc=False):
    xid: int | None = None
    timestamp: str | None = None
    change: list[_WalChange] | None = None  # version 1; the rest is version 2
    action: str = ""
    schema: Name | None = None
    table: Name | None = None
    columns: list[_WalColumn] = []
    identity: list[_WalColumn] = []


_decode = msgspec.json.Decoder(_Wal2jsonRecord, strict=False).decode


class Wal2json(ChangeStream):
    time_remedy = "Pass -o include-timestamp=1 to pg_recvlogical."

    @staticmethod
    def recognises(record: bytes) -> bool:
        if action := _VERSION_2_SIGNATURE.search(record):
            return not action[1] or b'"table"' in record or b'"transactional"' in record
        return bool(_VERSION_1_SIGNATURE.search(record))

    def parse(self, text: bytes, position: int) -> list[Event]:
        record, state = _decode(text), self.state
        if record.timestamp:
            try:
                state.time = self.context.timestamps.seconds(record.timestamp)
            except ValueError as error:
                self.context.reject_time(position, error)
                return []
        if record.xid is not None:
            state.transaction = str(record.xid)
        elif record.action == "B" or record.change is not None:
            state.transactions += 1
            state.transaction = f"#{state.transactions}"
        if record.change is not None:
            return self._whole_transaction(record.change, position)
        event = self._event(record.action, record.schema, record.table, position)
        if event is None:
            return []
        if record.action == "U" or self.row_values:
            old, new = dict(map(astuple, record.identity)), dict(map(astuple, record.columns))
            self._describe_row(event, old, new)
        return [event]

    def _whole_transaction(self, changes: list[_WalChange], position: int) -> list[Event]:
        self.blind_spots_met[_VERSION_1] = None
        if not changes:
            self.context.stats.skip("transaction")
        events = []
        for change in changes:
            event = self._event(change.kind, change.schema, change.table, position)
            if event is None:
                continue
            if change.kind == "update" or self.row_values:
                old = dict(zip(change.oldkeys.keynames, change.oldkeys.keyvalues, strict=False))
                new = dict(zip(change.columnnames, change.columnvalues, strict=False))
                self._describe_row(event, old, new)
            events.append(event)
        return events

    def _event(
        self, action: str, schema: str | None, table: str | None, position: int
    ) -> Event | None:
        if action in _OPERATIONS:
            if not (time := self.state.time or self.time_of(None, position)):
                return None
            event = self.change(time, _OPERATIONS[action], qualified(schema, table))
            event.transaction = self.state.transaction
            return event
        if action in _MARKERS:
            self.context.stats.skip(_MARKERS[action])
        else:
            self.context.reject(position)
        return None

    def _describe_row(self, event: Event, old: dict[str, Any], new: dict[str, Any]) -> None:
        if event.operation == "UPDATE":
            event.columns = changed_columns(old, new)
            if len(old) < len(new):
                self.blind_spots_met[OLD_ROW_MISSING] = None
        if self.row_values and new:
            self.copy_row_values(event, new)
