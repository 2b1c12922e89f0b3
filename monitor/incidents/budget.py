"""How much txmon may say in a day. Critical alerts are never held back."""

from datetime import timedelta
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from monitor.features.finding import INFO, WARNING
from monitor.features.habits.calendar import DAY
from monitor.incidents.case import RESOLVED_AFTER
from monitor.records.alert import Alert
from monitor.text.words import utc

NOTES_A_DAY = 5
ONE_CHANGE = timedelta(minutes=15)  # what an account does anew within this is one piece of news
LISTED_IN_DIGEST = 10


class Budget(Struct):
    """Warnings past the day's budget are folded into one digest when the UTC day ends."""

    day: int = 0
    warnings: int = 0
    notes: list[Alert] = []  # today's
    folded: list[Alert] = []
    folded_count: int = 0
    digest: Alert | None = None  # sent, and yet to be resolved

    def refusal(self, alert: Alert, warnings_a_day: int) -> str | None:
        """Spend on this alert, or say why not."""
        day = int(alert.time.timestamp() // DAY)
        if day != self.day:
            self.day, self.warnings, self.notes = day, 0, []
        if alert.severity == "info":
            for note in self.notes:
                is_same_change = note.user == alert.user and alert.time - note.time < ONE_CHANGE
                if note.title == alert.title or is_same_change:
                    return f"repeat: as note {note.id}"
            # The last places are kept for notes that came near to being warnings.
            if len(self.notes) >= NOTES_A_DAY - 2 * (alert.score < (INFO + WARNING) / 2):
                return "budget: enough notes were sent today"
            self.notes.append(replace(alert, reasons=(), evidence=(), scope=()))
        elif alert.severity == "warning":
            self.warnings += 1
            if self.warnings > warnings_a_day:
                self.folded = [*self.folded, alert][:LISTED_IN_DIGEST]
                self.folded_count += 1
                return "budget: folded into the day's digest"
        return None

    @property
    def due(self) -> float:
        if self.digest:
            return self.digest.time.timestamp() + RESOLVED_AFTER
        return (self.folded[0].time.timestamp() // DAY + 1) * DAY if self.folded else inf

    def settle(self, now: float) -> Alert:
        """Do what is due: send the digest, or resolve it."""
        if self.digest:
            resolved, self.digest = replace(self.digest, status="resolved", time=utc(now)), None
            return resolved
        first = self.folded[0]
        self.digest = Alert(
            id=f"{first.id}d",
            time=utc(now),
            status="open",
            severity="warning",
            title=f"{self.folded_count:,} more warnings were held back by the daily budget",
            started=first.started,
            server=first.server,
            score=max(alert.score for alert in self.folded),
            count=self.folded_count,
            reasons=(*(f"{a.id}  {a.title}" for a in self.folded), "all of them: txmon incidents"),
        )
        self.folded, self.folded_count = [], 0
        return self.digest
