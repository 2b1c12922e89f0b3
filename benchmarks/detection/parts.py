"""What the activity model, grid-LOF, HOD and PLOF each add: txmon with one of them left out."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from operator import attrgetter

from msgspec.structs import replace

from benchmarks.detection.grids import NoModel, VectorLength
from benchmarks.detection.sites import LabelledSite
from benchmarks.detection.trial import replay
from benchmarks.labels import Labels
from benchmarks.markdown import print_table
from benchmarks.scoring import GRACE, score
from monitor.activity.grid import ActivityGrid, GridState
from monitor.detector import Detector
from monitor.policies.settings import DetectionSettings
from monitor.profiles.clock import DAY, HOUR
from monitor.records.event import Event

GAINS = (0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.35)  # tried for the vector's length
# A copy of an incident lands this much earlier: in week one, and at another time of day.
PLANTED_EARLIER = 7 * DAY + 3 * HOUR

Log = tuple[Labels, list[Event]]


def compare(sites: Sequence[LabelledSite]) -> None:
    logs = [(site.labels, list(chain.from_iterable(site.batches()))) for site in sites]
    print_table(("Week one", "Scorer", "Caught", "Noise alerts"), _rows(logs), text=2)


def _rows(logs: list[Log]) -> Iterator[tuple[object, ...]]:
    no_hod = partial(ActivityGrid, hod=False)
    yield "ordinary", "txmon", *_outcome(logs, ActivityGrid)
    yield "ordinary", "no activity model", *_outcome(logs, NoModel)
    for gain in GAINS:
        length = partial(VectorLength, gain=gain)
        yield "ordinary", f"vector length times {gain}", *_outcome(logs, length)
    yield "ordinary", "no HOD", *_outcome(logs, no_hod)
    yield "ordinary", "no PLOF", *_outcome(logs, partial(ActivityGrid, plof=False))
    planted = [(labels, _planted(labels, events)) for labels, events in logs]
    yield "with incidents", "txmon", *_outcome(planted, ActivityGrid)
    yield "with incidents", "no HOD", *_outcome(planted, no_hod)


def _outcome(logs: list[Log], grid: Callable[[GridState], ActivityGrid]) -> tuple[str, int]:
    scores = [
        score(replay(Detector(labels.site, DetectionSettings(), grid=grid), [events]), labels)
        for labels, events in logs
    ]
    caught, total = sum(len(it.delays) for it in scores), sum(len(it.incidents) for it, _ in logs)
    return f"{caught} of {total}", sum(len(it.noise) for it in scores)


def _planted(labels: Labels, events: list[Event]) -> list[Event]:
    """In week one, the accounts of each incident do what they will do in its first window."""
    kept, copies = events, []
    for incident in labels.incidents:
        start, end = (moment.timestamp() for moment in incident.windows[0])
        if start - PLANTED_EARLIER < labels.log_from.timestamp() + GRACE.total_seconds():
            continue

        def is_within(event: Event, shift: float = 0.0) -> bool:
            return start <= event.time + shift <= end and event.user in incident.users  # noqa: B023

        copies += [replace(it, time=it.time - PLANTED_EARLIER) for it in events if is_within(it)]
        kept = [it for it in kept if not is_within(it, PLANTED_EARLIER)]
    return sorted(kept + copies, key=attrgetter("time"))
