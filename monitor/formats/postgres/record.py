"""One entry of the server's log, whichever layout it was written in."""

from collections.abc import Iterable

from msgspec import Struct, field


class LogRecord(Struct, gc=False):
    """Fields decode from jsonlog's keys. What the log does not say is empty."""

    message: str
    timestamp: str
    level: str = field(name="error_severity")
    session: str = field(default="", name="session_id")
    user: str = ""
    database: str = field(default="", name="dbname")
    host: str = field(default="", name="remote_host")
    application: str = field(default="", name="application_name")
    transaction: str = field(default="", name="vxid")
    state: str = field(default="", name="state_code")
    statement: str = ""  # the one that failed
    server: str = ""
    detail: str = ""


Records = Iterable[tuple[int, LogRecord]]  # each with its position
