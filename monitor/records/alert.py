"""What txmon tells people. Every string in an alert may come from a log, so it is untrusted."""

from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

Severity = Literal["info", "warning", "critical"]
Status = Literal["open", "escalated", "resolved"]

SEVERITIES: tuple[Severity, ...] = ("info", "warning", "critical")
ANNOUNCEMENT = "audit-"  # begins the id of a notice from the audit trail, which never resolves


def rank(severity: Severity) -> int:
    return SEVERITIES.index(severity)


class Evidence(Struct, frozen=True):
    """One reason as data, so that a page can draw the actual against the usual."""

    aspect: str  # "network", "rows", "duration", ...
    actual: str | float
    usual: str | float | None = None
    unit: str = ""

    def __post_init__(self) -> None:
        # Saved state gives 2 back as 2.0, and an alert must read the same after a restart.
        for field in ("actual", "usual"):
            if isinstance(value := getattr(self, field), int):
                force_setattr(self, field, float(value))


class Measure(Struct, frozen=True):
    """One column of an incident's activity window, in real units."""

    name: str  # "statements", "rows read", "failed logins", ...
    actual: float
    typical: float  # the mean of the account's own windows
    high: float  # the most that is usual for it
    peers: float | None = None  # the most that is usual for accounts that do like work


class Alert(Struct, frozen=True, kw_only=True):
    """An incident as it stood at one moment. Encoded as JSON, this is the public record."""

    id: str  # the incident's, so all notifications about it share it
    time: datetime  # the event time at which this was raised
    status: Status
    severity: Severity
    title: str
    started: datetime
    server: str
    database: str | None = None
    user: str | None = None
    client: str | None = None
    tables: tuple[str, ...] = ()
    score: float = 0.0
    count: int = 1
    reasons: tuple[str, ...] = ()
    application: str | None = None
    session: str | None = None  # with `started`, finds the first event in the source log
    shape: str | None = None
    users: tuple[str, ...] = ()  # everyone involved, when accounts share the cause
    evidence: tuple[Evidence, ...] = ()
    scope: tuple[str, ...] = ()  # what `txmon accept` would make normal, a phrase each
    unnotified: tuple[str, ...] = ()  # what it would leave out, as nobody was told of that
    suppressed: str | None = None  # why it was not sent
    url: str | None = None  # the incident on the status page
    policy: str | None = None  # the name of the policy that raised it
    signals: tuple[str, ...] = ()  # what found it, strongest first: "risk", "activity", ...
    risks: tuple[str, ...] = ()  # keys of `RISKS`, worst first
    statements: tuple[str, ...] = ()  # each distinct shape, the one in `shape` first
    last_seen: datetime | None = None  # the time of its latest event
    window_seconds: float | None = None  # the stretch of time that `measures` cover
    measures: tuple[Measure, ...] = ()
    step: int = 0  # how often it has been notified again at the same severity
    late: bool = False  # set on delivery, if that is over an hour after `time`

    @property
    def notification_id(self) -> str:
        """The same for a repeated delivery, and different for each step of the incident."""
        step = f"-{self.step}" if self.step else ""
        return f"{self.id}-{self.status}-{self.severity}{step}"
