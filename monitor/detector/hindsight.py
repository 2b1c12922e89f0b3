"""Judges the first days again, once there are habits to judge them by.

What an account did before it had a record was learned unquestioned. If it has not happened
again since, it was never a habit.
"""

from bisect import insort
from collections.abc import Iterator
from functools import lru_cache
from operator import attrgetter

from msgspec import Struct

from monitor.detector.triage import Triage
from monitor.features.aspects.conduct import judge_conduct
from monitor.features.aspects.look import Look
from monitor.features.aspects.origin import judge_origin
from monitor.features.finding import FAINT, Finding
from monitor.features.form import form_of
from monitor.features.habits.account import Account
from monitor.features.habits.calendar import DAY, HOUR
from monitor.records.event import Event

UNQUESTIONED_FOR = 2 * DAY
REVIEWED_AFTER = 2 * DAY + 2 * HOUR  # by when a nightly job has come round twice
MAX_VISITS = 300
MAX_EVENTS = 6
_GRAVITY = attrgetter("gravity")


class Visit(Struct):
    """The gravest of the first-time things that one account did in one occasion."""

    account: str
    age: float
    events: list[tuple[float, Event]] = []


class Suspect(Struct):
    lead: Event
    findings: list[Finding]


class Hindsight(Struct):
    visits: dict[str, Visit] = {}

    def witness(self, look: Look) -> None:
        """Keep an event that brought something new."""
        account, form, age = look.account.name, look.form, look.memory.calendar.age
        if age >= UNQUESTIONED_FOR:
            return
        name = _visit_name(age, account)
        visit = self.visits.get(name) or self.visits.setdefault(name, Visit(account, age))
        gravity = sum(map(_GRAVITY, form.effects)) + form.writes + bool(form.tables)
        if len(visit.events) >= MAX_EVENTS and gravity <= visit.events[-1][0]:
            return
        insort(visit.events, (gravity, look.event), key=lambda kept: -kept[0])
        del visit.events[MAX_EVENTS:]
        if len(self.visits) > MAX_VISITS:
            ranked = sorted(self.visits.items(), key=lambda item: -item[1].events[0][0])
            self.visits = dict(ranked[: MAX_VISITS * 3 // 4])

    def review(self, triage: Triage) -> Iterator[Suspect]:
        """The visits now due that look wrong today, and that nobody was told of at the time."""
        memory, held = triage.memory, triage.desk.files.quarantine.find
        for name, visit in list(self.visits.items()):
            if memory.calendar.age - visit.age < REVIEWED_AFTER:
                continue
            del self.visits[name]
            account = memory.accounts.get(visit.account)
            findings = _judge_again(visit, account, triage) if account else []
            # A table seen once is most likely a rare path through the application.
            is_grave = any(finding.lasting and finding.aspect != "table" for finding in findings)
            if is_grave and not any(held(f) or triage.accepted.covers(f) for f in findings):
                yield Suspect(visit.events[0][1], findings)


@lru_cache(maxsize=64)  # spelling out a float is slow
def _visit_name(age: float, account: str) -> str:
    return f"{age} {account}"


def _judge_again(visit: Visit, account: Account, triage: Triage) -> list[Finding]:
    findings = []
    for _, event in visit.events:
        form = form_of(event.kind, event.shape, event.operation, event.tables)
        look = Look(triage.memory, account, event, form, hindsight=True)
        origin = judge_origin(look)
        findings += origin + judge_conduct(look, origin, triage.sensitive_tables(event))
    return list({f.key: f for f in findings if f.strength >= FAINT}.values())
