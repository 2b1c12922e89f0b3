"""The windows of one account, or of the server, and what is usual in them."""

from math import inf

from msgspec import Struct, field

from monitor.activity.columns import COLUMNS
from monitor.profiles.clock import DAY, HOUR, MINUTE, WEEK, Clock, hour_of
from monitor.profiles.peak import Peak
from monitor.records.event import Event

WINDOW = 10 * MINUTE
MAX_RUN = 2 * HOUR
MIN_JOB_RUNS = 3
FIRST_RECORD = 50  # statements
MAX_PEAKS = 5_000
MAX_KEYS = 5_000

# The actors that are no accounts. Their names are ones that no role would have.
SERVER, LOGINS = "\nserver", "\nlogins"

Key = tuple[str, str]  # a column, and the shape, client or the like within it
STATEMENTS: Key = ("statements", "")
NEW_SHAPES: Key = ("new_shapes", "")


class ShapeStats(Struct, array_like=True, gc=False):
    """One account's use of one shape."""

    born: float  # an age
    runs: int = 0
    first_in_window: float = 0.0  # the age of its first run in the open window
    samples: int = 0  # of its duration
    log_ms: float = 0.0  # the mean logarithm of its duration
    slow_ms: float = 0.0  # a run that takes longer is slow
    slow_runs: float = 0.0  # about how many in a row have been
    slow_since: float = 0.0
    slow_log_ms: float = 0.0
    previous: str | None = None  # the shape that comes before it on a connection
    in_order: int = 0  # how often that has held
    out_of_order: int = 0


class ActorWindow(Struct, gc=False):
    """Up to ten minutes of activity. The longer scales are sums of these."""

    check_at: int  # the count of statements at which to score it again while it fills
    statements: int = 0
    rows_read: int = 0
    rows_written: int = 0
    repeats: dict[str, int] = {}  # by shape
    latest: dict[str, Event] = {}  # by shape
    sums: dict[Key, float] = {}
    maxima: dict[Key, float] = {}
    examples: dict[Key, Event] = {}
    growths: int = 0  # how often an amount has grown enough to be worth a look
    checked: dict[Key, float] = {}  # each amount when the window was last scored for it

    def amounts(self) -> dict[Key, float]:
        amounts: dict[Key, float] = {("repeats", shape): n for shape, n in self.repeats.items()}
        if self.statements:
            amounts[STATEMENTS] = amounts["job_work", ""] = self.statements
        if self.rows_read:
            amounts["rows_read", ""] = self.rows_read
        if self.rows_written:
            amounts["rows_written", ""] = self.rows_written
        amounts.update(self.sums)
        return amounts

    def example(self, key: Key) -> Event:
        if event := self.examples.get(key) or self.latest.get(key[1]):
            return event
        largest = (
            key[0].replace("rows_read", "largest_read").replace("rows_written", "largest_write")
        )
        if sizes := {it: rows for it, rows in self.maxima.items() if it[0] == largest}:
            return self.examples[max(sizes, key=sizes.__getitem__)]
        return self.latest[max(self.repeats, key=self.repeats.__getitem__)]


class Scale(Struct, gc=False):
    """One length of window."""

    seconds: float  # 0 for a run, which lasts until its account pauses
    start: float = 0.0  # the age at which the present one began
    totals: dict[Key, float] = {}  # of its closed ten-minute windows
    peaks: dict[Key, Peak] = {}
    highs: dict[str, float] = {}  # the highest usual amount of any key, by column
    closed: int = 0

    def add(self, amounts: dict[Key, float]) -> None:
        totals = self.totals
        if len(totals) < MAX_KEYS:
            for key, amount in amounts.items():
                totals[key] = totals.get(key, 0) + amount

    def usual(self, key: Key, clock: Clock) -> float:
        peak = self.peaks.get(key)
        if peak is None:
            return 0.0
        return peak.usual_at(clock.origin + self.start) if clock.trusts_hours else peak.most

    def close(self, totals: dict[Key, float], clock: Clock, is_young: bool) -> None:
        peaks, start = self.peaks, clock.origin + self.start
        for key, total in totals.items():
            peak = peaks.get(key)
            if peak is None:
                if (key[1] and total < COLUMNS[key[0]].floor / 2) or len(peaks) >= MAX_PEAKS:
                    continue
                peak = peaks[key] = Peak(typical=total)
            peak.typical += (total - peak.typical) / 16
            if total > peak.today:
                peak.note(total, start, is_young)
                if peak.usual > self.highs.get(key[0], 0.0):
                    self.highs[key[0]] = peak.usual
        self.totals = {}
        self.closed += 1

    def end_day(self, is_young: bool) -> None:
        self.highs = {}
        for key, peak in list(self.peaks.items()):
            peak.end_day(is_young)
            self.highs[key[0]] = max(self.highs.get(key[0], 0.0), peak.usual)
            if key[1] and peak.highest < COLUMNS[key[0]].floor / 4:
                del self.peaks[key]


class Actor(Struct, gc=False):
    name: str
    born: float  # an age
    learning_until: float = 0.0  # an age before which what format 1 did not measure is only learned
    window: ActorWindow | None = None
    short: Scale = field(default_factory=lambda: Scale(WINDOW))
    hour: Scale = field(default_factory=lambda: Scale(HOUR))
    day: Scale = field(default_factory=lambda: Scale(DAY))
    run: Scale = field(default_factory=lambda: Scale(0.0))
    shapes: dict[str, ShapeStats] = {}
    by_hour: list[int] = field(default_factory=lambda: [0] * 24)  # statements, in UTC
    last_active: float | None = None  # an age; None when a pause would mean nothing
    alerted: dict[Key, float] = {}  # today, and the age at which each last did
    streaks: dict[str, int] = {}  # about how many windows in a row a shape has been above its usual
    is_absent: bool = False  # its present pause has been reported
    gaps: list[float] = field(default_factory=lambda: [0.0] * 24)  # the longest, by UTC hour
    daily_gaps: list[float] = field(default_factory=lambda: [0.0])  # the longest of each day
    in_run: bool = False
    last_long_run: float = -inf  # an age
    run_sizes: list[float] = []  # of its latest runs
    run_minute: float = 0.0  # past the hour, at which its runs begin
    punctual_runs: int = 0  # a run at that minute adds one, and any other takes one away
    run_shapes: list[str] | None = None  # those that every run has had

    @property
    def scales(self) -> tuple[Scale, ...]:
        return self.short, self.hour, self.day, self.run

    @property
    def has_first_record(self) -> bool:
        """Whether it has run enough statements for the size of another to be judged."""
        return bool(self.short.closed or (self.window and self.window.statements >= FIRST_RECORD))

    def is_job(self, age: float) -> bool:
        """Whether it works in short runs, and not for hours on end."""
        return len(self.run_sizes) >= MIN_JOB_RUNS and age - self.last_long_run > WEEK

    def keeps_schedule(self, age: float) -> bool:
        """Whether it is a job whose runs are much alike, and begin at one minute of the hour."""
        sizes = self.run_sizes
        is_punctual = self.punctual_runs >= max(MIN_JOB_RUNS, len(sizes) / 2)
        return is_punctual and self.is_job(age) and max(sizes) <= 4 * min(sizes)

    def statements_by_hour(self, clock: Clock) -> list[int]:
        counts = list(self.by_hour)
        counts[hour_of(clock.now)] += self.window.statements if self.window else 0
        return counts
