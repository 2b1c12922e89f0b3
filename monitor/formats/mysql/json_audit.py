"""The JSON audit logs: MySQL Enterprise Audit, and Percona's two plugins."""

import math
import re
from collections.abc import Sequence
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, msgpack

from monitor.formats.jsonstream import JsonStream, Name
from monitor.formats.mysql.events import (
    NO_MEASURES,
    client_named,
    is_probe,
    set_error,
    statement_in,
)
from monitor.formats.mysql.sessions import ClientSession, Sessions, database_in
from monitor.formats.parser import MAX_NAME, Context, set_statement
from monitor.formats.timestamps import TimestampParser
from monitor.records.event import MAX_ROWS, Event

_CLASS = re.compile(rb'"class": ?"(?:audit|general|connection|query|table_access)"')
_XML_SIGNATURE = re.compile(rb"\s*<AUDIT(?:>|_RECORD)")


class _Account(Struct, frozen=True, gc=False):
    user: Name = ""
    host: Name = ""
    ip: Name = ""


class _General(Struct, gc=False):
    command: str = "Query"
    query: str = ""
    status: int = 0


class _ConnectionData(Struct, gc=False):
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
    query_data: _General | None = None  # Percona's
    connection_data: _ConnectionData | None = None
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


class PairedAudit(JsonStream):
    """The base of the audit logs that may tell of one statement in two records."""

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        super().__init__(context)
        self.state = msgpack.decode(state, type=Sessions) if state else Sessions()
        self._timestamps = TimestampParser()  # these logs are in UTC, whatever the server's zone

    def time_of(self, stamp: str, position: int) -> float | None:
        """None if the record is rejected."""
        try:
            self.context.time = self._timestamps.seconds(stamp)
        except ValueError as error:
            self.context.reject_time(position, error)
            return None
        return self.context.time

    def tick(self, now: float) -> list[Event]:
        return self.state.expire(now)

    def finish(self) -> list[Event]:
        return self.close_record() + self.state.expire(math.inf)

    def snapshot(self) -> bytes:
        return msgpack.encode(self.state)


class EnterpriseAudit(PairedAudit):
    """Percona's audit_log_filter writes this layout too.

    It may log the SQL in the class "query", and only then the account in the class "general".
    """

    _saw_statement = _saw_statistics = False

    @staticmethod
    def recognises(record: bytes) -> bool:
        is_pretty = record.lstrip().startswith(b'"class"')
        return bool(_CLASS.search(record)) and (is_pretty or b'"timestamp"' in record)

    @staticmethod
    def advice(records: Sequence[bytes]) -> str | None:
        if any(map(_XML_SIGNATURE.match, records)):
            return "This is a MySQL audit log in XML. Set audit_log_format = JSON and restart."
        return None

    def parse(self, text: bytes, position: int) -> list[Event]:
        record = _decode_enterprise(text)
        number = str(record.connection_id)
        if record.event == "disconnect":
            self.state.end(number)
        if record.event not in ("status", "query_status_end", "connect", "change_user"):
            self.context.stats.skip("table" if record.category == "table_access" else "command")
            return []
        if (time := self.time_of(record.timestamp, position)) is None:
            return []
        session, earlier = self.state.get(number), self.state.waiting.pop(number, None)
        event = Event(time, "statement", self.context.server, number)
        event.user = session.user = _user(record.login.user or record.account.user) or session.user
        client = client_named(record.account.host, record.login.ip)
        event.client = session.client = client or session.client
        if record.connection_data:
            return [*filter(None, [earlier]), *self._log_in(event, number, record.connection_data)]
        general = record.general_data
        if earlier and general:
            earlier.user, earlier.client = event.user, event.client
            if not general.query:
                if general.status:
                    set_error(earlier, general.status)
                return [earlier]
            earlier = None
        events = [earlier] if earlier else []
        if not self._describe(event, session, record):
            self.context.stats.skip("command")
        elif general:
            events.append(event)
        else:
            self.state.waiting[number] = event
        return self.state.expire(time) + events

    def _describe(self, event: Event, session: ClientSession, record: _EnterpriseRecord) -> bool:
        """False if the record is of no statement."""
        data = record.general_data or record.query_data
        statement = statement_in(data.command, data.query) if data else None
        if not data or not statement or not statement.shape:
            return False
        if statement.operation == "USE" and not data.status:
            session.database = database_in(statement.shape[4:])
        event.database, event.application = session.database, session.application
        set_statement(event, statement)
        set_error(event, data.status)
        self._saw_statement = True
        if statistics := record.query_statistics:
            self._saw_statistics = True
            event.duration_ms = statistics.query_time and statistics.query_time * 1000
            event.rows = statistics.rows_sent if statement.operation == "SELECT" else None
        return True

    def _log_in(self, event: Event, number: str, connection: _ConnectionData) -> list[Event]:
        self.state.end(number)
        if is_probe(event.user, connection.status):
            self.context.stats.skip("probe")
            return []
        event.kind, event.database = "login", connection.db or None
        set_error(event, connection.status)
        program = connection.connection_attributes.get("program_name")
        event.application = program[:MAX_NAME] if program else None
        if not event.error:
            session = ClientSession(event.user, event.client, event.database, event.application)
            self.state.begin(number, session)
        return [event]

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
        statement = statement_in(record.name, record.sqltext)
        if is_probe(user, record.status) or not (logs_in or statement):
            context.stats.skip("probe" if logs_in else "command")
            return []
        try:
            time = context.timestamps.seconds(record.timestamp)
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
        if statement:
            set_statement(event, statement)
        set_error(event, record.status)
        return [event]

    def blind_spots(self) -> list[str]:
        return [NO_MEASURES]


def _user(text: str) -> str | None:
    """Percona writes "app[app] @ web1 [10.0.0.5]" where the name belongs."""
    return text.partition("[")[0] or None
