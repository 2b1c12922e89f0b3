"""txmon as it comes, against peers whose thresholds are chosen with the labels in hand."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter

import numpy as np

from benchmarks.detection import coded
from benchmarks.detection.sites import LabelledSite
from benchmarks.detection.trial import replay
from benchmarks.labels import Labels
from benchmarks.markdown import print_table
from benchmarks.peers.detectors import available_peers
from benchmarks.peers.random_cut_forest import Floats
from benchmarks.scoring import Score, score
from monitor.detector import Detector
from monitor.policies.settings import DetectionSettings
from monitor.records.alert import Alert
from monitor.records.event import Event

NOISE_ALLOWED = 1.0  # a day; or as much as txmon makes, if that is more
FLAG_COUNTS = np.unique(np.geomspace(1, 5000, 40).astype(int))


def compare(sites: Sequence[LabelledSite]) -> None:
    columns = [dict(_scores(site)) for site in sites]
    headings = [f"{site.name}: caught, noise a day" for site in sites]
    rows = ((*entry, *(_cell(column[entry]) for column in columns)) for entry in columns[0])
    print_table(("Input", "Detector", *headings), rows, text=2)


def _cell(result: Score) -> str:
    return f"{len(result.delays)} of {len(result.labels.incidents)}, {result.noise_a_day:.1f}"


def _scores(site: LabelledSite) -> Iterator[tuple[tuple[str, str], Score]]:
    labels, start = site.labels, site.labels.evaluate_from.timestamp()
    events = list(chain.from_iterable(site.batches()))
    learning = next(index for index, event in enumerate(events) if event.time >= start)

    ours = score(replay(Detector(labels.site, DetectionSettings()), [events]), labels)
    yield ("events", "**txmon**, default settings"), ours
    allowed = max(NOISE_ALLOWED, ours.noise_a_day)

    rows = coded.encode(events)
    for peer in available_peers():
        attempts = _strangest(events[learning:], coded.strangeness(peer, rows, learning))
        yield ("coded fields", peer.name), _best(attempts, labels, allowed)

    for name, rule in coded.RULES.items():
        flagged = (event for event in coded.first_seen(events, rule) if event.time >= start)
        yield ("fields", name), score(coded.grouped(flagged), labels)


def _strangest(events: list[Event], scores: Floats) -> Iterator[list[Alert]]:
    order = np.argsort(-scores, kind="stable")
    for count in FLAG_COUNTS:
        yield coded.grouped(sorted((events[i] for i in order[:count]), key=attrgetter("time")))


def _best(attempts: Iterable[list[Alert]], labels: Labels, allowed: float) -> Score:
    """The attempt that catches most within the noise allowed, or failing that the quietest."""

    def merit(result: Score) -> tuple[int, float]:
        is_quiet = result.noise_a_day <= allowed
        return len(result.delays) if is_quiet else -1, -result.noise_a_day

    return max((score(alerts, labels) for alerts in attempts), key=merit)
