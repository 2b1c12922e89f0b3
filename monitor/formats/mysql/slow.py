"""The slow query log: comment lines that describe a statement, and then its text."""

import re

from msgspec import msgpack

from monitor.formats.mysql.entries import MAX_SQL, EntryLog, EntryLogState
from monitor.formats.mysql.error_log import LINE_START
from monitor.formats.mysql.events import (
    BINLOG_DUMP,
    REPLICATION,
    USE_AN_AUDIT_LOG,
    set_error,
    user_and_client,
)
from monitor.formats.mysql.forgery import OpenStatement
from monitor.formats.mysql.localtime import log_seconds
from monitor.formats.mysql.sql_text import BANNER, split_statement
from monitor.formats.parser import Context, set_statement
from monitor.formats.unended import mark_incomplete
from monitor.records.event import MAX_ROWS, Event
from monitor.sql import CUT, MYSQL, Statement

_LEAD = r"\#\ (?:Time:\ ++\d|User@Host:|Thread_id:|Schema:)"  # the lines before Query_time
# Every server and version has its own choice of fields, but all keep to this order.
_HEADER = re.compile(
    r"""( \n (?=\#\ [TUSQ]) (?: LEAD [^\n]*+ \n ){0,8}? \#\ (?=[TUSQ])
    (?: Time:\ ++ (\d{6}\ ++\d++:\d++:\d++|\d\S++) [^\n\#]*+ \n?\#\  )?
    (?: User@Host:\ ([^\n]{0,400}\]) (?:\ ++Id:\ ++(\d{1,20}))? [^\n]*+ \n\#\  ){0,2}
    (?: Thread_id:\ (\d{1,20}) \ *+ (?:\n\#\ )? )?
    (?: (Schema:\ ?) ([^\s]{0,200}+(?<!:)|) \ *+ (?:Last_errno:\ (\d{1,9}))? [^\n]*+ \n\#\  )?
    Query_time:\ (\d{1,12}(?:\.\d++)?)
    (?: \ ++Lock_time:\ [\d.]++ \ ++Rows_sent:\ (\d{1,18}) (?:\ ++Rows_examined:\ \d++)? )?
    (?: \ *+(?:\n\#\ )?Rows_affected:\ (\d{1,18}) | \ ++Thread_id:\ \d++\ Errno:\ (\d{1,9}) )?
    [^\n]*+ (?: \n (?!LEAD) \#(?!\ administrator|\ Query_time:)[^\n]*+ )*+
    (?: \nuse\ `?([^\n`]{1,200}?)`?;\ *+ (?=\n(?!LEAD)) )?
    (?: \nSET\ (?:\w*insert_id=\d++,)*+ timestamp=(?:(\d{10}(?:\.\d++)?)|[\d.]++);\ *+ )? )
    """.replace("LEAD", _LEAD),
    re.VERBOSE | re.ASCII,
)
_SIGNATURE = re.compile(rb"# (?:Query_time: \d|User@Host: |Time: (?:\d{6} |\d{4}-\d\d-\d\dT))")
_OTHER_LINE = re.compile(f"{LINE_START}|{BANNER.pattern}".encode())
_COMMAND = "\n# administrator command: "
_WRITES = frozenset(("INSERT", "UPDATE", "DELETE", "REPLACE", "LOAD"))


class _SlowState(EntryLogState):
    database: str | None = None  # `use` is logged only when it differs from the entry before
    open_statement: OpenStatement | None = None


class SlowLog(EntryLog):
    state: _SlowState
    marker = re.compile(rb"# Query_time: \d")
    header = re.compile(_LEAD.encode())
    cut_header = re.compile(
        rb"#(?! administrator).*|us?e?(?: \S*)?|SE?T?(?: [a-z_]*(?:=[\w.,=]*)?)?"
    )

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        super().__init__(context)
        self.state = msgpack.decode(state, type=_SlowState) if state else _SlowState()
        self._quickest = float("inf")
        self._shows_errors = self._shows_writes = False

    @staticmethod
    def recognises(record: bytes) -> bool:
        return bool(_SIGNATURE.match(record))

    def parse(self, text: str) -> list[Event]:
        events: list[Event] = []
        state, times, server = self.state, self.state.times, self.context.server
        pieces = iter(_HEADER.split(text)[1:])
        for entry in zip(*[pieces] * (_HEADER.groups + 1), strict=True):
            header, stamp, account, number, thread, has_schema, schema, last_errno = entry[:8]
            seconds, sent, affected, errno, used, epoch, sql = entry[8:]
            if state.open_statement and (forged := self._read_forged(header, sql)) is not None:
                events += forged
                continue
            # An ISO time is finer than SET timestamp, which in turn needs no zone.
            if stamp and (stamp[4:5] == "-" or not epoch):
                times.time = self._time(stamp) or float(epoch or times.time)
            elif epoch:
                times.time = float(epoch)
            state.database = used or state.database
            database = (schema or None) if has_schema else state.database
            sql, other_lines = sql[:MAX_SQL], None
            if sql.rfind("\n") > 0:
                sql, other_lines = split_statement(sql)
            statement, errno = _statement_of(sql), errno or last_errno
            if not other_lines and _may_be_open(sql, statement):
                opened = OpenStatement(times.time, thread or number, account, database)
                succeeded = errno == "0" or bool(int(sent or 0) or int(affected or 0))
                state.open_statement = opened if opened.is_open(sql, succeeded) else None
            if statement:
                user, client = user_and_client(account)
                rows = affected if statement.operation in _WRITES else sent
                event = Event(
                    times.time,
                    "statement",
                    server,
                    thread or number,
                    None,
                    user,
                    client,
                    None,
                    database,
                    statement.operation,
                    statement.tables,
                    statement.shape,
                    round(float(seconds) * 1e6) / 1e3,
                    count if rows and (count := int(rows)) <= MAX_ROWS else None,
                )
                event.analysis, event.outcome_logged = statement.analysis, errno is not None
                if errno and errno != "0":
                    set_error(event, int(errno))
                if state.open_statement:
                    mark_incomplete(event)
                events.append(event)
                if len(sql) == MAX_SQL:
                    events.append(self.report_oversize(event))
            else:
                self.context.stats.skip("command" if sql else "no_statement")
            if other_lines:
                events += self.read_other_lines(other_lines)
        if durations := [it.duration_ms for it in events if it.duration_ms is not None]:
            self._quickest = min(self._quickest, *durations)
            self._shows_errors |= any(it.outcome_logged for it in events if it.shape)
            self._shows_writes |= affected is not None
        return events

    def _read_forged(self, header: str, sql: str) -> list[Event] | None:
        """None if the header is real. SQL after a forged one goes to the true sender's account."""
        sender = self.state.open_statement
        piece = sender.next_piece(header, sql[:MAX_SQL]) if sender else None
        if sender is None or piece is None:
            self.state.open_statement = None
            return None
        self.state.open_statement = sender if sender.quote else None
        self.context.stats.skip("forged_header")
        event = Event(sender.time, "statement", self.context.server, sender.session)
        event.user, event.client = user_and_client(sender.account)
        event.database, event.outcome_logged = sender.database, False
        set_statement(event, MYSQL.statement(split_statement(piece)[0]))
        return [event] if event.operation else []

    def _time(self, stamp: str) -> float | None:
        try:
            return log_seconds(stamp, self.context.timestamps, self.state.times.time)
        except ValueError:
            return None

    def end_origin(self) -> list[Event]:
        events = super().end_origin()
        self.state.open_statement = None
        return events

    @property
    def is_mid_record(self) -> bool:
        return self._in_entry and not self.may_end_with(self._lines[-1])

    def may_end_with(self, line: bytes) -> bool:
        """A shipper may have sent the entry's first lines and not yet the others."""
        is_last = line.rstrip().endswith(b";") and not line.startswith(b"SET timestamp=")
        return is_last or bool(_OTHER_LINE.match(line))

    def blind_spots(self) -> list[str]:
        spots = [
            "Any session can leave the slow log with SET long_query_time, and its SQL can imitate "
            f"an entry. {USE_AN_AUDIT_LOG}",
            "The slow log shows no logins. The error log has refused ones, and an audit log all.",
        ]
        if self._quickest >= 10:
            spots.append(
                "Only slow statements are logged, so a quick one goes unseen whatever it does. "
                "Set long_query_time = 0."
            )
        spots.append(
            "MySQL leaves syntax errors out of the slow log. An audit log has them."
            if self._shows_errors
            else "Failed statements look like successful ones. On MySQL 8 set log_slow_extra = ON; "
            "on MariaDB only the audit log shows errors."
        )
        if not self._shows_writes:
            spots.append(
                "This server does not log how many rows a write changed. A change stream shows it."
            )
        return spots


def _statement_of(sql: str) -> Statement | None:
    if sql.startswith(_COMMAND):
        return REPLICATION if sql.startswith(BINLOG_DUMP, len(_COMMAND)) else None
    return MYSQL.statement(sql) if sql else None


def _may_be_open(sql: str, statement: Statement | None) -> bool:
    """A quick test that spares most statements a second scan."""
    is_suspect = sql[-1:] != ";" or "/*" in sql or not statement or statement.shape[-1:] == CUT
    return is_suspect and len(sql) < MAX_SQL
