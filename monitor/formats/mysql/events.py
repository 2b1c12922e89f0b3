"""Builds events from what all of the server's logs write alike: SQL, accounts, error numbers."""

import re
from functools import lru_cache

from monitor.records.event import ErrorClass, Event
from monitor.sql import MYSQL, Statement, redact

BINLOG_DUMP = "Binlog Dump"  # the command of a replica, and of mysqlbinlog; "GTID" may follow
REPLICATION = MYSQL.statement("BINLOG DUMP")

NO_MEASURES = (
    "The audit log has no durations or row counts. The slow log with long_query_time = 0 has both."
)
USE_AN_AUDIT_LOG = "An audit log (MariaDB's, Percona's or MySQL Enterprise's) is safe from that."

_NUMBERS: dict[ErrorClass, tuple[int, ...]] = {
    "authentication": (1045, 1129, 1130, 1251, 1698, 1820, 1862, 3118, 3159, 3955, 4151),
    "permission": (1044, 1095, 1142, 1143, 1227, 1370, 1410),
    "read_only": (1036, 1290, 1792, 1836, 1874),
    "syntax": (1064, 1065, 1149, 1222),
    "undefined": (1046, 1049, 1051, 1054, 1091, 1109, 1146, 1305),
    "data": (1264, 1265, 1292, 1365, 1366, 1367, 1406, 1411, 1690, 3140),
    "constraint": (1022, 1048, 1062, 1169, 1216, 1217, 1364, 1451, 1452, 1586, 3819, 4025),
    "deadlock": (1020, 1213),
    "timeout": (1205, 1317, 1927, 1969, 3024, 3572),
    "resources": (1021, 1037, 1038, 1040, 1041, 1114, 1135, 1203, 1206, 1226, 1461, 3170),
}
_CLASSES = {number: name for name, numbers in _NUMBERS.items() for number in numbers}
_OPTION_PREVENTS = 1290  # the option is read_only, or for a statement on a file secure_file_priv
_ON_A_FILE = re.compile(r"(?i)\b(?:out|dump|in)file\b")
# A bad handshake or a dropped socket: what a load balancer's health check leaves behind.
_HANG_UPS = frozenset((1043, *range(1154, 1162)))
_ACCOUNT = re.compile(r"([^\[]*+)\[([^\]]*+)\] @ *+([^ \[]*+) *+\[([^\]]*+)\]")


def statement_in(command: str, sql: str) -> Statement | None:
    """What a command of the client protocol runs. None for Ping, Prepare and the like."""
    if command == "Query" or command == "Execute":
        return MYSQL.statement(sql)
    return REPLICATION if command.startswith(BINLOG_DUMP) else None


def set_error(event: Event, number: int) -> None:
    """Call it once the event has its statement."""
    event.error = _CLASSES.get(number, "other") if number else None
    if number == _OPTION_PREVENTS and _ON_A_FILE.search(event.shape or ""):
        event.error = "permission"
    if number:
        redact(event)


def is_probe(user: str | None, number: int) -> bool:
    """Whether a failed connection ended before anyone tried to log in."""
    return not user and number in _HANG_UPS


def client_named(host: str, address: str = "") -> str | None:
    """The server calls its Unix socket "localhost"."""
    return address or ("[local]" if host == "localhost" else host or None)


@lru_cache(maxsize=4096)
def user_and_client(account: str | None) -> tuple[str | None, str | None]:
    """Those in "app[app] @ web1 [10.0.0.5]"."""
    match = _ACCOUNT.match(account or "")
    if not match:
        return account or None, None
    privileged, user, host, address = match.groups()
    return user or privileged or None, client_named(host, address)
