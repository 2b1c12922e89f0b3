"""How much txmon may say in a day. Critical alerts and policy breaches are never held back."""

from datetime import timedelta
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from monitor.profiles.clock import DAY, MINUTE, Clock
from monitor.records.alert import Alert
from monitor.records.finding import INFO, WARNING
from monitor.text.words import utc

NOTES_A_DAY = 5
ONE_CHANGE = timedelta(minutes=15)  # what an account does anew within this is one piece of news
LISTED_IN_DIGEST = 10
DIGEST_OPEN_SECONDS = 30 * MINUTE


class Budget(Struct, gc=False):
    """Warnings past the day's budget for their kind go into one digest when the UTC day ends."""

    day: int = 0
    warnings: dict[str, int] = {}  # by kind, so that a noisy one cannot spend the others' budget
    notes: list[Alert] = []  # today's
    held: list[Alert] = []
    held_count: int = 0
    digest: Alert | None = None  # sent, and yet to be resolved
    due: float = inf  # an age

    def spend(self, alert: Alert, kind: str, warnings_a_day: int, clock: Clock) -> str | None:
        """Returns why the alert may not be sent, if it may not."""
        if (day := int(clock.now // DAY)) != self.day:
            self.day, self.warnings, self.notes = day, {}, []
        if alert.severity == "info":
            return self._spend_on_note(alert)
        self.warnings[kind] = self.warnings.get(kind, 0) + 1
        if self.warnings[kind] <= warnings_a_day:
            return None
        self.held = [*self.held, alert][:LISTED_IN_DIGEST]
        self.held_count += 1
        self.due = min(self.due, clock.age + DAY - clock.now % DAY)
        return "budget: folded into the day's digest"

    def settle(self, clock: Clock) -> Alert:
        """Do what is due: send the digest, or resolve it."""
        if self.digest:
            resolved = replace(self.digest, status="resolved", time=utc(clock.now))
            self.digest = None
            self.due = clock.age + DAY - clock.now % DAY if self.held else inf
            return resolved
        first = self.held[0]
        self.digest = Alert(
            id=f"{first.id}d",
            time=utc(clock.now),
            status="open",
            severity="warning",
            title=f"{self.held_count:,} more warnings were held back by the daily budget",
            started=first.started,
            server=first.server,
            score=max(alert.score for alert in self.held),
            count=self.held_count,
            reasons=(*(f"{a.id}  {a.title}" for a in self.held), "all of them: txmon incidents"),
        )
        self.held, self.held_count, self.due = [], 0, clock.age + DIGEST_OPEN_SECONDS
        return self.digest

    def _spend_on_note(self, alert: Alert) -> str | None:
        for note in self.notes:
            is_same_change = note.user == alert.user and alert.time - note.time < ONE_CHANGE
            if note.title == alert.title or is_same_change:
                return f"repeat: as note {note.id}"
        # The last places are kept for notes that came near to being warnings.
        if len(self.notes) >= NOTES_A_DAY - 2 * (alert.score < (INFO + WARNING) / 2):
            return "budget: enough notes were sent today"
        self.notes.append(replace(alert, reasons=(), evidence=(), scope=(), statements=()))
        return None
