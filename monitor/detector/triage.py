"""Puts an event's findings before the operator's orders, then the quarantine, then the desk."""

from collections.abc import Sequence

from msgspec import Struct

from monitor.detector.journal import Journal
from monitor.features.finding import FAINT, MILD, Finding, magnitude, vector_of
from monitor.features.form import table_name
from monitor.features.habits.memory import Memory
from monitor.incidents.acceptance import Accepted
from monitor.incidents.desk import Desk
from monitor.policies.matchers import names_table
from monitor.policies.overrides import Acceptance, Override, Silence
from monitor.records.event import Event

# Something strange that has led to no alert in this many events is left in peace for the occasion.
BENEFIT_OF_DOUBT = 200


class Verdict(Struct, gc=False):
    barred: set[str] = set()  # aspects that must not learn from the event
    watched: set[str] = set()  # aspects in which the next event like it needs a look too


_UNREMARKABLE = Verdict()


class Triage:
    def __init__(self, memory: Memory, desk: Desk, journal: Journal) -> None:
        self.memory, self.desk, self.journal = memory, desk, journal
        self.accepted = Accepted()
        self.silences: list[Silence] = []

    def obey(self, orders: Sequence[Override]) -> None:
        self.silences = [order for order in orders if isinstance(order, Silence)]
        self.accepted = Accepted(
            phrase for order in orders if isinstance(order, Acceptance) for phrase in order.scope
        )

    def silence_of(self, event: Event) -> Silence | None:
        for silence in self.silences:
            if silence.covers(event):
                return silence
        return None

    def sensitive_tables(self, event: Event) -> list[str]:
        patterns = self.desk.settings.sensitive_tables
        return [table_name(t) for t in event.tables if names_table(patterns, t)] if patterns else []

    def weigh(self, event: Event, findings: list[Finding], silence: Silence | None) -> Verdict:
        if not findings:
            return _UNREMARKABLE
        verdict = Verdict()
        standing = [finding for finding in findings if self._stands(finding, silence, verdict)]
        if len(standing) < len(findings):  # what is excused takes its new shape with it
            standing = [finding for finding in standing if finding.aspect not in MILD]
        if standing := [finding for finding in standing if finding.strength >= FAINT / 2]:
            vector = vector_of(standing)
            self.journal.note(event, standing, vector, magnitude(vector))
        standing = [finding for finding in standing if finding.strength >= FAINT]
        if standing and self.memory.warm and (case := self.desk.report(event, standing, silence)):
            held = self.desk.files.quarantine.find
            verdict.barred |= {f.aspect for f in standing if f.lasting and (case.loud or held(f))}
            if case.loud or case.count < BENEFIT_OF_DOUBT:
                verdict.watched = {finding.aspect for finding in standing} - {"account"}
        return verdict

    def _stands(self, finding: Finding, silence: Silence | None, verdict: Verdict) -> bool:
        """Whether it still counts: it is not accepted, and has not become routine."""
        if self.accepted.covers(finding):
            verdict.barred.add(finding.aspect)
            return False
        hold = self.desk.files.quarantine.find(finding)
        if hold and not silence:
            hold.see(self.memory.calendar)
            if hold.routine:
                return False
            verdict.barred.add(finding.aspect)
            hold.reweigh(finding)
        return True
