"""The error log: refused logins, and the server's own starts, stops and crashes."""

import re

from msgspec import Struct, msgpack

from monitor.formats.mysql.events import client_named
from monitor.formats.mysql.localtime import ZONE_ASSUMED, has_zone, log_seconds
from monitor.formats.parser import Context, Parser
from monitor.records.batch import Batch
from monitor.records.event import CRASH, SHUTDOWN, STARTUP, ErrorClass, Event

_TIME = r"\d{4}-\d\d-\d\d(?:T[-+:.\dZ]{8,30}+| [ \d]\d:[-+:\d]{5,11}+)|\d{6} [ \d]\d:\d\d:\d\d"
_LABEL = r"\[(?:System|Note|Warning|ERROR|Error)\]|UTC -"  # the last is the crash handler's
LINE_START = rf"(?:{_TIME}) ++(?:\d{{1,20}}+ )?(?:{_LABEL}) "
_LINE = re.compile(rf"({_TIME}) ++(?:(\d{{1,20}}+) )?(?:{_LABEL}) (?:\[MY-\d++\] \[\w++\] )?")

_REFUSAL = re.compile(
    r"(?:Access denied for user|Password for the account) "
    r"'(?P<user>.{0,200}?)'@'(?P<host>[^']{0,200}+)'(?P<to_database> to database)?"
)
# Anchored, as other messages quote names that a client chose.
_LIFE_CYCLE = {
    CRASH: re.compile(
        r"\S++ got (?:signal|exception) |Starting XA crash recovery|Recovering after a crash"
        r"|(?:InnoDB: )?(?:Database was not shut ?down normally|Starting crash recovery)"
    ),
    STARTUP: re.compile(r"\S+: ready for connections"),
    SHUTDOWN: re.compile(r"Received SHUTDOWN|\S++(?: \(.{0,300}\):)? (?:Normal s|S)hutdown( c|$)"),
}


class ErrorLines(Struct):
    """Reads the error log's lines, which a container mixes into the server's other logs."""

    time: float = 0.0
    operation: str | None = None  # the latest, as one crash leaves several lines
    refused: str | None = None  # the latest such connection, as one refusal may leave two

    def read(self, line: str, context: Context) -> Event | None:
        """Counts a line that gives no event."""
        start = _LINE.match(line)
        event = start and self._event(start[1], start[2], line[start.end() :].rstrip(), context)
        if not event:
            context.stats.skip("message" if start else "fragment")
        return event

    def _event(self, stamp: str, number: str | None, text: str, context: Context) -> Event | None:
        try:
            self.time = log_seconds(stamp, context.timestamps, self.time)
        except ValueError:
            return None
        if refusal := refusal_in(text):
            is_repeat, self.refused = number is not None and number == self.refused, number
            event = Event(self.time, "login", context.server, number)
            event.user, event.client, event.error = refusal
            return None if is_repeat else event
        operation = next((name for name, words in _LIFE_CYCLE.items() if words.match(text)), None)
        if operation is None or operation == self.operation != STARTUP:
            return None
        self.operation, self.refused = operation, None
        return Event(self.time, "server", context.server, operation=operation)


def refusal_in(message: str) -> tuple[str | None, str | None, ErrorClass] | None:
    """The user, client and error of a message that refuses a login."""
    match = _REFUSAL.match(message)
    if not match:
        return None
    # A refused database names the account's pattern of hosts, not the client.
    client = None if "%" in match["host"] else client_named(match["host"])
    return match["user"] or None, client, "permission" if match["to_database"] else "authentication"


class ErrorLog(Parser):
    by_line = True
    replaced_by = ("mysql-slow", "mysql-general", "mariadb-audit")

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        self.context = context
        self._lines = msgpack.decode(state, type=ErrorLines) if state else ErrorLines()
        self._zoneless = False

    @staticmethod
    def recognises(record: bytes) -> bool:
        return bool(_LINE.match(record[:200].decode(errors="replace")))

    def read(self, batch: Batch) -> list[Event]:
        lines = [record.decode(errors="replace") for record in batch.records]
        events = [event for line in lines if (event := self._lines.read(line, self.context))]
        if self.context.timestamps.zone is None:
            self._zoneless |= any(not has_zone(it[1]) for it in map(_LINE.match, lines) if it)
        return events

    def snapshot(self) -> bytes:
        return msgpack.encode(self._lines)

    def blind_spots(self) -> list[str]:
        spot = (
            "The error log has no statements or successful logins. It has refused logins only with "
            "log_error_verbosity = 3 on MySQL, or log_warnings = 2 on MariaDB."
        )
        return [spot] + [ZONE_ASSUMED] * self._zoneless
