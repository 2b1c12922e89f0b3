"""One entry of the server's log, whichever layout it was written in."""

from collections.abc import Iterable

from msgspec import Struct, field

FAILURES = ("ERROR", "FATAL", "PANIC")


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
    context: str = ""  # the functions that were running

    @property
    def is_client_message(self) -> bool:
        """Whether a function wrote it, which can imitate any of the server's own records."""
        return self.level not in FAILURES and is_client_context(self.context)


def is_client_context(context: str) -> bool:
    return " at RAISE" in context or context.startswith(("PL/Python", "PL/Perl"))


Records = Iterable[tuple[int, LogRecord]]  # each with its position
