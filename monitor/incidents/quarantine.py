"""What has alerted, so that it is not told again at once, nor learned too easily."""

from msgspec import Struct

from monitor.profiles.clock import DAY, HOUR, MINUTE, WEEK, Clock, on_schedule
from monitor.records.finding import Finding, Learned

MAX_HOLDS = 10_000
NEW_VISIT_AFTER = HOUR
SAME_NEWS_SECONDS = 1.5 * DAY
SAME_FAULT_SECONDS = 6 * HOUR
OUTGROWN = 10  # so many times the rows that were told of are news
ROUTINE_AFTER = 2 * DAY  # of steady use


class Hold(Struct, array_like=True, gc=False):
    learned: Learned
    is_critical: bool
    since: float  # ages
    steady_since: float
    last_seen: float
    visit_began: float  # a log time
    told_in: str | None = None  # the incident that was sent about it
    told_rows: int = 0
    pause: float = 0.0  # before the present visit
    on_schedule: int = 0  # visits in a row
    visits: int = 1
    returns: int = 0  # after a pause that made it news again


class Quarantine(Struct, gc=False):
    """Signals take a value that is held here for new, even though the account has had it."""

    holds: dict[str, Hold] = {}  # by finding key, the oldest first

    def __contains__(self, key: object) -> bool:
        hold = self.holds.get(str(key))
        return hold is not None and hold.learned != "at_once"

    def hold(self, finding: Finding, is_critical: bool, clock: Clock) -> None:
        if hold := self.holds.get(finding.key):
            hold.is_critical |= is_critical
            return
        learned, age = finding.learned, clock.age
        if is_critical and learned == "at_once" and finding.signal != "activity":
            learned = "when_routine"
        self.holds[finding.key] = Hold(learned, is_critical, age, age, age, clock.now)
        if len(self.holds) > MAX_HOLDS:
            del self.holds[next(iter(self.holds))]

    def note_told(self, finding: Finding, incident: str | None) -> None:
        """None takes it back: what was rolled back is still news when it is committed."""
        if hold := self.holds.get(finding.key):
            hold.told_in, hold.told_rows = incident, finding.event.rows or 0

    def told_in(self, finding: Finding) -> str | None:
        """The incident that has lately said the same, if any."""
        hold = self.holds.get(finding.key)
        limit = SAME_FAULT_SECONDS if finding.signal == "activity" else SAME_NEWS_SECONDS
        if hold is None or hold.pause > limit:
            return None
        is_outgrown = (finding.event.rows or 0) > OUTGROWN * max(hold.told_rows, OUTGROWN)
        return None if is_outgrown else hold.told_in

    def release_if_routine(self, finding: Finding, clock: Clock) -> bool:
        """Note that it has come again. A schedule is routine, and so are days of steady use."""
        hold, age = self.holds.get(finding.key), clock.age
        if hold is None:
            return False
        if (pause := age - hold.last_seen) > NEW_VISIT_AFTER:
            is_punctual = on_schedule(hold.visit_began, clock.now, 30 * MINUTE)
            hold.on_schedule = (hold.on_schedule + 1) * is_punctual
            hold.visit_began, hold.pause, hold.visits = clock.now, pause, hold.visits + 1
            if pause > SAME_NEWS_SECONDS:
                hold.steady_since, hold.returns = age, hold.returns + 1
        hold.last_seen = age
        if is_routine := _is_routine(hold):
            hold.learned = "at_once"
        return is_routine

    def forget(self, subject: str) -> None:
        self.holds = {k: it for k, it in self.holds.items() if not k.startswith(f"{subject}: ")}

    def expire(self, age: float) -> None:
        self.holds = {key: it for key, it in self.holds.items() if age - it.last_seen < 5 * WEEK}


def _is_routine(hold: Hold) -> bool:
    # In the first week every job is seen for the first time, however alarming it looks.
    is_first_week = hold.since < WEEK
    if hold.learned == "at_once" or (hold.learned == "when_accepted" and not is_first_week):
        return False
    if hold.is_critical and not is_first_week:
        return hold.on_schedule >= 2
    is_steady = hold.last_seen - hold.steady_since >= ROUTINE_AFTER
    is_steady |= is_first_week and hold.visits > 2 and hold.learned == "when_routine"
    return hold.on_schedule >= 1 or is_steady or (hold.returns >= 2 and not hold.is_critical)
