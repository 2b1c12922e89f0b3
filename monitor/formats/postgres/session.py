"""One connection: who it is, and which of its events are still being put together."""

import re
from functools import lru_cache

from msgspec import Struct, field
from msgspec.structs import replace

from monitor.formats.parser import MAX_NAME
from monitor.formats.postgres.nested import NestedStatements, joined_tables, with_inner
from monitor.formats.postgres.record import LogRecord
from monitor.records.analysis import NO_SQL, Analysis
from monitor.records.capped import put_capped
from monitor.records.event import ErrorClass, Event, Kind
from monitor.sql import CUT, Statement

UNKNOWN = ("", "[unknown]")
MAX_DEFINED = 100  # prepared statements and cursors of one session

# PgBouncer's application_name_add_host appends the address that it was reached from.
_ADDED_HOST = re.compile(
    r"(.*) - (?:\[?([\d.]{7,15}|[\da-f:]*:[\da-f:.]+?)\]?|unix(?:\(.*\))?):\d+"
)
_RECEIVED = re.compile(r"connection received: host=(\S+)")
_AUTHORIZED = re.compile(
    r"(?:replication )?connection authorized: user=(.*?)(?: database=(.*?))?"
    r"(?: application_name=(.*?))?(?: ?(?:SSL enabled|GSS) \(.*)?"
)
_authorized = lru_cache(maxsize=256)(_AUTHORIZED.fullmatch)
_REFUSED = re.compile(r'(host|user|role|database) "(.*?)"(?=,| does| is|$)')
CONNECTION_MESSAGE_READ = 600
_TRANSACTION_CONTROL = frozenset(("BEGIN", "COMMIT", "ROLLBACK", "PREPARE"))
_BOUNDARY = re.compile(
    r"(?i)(?:^|; ?)(?:(begin|start)|commit|end|abort|rollback(?![^;]* to )|prepare transaction)\b"
)


class PgSession(Struct, gc=False, omit_defaults=True):
    id: str
    server: str
    user: str | None = None
    client: str | None = None
    application: str | None = None
    database: str | None = None
    peer: str | None = None  # the other end of the connection: the client, or its pooler
    pooler: str | None = None
    stated: tuple[str, str, str] | None = None  # user, host and application, as last logged
    states_database: bool = False
    confirmed: tuple[str, ...] = ()  # "user" and "host", once a connection message has given them
    seen: float = 0.0

    defined: dict[str, Statement] | None = None  # by the keys of `Statement.defines`
    in_transaction: bool = False
    aborted: bool = False  # its transaction has failed, so a COMMIT will roll it back
    setup_ms: float = 0.0  # spent on parsing and binding the statement that is yet to end

    running: Event | None = None  # a statement whose outcome has not been logged
    announced: bool = False  # `running` came from log_statement; else only pgaudit logged it
    audited: bool = False  # pgaudit has logged `running`
    counted: bool = False  # only pgaudit has, and with its rows, so it has in fact ended
    extended: bool = False  # `running` was prepared, so its audit record may come late
    earlier: tuple[Event, ...] = ()  # audited, and perhaps parts of the statement still to end
    nested: NestedStatements | None = None  # what `running` has called
    lock_wait: Event | None = None  # one whose DETAIL and STATEMENT lines come next
    finished: Event | None = None  # lacks only its audit record; or a login that may yet fail
    failure: ErrorClass | None = None  # an error whose STATEMENT line comes next
    fatal: bool = False  # that error ended the session
    deadline: float = 0.0
    audit_id: str = ""
    audit_part: str = ""
    # Shapes of events that were released early, so that their late records make no second event.
    released_unaudited: str | None = field(default=None, name="gone_unaudited")
    released_unfinished: str | None = field(default=None, name="gone_unfinished")

    def identify(self, record: LogRecord) -> None:
        """Takes what the record says of the connection, and keeps what it leaves out."""
        self.stated = (record.user, record.host, record.application)
        self.states_database = record.database not in UNKNOWN
        user, database = ("", "") if "user" in self.confirmed else (record.user, record.database)
        host = "" if "host" in self.confirmed else record.host
        self._learn(user, database, host, record.application)

    def is_named_by_records(self, records_name_applications: bool) -> bool:
        """Whether each record gives all that is known of who it is, so it can be forgotten."""
        user, host, _ = self.stated or ("", "", "")
        return (
            self.states_database
            and user not in UNKNOWN
            and bool(host or not self.peer)
            and (records_name_applications or not self.application)
        )

    @property
    def affects_later_records(self) -> bool:
        late = self.audit_id or self.released_unaudited or self.released_unfinished
        return bool(late or self.defined or self.in_transaction)

    def overrule_prefix(self, message: str) -> bool:
        """A connection message outweighs an inferred prefix. True if the two disagree."""
        message = message[:CONNECTION_MESSAGE_READ]
        if match := _RECEIVED.match(message):
            name, inferred, stated = "host", [self.peer], [match[1]]
            self.peer = None
        elif match := _authorized(message):
            name, stated = "user", list(match.groups())
            inferred = [self.user, self.database, None if self.pooler else self.application]
            self.user = self.database = None
        else:
            return False
        self.confirmed = tuple(sorted({*self.confirmed, name}))
        return any(it and it != other for it, other in zip(inferred, stated, strict=True))

    def read_connection_message(self, message: str) -> None:
        """Takes from a connection message what the prefix has not said."""
        message = message[:CONNECTION_MESSAGE_READ]
        user = database = host = application = ""
        if match := _RECEIVED.match(message):
            host = match[1]
        elif match := _authorized(message):
            user, database, application = match.groups("")
        else:
            named = dict(_REFUSED.findall(message))
            user = named.get("user") or named.get("role", "")
            database, host = named.get("database", ""), named.get("host", "")
        host = "" if self.peer else host
        self._learn(self.user or user, self.database or database, host, application)

    def _learn(self, user: str, database: str, host: str, application: str) -> None:
        if user not in UNKNOWN:
            self.user = user[:MAX_NAME]
        if database not in UNKNOWN:
            self.database = database[:MAX_NAME]
        if host:
            self.client = self.peer = host[:MAX_NAME]
        if application in UNKNOWN:
            return
        application = application[:MAX_NAME]
        self.application, self.client, self.pooler = application, self.peer, None
        if " - " in application and (match := _ADDED_HOST.fullmatch(application)):
            self.application, self.client = match[1], match[2] or "[local]"
            self.pooler = self.peer  # anyone can make this claim, so the detector checks who did

    def track(self, time: float, statement: Statement, vxid: str, rows: int | None = None) -> Event:
        """Follows the session's transaction and prepared statements, and makes the event."""
        tables, analysis = statement.tables, statement.analysis
        if statement.defines or statement.runs:
            tables, analysis = self._resolve(statement)
        if statement.operation in _TRANSACTION_CONTROL or analysis.statements > 1:
            if self.aborted:
                analysis = _rolled_back(analysis)
            self.aborted = False
            if analysis.ends:
                self.in_transaction = False
            elif (is_open := _leaves_transaction_open(statement.shape)) is not None:
                self.in_transaction = is_open
        return Event(
            time,
            "statement",
            self.server,
            self.id or None,
            None if vxid[-2:] in ("", "/0") else vxid,
            self.user,
            self.client,
            self.application,
            self.database,
            statement.operation,
            tables,
            statement.shape or None,
            None,
            rows,
            None,
            (),
            None,
            None,
            self.pooler,
            analysis,
        )

    def track_failure(self, event: Event) -> None:
        """A failed message may have stopped before its BEGIN, and a failed COMMIT rolls back."""
        if event.operation in _TRANSACTION_CONTROL or event.analysis.statements > 1:
            self.in_transaction = False
            if event.error != "syntax":
                event.analysis = _rolled_back(event.analysis)
        self.aborted = self.in_transaction

    def define(self, statement: Statement) -> None:
        """Keeps what a PREPARE or a DECLARE defines."""
        for key, body in statement.defines:
            self.defined = self.defined or {}
            put_capped(self.defined, key, body, MAX_DEFINED)

    def undefine(self, statement: Statement) -> None:
        """A definition that failed may hold bare values, which must not be saved."""
        for key, _ in statement.defines:
            if self.defined:
                self.defined.pop(key, None)

    def _resolve(self, statement: Statement) -> tuple[tuple[str, ...], Analysis]:
        """EXECUTE does what was prepared, and FETCH reads what its cursor does."""
        self.define(statement)
        tables, analysis = statement.tables, statement.analysis
        for key in statement.runs:
            if self.defined and (body := self.defined.get(key)):
                tables = joined_tables(tables, body.tables)
                analysis = with_inner(analysis, body.analysis, body.shape)
        return tables, analysis

    def event(
        self,
        time: float,
        kind: Kind,
        operation: str | None = None,
        error: ErrorClass | None = None,
        analysis: Analysis = NO_SQL,
    ) -> Event:
        """An event of this connection that is no statement."""
        who = self.user, self.client, self.application, self.database
        event = Event(time, kind, self.server, self.id or None, None, *who, operation)
        event.error, event.pooler, event.analysis = error, self.pooler, analysis
        return event

    def add_nested(self, part: Event) -> None:
        self.nested = self.nested or NestedStatements()
        self.nested.add(part)

    def merge_nested(self, caller: Event) -> Event:
        if self.nested:
            self.nested.merge_into(caller)
            self.nested = None
        return caller


def _rolled_back(analysis: Analysis) -> Analysis:
    is_commit = analysis.ends == "commit" and analysis.statements == 1
    return replace(analysis, ends="rollback") if is_commit else analysis


@lru_cache(maxsize=1024)
def _leaves_transaction_open(shape: str) -> bool | None:
    """None if the message neither begins nor ends one. A cut shape may have lost its COMMIT."""
    boundaries = _BOUNDARY.findall(shape)
    return False if CUT in shape else bool(boundaries[-1]) if boundaries else None
