"""Judges alerts against labels.

Each warning or critical alert that is not a resolution interrupts a person. It *catches* an
incident if it names one of the incident's users (or, naming no user, one of its clients) within a
window or just after. The first warning about a benign change is *excused*. The rest is *noise*.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from operator import attrgetter
from statistics import median

from benchmarks.labels import Label, Labels
from monitor.records.alert import Alert

GRACE = timedelta(minutes=15)
ALERTS_A_WINDOW = 2  # an opening and an escalation; more is noise


@dataclass
class Score:
    labels: Labels
    delays: dict[str, float] = field(default_factory=dict)  # seconds, by incident caught
    noise: list[Alert] = field(default_factory=list)
    excused: dict[str, Alert] = field(default_factory=dict)  # by benign change
    notes: list[Alert] = field(default_factory=list)
    while_learning: list[Alert] = field(default_factory=list)

    @property
    def missed(self) -> list[Label]:
        return [incident for incident in self.labels.incidents if incident.id not in self.delays]

    @property
    def median_delay(self) -> float | None:
        return median(self.delays.values()) if self.delays else None

    @property
    def noise_a_day(self) -> float:
        return len(self.noise) / self._days

    @property
    def notes_a_day(self) -> float:
        return len(self.notes) / self._days

    @property
    def _days(self) -> float:
        return (self.labels.evaluate_to - self.labels.evaluate_from) / timedelta(days=1)


def score(alerts: Iterable[Alert], labels: Labels) -> Score:
    result = Score(labels)
    told: Counter[tuple[str, int]] = Counter()
    for alert in sorted(alerts, key=attrgetter("time")):
        if alert.status == "resolved":
            continue
        if alert.time < labels.evaluate_from:
            if alert.severity != "info":
                result.while_learning.append(alert)
        elif alert.severity == "info":
            result.notes.append(alert)
        elif matches := _matches(alert, labels.incidents):
            incident, window = matches[0]
            delay = alert.time - incident.windows[0][0]
            result.delays.setdefault(incident.id, delay.total_seconds())
            told[incident.id, window] += 1
            if told[incident.id, window] > ALERTS_A_WINDOW:
                result.noise.append(alert)
        else:
            changes = [change.id for change, _ in _matches(alert, labels.benign_changes)]
            unused = [change for change in changes if change not in result.excused]
            if unused and alert.severity == "warning":
                result.excused[unused[0]] = alert
            else:
                result.noise.append(alert)
    return result


def _matches(alert: Alert, labels: list[Label]) -> list[tuple[Label, int]]:
    """The labels that an alert is about, each with the number of the window."""
    return [
        (label, number)
        for label in labels
        if (alert.user in label.users if alert.user else alert.client in label.clients)
        for number, (start, end) in enumerate(label.windows)
        if start <= alert.time <= end + GRACE
    ]
