"""Puts findings before the operator's overrides and the quarantine, and files what is left."""

from collections.abc import Sequence

from msgspec.structs import replace

from monitor.detector.format1_scope import upgraded
from monitor.detector.order import Problem
from monitor.detector.state import DetectorState
from monitor.incidents.acceptance import Accepted
from monitor.incidents.incident import Incident, joint_score
from monitor.incidents.manager import IncidentManager
from monitor.policies.breaches import PolicySet, matching_tables
from monitor.policies.overrides import Acceptance, Override, Silence
from monitor.policies.settings import DetectionSettings, Policy
from monitor.profiles.names import MAX_NAME
from monitor.records.event import Event
from monitor.records.finding import CRITICAL, INFO, MIN_SCORE, WARNING, Finding
from monitor.signals.risk import is_undone
from monitor.text.words import listing

MAX_TRANSACTIONS = 20_000
MAX_UNCOMMITTED = 20
_SCORES = {"info": INFO, "warning": WARNING, "critical": CRITICAL}
_UNDONE_BY_ROLLBACK = (
    *("insert", "update", "delete", "first_write", "unfiltered_write", "destruction"),
    *("privilege_change", "full_privileges", "privileged_code"),
)


class Reporter:
    def __init__(self, state: DetectorState, incidents: IncidentManager) -> None:
        self.policies = PolicySet()
        self._state, self._incidents, self._clock = state, incidents, state.profiles.clock
        self.apply_overrides(state.overrides)

    @property
    def settings(self) -> DetectionSettings:
        return self._incidents.settings

    def apply_overrides(self, overrides: Sequence[Override]) -> None:
        self._state.overrides = list(overrides)
        self._incidents.silences = [it for it in overrides if isinstance(it, Silence)]
        phrases = [phrase for it in overrides if isinstance(it, Acceptance) for phrase in it.scope]
        self.accepted = Accepted([*phrases, *(new for old in phrases for new in upgraded(old))])

    def silence_of(self, event: Event) -> Silence | None:
        """Of those that cover it, the one that hides the most."""
        if not self._incidents.silences:
            return None
        covering = (it for it in self._incidents.silences if it.covers(event))
        return max(covering, key=lambda it: _SCORES[it.max_severity], default=None)

    def report(self, findings: list[Finding]) -> None:
        lead = findings[0]
        # A silent log is shown under its busiest account, but is not that account's doing.
        is_of_log = (lead.subject, lead.cause) == ("server", "silence")
        silence = self.silence_of(replace(lead.event, user=None) if is_of_log else lead.event)
        if standing := self.standing(findings, silence):
            self.file(standing, silence)

    def standing(self, findings: list[Finding], silence: Silence | None) -> list[Finding]:
        """Those that are neither accepted nor have become routine, the strongest first."""
        quarantine = self._state.incidents.quarantine
        counting = [finding for finding in findings if finding.score >= MIN_SCORE]
        standing = [
            finding
            for finding in counting
            if not self.accepted.covers(finding)
            and (silence or not quarantine.release_if_routine(finding, self._clock))
        ]
        if len(standing) < len(counting):  # what is excused takes its new shape with it
            standing = [finding for finding in standing if finding.part != "detail"]
        return sorted(standing, key=lambda finding: (finding.part == "detail", -finding.score))

    def file(self, findings: list[Finding], silence: Silence | None) -> Incident | None:
        event, score = findings[0].event, joint_score(findings)
        if not (self._state.profiles.is_warm or (event.kind == "server" and score >= WARNING)):
            return None
        self._state.journal.note(findings[0], score)
        writes = [it for it in findings if it.name in _UNDONE_BY_ROLLBACK]
        for finding in writes if is_undone(event) else ():
            finding.mark_rolled_back()
        incident, uncommitted = self._incidents.report(findings, silence), self._state.uncommitted
        if incident and event.session in uncommitted and not is_undone(event):
            keys = [(incident.id, finding.key, event.time) for finding in writes]
            uncommitted[event.session] = (*uncommitted[event.session], *keys)[:MAX_UNCOMMITTED]
        return incident

    def report_breaches(
        self, event: Event, breached: Sequence[Policy], silence: Silence | None
    ) -> None:
        for policy in breached:
            subject = (event.user or event.client or "someone")[:MAX_NAME]
            finding = Finding(
                "policy",
                "policy",
                subject,
                policy.name,
                _SCORES[policy.severity],
                event,
                actual=listing(matching_tables(policy, event)),
                usual=policy.description,
            )
            self._incidents.report_breach(finding, silence)

    def report_disorder(self, server: str, problem: Problem, seconds: float) -> None:
        """All kinds have one key, so that a log that is out of order is reported once."""
        event = Event(self._clock.now, "server", server)
        finding = Finding("source", "log_order", "server", "", WARNING, event, cause="source")
        finding.actual, finding.usual = seconds, problem
        self.report([finding])

    def note_transaction(self, event: Event, session: str) -> None:
        """A transaction begins or ends."""
        uncommitted = self._state.uncommitted
        if event.analysis.ends is None:
            if len(uncommitted) >= MAX_TRANSACTIONS:
                uncommitted.clear()
            uncommitted.setdefault(session, ())
        elif (writes := uncommitted.pop(session, ())) and event.analysis.ends == "rollback":
            for write in writes:
                self._incidents.note_rollback(*write)
