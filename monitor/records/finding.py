"""One unusual thing, as data. Its English is rendered only when an alert is."""

from typing import Literal, NamedTuple

from msgspec import Struct

from monitor.records.alert import Measure
from monitor.records.event import Event

# All scores are on one scale. A finding's score is what it would earn alone.
MIN_SCORE = 1.0
INFO = 1.4
WARNING = 3.0
CRITICAL = 5.0

# Findings of different parts add up to an incident's score. A "detail" adds nothing.
Part = Literal["origin", "action", "amount", "detail"]
# When what has raised an alert counts as normal.
Learned = Literal["at_once", "when_routine", "when_accepted"]


class Finding(Struct, gc=False, omit_defaults=True):
    signal: str
    name: str  # which of the signal's findings it is
    subject: str  # the account, or "server"
    object: str  # the network, table or shape that it is about, if any
    score: float
    event: Event  # the one that shows it best
    part: Part = "action"
    actual: str | float | None = None
    usual: str | float | None = None
    amount: float | None = None  # an acceptance covers it up to a limit
    statement: str | None = None  # the statement of `event` that it is about, if not all of it
    cause: str | None = None  # findings with one cause share an incident, whatever their subjects
    high_risk: str | None = None  # the kind of act. Each new kind in an incident is notified
    learned: Learned = "at_once"
    rolled_back: bool = False
    seconds: float | None = None  # the stretch of time that `actual` and `measures` cover
    measures: tuple[Measure, ...] = ()

    @property
    def key(self) -> str:
        """Names the behaviour in the quarantine and in acceptances."""
        return key_of(self.subject, self.name, self.object)

    def mark_rolled_back(self) -> None:
        """It becomes a finding of its own, so that it cannot stand for the same act committed."""
        self.rolled_back = True
        self.object = f"{self.object} rolled back".strip()
        self.high_risk = f"{self.high_risk or self.name} rolled back"

    @property
    def quantity(self) -> float:
        """`actual`, where it is a number."""
        return float(self.actual or 0)

    @property
    def usual_quantity(self) -> float:
        return float(self.usual or 0)


class Text(NamedTuple):
    """A finding in words."""

    action: str  # completes "the subject ..."
    reason: str
    title: str | None = None  # where the trouble has a name of its own


def key_of(subject: str, name: str, object: str) -> str:
    return f"{subject}: {name} {object}" if object else f"{subject}: {name}"
