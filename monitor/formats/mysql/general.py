"""The general query log: each command as it arrives, under its connection's number."""

import re

from msgspec import Struct, field, msgpack

from monitor.formats.mysql.codes import client_named
from monitor.formats.mysql.entries import MAX_SQL, Calendar, Entries, without_banner
from monitor.formats.mysql.localtime import ZONE_ASSUMED, local_seconds
from monitor.formats.mysql.sessions import Session, Sessions, database_in
from monitor.formats.parser import Context
from monitor.records.event import Event
from monitor.sql import MYSQL

# An attempt is logged as a connection first, and only then, if it fails, as denied.
VERDICT_SECONDS = 2.0
MAX_ATTEMPTS = 1000

_COMMANDS = (
    "Query|Execute|Prepare|Close stmt|Connect Out|Connect|Quit|Init DB|Reset stmt|Field List|Ping"
    "|Statistics|Change user|Refresh|Shutdown|Processlist|Kill|Debug|Set option|Long Data|Fetch"
    "|Binlog Dump GTID|Binlog Dump|Register Slave|Register Replica|Reset [Cc]onnection"
    "|Create DB|Drop DB|Table Dump|Bulk_execute|Daemon|Error|Sleep|clone"
)
_OPENING = (
    r"(?:(\d{4}-\d\d-\d\dT[-+:.\dZ]{8,30}+|\d{6} [ \d]\d:\d\d:\d\d)|\t| {8})[ \t]*+"
    rf"(\d{{1,20}}+) ({_COMMANDS})(?:\t| ++|\r?$)"
)
_ENTRY = re.compile(rf"\n{_OPENING}", re.ASCII | re.MULTILINE)
_CONNECT = re.compile(r"(.{0,200}?)@([^ @]{0,200}+)(?: as \S*+)? on ?(\S{0,200}+)")
_DENIED = re.compile(r"Access denied for user '(.{0,200}?)'@'([^']{0,200}+)'( to database)?")


class _State(Struct):
    calendar: Calendar = field(default_factory=Calendar)
    sessions: Sessions = field(default_factory=Sessions)
    attempts: dict[str, Event] = {}  # logins that may yet be denied, oldest first


class GeneralLog(Entries):
    marker = re.compile(_OPENING.encode())
    stub = re.compile(
        rb"(?:\d{1,4}-?[-\d]*+(?:T\S*+| [ \d:]*+)?|\t\t)[ \t]*+(?:\d++(?: (?!Quit|Ping)\w*+)?)?"
    )

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        super().__init__(context)
        self._state = msgpack.decode(state, type=_State) if state else _State()
        self.calendar = self._state.calendar
        self._zoneless = self._met_strangers = False

    @staticmethod
    def recognises(record: bytes) -> bool:
        return bool(GeneralLog.marker.match(record))

    def parse(self, text: str) -> list[Event]:
        events: list[Event] = []
        calendar, server, attempts = self.calendar, self.context.server, self._state.attempts
        session_of, statement_of = self._state.sessions.get, MYSQL.statement
        pieces = iter(_ENTRY.split(text)[1:])
        for stamp, number, command, argument in zip(pieces, pieces, pieces, pieces, strict=True):
            if stamp:
                self._set_time(stamp)
            if attempts:
                events += self._admitted(calendar.time)
            argument = without_banner(argument[:MAX_SQL])
            if command != "Query" and command != "Execute":
                events += self._obey(number, command, argument)
                continue
            if number in attempts:
                events.append(attempts.pop(number))
            session, statement = session_of(number), statement_of(argument)
            if statement.operation == "USE":
                session.database = database_in(statement.shape[4:])
            if session.user is None and number != "0":  # which is the server itself
                self._met_strangers = True
            events.append(
                Event(
                    calendar.time,
                    "statement",
                    server,
                    number,
                    None,
                    session.user,
                    session.client,
                    None,
                    session.database,
                    statement.operation,
                    statement.tables,
                    statement.shape,
                    analysis=statement.analysis,
                )
            )
        return events

    def _set_time(self, stamp: str) -> None:
        clock = self.context.clock
        try:
            if stamp[4] == "-":
                self.calendar.time = clock.seconds(stamp)
            else:
                self.calendar.time = local_seconds(stamp, clock.zone, self.calendar.time)
                self._zoneless = clock.zone is None
        except ValueError:
            pass  # the entry keeps the time before it, as one with no time does

    def _obey(self, number: str, command: str, argument: str) -> list[Event]:
        """Follows a command that is not a statement."""
        sessions, attempts = self._state.sessions, self._state.attempts
        connects = command in ("Connect", "Change user")
        if (connects or command == "Init DB") and (denied := _DENIED.match(argument)):
            return self._deny(number, command, *denied.groups())
        events = [attempts.pop(number)] if number in attempts else []
        if connects and (connected := _CONNECT.match(argument)):
            user, host, database = connected.groups()
            session = Session(user.removeprefix("PROXY "), client_named(host), database or None)
            attempts[number] = self._login(number, sessions.begin(number, session))
            return events
        if command == "Init DB":
            sessions.get(number).database = database_in(argument)
        elif command == "Quit":
            sessions.end(number)
        self.context.stats.skip("command")
        return events

    def _deny(
        self, number: str, command: str, user: str, host: str, to_database: str | None
    ) -> list[Event]:
        login = self._state.attempts.pop(number, None)
        if login is None and (to_database or command == "Init DB"):
            self.context.stats.skip("command")  # a refused USE, and the session goes on
            return []
        login = login or self._login(number, Session(user, client_named(host)))
        login.error = "permission" if to_database else "authentication"
        self._state.sessions.end(number)
        return [login]

    def _login(self, number: str, session: Session) -> Event:
        return Event(
            self.calendar.time,
            "login",
            self.context.server,
            number,
            user=session.user,
            client=session.client,
            database=session.database,
        )

    def _admitted(self, now: float) -> list[Event]:
        attempts, events = self._state.attempts, []
        while attempts:
            number = next(iter(attempts))
            if abs(now - attempts[number].time) < VERDICT_SECONDS and len(attempts) < MAX_ATTEMPTS:
                break
            events.append(attempts.pop(number))
        return events

    def tick(self, now: float) -> list[Event]:
        events = super().tick(now)
        if self.held_from is None:  # else the held line may be the denial
            events += self.calendar.dated(self._admitted(now))
        return events

    def finish(self) -> list[Event]:
        events = self.close_record() + self.calendar.dated(self._admitted(float("inf")))
        return events + self.calendar.release()

    def snapshot(self) -> bytes:
        return msgpack.encode(self._state)

    def blind_spots(self) -> list[str]:
        spots = [
            "The general log has no durations, row counts or statement errors. The slow log with "
            "long_query_time = 0 has the first two, and an audit log has errors."
        ]
        if self._met_strangers:
            spots.append(
                "Connections made before this log began have no user or client until they "
                "reconnect. The slow and audit logs name them in every entry."
            )
        return spots + [ZONE_ASSUMED] * self._zoneless
