"""What a case keeps once it is full."""

from random import Random

from monitor.features.finding import Finding
from monitor.incidents.case import MAX_FINDINGS, Case
from monitor.records.alert import Evidence
from monitor.records.event import Event


def test_a_full_case_takes_exactly_the_findings_that_are_clearly_above_its_weakest():
    random, event = Random(0), Event(0.0, "statement", "db")
    case, outcomes = Case("id", 0.0, event), set()
    for step in range(3_000):
        # A known matter may come back larger but weaker, which lowers the bar again.
        matter, strength = str(random.randrange(600)), random.uniform(1, 4)
        finding = Finding("rows", "web", matter, strength, "", "", Evidence("rows", 1), 1.01**step)
        must_compete = len(case.entries) == MAX_FINDINGS and finding.key not in case.entries
        weakest = min((kept.strength for kept in case.findings), default=0)
        grown = case.add(event, [finding], strength, 0.0)
        if must_compete:
            assert grown == (finding.key in case.entries) == (strength > 1.1 * weakest)
            outcomes.add(grown)
    assert outcomes == {True, False}
    assert len(case.entries) == MAX_FINDINGS
