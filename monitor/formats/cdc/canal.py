"""Canal's flat messages, each with the rows of one binary log event."""

import re
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from monitor.formats.cdc.changes import (
    ChangeStream,
    EpochTime,
    changed_columns,
    describe_ddl,
    qualified,
)
from monitor.formats.jsonstream import Name
from monitor.records.event import Event
from monitor.sql import MYSQL

_ROW_TYPES = ("INSERT", "UPDATE", "DELETE")
_NO_TRANSACTIONS = (
    "The changes name no transaction, so each message counts as one and a large transaction is "
    "seen only in pieces. Set canal.instance.gtidon=true."
)
_SIGNATURE = re.compile(rb'"isDdl" ?:|\A\{"data": ?\[\{.*"type": ?"(?:INSERT|UPDATE|DELETE)"')


class _CanalMessage(Struct, gc=False):
    type: Name
    database: Name | None = None
    table: Name | None = None
    es: EpochTime | None = None  # when the database changed
    ts: EpochTime | None = None  # when Canal saw it
    id: int = 0
    gtid: str | None = None
    isDdl: bool = False
    sql: str | None = None
    data: list[Raw] | None = None
    old: list[dict[Name, Any] | None] | None = None


_decode = msgspec.json.Decoder(_CanalMessage, strict=False).decode
_decode_row = msgspec.json.Decoder(dict[str, Any]).decode


class Canal(ChangeStream):
    time_remedy = "Canal's own messages have it in the field `es`."

    @staticmethod
    def recognises(record: bytes) -> bool:
        return bool(_SIGNATURE.search(record))

    def parse(self, text: bytes, position: int) -> list[Event]:
        record = _decode(text)
        has_rows = record.type in _ROW_TYPES and record.data
        # QUERY without isDdl is the SQL behind the rows that follow it.
        if not has_rows and not (record.sql and (record.isDdl or record.type == "TRUNCATE")):
            self.context.stats.skip("snapshot" if record.type == "INIT" else "message")
            return []
        if not (time := self.time_of(record.es or record.ts, position)):
            return []
        tables = qualified(record.database, record.table)
        first = self.change(time, record.type if has_rows else None, tables)
        first.database = record.database
        if not has_rows:
            return [describe_ddl(first, record.sql or "", MYSQL)]
        first.transaction = self._transaction(record)
        events = []
        olds = iter((record.type == "UPDATE" and record.old) or ())
        for cells in record.data or ():
            event, old = replace(first), next(olds, None)
            if old or self.row_values:
                row = _decode_row(cells)
                event.columns = changed_columns(old or {}, row)  # TiCDC lists unchanged ones too
                if self.row_values and record.type != "DELETE":
                    self.copy_row_values(event, row)
            events.append(event)
        return events

    def _transaction(self, record: _CanalMessage) -> str:
        if record.gtid:
            return record.gtid[:1000]
        self.blind_spots_met[_NO_TRANSACTIONS] = None
        self.state.transactions += 1
        return f"{record.id}/{self.state.transactions}"
