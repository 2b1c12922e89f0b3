"""Groups findings into incidents, and decides what to say about each and when."""

from collections.abc import Callable
from hashlib import blake2s
from math import inf

from msgspec import Struct, field

from monitor.incidents.acceptance import Accepted
from monitor.incidents.budget import Budget
from monitor.incidents.incident import EVIDENCE_SECONDS, Incident, joint_score, severity_of
from monitor.incidents.quarantine import Quarantine
from monitor.incidents.text import alert_of, shown_findings, unnotified
from monitor.policies.overrides import Silence
from monitor.policies.settings import DetectionSettings
from monitor.profiles.clock import DAY, HOUR, MINUTE, Clock
from monitor.records.alert import Alert, Measure, Status, rank
from monitor.records.event import Event
from monitor.records.finding import INFO, WARNING, Finding
from monitor.records.risks import RISKS

MAX_OPEN = 200
MAX_CAUSES = 200
MAX_EVIDENCE = 10_000
RESOLVED_AFTER = 30 * MINUTE
NEW_STORY_AFTER = 10 * MINUTE
# A notification waits for the statements that follow, so that it can tell more of the story.
WAIT_SECONDS = 0.25
LOGIN_WAIT_SECONDS = 30.0  # for what someone who has only connected goes on to do
NOTE_WAIT_SECONDS = 30.0
FOLLOW_UP_SECONDS = 2 * MINUTE  # gathers further targets of a kind of act already notified
_SENSITIVITY = {"low": 0.8, "normal": 1.0, "high": 1.2}
_SERVER_WIDE = ("performance", "silence", "traffic", "logins", "server", "source")


class IncidentState(Struct, gc=False):
    open: dict[str, Incident] = {}  # by id
    by_cause: dict[str, str] = {}
    quarantine: Quarantine = field(default_factory=Quarantine)
    budget: Budget = field(default_factory=Budget)
    suppressed: dict[str, int] = {}  # by reason


class IncidentManager:
    def __init__(
        self,
        server: str,
        settings: DetectionSettings,
        state: IncidentState,
        clock: Clock,
        measures_of: Callable[[str], tuple[Measure, ...]],
    ) -> None:
        self.settings = settings
        self.silences: list[Silence] = []
        self.notifications: list[Alert] = []
        self.evidence: list[tuple[str, Event]] = []
        self._server, self._state, self._clock = server, state, clock
        self._measures_of = measures_of
        self._updates: dict[str, Alert | Incident] = {}
        self.due = self._next_due()  # an age

    def report(self, findings: list[Finding], silence: Silence | None) -> Incident | None:
        """File the findings of one event or window, the strongest first."""
        age, score, event = self._clock.age, joint_score(findings), findings[0].event
        suffix = f" under {silence.id}" if silence else ""
        own, causes = f"account {findings[0].subject}{suffix}", _causes(findings, suffix)
        incident = self._find(own, causes, findings, score)
        if incident is None and score < WARNING and len(self._state.open) >= MAX_OPEN // 2:
            causes = [f"a crowd{suffix}"]  # one note for all
            incident = self._by_cause(causes[0])
        incident = incident or self._open(event, causes[0], silence)
        is_known = any(it.key in incident.entries for it in findings)
        if incident.is_alerting and score < INFO and not is_known and not event.blocker:
            return None  # background, which must not keep the incident open
        self._add(incident, findings, causes)
        if not incident.is_alerting:
            incident.closes_at = min(incident.closes_at, age + EVIDENCE_SECONDS)
        elif findings[0].cause == "silence":
            incident.closes_at = age + DAY  # unless the traffic returns
        elif score >= INFO or incident.closes_at < age + NEW_STORY_AFTER:
            incident.closes_at = age + RESOLVED_AFTER
        self.due = min(self.due, incident.notify_at, incident.closes_at)
        return incident

    def report_breach(self, finding: Finding, silence: Silence | None) -> None:
        """Repeats share an incident for up to a UTC day."""
        clock, event = self._clock, finding.event
        cause = f"policy {finding.object} {finding.subject} {silence and silence.id}"
        incident = self._by_cause(cause) or self._open(event, cause, silence)
        incident.policy = finding.object
        self._add(incident, [finding], [cause])
        incident.closes_at = clock.age + min(HOUR, DAY - clock.now % DAY)
        self.due = min(self.due, incident.notify_at, incident.closes_at)

    def note_rollback(self, incident_id: str, key: str, time: float) -> None:
        incident = self._state.open.get(incident_id)
        entry = incident.entries.get(key) if incident else None
        if incident and entry and entry.finding.event.time == time:
            self._state.quarantine.note_told(entry.finding, None)
            entry.finding.mark_rolled_back()
            entry.notified = False
            incident.entries[entry.finding.key] = incident.entries.pop(key)
            if incident.is_alerting and incident.unnotified_acts:
                incident.notify_at = min(incident.notify_at, self._clock.age)
                self.due = min(self.due, incident.notify_at)

    def note_return(self, subject: str) -> None:
        """Its traffic is back. An incident of silence resolves once nobody in it is missing."""
        if incident := self._by_cause("silence"):
            for entry in incident.entries.values():
                if entry.finding.subject == subject:
                    entry.last = -inf
            missing = (it for it in incident.entries.values() if it.finding.score >= WARNING)
            if all(entry.last == -inf for entry in missing):
                self._close(incident)

    def close_accepted(self, accepted: Accepted) -> None:
        for incident in list(self._state.open.values()):
            told = [it.finding for it in incident.entries.values() if it.notified]
            if any(map(accepted.covers, told)) and not incident.policy:
                rest = [it for it in incident.findings if it.part != "detail"]
                if not unnotified(incident) and all(
                    accepted.covers(it) or it.score < INFO for it in rest
                ):
                    incident.notify_at = inf
                    self._close(incident)

    def run_due(self) -> None:
        """The clock stands at `due`."""
        age, budget = self.due, self._state.budget
        if budget.due <= age:
            self._announce(budget.settle(self._clock))
        for incident in list(self._state.open.values()):
            if incident.notify_at <= age:
                self._notify(incident)
            elif incident.closes_at <= age:
                self._close(incident)
        self.due = self._next_due()

    def close_all(self) -> None:
        for incident in list(self._state.open.values()):
            self._close(incident)
        while self._state.budget.due < inf:
            self._announce(self._state.budget.settle(self._clock))
        self.due = inf

    def take_updates(self) -> list[Alert]:
        updates, self._updates = self._updates, {}
        return [
            it if isinstance(it, Alert) else alert_of(it, self._server, it.status, it.notified_at)
            for it in updates.values()
        ]

    def _next_due(self) -> float:
        incidents = self._state.open.values()
        return min([self._state.budget.due, *(min(it.notify_at, it.closes_at) for it in incidents)])

    def _by_cause(self, cause: str) -> Incident | None:
        return self._state.open.get(self._state.by_cause.get(cause, ""))

    def _find(
        self, own: str, causes: list[str], findings: list[Finding], score: float
    ) -> Incident | None:
        # An intruder's slow or failing statements belong with the rest of what the intruder did.
        ongoing = self._by_cause(own)
        if ongoing and ongoing.is_alerting and self._is_recent(ongoing):
            return ongoing
        if findings[0].signal == "activity" and (fault := self._fault_of(findings[0].event)):
            return fault
        for incident in filter(None, map(self._by_cause, causes)):
            names = {finding.name for finding in incident.findings if finding.score >= INFO}
            is_news = score >= WARNING and findings[0].name not in names
            is_fault = findings[0].cause in _SERVER_WIDE and findings[0].high_risk is None
            # An incident that drags on must not swallow a different one.
            if not is_news or is_fault or self._is_recent(incident):
                return incident
        return None

    def _fault_of(self, event: Event) -> Incident | None:
        """A fault of the whole server that is hitting this account explains its odd amounts."""
        for incident in filter(None, map(self._by_cause, ("performance", "errors"))):
            is_general = any(it.subject == "server" for it in incident.findings)
            is_going_on = self._clock.now - incident.last_seen <= NEW_STORY_AFTER
            is_hit = incident.is_alerting or event.user in incident.users
            if is_general and is_going_on and is_hit and event.kind != "login":
                return incident
        return None

    def _is_recent(self, incident: Incident) -> bool:
        firsts = (it.first for it in incident.entries.values() if it.finding.part != "detail")
        return self._clock.age - max(firsts, default=-inf) <= NEW_STORY_AFTER

    def _open(self, event: Event, cause: str, silence: Silence | None) -> Incident:
        incidents = self._state.open
        if len(incidents) >= MAX_OPEN:
            self._close(min(incidents.values(), key=lambda it: (it.score, it.last_seen)))
        identity = f"{self._server}\n{cause}\n{event.time!r}\n{event.session}\n{self._clock.now!r}"
        id = blake2s(identity.encode(errors="replace"), digest_size=5).hexdigest()
        incidents[id] = Incident(
            id, event.time, event.time, silence=silence.id if silence else None
        )
        return incidents[id]

    def _add(self, incident: Incident, findings: list[Finding], causes: list[str]) -> None:
        for cause in causes:
            if self._state.by_cause.get(cause) != incident.id and len(incident.causes) < MAX_CAUSES:
                self._state.by_cause[cause] = incident.id
                incident.causes.append(cause)
        event = findings[0].event
        is_repeat = findings[0].signal == "activity" and event.shape in incident.statements
        if len(self.evidence) < MAX_EVIDENCE and not is_repeat:
            self.evidence.append((incident.id, event))
        if incident.add(findings, self._clock.age):
            self._assess(incident, event)
        if incident.notified_severity:
            self._updates[incident.id] = incident

    def _assess(self, incident: Incident, event: Event) -> None:
        age, score = self._clock.age, incident.recent_score(self._clock.age)
        if not incident.policy:
            score *= _SENSITIVITY[self.settings.sensitivity_for(self._server, event.user)]
        if all(finding.part == "detail" for finding in incident.findings):
            score = min(score, WARNING - 0.1)
        incident.score = max(incident.score, round(score, 2))
        severity, wait = severity_of(incident.score), inf
        if severity and severity != incident.severity:
            if severity != "info" and not incident.is_alerting:
                incident.closes_at = age + RESOLVED_AFTER
            incident.severity = severity
            wait = WAIT_SECONDS if incident.is_alerting else NOTE_WAIT_SECONDS
        elif incident.is_alerting and (
            incident.unnotified_acts or severity != incident.notified_severity
        ):
            wait = WAIT_SECONDS
        elif incident.is_alerting and incident.unnotified_targets and incident.status == "open":
            wait = max(WAIT_SECONDS, incident.notified_at + FOLLOW_UP_SECONDS - self._clock.now)
        if wait < inf and event.kind == "login" and not (event.error or incident.policy):
            wait = max(wait, LOGIN_WAIT_SECONDS)
        incident.notify_at = min(incident.notify_at, age + wait)
        if incident.is_alerting and not (incident.policy or self._is_silenced(incident)):
            for finding in incident.findings:
                if finding.score >= INFO and finding.part != "detail":
                    self._state.quarantine.hold(finding, severity == "critical", self._clock)

    def _is_silenced(self, incident: Incident) -> bool:
        silence = next((it for it in self.silences if it.id == incident.silence), None)
        return silence is not None and silence.hides(incident.severity or "info")

    def _notify(self, incident: Incident) -> None:
        incident.notify_at = inf
        news = (incident.unnotified_acts or incident.unnotified_targets) if incident.sent else []
        lead = max(news or incident.findings, key=_prominence)
        is_step = incident.sent and incident.severity == incident.notified_severity
        incident.lead, incident.step = lead.key, incident.step + is_step
        incident.notified_severity, incident.notified_at = incident.severity, self._clock.now
        incident.status = "escalated" if incident.sent else "open"
        incident.measures = self._measures_of(lead.subject)
        shown = {finding.name for finding in shown_findings(incident)}
        for entry in incident.entries.values():
            entry.notified |= entry.finding.name in shown
        alert = alert_of(incident, self._server, incident.status, self._clock.now)
        incident.suppressed = self._refusal(incident, alert, lead, is_step)
        if incident.suppressed:
            reason = incident.suppressed.partition(":")[0]
            self._state.suppressed[reason] = self._state.suppressed.get(reason, 0) + 1
            self._updates[incident.id] = incident
        else:
            incident.sent = True
            for entry in incident.entries.values():
                if entry.notified:
                    self._state.quarantine.note_told(entry.finding, incident.id)
            self._announce(alert_of(incident, self._server, incident.status, self._clock.now))

    def _refusal(
        self, incident: Incident, alert: Alert, lead: Finding, is_step: bool
    ) -> str | None:
        if self._is_silenced(incident):
            return f"silence: {incident.silence}"
        if incident.policy or is_step or rank(alert.severity) > rank("warning"):
            return None
        if repeat := self._repeat(incident):
            return repeat
        limit = self.settings.daily_budget
        return self._state.budget.spend(alert, lead.cause or lead.name, limit, self._clock)

    def _repeat(self, incident: Incident) -> str | None:
        """Whether it would only say again what another incident has lately said."""
        earlier, news = None, []
        for finding in incident.findings:
            told_in = self._state.quarantine.told_in(finding)
            if told_in and told_in != incident.id:
                earlier = told_in
            else:
                news.append(finding)
        return f"repeat: as incident {earlier}" if earlier and joint_score(news) < WARNING else None

    def _close(self, incident: Incident) -> None:
        if incident.notify_at < inf:
            self._notify(incident)
        del self._state.open[incident.id]
        for cause in incident.causes:
            if self._state.by_cause.get(cause) == incident.id:
                del self._state.by_cause[cause]
        if incident.notified_severity:
            self._publish(incident, "resolved")

    def _publish(self, incident: Incident, status: Status) -> None:
        alert = alert_of(incident, self._server, status, self._clock.now)
        if incident.sent:
            self._announce(alert)
        else:
            self._updates[incident.id] = alert

    def _announce(self, alert: Alert) -> None:
        self.notifications.append(alert)
        self._updates[alert.id] = alert


def _causes(findings: list[Finding], suffix: str) -> list[str]:
    """Findings join the first open incident that has one of these causes."""
    lead = findings[0]
    if lead.cause in _SERVER_WIDE and lead.name != "break_in":
        return [f"{lead.cause}{suffix}"]
    shared = [finding.cause for finding in findings[:1] if finding.cause]
    return [f"{cause}{suffix}" for cause in (f"account {lead.subject}", *shared)]


def _prominence(finding: Finding) -> tuple[bool, bool, float]:
    """A lock's holder explains the waits. Otherwise what was done says more than how much."""
    weight = 1.5 if finding.signal == "risk" else 1.0
    if finding.high_risk == "injection" and finding.score >= WARNING:
        weight *= 2 if RISKS[finding.name].family == "injection" else 1
    return bool(finding.event.blocker), finding.part != "detail", finding.score * weight
