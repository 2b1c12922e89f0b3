"""A peer in the place of grid-LOF, with txmon's features before it and its grouping after."""

from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.detection.trial import NO_BUDGET, replay
from benchmarks.peers.detectors import Peer, Score
from benchmarks.peers.random_cut_forest import Floats
from monitor.detector import Detector
from monitor.features.finding import CRITICAL, WARNING, Vector
from monitor.features.scorer import ROUTINE, GridScorer
from monitor.records.alert import Alert
from monitor.records.event import Event

LARGEST_SURPRISE = 8.0
JITTER = 0.05  # LOF divides by zero among identical rows
# Thresholds to try, as the share of txmon's own distinct surprises that would pass.
SHARES = (0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85)


class _Recorder(GridScorer):
    def __init__(self) -> None:
        super().__init__()
        self.learned: list[Vector] = []
        self.scored: set[Vector] = set()

    def learn(self, vectors: Sequence[Vector], routine: int) -> None:
        self.learned += vectors
        super().learn(vectors, routine)

    def score(self, vector: Vector) -> float:
        self.scored.add(vector)
        return super().score(vector)


class _PeerScorer(GridScorer):
    """A warning from the peer's threshold up. Nothing is critical, as that is never suppressed."""

    def __init__(self, score: Score, known: dict[Vector, float], threshold: float) -> None:
        super().__init__(hod=False)
        self._score, self._known, self._threshold = score, known, threshold

    def score(self, vector: Vector) -> float:
        if vector not in self._known:
            self._known[vector] = self._score(_scaled([vector]))[0]
        return (WARNING + CRITICAL) / 2 if self._known[vector] >= self._threshold else 0.0


class Handover:
    """txmon as it stands when learning ends, ready for each peer to take over."""

    def __init__(self, learning: list[Event], evaluated: list[Event]) -> None:
        recorder = _Recorder()
        detector = Detector("peer", NO_BUDGET, scorer=recorder)
        detector.observe(learning)
        self._state, self._evaluated = detector.snapshot(), evaluated
        self._baseline = _baseline(recorder.learned)
        recorder.scored.clear()
        detector.observe(evaluated)
        self._surprises = sorted(recorder.scored)

    def attempts(self, peer: Peer) -> Iterator[list[Alert]]:
        """The peer's alerts at each threshold."""
        with peer.fitted(self._baseline) as score:
            scores = score(_scaled(self._surprises))
            known = dict(zip(self._surprises, scores.tolist(), strict=True))
            for threshold in np.unique(np.quantile(scores, 1 - np.array(SHARES))):
                scorer = _PeerScorer(score, known, threshold)
                yield replay(Detector("peer", NO_BUDGET, self._state, scorer), [self._evaluated])


def _baseline(surprises: list[Vector]) -> Floats:
    """The harmless surprises of the learning days, among as many routine rows."""
    random = np.random.default_rng(0)
    rows = np.array(surprises + [ROUTINE] * max(len(surprises), 256))
    return _scaled(np.abs(random.permutation(rows) + random.normal(0, JITTER, rows.shape)))


def _scaled(vectors: Sequence[Vector] | Floats) -> Floats:
    return np.minimum(np.array(vectors) / LARGEST_SURPRISE, 1)
