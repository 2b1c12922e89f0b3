"""One connection: who it is, and which of its events are still being put together."""

import re

from msgspec import Struct

from monitor.formats.parser import MAX_NAME
from monitor.formats.postgres.record import Record
from monitor.records.event import ErrorClass, Event
from monitor.sql import Statement

UNKNOWN = ("", "[unknown]")

# PgBouncer's application_name_add_host appends the address that it was reached from.
_ADDED_HOST = re.compile(
    r"(.*) - (?:\[?([\d.]{7,15}|[\da-f:]*:[\da-f:.]+?)\]?|unix(?:\(.*\))?):\d+"
)
_RECEIVED = re.compile(r"connection received: host=(\S+)")
_AUTHORIZED = re.compile(
    r"(?:replication )?connection authorized: user=(.*?)(?: database=(.*?))?"
    r"(?: application_name=(.*?))?(?: ?(?:SSL enabled|GSS) \(.*)?"
)
_REFUSED = re.compile(r'(host|user|role|database) "(.*?)"(?=,| does| is|$)')
CONNECTION_MESSAGE_READ = 600


class Session(Struct, gc=False, omit_defaults=True):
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
    seen: float = 0.0

    running: Event | None = None  # a statement whose outcome has not been logged
    announced: bool = False  # `running` came from log_statement; else only pgaudit told of it
    audited: bool = False  # pgaudit has told of `running`
    counted: bool = False  # only pgaudit has, and with its rows, so it has in fact ended
    extended: bool = False  # `running` was prepared, so its audit record may come late
    earlier: tuple[Event, ...] = ()  # audited, and perhaps parts of the statement still to end
    finished: Event | None = None  # lacks only its audit record; or a login that may yet fail
    failure: ErrorClass | None = None  # an error whose STATEMENT line comes next
    fatal: bool = False  # that error ended the session
    deadline: float = 0.0
    audit_id: str = ""
    audit_part: str = ""
    # Shapes of events that were let go early, so that their late records make no second event.
    gone_unaudited: str | None = None
    gone_unfinished: str | None = None

    def identify(self, record: Record) -> None:
        """Takes what the record says of the connection, and keeps what it leaves out."""
        self.stated = (record.user, record.host, record.application)
        self.states_database = record.database not in UNKNOWN
        self._learn(record.user, record.database, record.host, record.application)

    @property
    def is_restated(self) -> bool:
        """Whether its next record will say again all that is known of who it is."""
        user, host, application = self.stated or ("", "", "")
        return (
            self.states_database
            and user not in UNKNOWN
            and bool(host or not self.peer)
            and (application not in UNKNOWN or not self.application)
        )

    @property
    def expects_late_records(self) -> bool:
        return bool(self.audit_id or self.gone_unaudited or self.gone_unfinished)

    def hear(self, message: str) -> None:
        """Takes from a connection message what the prefix has not said."""
        message = message[:CONNECTION_MESSAGE_READ]
        user = database = host = application = ""
        if match := _RECEIVED.match(message):
            host = match[1]
        elif match := _AUTHORIZED.fullmatch(message):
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

    def event(self, time: float, statement: Statement, vxid: str, rows: int | None = None) -> Event:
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
            statement.tables,
            statement.shape or None,
            None,
            rows,
            pooler=self.pooler,
            analysis=statement.analysis,
        )

    def login(self, time: float, error: ErrorClass | None = None) -> Event:
        return Event(
            time,
            "login",
            self.server,
            self.id or None,
            None,
            self.user,
            self.client,
            self.application,
            self.database,
            error=error,
            pooler=self.pooler,
        )
