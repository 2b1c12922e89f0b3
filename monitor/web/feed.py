"""What the HTTP server needs from the daemon."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from monitor.records.alert import Alert
from monitor.records.status import DaemonStatus
from monitor.records.summary import ModelSummary

STALLED_SECONDS = 60  # far longer than any cycle, and shorter than systemd's patience


@dataclass(frozen=True, kw_only=True)
class Feed:
    """Each is called from the server's threads, and only when somebody asks."""

    vitals: Callable[[], DaemonStatus]
    portrait: Callable[[str], ModelSummary | None]  # of one server; None if it cannot be had now
    incidents: Callable[[str | None, int], Sequence[Alert]]  # (server or all, limit), newest first
    incident: Callable[[str], Alert | None]  # by id


def stall(vitals: DaemonStatus, now: float) -> str | None:
    """Why the daemon counts as hung, if it does. A restart cures no other trouble."""
    idle = now - vitals.cycled_at
    return f"the main loop has not run for {idle:.0f} s" if idle > STALLED_SECONDS else None
