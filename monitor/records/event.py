"""What every log format is reduced to. An event holds no SQL literal and no error text."""

from typing import Literal

from msgspec import Struct

from monitor.records.analysis import NO_SQL, Analysis

MAX_ROWS = 10**12  # more is a server's "-1" or damage, and sums of it could not be saved

Kind = Literal["statement", "login", "change", "server"]

# The operations of a "server" event: what the server, or the reader of its log, says of itself.
CRASH = "CRASH"  # a process died, or recovery from an unclean stop began
STARTUP = "STARTUP"
SHUTDOWN = "SHUTDOWN"
PROMOTION = "PROMOTION"
SETTING_CHANGE = "SETTING CHANGE"  # one risk, whose `detail` names the setting
LOCK_WAIT = "LOCK WAIT"  # of `user`, for `duration_ms` so far, on `tables`, behind `blocker`
ROLLBACK = "ROLLBACK"  # `session` ended inside a transaction; `analysis.ends` is "rollback"
OVERSIZE_RECORD = "OVERSIZE RECORD"  # too long to read, so whatever it did is unknown

# Error messages quote row values, so only the class of a failure leaves the parser.
ErrorClass = Literal[
    "authentication",  # wrong password, unknown role, no rule admits the client
    "permission",
    "syntax",
    "undefined",  # no such table, column, function or database
    "data",  # a bad cast, an overflow, a division by zero
    "constraint",
    "deadlock",  # serialisation failures too
    "timeout",  # statement and lock timeouts, cancellations
    "resources",  # out of disk, memory or connections
    "read_only",  # a write sent to a standby, or in a read-only transaction
    "aborted",  # refused because its transaction had already failed
    "other",
]


class Event(Struct, gc=False):
    """A message, a login attempt, a changed row or a server record. None: the log does not say."""

    time: float  # seconds since the epoch
    kind: Kind
    server: str
    session: str | None = None
    transaction: str | None = None
    user: str | None = None
    client: str | None = None  # an address or host name without its port, or "[local]"
    application: str | None = None
    database: str | None = None
    operation: str | None = None  # upper case: SELECT, DELETE, TRUNCATE, CREATE ROLE, ...
    tables: tuple[str, ...] = ()  # the one written to comes first
    shape: str | None = None  # the SQL without comments; each literal or list of them is one "?"
    duration_ms: float | None = None
    rows: int | None = None
    error: ErrorClass | None = None
    columns: tuple[str, ...] = ()  # those that an updated row changed, by name
    labels: dict[str, str] | None = None  # categorical fields that the config asks for
    numbers: dict[str, float] | None = None  # numeric fields that the config asks for
    pooler: str | None = None  # the address that really connected, and that reported `client`
    analysis: Analysis = NO_SQL  # with what the log shows of functions, triggers and cursors
    outcome_logged: bool = True  # False where the log would not show that it failed
    blocker: str | None = None  # the account that held the lock
