"""All that is known of one server's accounts, and the limits that keep it small."""

from msgspec import Struct, field

from monitor.profiles.account import AccountProfile
from monitor.profiles.admission import Admission
from monitor.profiles.clock import DAY, Clock
from monitor.profiles.peers import group_peers

MAX_ACCOUNTS = 2_000
MAX_VALUES = 200_000
FORGOTTEN_AFTER = 100 * DAY  # long enough to remember a quarterly job
# Nothing is judged before this much has been seen.
WARM_UP_EVENTS = 200
WARM_UP_SECONDS = 20.0
MATURE_AFTER = 3 * DAY


def _group(name: str) -> AccountProfile:
    return AccountProfile(name, 0.0, 0.0)


class ProfileStore(Struct, gc=False):
    clock: Clock = field(default_factory=Clock)
    accounts: dict[str, AccountProfile] = {}
    everyone: AccountProfile = field(default_factory=lambda: _group("everyone"))
    people: AccountProfile = field(default_factory=lambda: _group("people"))
    events: int = 0
    learned: int = 0  # values learned since the limits were last applied
    slow_log_only: bool = False  # the log leaves out fast statements
    admission: Admission = field(default_factory=Admission)

    @property
    def is_warm(self) -> bool:
        needed = WARM_UP_EVENTS if self.clock.age < DAY else WARM_UP_EVENTS // 4
        return self.events >= needed and self.clock.age >= WARM_UP_SECONDS

    @property
    def maturity(self) -> float:
        """Rises to 1 over the first days, in which most of what is new is merely periodic."""
        return min(1.0, 0.6 + 0.4 * self.clock.age / MATURE_AFTER)

    @property
    def is_crowded(self) -> bool:
        return len(self.accounts) > MAX_ACCOUNTS or self.learned > MAX_VALUES // 4

    def learn(self, account: AccountProfile, kind: str, value: str) -> None:
        """For the account, for the server as a whole, and for its people."""
        account.learn(kind, value, self.clock)
        self.everyone.learn(kind, value, self.clock)
        if account.is_person:
            self.people.learn(kind, value, self.clock)
        self.learned += 1

    def note_visit(self, account: AccountProfile) -> None:
        account.note_visit(self.clock)
        self.everyone.note_visit(self.clock)
        if account.is_person:
            self.people.note_visit(self.clock)

    def peers_of(self, account: AccountProfile) -> list[AccountProfile]:
        return [self.accounts[name] for name in account.peers if name in self.accounts]

    def regroup(self) -> None:
        group_peers(self.accounts.values())

    def apply_limits(self) -> None:
        """Drop what is stale and, past a limit, what is least established."""
        stale = self.clock.age - FORGOTTEN_AFTER
        accounts = [account for account in self.accounts.values() if account.last_visit >= stale]
        if len(accounts) > MAX_ACCOUNTS:
            accounts = sorted(accounts, key=_standing)[-MAX_ACCOUNTS // 2 :]
        self.accounts = {account.name: account for account in accounts}

        holders = (self.everyone, self.people, *accounts)
        tables = [counts for holder in holders for counts in holder.known.values()]
        excess = sum(len(counts.values) for counts in tables) / MAX_VALUES
        for counts in tables:
            if stale > 0:
                counts.expire(stale)
            if excess > 1:
                counts.shrink(max(16, int(len(counts.values) / excess / 2)))
        self.learned, self.admission.waiting = 0, {}


def _standing(account: AccountProfile) -> tuple[int, int, float]:
    return min(account.visits, 24), min(account.statements, 100), account.last_visit
