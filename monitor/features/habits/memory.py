"""Everything that one server's model has learned, and the limits that keep it small."""

from msgspec import Struct, field

from monitor.features.finding import Finding
from monitor.features.form import Form
from monitor.features.habits.account import Account, Habit
from monitor.features.habits.calendar import DAY, HOUR, WEEK, Calendar
from monitor.features.habits.gauges import Flow, minute_and_hour

MAX_ACCOUNTS = 2_000
MAX_HABITS = 15_000
MAX_VALUES = 200_000
FORGOTTEN_AFTER = 100 * DAY  # long enough to remember a quarterly job
# Nothing is judged before the model has seen this much.
WARM_UP_EVENTS = 200
WARM_UP_SECONDS = 20.0
FAST_MS = 5.0


class Memory(Struct, gc=False):
    calendar: Calendar = field(default_factory=Calendar)
    accounts: dict[str, Account] = {}
    everyone: Account = field(default_factory=lambda: Account("", 0.0, 0.0, 0.0))
    events: int = 0
    habit_count: int = 0
    lessons: int = 0  # since the last count of remembered values
    timed: float = 0.0  # statements examined that had a duration, the older ones fading
    fast: float = 0.0
    waiting: tuple[Flow, Flow] = field(default_factory=minute_and_hour)  # seconds lost to stalls
    stalls: tuple[Flow, Flow] = field(default_factory=minute_and_hour)

    @property
    def warm(self) -> bool:
        needed = WARM_UP_EVENTS if self.calendar.age < DAY else WARM_UP_EVENTS // 4
        return self.events >= needed and self.calendar.age >= WARM_UP_SECONDS

    @property
    def partial(self) -> bool:
        """Whether only slow statements are logged. A whole log is full of fast ones."""
        return self.fast < self.timed / 20.0 and self.timed >= 30.0

    @property
    def is_learning(self) -> bool:
        """Whether the week's jobs have yet to come round once."""
        return self.calendar.age < WEEK

    @property
    def ripeness(self) -> float:
        """Rises to 1 over the first days, in which most of what is new is merely periodic."""
        age = self.calendar.age
        return 0.6 + 0.4 * age / (2 * DAY) if age < 2 * DAY else 1.0

    def is_deploying(self, account: Account) -> bool:
        """Whether the account's hosts, or the schema, have changed in the last hours."""
        latest = max(account.rollout_at, self.everyone.rollout_at)
        return 0 <= self.calendar.now - latest < 3 * HOUR

    def habit(self, account: Account, form: Form) -> Habit:
        """A shape is given room only when it comes again, which most ad hoc ones never do."""
        habit = account.habits.get(form.key)
        if habit is None:
            habit = Habit(self.calendar.age)
            if form.trivial or account.knows("shape", form.key):
                habit.events = int(not form.trivial)
                self.keep(account, form, habit)
        return habit

    def keep(self, account: Account, form: Form, habit: Habit) -> None:
        self.habit_count += form.key not in account.habits
        account.habits[form.key] = habit

    def learn(self, account: Account, aspect: str, value: str) -> None:
        account.learn(aspect, value, self.calendar.age)
        self.everyone.learn(aspect, value, self.calendar.age)
        self.lessons += 1

    def note_duration(self, duration_ms: float) -> None:
        self.timed = 0.999 * self.timed + 1.0
        self.fast = 0.999 * self.fast + (duration_ms < FAST_MS)

    def is_settling_in(self, account: Account) -> bool:
        """Whether the account has only just been met, on a server that is itself new to us.

        Where it comes from is then taken as given, whatever it goes on to do.
        """
        return self.is_learning and account.occasions <= 3

    def unlearn(self, finding: Finding) -> None:
        """Take back what was learned from an incident before it was known to be one."""
        account = self.accounts.get(finding.subject)
        if account is None or not finding.lessons:
            return
        for holder in (account, self.everyone):
            for aspect, value in finding.lessons:
                if 0 < holder.occasions_of(aspect, value) <= 2:
                    del holder.known[aspect].values[value]
        account.distrust()

    def drain(self, account: Account, habit: Habit | None = None) -> None:
        """Empty the running sums that the account's activity feeds."""
        flows = [
            *account.pace,
            account.volume,
            *account.errors.values(),
            *self.waiting,
            *self.stalls,
        ]
        for flow in (*flows, *self.everyone.errors.values(), *(habit.pace if habit else ())):
            flow.level = 0.0
        if habit:
            habit.slow_run = 0.0

    @property
    def crowded(self) -> bool:
        return (
            len(self.accounts) > MAX_ACCOUNTS
            or self.habit_count > MAX_HABITS
            or self.lessons > MAX_VALUES // 4
        )

    def make_room(self) -> None:
        """Drop what is stale and, past a limit, what is least established."""
        stale = self.calendar.age - FORGOTTEN_AFTER
        accounts = [account for account in self.accounts.values() if account.last_active >= stale]
        if len(accounts) > MAX_ACCOUNTS:
            accounts = sorted(accounts, key=_standing, reverse=True)[: MAX_ACCOUNTS // 2]
        self.accounts = {account.name: account for account in accounts}

        if sum(len(account.habits) for account in accounts) > MAX_HABITS:
            habits = [(h.events, a, shape) for a in accounts for shape, h in a.habits.items()]
            habits.sort(key=lambda habit: habit[0], reverse=True)
            for _, account, shape in habits[MAX_HABITS * 3 // 4 :]:
                del account.habits[shape]
        self.habit_count = sum(len(account.habits) for account in accounts)

        repertoires = [r for account in (self.everyone, *accounts) for r in account.known.values()]
        excess = sum(len(repertoire.values) for repertoire in repertoires) / MAX_VALUES
        for repertoire in repertoires:
            if stale > 0:
                repertoire.expire(stale)
            if excess > 1:
                repertoire.shrink(max(16, int(len(repertoire.values) / excess / 2)))
        self.lessons = 0


def _standing(account: Account) -> tuple[int, int, float]:
    return min(account.occasions, 24), min(account.events, 100), account.last_active
