"""The parts of a format 1 model that still mean something, as release 0.2.0 saved them."""

from msgspec import Raw, Struct

from monitor.detector.transactions import Transactions
from monitor.policies.overrides import Override
from monitor.profiles.values import Seen
from monitor.records.alert import Alert, Severity, Status
from monitor.records.event import Event
from monitor.records.summary import Period


class OldPeak(Struct, array_like=True):
    period: int
    rising: float
    rising_at: float
    past: Raw
    highest: float
    highest_at: float
    repeated: float


class OldFlow(Struct, array_like=True):
    span: float
    level: float
    at: float
    peak: OldPeak


class OldHabit(Struct, array_like=True):
    born: float
    events: int
    credit: int
    granted: int
    slow: float
    large: float
    trusted_until: float
    duration: tuple[int, float, float]  # samples, and the mean and spread of the logarithm
    longest: OldPeak
    rows: OldPeak
    pace: tuple[OldFlow, OldFlow]  # a minute and an hour


class OldValues(Struct, array_like=True):
    born: float
    values: dict[str, Seen]


class OldAccount(Struct):
    name: str
    born: float
    first_time: float
    occasions: int
    last_active: float
    longest_absence: float
    known: dict[str, OldValues]
    habits: dict[str, OldHabit]
    statements: int
    one_offs: int
    hours: list[int]
    lulls: list[float]
    pace: tuple[OldFlow, OldFlow]
    peaks: dict[str, OldPeak]
    errors: dict[str, OldFlow]


class OldCalendar(Struct):
    age: float
    opened: float


class OldMemory(Struct):
    calendar: OldCalendar
    accounts: dict[str, OldAccount]
    everyone: OldAccount
    events: int
    timed: float
    fast: float


class OldFinding(Struct, array_like=True):
    aspect: str
    subject: str
    matter: str
    strength: float
    headline: str
    reason: str
    evidence: Raw
    amount: float | None
    causes: Raw
    lessons: Raw
    retention: str
    deed: str | None


class OldCase(Struct):
    id: str
    started: float
    lead: Event
    causes: list[str]
    entries: dict[str, tuple[OldFinding, float, float]]
    last: float
    count: int
    users: list[str]
    tables: list[str]
    score: float
    severity: Severity | None
    told: Severity | None
    last_told: float
    deeds_told: list[str]
    sent: bool
    status: Status
    tell_at: float
    closes_at: float
    suppressed: str | None
    silenced: bool


class OldHold(Struct, array_like=True):
    incident: str
    since: float
    age: float
    severity: Severity
    strength: float
    amount: float | None
    visit_began: float
    last_seen: float
    last_age: float
    retention: str


class OldBudget(Struct):
    day: int
    notes: list[Alert]
    folded: list[Alert]
    folded_count: int
    digest: Alert | None


class OldFiles(Struct):
    cases: dict[str, OldCase]
    by_cause: dict[str, str]
    quarantine: dict[str, dict[str, OldHold]]
    budget: OldBudget
    suppressed: dict[str, int]


class OldJournal(Struct):
    timeline: list[Period]
    score_counts: list[int]
    score_sum: float
    refits: int
    refitted_at: float | None
    first_time: float | None


class OldClock(Struct):
    present: float | None
    doubted: Event | None
    wrong_times: int


class OldAttempts(Struct, array_like=True):
    failures: OldFlow


class OldState(Struct):
    clock: OldClock
    transactions: Transactions
    memory: OldMemory
    logins: dict[str, dict[str, OldAttempts]]
    files: OldFiles
    journal: OldJournal
    orders: list[Override]
    last_time: float | None = None
    numbers: dict[str, tuple[int, bytes]] = {}
