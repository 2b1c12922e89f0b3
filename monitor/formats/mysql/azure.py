"""Azure Database for MySQL: its audit and slow logs, as diagnostic settings export them."""

import re
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from monitor.formats.jsonstream import Name
from monitor.formats.mysql.events import client_named, set_error, user_and_client
from monitor.formats.mysql.json_audit import PairedAudit
from monitor.formats.parser import set_statement
from monitor.formats.unended import mark_incomplete
from monitor.records.event import MAX_ROWS, Event
from monitor.sql import MYSQL

MAX_SQL = 2048  # characters, at which Azure cuts a statement

_CATEGORY = re.compile(rb'"category" ?: ?"MySql(?:Audit|Slow)Logs"')


class _Properties(Struct, gc=False):
    event_class: str = ""
    event_subclass: str = ""
    thread_id: int = 0
    connection_id: int = 0
    user: Name = ""
    host: Name = ""  # in the slow log, the whole account
    ip: Name = ""
    db: Name | None = None
    sql_text: str = ""
    error_code: int = 0
    query_time: Annotated[float, Meta(ge=0, le=1e12)] | None = None
    rows_sent: Annotated[int, Meta(ge=0, le=MAX_ROWS)] | None = None


class _AzureMysqlRecord(Struct, gc=False):
    time: str
    properties: _Properties


_decode = msgspec.json.Decoder(_AzureMysqlRecord, strict=False).decode


class AzureLog(PairedAudit):
    @staticmethod
    def recognises(record: bytes) -> bool:
        return bool(_CATEGORY.search(record))

    def parse(self, text: bytes, position: int) -> list[Event]:
        record = _decode(text)
        fields = record.properties
        logs_in = fields.event_subclass in ("CONNECT", "CHANGE USER")
        if not logs_in and (fields.event_class == "table_access_log" or not fields.sql_text):
            self.context.stats.skip("table" if fields.sql_text else "command")
            return []
        if (time := self.time_of(record.time, position)) is None:
            return []
        number = str(fields.thread_id or fields.connection_id)
        session, earlier = self.state.get(number), self.state.waiting.pop(number, None)
        event = Event(time, "login" if logs_in else "statement", self.context.server, number)
        event.user, client = user_and_client(fields.user or fields.host)
        event.client = client or client_named(fields.host, fields.ip)
        event.database = session.database = fields.db or session.database
        event.outcome_logged = bool(fields.error_code)
        if not logs_in:
            _describe(event, fields)
        set_error(event, fields.error_code)
        # A statement is logged as it begins, and again if it fails or, in MySQL 5.6, ends.
        if (
            fields.event_subclass in ("ERROR", "RESULT")
            and earlier
            and earlier.shape == event.shape
        ):
            earlier = None
        self.state.waiting[number] = event
        return ([earlier] if earlier else []) + self.state.expire(time)

    def blind_spots(self) -> list[str]:
        return [f"Azure cuts statements at {MAX_SQL:,} characters, and marks no login as refused."]


def _describe(event: Event, fields: _Properties) -> None:
    set_statement(event, MYSQL.statement(fields.sql_text))
    if len(fields.sql_text) >= MAX_SQL:
        mark_incomplete(event)
    event.duration_ms = fields.query_time and fields.query_time * 1000
    event.rows = fields.rows_sent if event.operation == "SELECT" else None
