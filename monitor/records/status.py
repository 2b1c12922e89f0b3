"""The daemon's condition, published as one immutable value for the metrics and the page."""

from typing import Literal

from msgspec import Struct

from monitor.records.summary import Progress

ProblemKind = Literal[
    "source", "format", "lag", "gap", "channel", "storage", "history", "workers", "servers"
]


class Problem(Struct, frozen=True):
    """Something that is wrong with txmon itself right now."""

    kind: ProblemKind
    message: str  # whole sentences: the cause, then the remedy
    subject: str = ""  # the channel or the stream, where it concerns one


class ChannelStatus(Struct, frozen=True, kw_only=True):
    name: str
    waiting: int = 0
    oldest_waiting_at: float | None = None
    delivered: int = 0
    failures: int = 0  # attempts that will be repeated
    abandoned: int = 0  # alerts that were given up
    last_error: str | None = None  # why the latest attempt failed, until one succeeds


class DaemonStatus(Struct, frozen=True, kw_only=True):
    """Times are wall-clock seconds since the epoch. Counts run from the start of the process."""

    started_at: float
    cycled_at: float  # the main loop last came round
    ready: bool = False  # state is loaded and the sources are attached
    problems: tuple[Problem, ...] = ()
    records: int = 0
    events: dict[str, int] = {}  # by kind
    skipped: dict[str, int] = {}  # by reason
    rejected: dict[str, int] = {}  # by reason
    late_events: int = 0
    lag_seconds: float = 0.0  # 0 when every source has caught up
    lag_records: int = 0  # Kafka only
    notifications: dict[str, int] = {}  # by severity, resolutions aside
    checkpointed_at: float | None = None
    checkpoint_seconds: float = 0.0
    checkpoint_failures: int = 0
    refit_seconds: float = 0.0  # the latest refit took this long
    overrides: dict[str, int] = {}  # in force, by type
    audit_entries: dict[str, int] = {}  # ever, by action
    history_lost: dict[str, int] = {}  # events, by reason
    servers: tuple[Progress, ...] = ()
    channels: tuple[ChannelStatus, ...] = ()
