"""MariaDB's server_audit plugin, which Amazon RDS and Aurora use for MySQL too."""

import re
from collections.abc import Sequence

from msgspec import Struct, msgpack

from monitor.formats.address import without_port
from monitor.formats.epoch import epoch_seconds
from monitor.formats.mysql.codes import NO_MEASURES, client_named, error_class, is_probe
from monitor.formats.mysql.localtime import ZONE_ASSUMED, local_seconds
from monitor.formats.parser import Context, Parser
from monitor.records.batch import Batch
from monitor.records.event import Event
from monitor.sql import MYSQL

# This is not CSV: a user's name is not quoted, and may hold commas.
_RECORD = re.compile(
    r"(\d{8} [ \d]\d:\d\d:\d\d|\d{16}|\d{4}-[-+:.\dTZ]{15,30}+)"
    r"(?:,| \S++ [\w-]{0,40}server_auditing\S*+ ++)"  # syslog puts its own time and header first
    r"([^,]*+),(.{0,200}?),([^,]{0,200}+),"
    r"(\d{1,20}+),\d++,([A-Z_]++),([^,]{0,200}+),(.*)",
    re.ASCII | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_STATUS = re.compile(r",(\d{1,9})(?:,[^']*+)?\s*+", re.ASCII)  # RDS adds fields after it
_END = re.compile(rb"(?:[^\\,]'|,),\d++\Z")
_LOGINS = frozenset(("CONNECT", "FAILED_CONNECT", "CHANGEUSER"))


class _State(Struct):
    time: float = 0.0


class MariadbAudit(Parser):
    def __init__(self, context: Context, state: bytes | None = None) -> None:
        self.context = context
        self._state = msgpack.decode(state, type=_State) if state else _State()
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
                context.stats.skip("blank") if record.isspace() else context.reject(position)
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
                client_named(without_port(client)),
                None,
                database or None,
            )
            if status[1] != "0":
                event.error = error_class(int(status[1]))
            if action == "QUERY":
                statement = MYSQL.statement(_unescaped(sql[1:]))
                event.operation, event.tables = statement.operation, statement.tables
                event.shape, event.analysis = statement.shape, statement.analysis
                self._saw_statement = True
                self._saw_cut |= 1023 <= len(sql) <= 1025
            elif is_probe(user, int(status[1])):
                context.stats.skip("probe")
                continue
            else:
                event.kind, self._saw_login = "login", True
            events.append(event)
        return events

    def _set_time(self, stamp: str) -> None:
        state, zone = self._state, self.context.clock.zone
        if stamp.isdigit():  # Aurora counts microseconds
            state.time = epoch_seconds(int(stamp))
        elif stamp[4] == "-":
            state.time = self.context.clock.seconds(stamp)
        else:
            state.time, self._zoneless = local_seconds(stamp, zone, state.time), zone is None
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
                "Statements are cut at 1,024 bytes, which can hide a WHERE. Raise "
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
