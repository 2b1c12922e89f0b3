"""What the HTTP server needs from the daemon."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from flask import current_app

from monitor.policies.settings import Policy
from monitor.records.status import DaemonStatus
from monitor.records.summary import ModelSummary
from monitor.store import Store

STALLED_SECONDS = 60  # far longer than any cycle, and shorter than systemd's watchdog


@dataclass(frozen=True, kw_only=True)
class Backend:
    """Used from the server's threads, and only when somebody asks."""

    store: Store  # not the main loop's, so that a slow query never holds that up
    status: Callable[[], DaemonStatus]
    summary: Callable[[str], ModelSummary | None]  # of one server; None if it cannot be had now
    policies: Callable[[], Sequence[Policy]]


def backend() -> Backend:
    """That of the application which serves this request."""
    found: Backend = current_app.extensions["txmon"]
    return found


def why_stalled(status: DaemonStatus) -> str | None:
    """Why the daemon counts as hung, if it does. A restart cures no other problem."""
    idle = time.time() - status.cycled_at
    return f"the main loop has not run for {idle:.0f} s" if idle > STALLED_SECONDS else None
