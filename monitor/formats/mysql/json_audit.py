"""The JSON audit logs: MySQL Enterprise Audit, and Percona's two plugins."""

import re
from collections.abc import Sequence
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, msgpack

from monitor.formats.clock import Clock
from monitor.formats.jsonstream import JsonStream, Name
from monitor.formats.mysql.codes import NO_MEASURES, client_named, error_class, is_probe
from monitor.formats.mysql.sessions import Session, Sessions, database_in
from monitor.formats.parser import MAX_NAME, Context
from monitor.records.event import MAX_ROWS, Event
from monitor.sql import MYSQL

_STATEMENTS = ("Query", "Execute")
_CLASS = re.compile(rb'"class": ?"(?:audit|general|connection|table_access)"')
_XML_SIGN = re.compile(rb"\s*<AUDIT(?:>|_RECORD)")


class _Account(Struct, frozen=True, gc=False):
    user: Name = ""
    host: Name = ""
    ip: Name = ""


class _General(Struct, gc=False):
    command: str = "Query"
    query: str = ""
    status: int = 0


class _Connection(Struct, gc=False):
    status: int = 0
    db: Name = ""
    connection_attributes: dict[str, str | None] = {}


class _Statistics(Struct, gc=False):
    query_time: Annotated[float, Meta(ge=0, le=1e12)] | None = None
    rows_sent: Annotated[int, Meta(ge=0, le=MAX_ROWS)] | None = None


class _EnterpriseRecord(Struct, gc=False):
    timestamp: str
    category: str = msgspec.field(name="class")
    event: str = ""
    connection_id: int = 0
    account: _Account = _Account()
    login: _Account = _Account()
    general_data: _General | None = None
    connection_data: _Connection | None = None
    query_statistics: _Statistics | None = None


class _PerconaRecord(Struct, gc=False):
    name: str
    timestamp: str
    connection_id: Name = ""
    status: int = 0
    sqltext: str = ""
    user: Name = ""
    host: Name = ""
    ip: Name = ""
    db: Name = ""


class _PerconaLine(Struct, gc=False):
    audit_record: _PerconaRecord


_decode_enterprise = msgspec.json.Decoder(_EnterpriseRecord, strict=False).decode
_decode_percona = msgspec.json.Decoder(_PerconaLine, strict=False).decode


class EnterpriseAudit(JsonStream):
    """Percona's audit_log_filter writes this layout too."""

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        super().__init__(context)
        self._sessions = msgpack.decode(state, type=Sessions) if state else Sessions()
        self._clock = Clock()  # these logs are in UTC, whatever the server's zone
        self._saw_statement = self._saw_statistics = False

    @staticmethod
    def recognises(record: bytes) -> bool:
        is_pretty = record.lstrip().startswith(b'"class"')
        return bool(_CLASS.search(record)) and (is_pretty or b'"timestamp"' in record)

    @staticmethod
    def advice(records: Sequence[bytes]) -> str | None:
        if any(map(_XML_SIGN.match, records)):
            return "This is a MySQL audit log in XML. Set audit_log_format = JSON and restart."
        return None

    def parse(self, text: bytes, position: int) -> list[Event]:
        record = _decode_enterprise(text)
        number, general = str(record.connection_id), record.general_data
        runs = general and record.event == "status" and general.command in _STATEMENTS
        connection = record.connection_data if record.event in ("connect", "change_user") else None
        if not runs and not connection:
            if record.event == "disconnect":
                self._sessions.end(number)
            self.context.stats.skip("table" if record.category == "table_access" else "command")
            return []
        try:
            time = self._clock.seconds(record.timestamp)
        except ValueError as error:
            self.context.reject_time(position, error)
            return []
        user = _user(record.login.user or record.account.user)
        client = client_named(record.account.host, record.login.ip)
        event = Event(time, "statement", self.context.server, number, None, user, client)
        if connection:
            return self._log_in(event, number, connection)
        assert general
        session, statement = self._sessions.get(number), MYSQL.statement(general.query)
        if statement.operation == "USE" and not general.status:
            session.database = database_in(statement.shape[4:])
        event.database, event.application = session.database, session.application
        event.operation, event.tables = statement.operation, statement.tables
        event.shape, event.analysis = statement.shape, statement.analysis
        event.error = error_class(general.status)
        self._saw_statement = True
        if statistics := record.query_statistics:
            self._saw_statistics = True
            event.duration_ms = statistics.query_time and statistics.query_time * 1000
            event.rows = statistics.rows_sent if statement.operation == "SELECT" else None
        return [event]

    def _log_in(self, event: Event, number: str, connection: _Connection) -> list[Event]:
        if is_probe(event.user, connection.status):
            self.context.stats.skip("probe")
            return []
        event.kind, event.error = "login", error_class(connection.status)
        event.database = connection.db or None
        program = connection.connection_attributes.get("program_name")
        event.application = program[:MAX_NAME] if program else None
        if not event.error:
            self._sessions.begin(number, Session(None, None, event.database, event.application))
        return [event]

    def snapshot(self) -> bytes:
        return msgpack.encode(self._sessions)

    def blind_spots(self) -> list[str]:
        if not self._saw_statement:
            return ['No statements were seen. Let the audit filter log the class "general".']
        if not self._saw_statistics:
            return ['There are no durations or row counts. Add "query_statistics" to the filter.']
        return []


class PerconaAudit(JsonStream):
    keyed = True  # which passes over a syslog header as well

    @staticmethod
    def recognises(record: bytes) -> bool:
        return b'"audit_record"' in record[:200]

    def parse(self, text: bytes, position: int) -> list[Event]:
        record, context = _decode_percona(text).audit_record, self.context
        user, logs_in = _user(record.user), record.name in ("Connect", "Change user")
        if is_probe(user, record.status) or not (logs_in or record.name in _STATEMENTS):
            context.stats.skip("probe" if logs_in else "command")
            return []
        try:
            time = context.clock.seconds(record.timestamp)
        except ValueError as error:
            context.reject_time(position, error)
            return []
        event = Event(
            time,
            "login" if logs_in else "statement",
            context.server,
            record.connection_id or None,
            None,
            user,
            client_named(record.host, record.ip),
            None,
            record.db or None,
        )
        if record.status:
            event.error = error_class(record.status)
        if not logs_in:
            statement = MYSQL.statement(record.sqltext)
            event.operation, event.tables = statement.operation, statement.tables
            event.shape, event.analysis = statement.shape, statement.analysis
        return [event]

    def blind_spots(self) -> list[str]:
        return [NO_MEASURES]


def _user(text: str) -> str | None:
    """Percona writes "app[app] @ web1 [10.0.0.5]" where the name belongs."""
    return text.partition("[")[0] or None
