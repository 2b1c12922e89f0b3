"""Debezium's JSON, from any of its connectors."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Raw

from monitor.formats.cdc.changes import (
    OLD_ROW_MISSING,
    ChangeStream,
    changed_columns,
    describe_ddl,
    qualified,
    wanted_columns,
)
from monitor.formats.cdc.debezium_record import (
    NULL,
    ChangeRecord,
    ChangeSource,
    decode_envelope,
    decode_flattened,
    fields_of,
)
from monitor.formats.cdc.decimals import decode_decimals
from monitor.formats.parser import Context
from monitor.records.analysis import of_operation
from monitor.records.event import Event
from monitor.sql import MYSQL, POSTGRES

# "?" is ours, for a flattened row that says only that it was not deleted.
_OPERATIONS = {"c": "INSERT", "u": "UPDATE", "d": "DELETE", "t": "TRUNCATE", "?": "UPSERT"}
_STREAMED = (None, False, "false", "incremental")
_BINLOGS = ("mysql", "mariadb")
# Stands for a large value that an update left alone, as text and as base64.
_UNAVAILABLE = re.compile(rb'[\[{\s]*+"(?:__debezium_unavailable_value|X19kZWJleml1bV91bmF2YWls)')

_ADD_FIELDS = "add.fields=op,name,db,schema,table,txId,source.ts_ms"
_FLATTENED = (
    "ExtractNewRecordState drops the old row, so txmon cannot tell which columns changed, and "
    "it drops truncates. Read topics written without it."
)
_NO_DELETES = (
    "ExtractNewRecordState drops deletes or leaves only a tombstone, so txmon cannot see them. "
    "Set delete.tombstone.handling.mode=rewrite (before Debezium 2.5, delete.handling.mode)."
)
_NO_TRUNCATES = (
    "Debezium leaves out truncates unless the connector has skipped.operations=none, and none "
    "has been seen."
)
_NO_TRANSACTIONS = (
    "The changes name no transaction, so a large one is seen only in pieces. Set "
    "provide.transaction.metadata=true, or turn on GTIDs in MySQL."
)
_SIGNATURE = re.compile(
    rb'"(?:__op|__deleted|iodebeziumop|tableChanges|data_collections)" ?:'
    rb'|"name" ?: ?"(?:io\.debezium\.|[^"]{1,300}\.(?:Envelope|Value)")'
    rb'|\A\s*+(?:"op" ?: ?"[cudrt]"|"schema" ?: ?\{\s*+\Z|\{"ts_ms": ?\d++\}\s*+\Z)'
)
_OP = re.compile(rb'"(?:op" ?: ?"[cudrtm]"|ddl" ?:)')

_decode_cells = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_row = msgspec.json.Decoder(dict[str, Any] | str | None).decode


class Debezium(ChangeStream):
    time_remedy = f"Give ExtractNewRecordState the setting {_ADD_FIELDS}."

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        super().__init__(context, state)
        self._saw_row = self._saw_truncate = self._keeps_deletes = False

    @staticmethod
    def recognises(record: bytes) -> bool:
        return bool(_SIGNATURE.search(record) or (b'"source"' in record and _OP.search(record)))

    def parse(self, text: bytes, position: int) -> list[Event]:
        record = decode_envelope(text) or self._decode_other_form(text, position)
        return self._events_of(record, position) if record else []

    def _events_of(self, record: ChangeRecord, position: int) -> list[Event]:
        source, op = record.source, record.op
        assert source
        # Before version 1.4 the MySQL connector wrote its snapshot as inserts.
        if op == "r" or (source.snapshot not in _STREAMED and op in ("c", None)):
            self.context.stats.skip("snapshot")
            return []
        if op == "m" or (op is None and source.connector is None):
            self.context.stats.skip("message" if op else "schema_history")
            return []
        if op and op not in _OPERATIONS:
            self.context.reject(position)
            return []
        if not (time := self.time_of(source.ts_ms or record.ts_ms, position)):
            return []
        database = source.db or record.databaseName or None
        tables = qualified(source.schema or database, source.table or source.collection)
        event = self.change(time, _OPERATIONS.get(op or ""), tables)
        event.server = self.context.server_named(source.name)
        event.session = None if source.thread is None else str(source.thread)
        event.transaction = str(source.txId) if source.txId else self._transaction(record, source)
        event.user, event.database = source.user_name, database
        if op is None:
            return [_schema_change(event, record, source)]
        self._saw_row = True
        if op == "u":
            event.columns = self._changed(record, source)
        elif op == "t":
            self._saw_truncate = True
        if self.row_values and record.after != NULL:
            self._copy_row(event, record)
        return [event]

    def _decode_other_form(self, text: bytes, position: int) -> ChangeRecord | None:
        fields, schema = fields_of(text)
        batch = self.batch
        headers: Sequence[tuple[str, bytes]] = ()
        if batch.headers:
            headers = batch.headers[bisect_left(batch.positions, position)]
        if record := decode_flattened(fields or {}, headers):
            record.schema = schema
            if self.row_values and record.op != "d":
                record.after = Raw(msgspec.json.encode(fields or {}))
            self.blind_spots_met[_FLATTENED] = None
            self._keeps_deletes |= record.op == "d" or "__deleted" in (fields or ())
            if batch.keys is not None and record.source:
                record.source = _named_by_topic(record.source, batch.origin)
            return record
        if fields is None:
            self.context.stats.skip("tombstone")
        elif fields.get("status") in ("BEGIN", "END") and "event_count" in fields:
            self.context.stats.skip("transaction")
        elif fields.keys() == {"ts_ms"}:
            self.context.stats.skip("heartbeat")
        else:
            if not self._saw_row and not {"op", "source"} <= fields.keys():
                self.context.problem = f"The rows do not say what happened. {self.time_remedy}"
            self.context.reject(position)
        return None

    def _transaction(self, record: ChangeRecord, source: ChangeSource) -> str | None:
        named = source.gtid or source.commit_lsn or (record.transaction and record.transaction.id)
        if named or not record.op:
            return named or None
        self.blind_spots_met[_NO_TRANSACTIONS] = None
        return f"{source.file}:{source.pos}" if source.file else None

    def _changed(self, record: ChangeRecord, source: ChangeSource) -> tuple[str, ...]:
        if source.collection:
            return _changed_in_document(record)
        if record.before == NULL or record.after == NULL:
            if _FLATTENED not in self.blind_spots_met:
                self.blind_spots_met[OLD_ROW_MISSING] = None
            return ()
        before, after = _decode_cells(record.before), _decode_cells(record.after)
        changed = changed_columns(before, after)
        return tuple([name for name in changed if not _UNAVAILABLE.match(after[name])])

    def _copy_row(self, event: Event, record: ChangeRecord) -> None:
        row = _decode_row(record.after)
        if isinstance(row, str):  # a MongoDB document
            row = _decode_row(row)
        if isinstance(row, dict):
            numeric = wanted_columns(self.row_values, event.tables, tuple(row))[1]
            decode_decimals(row, numeric, bytes(record.schema))
            self.copy_row_values(event, row)

    def not_a_number(self, column: str) -> str:
        return f"{super().not_a_number(column)} For a decimal, set decimal.handling.mode=string."

    @property
    def _may_hide_deletes(self) -> bool:
        """In the mode that keeps deletes, every row has the field __deleted."""
        return _FLATTENED in self.blind_spots_met and not self._keeps_deletes

    def diagnosis(self) -> str | None:
        has_lost_some = self._may_hide_deletes and "tombstone" in self.context.stats.skipped
        return _NO_DELETES if has_lost_some else None

    def blind_spots(self) -> list[str]:
        spots = [_NO_DELETES] * self._may_hide_deletes + list(self.blind_spots_met)
        return spots + [_NO_TRUNCATES] * (self._saw_row and not self._saw_truncate)


def _schema_change(event: Event, record: ChangeRecord, source: ChangeSource) -> Event:
    if record.tableChanges and record.tableChanges[0].type:
        event.operation = f"{record.tableChanges[0].type} TABLE"
    if "," in (source.table or ""):  # one statement on several tables
        event.tables = ()
    event.analysis = of_operation(event.operation, event.tables)
    dialect = MYSQL if source.connector in _BINLOGS else POSTGRES
    return describe_ddl(event, record.ddl, dialect) if record.ddl else event


def _changed_in_document(record: ChangeRecord) -> tuple[str, ...]:
    """Only top-level fields, as the keys below them may be data."""
    update = record.updateDescription
    if update is None:
        return ()
    paths = [*_decode_cells(update.updatedFields or "{}"), *(update.removedFields or ())]
    return tuple(sorted({path.partition(".")[0] for path in paths}))


def _named_by_topic(source: ChangeSource, origin: str) -> ChangeSource:
    """Fills in what a flattened row leaves out from its topic, "server.schema.table"."""
    names = origin.rpartition("/")[0].rsplit(".", 2)
    if len(names) < 3:
        return source
    server, schema, table = names
    if source.table:
        return msgspec.structs.replace(source, name=source.name or server)
    return msgspec.structs.replace(source, name=source.name or server, schema=schema, table=table)
