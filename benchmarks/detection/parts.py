"""What grid-LOF, HOD and PLOF each add: txmon with one of them switched off."""

import time
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta

from benchmarks.detection import report
from benchmarks.detection.sites import LabelledSite
from benchmarks.markdown import print_table
from benchmarks.scoring import score
from monitor.detector import Detector
from monitor.features.finding import Vector, magnitude
from monitor.features.scorer import GridScorer
from monitor.policies.settings import DetectionSettings
from monitor.records.alert import Alert

LATE = timedelta(hours=6)  # an alert that opens this long after its first event is hindsight


class TimedScorer(GridScorer):
    seconds = 0.0

    def refit(self, decay: float, suspects: Sequence[Vector]) -> list[bool]:
        began = time.process_time()
        peeled = super().refit(decay, suspects)
        self.seconds += time.process_time() - began
        return peeled


class LengthScorer(TimedScorer):
    """Scores by the length of the surprise vector alone. The grid is kept only for HOD."""

    def score(self, vector: Vector) -> float:
        return magnitude(vector)


VARIANTS: dict[str, Callable[[], TimedScorer]] = {
    "all three": TimedScorer,
    "no grid-LOF": LengthScorer,
    "no HOD": lambda: TimedScorer(hod=False),
    "no PLOF": lambda: TimedScorer(plof=False),
    "none": lambda: LengthScorer(hod=False, plof=False),
}


def compare(sites: Sequence[LabelledSite]) -> None:
    headings = ("Site", "Parts", *report.HEADINGS, "Late findings", "Refits, CPU ms")
    print_table(headings, (row for site in sites for row in _rows(site)), text=2)


def _rows(site: LabelledSite) -> Iterator[tuple[object, ...]]:
    scorers = {name: make() for name, make in VARIANTS.items()}
    detectors = {
        name: Detector(site.labels.site, DetectionSettings(), scorer=scorer)
        for name, scorer in scorers.items()
    }
    alerts: dict[str, list[Alert]] = {name: [] for name in VARIANTS}
    for events in site.batches():
        for name, detector in detectors.items():
            alerts[name] += detector.observe(events)
    for name, detector in detectors.items():
        told = alerts[name] + detector.finish()
        late = sum(alert.status == "open" and alert.time - alert.started > LATE for alert in told)
        cells = report.cells(score(told, site.labels))
        yield site.name, name, *cells, late, f"{scorers[name].seconds * 1000:.0f}"
