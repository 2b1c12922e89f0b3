"""Evidence that belongs together. A case becomes an incident once it is worth telling."""

from math import inf
from operator import attrgetter

from msgspec import Struct

from monitor.features.finding import MILD, WARNING, Finding, Vector, vector_of
from monitor.features.habits.calendar import HOUR, MINUTE
from monitor.records.alert import Severity, Status
from monitor.records.event import Event

MAX_FINDINGS = 300
MAX_NAMES = 20
EVIDENCE_LASTS = 1 * HOUR
RESOLVED_AFTER = 30 * MINUTE
_STRENGTH = attrgetter("strength")


class Entry(Struct, array_like=True, gc=False):
    finding: Finding
    first: float
    last: float


class Case(Struct, gc=False):
    id: str
    started: float
    lead: Event  # the most telling event
    causes: list[str] = []
    entries: dict[str, Entry] = {}  # by finding key
    lead_size: float = 0.0
    last: float = 0.0
    count: int = 0
    users: list[str] = []
    tables: list[str] = []
    score: float = 0.0
    severity: Severity | None = None  # None while it is too slight to mention
    told: Severity | None = None
    last_told: float = 0.0
    deeds_told: list[str] = []
    sent: bool = False  # told, and not suppressed
    status: Status = "open"
    tell_at: float = inf
    closes_at: float = inf
    suppressed: str | None = None
    silenced: bool = False
    late: bool = False  # found in hindsight
    returned: list[str] = []  # accounts that had gone silent and are back
    floor: float = 0.0  # no entry is weaker, which spares a full case most searches

    @property
    def loud(self) -> bool:
        return self.severity in ("warning", "critical")

    @property
    def findings(self) -> list[Finding]:
        return [entry.finding for entry in self.entries.values()]

    @property
    def significant(self) -> list[Finding]:
        return [it.finding for it in self.entries.values() if it.finding.aspect not in MILD]

    @property
    def substance(self) -> list[Finding]:
        """What the case is about: its mild findings count only when it has no others."""
        return self.significant or self.findings

    def is_untold(self, finding: Finding) -> bool:
        """Whether it is a grave act of a kind that the latest notification did not mention."""
        return (
            bool(finding.deed)
            and finding.strength >= WARNING
            and finding.deed not in self.deeds_told
        )

    def vector(self) -> Vector:
        recent = self.last - EVIDENCE_LASTS
        return vector_of(entry.finding for entry in self.entries.values() if entry.last >= recent)

    def add(self, event: Event, findings: list[Finding], size: float, now: float) -> bool:
        """Says whether the evidence has grown, and so whether the score may have."""
        if not self.loud and self.entries and self.started < now - EVIDENCE_LASTS:
            self._drop_stale(now - EVIDENCE_LASTS)
        self.count += 1
        self.last = max(self.last, now)
        self.closes_at = self.last + (RESOLVED_AFTER if self.loud else EVIDENCE_LASTS)
        if size > self.lead_size:
            self.lead, self.lead_size = event, size
        _extend(self.users, [event.user] if event.user and event.kind != "change" else [])
        _extend(self.tables, event.tables)
        grown = False
        for finding in findings:
            grown |= self._enter(finding, now)
        return grown

    def restart(self) -> None:
        """Date the case from the evidence that made it loud, and not from an earlier note."""
        self._drop_stale(self.last - EVIDENCE_LASTS)
        self.started = max(self.started, min(entry.first for entry in self.entries.values()))
        self.closes_at = self.last + RESOLVED_AFTER

    def _enter(self, finding: Finding, now: float) -> bool:
        """Says whether it is kept: as new, or in place of a lesser one of its kind."""
        key = finding.key
        if entry := self.entries.get(key):
            entry.last = now
            larger = (finding.amount or 0.0) > 1.1 * (entry.finding.amount or 0.0)
            if not (larger or finding.strength > entry.finding.strength + 0.05):
                return False
            entry.finding = finding
        elif len(self.entries) < MAX_FINDINGS or self._make_room(finding):
            self.entries[key] = Entry(finding, now, now)
        else:
            return False
        self.floor = min(self.floor, finding.strength)
        return True

    def _make_room(self, finding: Finding) -> bool:
        """Drop the weakest entry, if the finding is clearly stronger."""
        if finding.strength <= 1.1 * self.floor:
            return False
        weakest = min(self.findings, key=_STRENGTH)
        self.floor = weakest.strength
        if finding.strength <= 1.1 * self.floor:
            return False
        del self.entries[weakest.key]
        return True

    def _drop_stale(self, before: float) -> None:
        self.entries = {key: entry for key, entry in self.entries.items() if entry.last >= before}


def _extend(names: list[str], more: tuple[str, ...] | list[str]) -> None:
    for name in more:
        if len(names) < MAX_NAMES and name not in names:
            names.append(name)
