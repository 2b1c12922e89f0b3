"""MariaDB's server_audit plugin, which Amazon RDS and Aurora use for MySQL too."""

import re
from collections.abc import Sequence

from msgspec import Struct, field, msgpack

from monitor.formats.mysql.error_log import ErrorLines, ErrorLog
from monitor.formats.mysql.events import (
    NO_MEASURES,
    client_named,
    is_probe,
    set_error,
)
from monitor.formats.mysql.localtime import ZONE_ASSUMED, has_zone, log_seconds
from monitor.formats.parser import Context, Parser, set_statement
from monitor.formats.timestamps import epoch_seconds
from monitor.formats.unended import mark_incomplete
from monitor.records.batch import Batch
from monitor.records.event import Event
from monitor.sql import MYSQL

# This is not CSV: a user's name is not quoted, and may hold commas.
_RECORD = re.compile(
    r"(\d{8} [ \d]\d:\d\d:\d\d|[1-9]\d{15}|\d{4}-[-+:.\dTZ]{15,30}+)"
    r"(?:,| \S++ [\w-]{0,40}server_auditing\S*+ ++)"  # syslog puts its own time and header first
    r"([^,]*+),(.{0,200}?),([^,]{0,200}+),"
    r"(\d{1,20}+),\d++,([A-Z_]++),([^,]{0,200}+),(.*)",
    re.ASCII | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_STATUS = re.compile(r",(\d{1,9})(?:,[^']*+)?\s*+", re.ASCII)  # RDS adds fields after it
_END = re.compile(rb"(?:[^\\,]'|,),\d++\Z")
_SURELY_PORT = re.compile(r"^[^:]++:[^:]++$|[.\]]\d*+:|:\d{5}$")
_LOGINS = frozenset(("CONNECT", "FAILED_CONNECT", "CHANGEUSER"))
# The usual values of server_audit_query_log_limit, less a byte where an escape did not fit.
_LIMITS = [*(2**power for power in range(10, 23)), *(10**power for power in range(3, 7))]
_SHORTEST_CUT = min(_LIMITS)
_CUT_LENGTHS = frozenset(limit - short for limit in _LIMITS for short in (0, 1))


class _AuditState(Struct):
    time: float = 0.0
    logs_ports: bool = False  # as MariaDB does from version 12
    error_lines: ErrorLines = field(default_factory=ErrorLines)


class MariadbAudit(Parser):
    def __init__(self, context: Context, state: bytes | None = None) -> None:
        self.context = context
        self._state = msgpack.decode(state, type=_AuditState) if state else _AuditState()
        self._stamp = ""
        self._zoneless = self._saw_statement = self._saw_login = self._saw_cut = False

    @staticmethod
    def recognises(record: bytes) -> bool:
        return bool(_RECORD.match(record[:2000].decode(errors="replace")))

    @staticmethod
    def advice(records: Sequence[bytes]) -> str | None:
        if not any(b"server_auditing" in record[:200] for record in records):
            return None
        return (
            "This is MariaDB's audit log in syslog, with times that have no year. Have syslog "
            "write RFC 3339 times, or set server_audit_output_type = file."
        )

    @staticmethod
    def ends_record(line: bytes) -> bool:
        return _END.search(line[-20:]) is not None

    def read(self, batch: Batch) -> list[Event]:
        context, events = self.context, []
        # A file is one server's, whose host name may change. A bare topic may carry several.
        by_host = batch.keys is not None and not batch.wrapped
        for record, position in zip(batch.records, batch.positions, strict=True):
            match = _RECORD.match(record.decode(errors="replace"))
            if not match:
                events += self._read_other_line(record, position)
                continue
            stamp, host, user, client, number, action, database, rest = match.groups()
            if action != "QUERY" and action not in _LOGINS:
                context.stats.skip("connection" if "CONNECT" in action else "table")
                continue
            sql, quote, ending = rest.rpartition("'")
            status = _STATUS.fullmatch(ending) if quote else _STATUS.search(ending[:200])
            if not status:
                context.reject(position)
                continue
            if stamp != self._stamp:
                try:
                    self._set_time(stamp)
                except ValueError as error:
                    context.reject_time(position, error)
                    continue
            event = Event(
                self._state.time,
                "statement",
                context.server_named(host) if by_host else context.server,
                number,
                None,
                user or None,
                client_named(self._without_port(client) if ":" in client else client),
                None,
                database or None,
            )
            if action == "QUERY":
                set_statement(event, MYSQL.statement(_unescaped(sql[1:])))
                self._saw_statement = True
                if len(record) > _SHORTEST_CUT and len(sql.encode()) - 1 in _CUT_LENGTHS:
                    self._saw_cut = True
                    mark_incomplete(event)
            elif is_probe(user, int(status[1])):
                context.stats.skip("probe")
                continue
            else:
                event.kind, self._saw_login = "login", True
            if status[1] != "0":
                set_error(event, int(status[1]))
            events.append(event)
        return events

    def _read_other_line(self, record: bytes, position: int) -> list[Event]:
        """A container mixes in the error log, whose refused logins this log has too."""
        if ErrorLog.recognises(record):
            event = self._state.error_lines.read(record.decode(errors="replace"), self.context)
            return [event] if event and event.kind == "server" else []
        if record.isspace():
            self.context.stats.skip("blank")
        else:
            self.context.reject(position)
        return []

    def _without_port(self, client: str) -> str:
        """An IPv6 address gets no brackets, so a short port may look like its last group."""
        host = client.rpartition(":")[0]
        self._state.logs_ports |= _SURELY_PORT.search(client) is not None
        return host.strip("[]") if self._state.logs_ports and not host.endswith(":") else client

    def _set_time(self, stamp: str) -> None:
        state, timestamps = self._state, self.context.timestamps
        if stamp.isdigit():  # Aurora counts microseconds
            state.time = epoch_seconds(int(stamp))
        else:
            state.time = log_seconds(stamp, timestamps, state.time)
            self._zoneless = timestamps.zone is None and not has_zone(stamp)
        self._stamp = stamp

    def snapshot(self) -> bytes:
        return msgpack.encode(self._state)

    def diagnosis(self) -> str | None:
        if self._saw_statement or self._saw_login or not self.context.stats.skipped.get("table"):
            return None
        return "The audit log holds only table events. Set server_audit_events = 'CONNECT,QUERY'."

    def blind_spots(self) -> list[str]:
        spots = [NO_MEASURES]
        for seen, what in ((self._saw_statement, "statements"), (self._saw_login, "logins")):
            if not seen:
                spots.append(
                    f"No {what} were seen. They need server_audit_events = 'CONNECT,QUERY'."
                )
        if self._saw_cut:
            spots.append(
                "Long statements are cut, which can hide a WHERE. Raise "
                "server_audit_query_log_limit."
            )
        return spots + [ZONE_ASSUMED] * self._zoneless


def _unescaped(text: str) -> str:
    if "\\" not in text:
        return text
    plain = text.replace("\\'", "'")  # by far the commonest escape
    if "\\" not in plain:
        return plain
    return _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[1]), text)
