"""Maxwell's daemon: one JSON object for each row in MySQL's binary log."""

import re
from typing import Any

import msgspec
from msgspec import Raw, Struct

from monitor.formats.cdc.changes import ChangeStream, EpochTime, describe_ddl, qualified
from monitor.formats.jsonstream import Name
from monitor.records.event import Event
from monitor.sql import MYSQL

_OPERATIONS = {"insert": "INSERT", "update": "UPDATE", "delete": "DELETE"}
_NO_TRUNCATES = "Maxwell does not report truncates. Debezium and Canal do."
_NO_DDL = "Maxwell reports schema changes only with output_ddl=true, and none has been seen."
_NO_TRANSACTIONS = "The changes name no transaction. Set Maxwell's output_commit_info=true."
_PRETTY_SIGNATURE = re.compile(rb'\s*+"(?:xoffset": ?\d|commit": ?true)')
_TYPE = re.compile(
    rb'"type": ?"(?:insert|update|delete|bootstrap-\w++|(?:table|database)-(?:create|alter|drop))"'
)


class _MaxwellRecord(Struct, gc=False):
    type: Name
    database: Name | None = None
    table: Name | None = None
    ts: EpochTime | None = None
    xid: int | None = None
    thread_id: int | None = None
    data: Raw = Raw(b"{}")
    old: dict[Name, Raw] | None = None  # only the columns that changed
    sql: str | None = None


_decode = msgspec.json.Decoder(_MaxwellRecord, strict=False).decode
_decode_row = msgspec.json.Decoder(dict[str, Any] | None).decode


class Maxwell(ChangeStream):
    _saw_ddl = False

    @staticmethod
    def recognises(record: bytes) -> bool:
        if _PRETTY_SIGNATURE.match(record):
            return True
        kind = _TYPE.search(record) if b'"database"' in record and b'"ts"' in record else None
        return kind is not None and (b"-" in kind[0] or b'"data"' in record)

    def parse(self, text: bytes, position: int) -> list[Event]:
        record = _decode(text)
        operation = _OPERATIONS.get(record.type)
        if operation is None and not record.sql:
            if record.type.startswith("bootstrap-"):
                self.context.stats.skip("snapshot")
            else:
                self.context.reject(position)
            return []
        if not (time := self.time_of(record.ts, position)):
            return []
        event = self.change(time, operation, qualified(record.database, record.table))
        event.session = None if record.thread_id is None else str(record.thread_id)
        event.transaction = None if record.xid is None else str(record.xid)
        event.database = record.database
        if operation is None:
            self._saw_ddl = True
            return [describe_ddl(event, record.sql or "", MYSQL)]
        if record.xid is None:
            self.blind_spots_met[_NO_TRANSACTIONS] = None
        if record.old and operation == "UPDATE":
            event.columns = tuple(sorted(record.old))
        if self.row_values and operation != "DELETE":
            self.copy_row_values(event, _decode_row(record.data) or {})
        return [event]

    def blind_spots(self) -> list[str]:
        return [_NO_TRUNCATES, *[_NO_DDL] * (not self._saw_ddl), *self.blind_spots_met]
