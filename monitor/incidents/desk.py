"""Groups findings into incidents, and decides what to say about each and when."""

from hashlib import blake2s
from math import inf

from msgspec import Struct, field

from monitor.features.finding import (
    CRITICAL,
    INFO,
    MILD,
    PERFORMANCE,
    SILENCE,
    WARNING,
    Finding,
    Vector,
    magnitude,
    vector_of,
)
from monitor.features.habits.calendar import DAY, MINUTE
from monitor.features.habits.memory import Memory
from monitor.features.scorer import Scorer
from monitor.incidents.acceptance import Accepted
from monitor.incidents.budget import Budget
from monitor.incidents.case import RESOLVED_AFTER, Case
from monitor.incidents.quarantine import Quarantine
from monitor.incidents.wording import alert_of
from monitor.policies.overrides import Silence
from monitor.policies.settings import DetectionSettings
from monitor.records.alert import Alert, Severity, Status, rank
from monitor.records.event import Event

MAX_CASES = 200
MAX_CAUSES = 200
# An alert waits this long for the statements that follow, so it can tell more of the story.
GATHERING = 0.25
NOTE_GATHERING = 30.0  # a note may be the start of something worse, and is never urgent
NEW_DEED_AFTER = 5 * MINUTE
NEW_STORY_AFTER = 10 * MINUTE
_SENSITIVITY = {"low": 0.8, "normal": 1.0, "high": 1.2}


class Files(Struct):
    """The desk's state."""

    cases: dict[str, Case] = {}  # by id
    by_cause: dict[str, str] = {}
    quarantine: Quarantine = field(default_factory=Quarantine)
    budget: Budget = field(default_factory=Budget)
    suppressed: dict[str, int] = {}
    warned: list[Vector] = []  # of the warnings closed in this occasion


class Desk:
    def __init__(
        self,
        server: str,
        settings: DetectionSettings,
        files: Files,
        memory: Memory,
        scorer: Scorer,
    ) -> None:
        self.server, self.settings, self.files = server, settings, files
        self.memory, self.calendar, self.scorer = memory, memory.calendar, scorer
        self.notifications: list[Alert] = []
        self.evidence: list[tuple[str, Event]] = []
        self._updates: dict[str, Alert | Case] = {}
        self.due = self._next_due()

    def report(self, event: Event, findings: list[Finding], silence: Silence | None) -> Case | None:
        """File the findings of one event."""
        now, size = self.calendar.now, magnitude(vector_of(findings))
        causes = _causes(findings)
        if silence:
            causes = [f"{cause} under {silence.id}" for cause in causes]
        case = self._case_for(causes, findings, size)
        if case is None and size < WARNING and len(self.files.cases) >= MAX_CASES // 2:
            causes = [f"a crowd under {silence.id}" if silence else "a crowd"]  # one note for all
            case = self._case_for(causes, findings, size)
        case = case or self._open(event, causes[0])
        if case.loud and size < INFO and not any(f.key in case.entries for f in findings):
            return None  # background, which must not keep the incident open
        if silence:
            case.silenced, case.suppressed = True, f"silence: {silence.id}"
        for cause in causes:
            if self.files.by_cause.get(cause) != case.id and len(case.causes) < MAX_CAUSES:
                self.files.by_cause[cause] = case.id
                case.causes.append(cause)
        if len(self.evidence) < 10_000:
            self.evidence.append((case.id, event))
        if case.add(event, findings, size, now):
            self._assess(case, self.scorer.score(case.vector()))
        if findings[0].causes == SILENCE:
            case.closes_at = now + DAY  # unless the traffic returns
        if case.told:
            self._updates[case.id] = case
        self.due = min(self.due, case.tell_at, case.closes_at)
        return case

    def report_late(self, event: Event, findings: list[Finding], score: float) -> None:
        """File what hindsight found. It is days old, so it is a step less urgent."""
        case = self._open(event, f"hindsight {findings[0].subject}")
        case.add(event, findings, score, self.calendar.now)
        case.late, case.started, case.score = True, event.time, score
        case.severity = "warning" if score >= CRITICAL else "info"
        case.closes_at = self.calendar.now + RESOLVED_AFTER
        self._tell(case, self.calendar.now)
        self._quarantine(case)
        self.due = min(self.due, case.closes_at)

    def resume(self, account: str) -> None:
        """The account's traffic is back. A stop resolves once nobody in it is missing."""
        case = self.files.cases.get(self.files.by_cause.get(SILENCE[0], ""))
        if case:
            case.returned.append(account)
            if {finding.subject for finding in case.findings} <= set(case.returned):
                self._close(case, self.calendar.now)

    def accept(self, accepted: Accepted, now: float) -> None:
        for case in list(self.files.cases.values()):
            if all(map(accepted.covers, case.substance)):
                case.tell_at = inf
                self._close(case, max(now, case.last))

    def advance(self, now: float) -> None:
        """Do what is due by now, each thing as of its own moment."""
        while (due := self._next_due()) <= now:
            if self.files.budget.due == due:
                self._announce(self.files.budget.settle(due))
            for case in list(self.files.cases.values()):
                if case.tell_at == due:
                    self._tell(case, due)
                elif case.closes_at == due:
                    self._close(case, due)
        self.due = due

    def close_all(self, now: float) -> None:
        self.advance(now + GATHERING)
        for case in list(self.files.cases.values()):
            self._close(case, max(now, case.last) + GATHERING)
        while self.files.budget.due < inf:
            self._announce(self.files.budget.settle(now + GATHERING))
        self.due = inf

    def take_vectors(self, since: float) -> list[Vector]:
        """An occasion's surprises, for the baseline.

        A warning counts once, however long it lasted. HOD peels it out again, unless warnings of
        its kind are so frequent here that they are the server's ordinary noise.
        """
        warned, self.files.warned = self.files.warned, []
        cases = self.files.cases.values()
        quiet = (case for case in cases if not (case.loud or case.silenced or case.late))
        return warned + [case.vector() for case in quiet if case.last >= since]

    def take_updates(self) -> list[Alert]:
        updates, self._updates = self._updates, {}
        return [
            view if isinstance(view, Alert) else self._view(view, view.status, view.last_told)
            for view in updates.values()
        ]

    def _next_due(self) -> float:
        cases = self.files.cases.values()
        return min([self.files.budget.due, *(min(c.tell_at, c.closes_at) for c in cases)])

    def _case_for(self, causes: list[str], findings: list[Finding], size: float) -> Case | None:
        for cause in causes:
            case = self.files.cases.get(self.files.by_cause.get(cause, ""))
            if case and not self._is_new_story(case, findings, size):
                return case
        return None

    def _is_new_story(self, case: Case, findings: list[Finding], size: float) -> bool:
        """A case that drags on must not swallow a different incident."""
        if size < WARNING or any(finding.key in case.entries for finding in findings):
            return False
        if (
            case.loud
            and case.deeds_told
            and case.tell_at == inf
            and any(map(case.is_untold, findings))
        ):
            # Past the first minutes, or from elsewhere, another kind of grave act is news.
            moved = any(f.aspect == "network" for f in findings)
            if moved or self.calendar.now - case.last_told > NEW_DEED_AFTER:
                return True
        aspects = {finding.aspect for finding in case.significant}
        if case.loud and all(f.aspect in aspects or f.aspect in MILD for f in findings):
            return self.calendar.now - case.started > DAY / 8 and findings[0].aspect != "duration"
        latest = max(entry.first for entry in case.entries.values()) if case.entries else 0.0
        return self.calendar.now - latest > NEW_STORY_AFTER

    def _open(self, event: Event, cause: str) -> Case:
        files, now = self.files, self.calendar.now
        if len(files.cases) >= MAX_CASES:
            self._close(min(files.cases.values(), key=lambda case: (case.score, case.last)), now)
        identity = f"{self.server}\n{cause}\n{event.time!r}\n{event.session}"
        name = blake2s(identity.encode(errors="replace"), digest_size=5).hexdigest()
        case = files.cases[name] = Case(name, now, event)
        return case

    def _assess(self, case: Case, score: float) -> None:
        score *= _SENSITIVITY[self.settings.sensitivity]
        if not case.significant:
            score = min(score, WARNING - 0.1)
        case.score = max(case.score, score)
        severity = _severity(case.score)
        if severity and severity != case.severity:
            if severity != "info" and not case.loud:
                case.restart()
            case.severity = severity
            wait = GATHERING if case.loud else NOTE_GATHERING
            case.tell_at = min(case.tell_at, self.calendar.now + wait)
        if case.severity and not case.silenced:
            self._quarantine(case)

    def _quarantine(self, case: Case) -> None:
        alerted = case.loud or case.late
        findings = [f for f in case.significant if alerted or f.retention == "probation"]
        severity = case.severity or "info"
        for finding in self.files.quarantine.hold(findings, case.id, severity, self.calendar):
            self.memory.unlearn(finding)

    def _tell(self, case: Case, now: float) -> None:
        case.tell_at = inf
        if case.severity is None or (case.told and rank(case.told) >= rank(case.severity)):
            return
        case.told, case.last_told = case.severity, now
        case.deeds_told = sorted({finding.deed for finding in case.findings if finding.deed})
        case.status = "escalated" if case.sent else "open"
        if not case.silenced:
            case.suppressed = None
            budget = self.settings.daily_budget
            case.suppressed = self._repeat(case) or self.files.budget.refusal(
                self._view(case, case.status, now), budget
            )
        if case.suppressed:
            reason = case.suppressed.partition(":")[0]
            self.files.suppressed[reason] = self.files.suppressed.get(reason, 0) + 1
            self._updates[case.id] = case
        else:
            case.sent = True
            self._announce(self._view(case, case.status, now))

    def _repeat(self, case: Case) -> str | None:
        """Whether a warning would only repeat one from the last hours."""
        if case.severity == "critical":
            return None
        earlier, news = None, []
        for finding in case.significant:
            hold = self.files.quarantine.find(finding)
            if hold and hold.incident != case.id and hold.is_old_news:
                earlier = hold.incident
            else:
                news.append(finding)
        is_news = magnitude(vector_of(news)) >= (INFO + WARNING) / 2
        return f"repeat: as incident {earlier}" if earlier and not is_news else None

    def _close(self, case: Case, now: float) -> None:
        if case.tell_at < inf:
            self._tell(case, now)
        del self.files.cases[case.id]
        if case.severity == "warning" and not (case.silenced or case.late):
            self.files.warned = [*self.files.warned[-MAX_CASES:], case.vector()]
        for cause in case.causes:
            if self.files.by_cause.get(cause) == case.id:
                del self.files.by_cause[cause]
        if case.sent:
            self._announce(self._view(case, "resolved", now))
        elif case.told:
            self._updates[case.id] = self._view(case, "resolved", now)

    def _view(self, case: Case, status: Status, now: float) -> Alert:
        return alert_of(case, self.server, status, now)

    def _announce(self, alert: Alert) -> None:
        self.notifications.append(alert)
        self._updates[alert.id] = alert


def _causes(findings: list[Finding]) -> list[str]:
    """Findings join the first open case that has one of these causes."""
    significant = [finding for finding in findings if finding.aspect not in MILD]
    if not significant:
        return ["ordinary change"]
    shared = [cause for finding in significant for cause in finding.causes]
    own = [f"account {f.subject}" for f in significant if not f.causes or f.aspect == "network"]
    if own:  # a slow statement that is strange in other ways belongs with its account
        shared = [cause for cause in shared if cause not in PERFORMANCE]
    return list(dict.fromkeys(own + shared))


def _severity(score: float) -> Severity | None:
    if score >= WARNING:
        return "critical" if score >= CRITICAL else "warning"
    return "info" if score >= INFO else None
