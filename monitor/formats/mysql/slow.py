"""The slow query log: comment lines that describe a statement, and then its text."""

import re
from functools import lru_cache

from msgspec import Struct, field, msgpack

from monitor.formats.mysql.codes import client_named, error_class
from monitor.formats.mysql.entries import MAX_SQL, Calendar, Entries, without_banner
from monitor.formats.mysql.localtime import local_seconds
from monitor.formats.parser import Context
from monitor.records.event import MAX_ROWS, Event
from monitor.sql import MYSQL

_LEAD = r"\#\ (?:Time:\ ++\d|User@Host:|Thread_id:|Schema:)"  # the lines before Query_time
# Every server and version has its own choice of fields, but all keep to this order.
_HEADER = re.compile(
    r"""\n (?=\#\ [TUSQ]) (?: LEAD [^\n]*+ \n ){0,8}? \#\ (?=[TUSQ])
    (?: Time:\ ++ (\d{6}\ ++\d++:\d++:\d++|\d\S++) [^\n\#]*+ \n?\#\  )?
    (?: User@Host:\ ([^\n]{0,400}\]) (?:\ ++Id:\ ++(\d{1,20}))? [^\n]*+ \n\#\  )?
    (?: Thread_id:\ (\d{1,20}) \ *+ (?:\n\#\ )? )?
    (?: (Schema:\ ?) ([^\s]{0,200}+(?<!:)|) \ *+ (?:Last_errno:\ (\d{1,9}))? [^\n]*+ \n\#\  )?
    Query_time:\ (\d{1,12}(?:\.\d++)?)
    (?: \ ++Lock_time:\ [\d.]++ \ ++Rows_sent:\ (\d{1,18}) (?:\ ++Rows_examined:\ \d++)? )?
    (?: \ *+(?:\n\#\ )?Rows_affected:\ (\d{1,18}) | \ ++Thread_id:\ \d++\ Errno:\ (\d{1,9}) )?
    [^\n]*+ (?: \n (?!LEAD) \#(?!\ administrator|\ Query_time:)[^\n]*+ )*+
    (?: \nuse\ `?([^\n`]{1,200}?)`?;\ *+ (?=\n(?!LEAD)) )?
    (?: \nSET\ (?:\w*insert_id=\d++,)*+ timestamp=(\d{1,10}(?:\.\d++)?);\ *+ )?
    """.replace("LEAD", _LEAD),
    re.VERBOSE | re.ASCII,
)
_SIGN = re.compile(rb"# (?:Query_time: \d|User@Host: |Time: (?:\d{6} |\d{4}-\d\d-\d\dT))")
_ACCOUNT = re.compile(r"([^\[]*+)\[([^\]]*+)\] @ *+([^ \[]*+) *+\[([^\]]*+)\]")
_COMMAND = "\n# administrator command:"
_WRITES = frozenset(("INSERT", "UPDATE", "DELETE", "REPLACE", "LOAD"))


class _State(Struct):
    calendar: Calendar = field(default_factory=Calendar)
    database: str | None = None  # `use` is logged only when it differs from the entry before


class SlowLog(Entries):
    marker = re.compile(rb"# Query_time: \d")
    header = re.compile(_LEAD.encode())
    stub = re.compile(rb"#(?! administrator).*|us?e?(?: \S*)?|SE?T?(?: [a-z_]*(?:=[\w.,=]*)?)?")

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        super().__init__(context)
        self._state = msgpack.decode(state, type=_State) if state else _State()
        self.calendar = self._state.calendar
        self._quickest = float("inf")
        self._shows_errors = self._shows_writes = False

    @staticmethod
    def recognises(record: bytes) -> bool:
        return bool(_SIGN.match(record))

    def parse(self, text: str) -> list[Event]:
        events = []
        state, calendar, server = self._state, self.calendar, self.context.server
        statement_of = MYSQL.statement
        pieces = iter(_HEADER.split(text)[1:])
        for entry in zip(*[pieces] * (_HEADER.groups + 1), strict=True):
            stamp, account, number, thread, has_schema, schema, last_errno = entry[:7]
            seconds, sent, affected, errno, used, epoch, sql = entry[7:]
            # An ISO time is finer than SET timestamp, which in turn needs no zone.
            if stamp and (stamp[4:5] == "-" or not epoch):
                calendar.time = self._time(stamp) or float(epoch or calendar.time)
            elif epoch:
                calendar.time = float(epoch)
            state.database = used or state.database
            if not sql or sql.startswith(_COMMAND):
                self.context.stats.skip("command" if sql else "no_statement")
                continue
            statement = statement_of(without_banner(sql[:MAX_SQL]))
            user, client = _identify(account)
            rows = affected if statement.operation in _WRITES else sent
            errno = errno or last_errno
            events.append(
                Event(
                    calendar.time,
                    "statement",
                    server,
                    thread or number,
                    None,
                    user,
                    client,
                    None,
                    (schema or None) if has_schema else state.database,
                    statement.operation,
                    statement.tables,
                    statement.shape,
                    round(float(seconds) * 1e6) / 1e3,
                    count if rows and (count := int(rows)) <= MAX_ROWS else None,
                    error_class(int(errno)) if errno else None,
                    analysis=statement.analysis,
                )
            )
        if events:
            self._quickest = min(self._quickest, *(event.duration_ms or 0 for event in events))
            self._shows_errors |= errno is not None
            self._shows_writes |= affected is not None
        return events

    def _time(self, stamp: str) -> float | None:
        try:
            if stamp[4:5] == "-":
                return self.context.clock.seconds(stamp)
            return local_seconds(stamp, self.context.clock.zone, self.calendar.time)
        except (ValueError, OverflowError):
            return None

    def may_end_with(self, line: bytes) -> bool:
        """A shipper may have sent the entry's first lines and not yet the others."""
        return line.rstrip().endswith(b";") and not line.startswith(b"SET timestamp=")

    def snapshot(self) -> bytes:
        return msgpack.encode(self._state)

    def blind_spots(self) -> list[str]:
        spots = ["The slow log shows no logins, failed or not. An audit log does."]
        if self._quickest >= 10:
            spots.append(
                "Only slow statements are logged, so a quick one goes unseen whatever it does. "
                "Set long_query_time = 0."
            )
        if not self._shows_errors:
            spots.append(
                "Failed statements look like successful ones. On MySQL 8 set log_slow_extra = ON; "
                "on MariaDB only the audit log shows errors."
            )
        if not self._shows_writes:
            spots.append(
                "This server does not log how many rows a write changed. A change stream shows it."
            )
        return spots


@lru_cache(maxsize=4096)
def _identify(account: str | None) -> tuple[str | None, str | None]:
    """The user and client in "app[app] @ web1 [10.0.0.5]"."""
    match = _ACCOUNT.match(account or "")
    if not match:
        return None, None
    privileged, user, host, address = match.groups()
    return user or privileged or None, client_named(host, address)
