"""All that a detector saves. To change a field's meaning, add a version and a migration."""

from msgspec import Struct, field

from monitor.activity.model import ActivityState
from monitor.detector.journal import Journal
from monitor.detector.order import LogOrder
from monitor.detector.routine import RoutineState
from monitor.detector.transactions import Transactions
from monitor.incidents.manager import IncidentState
from monitor.policies.overrides import Override
from monitor.profiles.store import ProfileStore


class DetectorState(Struct, gc=False):
    version: int = 2
    order: LogOrder = field(default_factory=LogOrder)
    changes: Transactions = field(default_factory=Transactions)
    profiles: ProfileStore = field(default_factory=ProfileStore)
    signals: dict[str, bytes] = {}  # by name
    activity: ActivityState = field(default_factory=ActivityState)
    incidents: IncidentState = field(default_factory=IncidentState)
    routine: RoutineState = field(default_factory=RoutineState)
    journal: Journal = field(default_factory=Journal)
    overrides: list[Override] = []
    # For each connection inside a transaction: the incident, key and time of each odd write.
    uncommitted: dict[str, tuple[tuple[str, str, float], ...]] = {}
    refitted_age: float = 0.0
    is_window_empty: bool = True
