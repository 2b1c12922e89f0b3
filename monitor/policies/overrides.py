"""Acceptances and silences: what the operator tells the detector while it runs."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from monitor.policies.matchers import matches
from monitor.policies.schedule import WeeklyWindow
from monitor.records.alert import Severity, rank
from monitor.records.event import Event
from monitor.text.words import moment


class Acceptance(Struct, frozen=True, kw_only=True, tag="accept"):
    """What an incident did is normal from now on."""

    id: str  # the incident's
    server: str
    scope: tuple[str, ...]
    created: datetime
    comment: str = ""
    author: str = ""

    def __str__(self) -> str:
        return f"acceptance {self.id} on {self.server}"


class Silence(Struct, frozen=True, kw_only=True, tag="silence"):
    """Matching activity is neither reported nor learned."""

    id: str
    matchers: dict[str, str]
    created: datetime
    starts: datetime
    ends: datetime | None
    window: WeeklyWindow | None = None
    comment: str = ""
    author: str = ""
    max_severity: Severity = "critical"

    def covers(self, event: Event) -> bool:
        return (
            self.starts.timestamp() <= event.time
            and (self.ends is None or event.time < self.ends.timestamp())
            and (self.window is None or self.window.contains(event.time))
            and matches(self.matchers, event)
        )

    def hides(self, severity: Severity) -> bool:
        return rank(severity) <= rank(self.max_severity)

    def has_ended(self, now: datetime) -> bool:
        return self.ends is not None and self.ends <= now

    @property
    def _selection(self) -> str:
        return " ".join(f"{field}={pattern}" for field, pattern in self.matchers.items())

    @property
    def terms(self) -> str:
        parts = [self._selection]
        if self.max_severity != "critical":
            parts.append(f"up to {self.max_severity}")
        if self.window:
            parts.append(str(self.window))
        until = f" until {moment(self.ends)}" if self.ends else ""
        return "  ".join([*parts, f"from {moment(self.starts)}{until}"])

    def __str__(self) -> str:
        return f"silence {self.id} of {self._selection}"


Override = Acceptance | Silence


def count_in_force(overrides: Sequence[Override], now: datetime) -> dict[str, int]:
    silences = [it for it in overrides if isinstance(it, Silence)]
    return {
        "acceptance": len(overrides) - len(silences),
        "silence": sum(not it.has_ended(now) for it in silences),
    }
