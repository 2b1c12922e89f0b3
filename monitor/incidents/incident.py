"""Findings that belong together, and their joint score."""

from collections.abc import Iterable
from math import hypot, inf, sqrt

from msgspec import Struct

from monitor.profiles.clock import HOUR
from monitor.records.alert import Measure, Severity, Status
from monitor.records.finding import CRITICAL, INFO, WARNING, Finding

MAX_FINDINGS = 100
MIN_GAIN = 0.1  # in score, for a finding to displace its like from a full incident
PAGING_RISK = 3.7  # a write to every row may page with its size; a first nightly dump may not
MAX_NAMES = 20
MAX_STATEMENTS = 20
EVIDENCE_SECONDS = HOUR  # findings further apart than this do not add up
_EACH_TARGET = ("destruction", "unfiltered_write", "full_privileges", "safeguard_change")


class Entry(Struct, array_like=True, gc=False):
    finding: Finding
    first: float  # ages
    last: float
    notified: bool = False


class Incident(Struct, gc=False):
    id: str
    started: float  # log times
    last_seen: float
    causes: list[str] = []
    entries: dict[str, Entry] = {}  # by finding key
    count: int = 0
    users: list[str] = []
    tables: list[str] = []
    statements: list[str] = []
    score: float = 0.0
    severity: Severity | None = None  # None while it is too slight to mention
    lead: str | None = None  # the key of the finding that the latest notification was about
    notified_severity: Severity | None = None
    notified_at: float = 0.0  # a log time
    sent: bool = False  # notified, and not suppressed
    step: int = 0
    status: Status = "open"
    notify_at: float = inf  # ages
    closes_at: float = inf
    suppressed: str | None = None
    silence: str | None = None  # the id of the one that covers it
    policy: str | None = None
    measures: tuple[Measure, ...] = ()  # of its account's window when it was notified

    @property
    def is_alerting(self) -> bool:
        return self.severity in ("warning", "critical")

    @property
    def findings(self) -> list[Finding]:
        return [entry.finding for entry in self.entries.values()]

    @property
    def unnotified_acts(self) -> list[Finding]:
        """High-risk acts of a kind that no notification has mentioned."""
        told = {it.finding.high_risk for it in self.entries.values() if it.notified}
        told |= {f"{act} refused" for act in told}
        return [
            finding
            for finding in self.findings
            if finding.high_risk and finding.high_risk not in told and finding.score >= WARNING
        ]

    @property
    def unnotified_targets(self) -> list[Finding]:
        """A second dropped table or superuser is worth one follow-up, though its kind is known."""
        later = (it.finding for it in self.entries.values() if not it.notified)
        return [it for it in later if it.high_risk in _EACH_TARGET and it.score >= WARNING]

    def add(self, findings: list[Finding], age: float) -> bool:
        """Returns whether the evidence has grown."""
        event = findings[0].event
        self.count += findings[0].signal != "activity"  # whose event only stands for its window
        self.last_seen = max(self.last_seen, event.time)
        _extend(self.users, [event.user] if event.kind != "change" else [], MAX_NAMES)
        _extend(self.users, [event.blocker], MAX_NAMES)
        _extend(self.tables, event.tables, MAX_NAMES)
        shapes = (
            it.statement or it.event.shape for it in findings if it.event is event or it.object
        )
        _extend(self.statements, shapes, MAX_STATEMENTS)
        entered = [self._enter(finding, age) for finding in findings]
        return any(entered)

    def recent_score(self, age: float) -> float:
        since = age - EVIDENCE_SECONDS
        return joint_score(it.finding for it in self.entries.values() if it.last >= since)

    def _enter(self, finding: Finding, age: float) -> bool:
        if entry := self.entries.get(finding.key):
            entry.last, earlier = age, entry.finding
            if (finding.score, finding.amount or 0) <= (earlier.score, earlier.amount or 0):
                return False
            finding.amount = finding.amount and max(finding.amount, earlier.amount or 0.0)
            entry.finding = finding
            return True
        if len(self.entries) >= MAX_FINDINGS:
            # In a flood, one more much like the latest says nothing new.
            latest = next(reversed(self.entries.values())).finding
            if finding.name == latest.name and finding.score < latest.score + MIN_GAIN:
                return False
            # Many findings of one name must not crowd out the first of another.
            names = [it.name for it in self.findings]
            commonest = max(sorted(set(names)), key=names.count)
            weakest = min((it for it in self.findings if it.name == commonest), key=_standing)
            if finding.name == commonest and finding.score <= weakest.score:
                return False
            del self.entries[weakest.key]
        self.entries[finding.key] = Entry(finding, age, age)
        return True


def joint_score(findings: Iterable[Finding]) -> float:
    """Parts add up as a vector's sides do, and more when an odd act has an odd origin.

    Odd sides of one origin add up too. Two findings about one act, or one window, do not.
    """
    origins: dict[str, float] = {}
    best = {"action": 0.0, "amount": 0.0, "detail": 0.0}
    riskiest = 0.0
    for finding in findings:
        is_risky_act = finding.high_risk and finding.part != "amount"
        if is_risky_act or finding.signal in ("policy", "field"):
            riskiest = max(riskiest, finding.score)
        if finding.part == "origin":
            origins[finding.name] = max(origins.get(finding.name, 0.0), finding.score)
        elif finding.part != "amount" or finding.score >= INFO:
            best[finding.part] = max(best[finding.part], finding.score)
    origin, action = hypot(*origins.values()), best["action"]
    together = sqrt(origin**2 + action**2 + best["amount"] ** 2 + origin * action)
    # Only a high-risk act pages: a severe one, or one from a foreign place.
    if riskiest < (WARNING if origin >= WARNING else PAGING_RISK):
        together = min(together, CRITICAL - 0.1)
    return round(max(together, min(best["detail"], WARNING - 0.1)), 2)


def severity_of(score: float) -> Severity | None:
    if score >= WARNING:
        return "critical" if score >= CRITICAL else "warning"
    return "info" if score >= INFO else None


def _standing(finding: Finding) -> tuple[float, float]:
    return finding.score, -finding.event.time


def _extend(names: list[str], more: Iterable[str | None], limit: int) -> None:
    for name in more:
        if name and len(names) < limit and name not in names:
            names.append(name)
