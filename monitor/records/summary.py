"""What a detector shows of itself. These are copies, safe to hand to another thread."""

from msgspec import Struct

SCORE_BOUNDS = (0.5, 1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0)


class Aspect(Struct, frozen=True):
    """One thing that is judged once there is evidence for it."""

    name: str  # from a fixed handful, so it can be a metric label
    progress: float  # 1 when it is judged
    needs: str  # in words, what is still missing; empty when nothing is


class Progress(Struct, frozen=True):
    """A detector's counters. Cheap enough to take every second."""

    server: str
    events: int
    first_time: float | None
    last_time: float | None
    aspects: tuple[Aspect, ...]
    accounts: int
    cells: int
    refits: int
    refitted_at: float | None  # event time
    score_counts: tuple[int, ...]  # events in each bucket of SCORE_BOUNDS, then those above
    score_sum: float
    open_incidents: dict[str, int]  # by severity
    suppressed: dict[str, int]  # incidents, by reason
    wrong_times: int  # events whose timestamp was too far from their neighbours' to believe
    partial: bool  # the log holds only slow statements


class AccountSummary(Struct, frozen=True):
    """What one account usually does. Each mapping gives a value's weight, heaviest first."""

    account: str
    events: int
    first_time: float
    last_time: float
    exploratory: bool  # often does new things, as people do and applications do not
    hours: tuple[float, ...]  # statements in each UTC hour of the day
    networks: dict[str, float]
    applications: dict[str, float]
    tables: dict[str, float]
    shapes: dict[str, float]
    totals: dict[str, int] = {}  # how many values each of those mappings was cut from, by its name
    peers: tuple[str, ...] = ()  # accounts that do like work


class Period(Struct, frozen=True):
    """One step of the timeline."""

    start: float
    seconds: float
    events: int
    top_score: float


class TopAnomaly(Struct, frozen=True):
    """One of the most unusual events, whether or not it raised an alert."""

    time: float
    account: str
    score: float
    reason: str
    shape: str | None = None


class ModelSummary(Struct, frozen=True):
    """Everything that the status page and the scan summary show of one server."""

    progress: Progress
    accounts: tuple[AccountSummary, ...]
    timeline: tuple[Period, ...]
    anomalies: tuple[TopAnomaly, ...] = ()
