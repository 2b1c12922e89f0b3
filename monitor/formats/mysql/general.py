"""The general query log: each command as it arrives, under its connection's number."""

import math
import re

from msgspec import field, msgpack

from monitor.formats.mysql.entries import MAX_SQL, EntryLog, EntryLogState
from monitor.formats.mysql.error_log import refusal_in
from monitor.formats.mysql.events import (
    USE_AN_AUDIT_LOG,
    client_named,
    statement_in,
    user_and_client,
)
from monitor.formats.mysql.localtime import ZONE_ASSUMED, has_zone, log_seconds
from monitor.formats.mysql.sessions import ClientSession, Sessions, database_in
from monitor.formats.mysql.sql_text import split_statement
from monitor.formats.parser import Context
from monitor.records.event import Event

_COMMANDS = (
    "Query|Execute|Prepare|Close stmt|Connect Out|Connect|Quit|Init DB|Reset stmt|Field List|Ping"
    "|Statistics|Change user|Refresh|Shutdown|Processlist|Kill|Debug|Set option|Long Data|Fetch"
    "|Binlog Dump GTID|Binlog Dump|Register Slave|Register Replica|Reset [Cc]onnection"
    "|Create DB|Drop DB|Table Dump|Bulk_execute|Daemon|Error|Sleep|clone"
)
_OPENING = (
    r"(?:(\d{4}-\d\d-\d\dT[-+:.\dZ]{8,30}+|\d{6} [ \d]\d:\d\d:\d\d)|\t| {8})[ \t]*+"
    r"(?:([^\t\n\[]{0,100}+\[[^\t\n]{0,400}\]) *+)?"  # Cloud SQL adds the account and a server id
    rf"(\d{{1,20}}+) (?:\d{{1,10}}+ )?({_COMMANDS})(?:\t| ++|\r?$)"
)
_ENTRY = re.compile(rf"\n{_OPENING}", re.ASCII | re.MULTILINE)
_CONNECT = re.compile(r"(.{0,200}?)@([^ @]{0,200}+)(?: as \S*+)? on ?(\S{0,200}+)")
_EXPIRED = "Your password has expired"


class _GeneralState(EntryLogState):
    sessions: Sessions = field(default_factory=Sessions)
    attempts: dict[str, Event] = field(default_factory=dict)  # format 1's `sessions.waiting`


class GeneralLog(EntryLog):
    """A login is logged as it is tried, so it waits for a refusal or for its first command."""

    state: _GeneralState
    marker = re.compile(_OPENING.encode())
    cut_header = re.compile(
        rb"(?:\d{1,4}-?[-\d]*+(?:T\S*+| [ \d:]*+)?|\t\t)[ \t]*+(?:\d++(?: (?!Quit|Ping)\w*+)?)?"
    )

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        super().__init__(context)
        self.state = msgpack.decode(state, type=_GeneralState) if state else _GeneralState()
        self._sessions = self.state.sessions
        self._sessions.waiting |= self.state.attempts
        self.state.attempts = {}
        self._zoneless = self._saw_unknown_user = False

    @staticmethod
    def recognises(record: bytes) -> bool:
        return bool(GeneralLog.marker.match(record))

    def parse(self, text: str) -> list[Event]:
        events: list[Event] = []
        times, server, sessions = self.state.times, self.context.server, self._sessions
        pieces = iter(_ENTRY.split(text)[1:])
        for stamp, account, number, command, argument in zip(*[pieces] * 5, strict=True):
            if stamp:
                self._set_time(stamp)
            if sessions.waiting:
                events += sessions.expire(times.time)
            argument, other_lines = argument[:MAX_SQL], None
            if "\n" in argument:
                argument, other_lines = split_statement(argument)
            if statement := statement_in(command, argument):
                if number in sessions.waiting:
                    events += self._confirm_login(number)
                session = sessions.get(number)
                if account:
                    session.user, session.client = user_and_client(account)
                if statement.operation == "USE":
                    session.database = database_in(statement.shape[4:])
                if session.user is None and number != "0":  # which is the server itself
                    self._saw_unknown_user = True
                event = Event(
                    times.time,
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
                )
                event.analysis, event.outcome_logged = statement.analysis, False
                events.append(event)
                if len(argument) == MAX_SQL:
                    events.append(self.report_oversize(event))
            else:
                events += self._follow_command(number, command, argument)
            if other_lines:
                events += self.read_other_lines(other_lines)
        return events

    def _set_time(self, stamp: str) -> None:
        timestamps, times = self.context.timestamps, self.state.times
        try:
            times.time = log_seconds(stamp, timestamps, times.time)
        except ValueError:
            return  # the entry keeps the time before it, as one with no time does
        self._zoneless = timestamps.zone is None and not has_zone(stamp)

    def _follow_command(self, number: str, command: str, argument: str) -> list[Event]:
        sessions, connects = self._sessions, command in ("Connect", "Change user")
        if connects and argument.startswith(_EXPIRED) and number in sessions.waiting:
            sessions.waiting[number].error = "authentication"
        elif (connects or command == "Init DB") and (refusal := refusal_in(argument)):
            user, client, error = refusal
            if connects and error == "authentication" and number not in sessions.waiting:
                self._begin_login(number, ClientSession(user, client))
            if number in sessions.waiting:  # else it is a refused USE, and the session goes on
                sessions.waiting[number].error = error
        elif connects and (connected := _CONNECT.match(argument)):
            events, (user, host, database) = self._confirm_login(number), connected.groups()
            user = user.removeprefix("PROXY ")
            self._begin_login(number, ClientSession(user, client_named(host), database or None))
            return events
        elif command == "Init DB":
            sessions.get(number).database = database_in(argument)
        elif command == "Quit":
            sessions.end(number)
        self.context.stats.skip("command")
        return self._confirm_login(number)

    def _begin_login(self, number: str, session: ClientSession) -> None:
        login = Event(self.state.times.time, "login", self.context.server, number)
        login.user, login.client, login.database = session.user, session.client, session.database
        login.outcome_logged = False  # nothing follows the attempt of a locked account
        self._sessions.begin(number, session)
        self._sessions.waiting[number] = login

    def _confirm_login(self, number: str) -> list[Event]:
        login = self._sessions.waiting.pop(number, None)
        if login is None:
            return []
        login.outcome_logged = True
        if login.error:
            self._sessions.end(number)
        return [login]

    def read_other_lines(self, lines: list[str]) -> list[Event]:
        """The error log's refusals are of attempts that this log has too."""
        events = []
        for event in super().read_other_lines(lines):
            if event.kind != "login":
                events.append(event)
            elif login := self._sessions.waiting.get(event.session or ""):
                login.error, login.outcome_logged = event.error, True
        return events

    def tick(self, now: float) -> list[Event]:
        events = super().tick(now)
        if self.held_from is None:  # else the held line may be the refusal
            events += self.dated(self._sessions.expire(now))
        return events

    def finish(self) -> list[Event]:
        return self.end_origin() + self.dated(self._sessions.expire(math.inf)) + super().finish()

    def blind_spots(self) -> list[str]:
        spots = [
            "The general log has no durations, row counts or statement errors, and MySQL leaves "
            "out syntax errors. The slow log has the first two, and an audit log has errors.",
            "The general log does not show that a locked account was refused. An audit log does, "
            "and so does MySQL's error log.",
            f"A statement's text can imitate an entry of the general log. {USE_AN_AUDIT_LOG}",
        ]
        if self._saw_unknown_user:
            spots.append(
                "Connections made before this log began have no user or client until they "
                "reconnect. The slow and audit logs name them in every entry."
            )
        return spots + [ZONE_ASSUMED] * self._zoneless
