"""What alerted stays out of the baseline until it is accepted or has plainly become routine."""

from collections.abc import Iterable

from msgspec import Struct

from monitor.features.finding import INFO, Finding, Retention
from monitor.features.habits.calendar import DAY, HOUR, MINUTE, WEEK, Calendar, on_schedule
from monitor.records.alert import Severity, rank

MAX_HOLDS = 10_000
NEW_VISIT_AFTER = 1 * HOUR
RETOLD_AFTER = 12 * HOUR  # something that comes back sooner is still the same news
STEADY_OCCASIONS = 12
OUTGROWN = 3.0  # an amount this many times the one held is a new matter


class Hold(Struct, array_like=True):
    incident: str
    since: float
    age: float  # the model's, when it was first held
    severity: Severity
    strength: float
    amount: float | None
    visit_began: float
    last_seen: float
    last_age: float
    retention: Retention
    occasions: int = 1
    visits: int = 1
    visits_on_schedule: int = 0
    on_schedule: bool = False  # this visit is
    quick_returns: int = 0  # visits in a row that came soon after the last

    def see(self, calendar: Calendar) -> None:
        now = calendar.now
        self.occasions += self.last_age != calendar.age
        if now - self.last_seen > NEW_VISIT_AFTER:
            # An amount takes a varying time to build up, so its timing is less exact.
            slack = (60 if self.amount else 20) * MINUTE
            self.on_schedule = any(
                on_schedule(then, now, slack) for then in (self.visit_began, self.since)
            )
            self.visits_on_schedule += self.on_schedule
            self.quick_returns = (self.quick_returns + 1) * (now - self.last_seen < RETOLD_AFTER)
            self.visits += not self.quick_returns
            self.visit_began = now
        elif now - self.last_seen > NEW_VISIT_AFTER / 2:
            self.quick_returns += 1
        self.last_seen, self.last_age = now, calendar.age

    @property
    def is_old_news(self) -> bool:
        """A fault that comes back is told again, unless it has begun to flap."""
        return self.quick_returns > (2 if self.amount else 0)

    def reweigh(self, finding: Finding) -> None:
        """Coming back on a schedule speaks for it, and coming back at any other time against."""
        if self.on_schedule and self.severity != "critical" and self.retention != "strict":
            finding.strength = min(finding.strength / 2, INFO + 0.1)
        elif self.visits > 1 and finding.amount is None:
            finding.strength = max(finding.strength, 1.2 * self.strength)
            finding.reason += f"; seen before in incident {self.incident}"

    @property
    def routine(self) -> bool:
        """Keeping a schedule is routine, and so is steady use for days. Mere repetition is not."""
        if self.retention == "strict":
            return False
        if self.severity == "info":
            return self.occasions >= 3 or self.visits_on_schedule > 0
        learning = self.age < WEEK  # when every job is seen for the first time
        lasted = self.last_seen - self.since
        steady = self.occasions >= STEADY_OCCASIONS and lasted >= min(2 * DAY, max(HOUR, self.age))
        scheduled = self.visits_on_schedule >= (1 if learning else 2)
        if self.amount:  # a job's volume is no excuse for the same at another time
            scheduled &= self.on_schedule
        if self.severity == "critical":
            return learning and (scheduled or (steady and lasted >= DAY) or self._is_founded)
        return scheduled or steady or self._is_founded

    @property
    def _is_founded(self) -> bool:
        return self.retention == "founding" and self.visits >= 3


class Quarantine(Struct):
    holds: dict[str, Hold] = {}  # by finding key, the least recently held first

    def hold(
        self, findings: Iterable[Finding], incident: str, severity: Severity, calendar: Calendar
    ) -> list[Finding]:
        """Returns those that were not held before."""
        now, age = calendar.now, calendar.age
        taken = []
        for finding in findings:
            hold = self.find(finding)
            if hold:
                hold.severity = max(hold.severity, severity, key=rank)
                if finding.amount and hold.incident == incident:
                    hold.amount = max(hold.amount or 0.0, finding.amount)
            elif finding.lasting:
                self.holds[finding.key] = Hold(
                    incident,
                    now,
                    age,
                    severity,
                    finding.strength,
                    finding.amount,
                    now,
                    now,
                    age,
                    finding.retention,
                )
                taken.append(finding)
        while len(self.holds) > MAX_HOLDS:
            del self.holds[next(iter(self.holds))]
        return taken

    def find(self, finding: Finding) -> Hold | None:
        hold = self.holds.get(finding.key)
        if hold and hold.amount and (finding.amount or 0.0) > OUTGROWN * hold.amount:
            return None
        return hold

    def expire(self, now: float) -> None:
        self.holds = {
            key: hold for key, hold in self.holds.items() if now - hold.last_seen < 5 * WEEK
        }
