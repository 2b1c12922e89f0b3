"""A detector for a stream of plain numeric columns, in any units, with nothing to tune."""

from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from monitor.outliers.arrays import (
    Floats,
    Packed,
    as_mass,
    as_points,
    check_count,
    check_decay,
    decode,
)
from monitor.outliers.baseline import Baseline, BaselineSettings
from monitor.outliers.cells import centroids, group, row_keys
from monitor.outliers.landmarks import Landmarks
from monitor.outliers.reservoir import Reservoir, ReservoirState

STATE_VERSION = 1
# The sample sets the columns' scales and the high quantiles; its first points fill the cells.
SAMPLE = 2048
CELL_SAMPLE = 128
WIDTH = 0.5
HIGH = 0.999
# Wide neighbourhoods and deep peeling: in raw data, outliers come in crowds of several percent.
RECIPE = BaselineSettings(
    floor=WIDTH / 2, neighbourhood=0.1, min_neighbours=5, peel=0.2, rounds=3, plof=True
)
# Standardised values stop here, so that their squares stay finite.
FARTHEST = 1e100


class _Model(NamedTuple):
    middle: Floats
    scale: Floats
    landmarks: Landmarks
    # Of the sample: the median score, the high score, and each column's high offset.
    usual: Floats


class _State(msgspec.Struct, frozen=True):
    version: int
    n_features: int
    reservoir: ReservoirState
    model: list[Packed]


class StreamDetector:
    """Mass-weighted grid-LOF over a fading sample of the stream, cleaned by HOD at each refit.

    Scores change only at a refit, and nothing depends on how the points were batched. Memory and
    the cost of a refit are fixed. Its neighbourhoods are wide, so it finds points that lie away
    from the bulk of the data; for small gaps inside the bulk, use `LOF`.

    >>> detector = StreamDetector(2)
    >>> detector.learn(np.random.default_rng(0).normal([50, 0.2], [10, 0.01], (5000, 2)))
    >>> _ = detector.refit()
    >>> detector.excess([[55, 0.2], [55, 0.4]]) > 1
    array([False,  True])
    >>> detector.blame([55, 0.4]).round(1)
    array([[0., 1.]])
    """

    def __init__(self, n_features: int) -> None:
        check_count("n_features", n_features)
        self.n_features = int(n_features)
        self._reservoir = Reservoir(n_features, SAMPLE)
        self._model: _Model | None = None

    def learn(self, X: ArrayLike, mass: ArrayLike | None = None) -> None:
        """Offer points, of mass 1 by default, to the sample. They count from the next refit."""
        points = as_points(X, self.n_features)
        self._reservoir.add(points, as_mass(mass, len(points)))

    def refit(self, decay: float = 1.0) -> Floats:
        """Multiply all mass by `decay` and freeze a new model.

        Returns the centroids of the cells peeled out of its baseline, most outlying first.
        """
        check_decay(decay)
        self._reservoir.age(decay)
        sample, mass = self._reservoir.sample(SAMPLE)
        if not len(sample):
            self._model = None
            return sample
        middle = _quantile(sample, 0.5, mass)
        scale = _spread(sample, mass, middle)

        points, weights = self._reservoir.sample(CELL_SAMPLE)
        points = _standardise(points, middle, scale)
        cell, count = group(row_keys(np.rint(points / WIDTH)))
        centres, cell_mass = centroids(points, weights / weights.mean(), cell, count)
        baseline = Baseline(centres, cell_mass, RECIPE)
        landmarks = Landmarks.of(baseline, centres, RECIPE.floor)

        scores, offsets = landmarks.measure(_standardise(sample, middle, scale))
        high_offsets = np.maximum(_quantile(np.abs(offsets), HIGH, mass), WIDTH)
        usual = np.concatenate([_quantile(scores, [0.5, HIGH], mass), high_offsets])
        self._model = _Model(middle, scale, landmarks, usual)
        return centres[baseline.peeled] * scale + middle

    def score(self, X: ArrayLike) -> Floats:
        """How strange each point is, as a multiple of the learned points' median score."""
        scores, _, usual = self._measure(X)
        relative: Floats = scores / usual[0]
        return relative

    def excess(self, X: ArrayLike) -> Floats:
        """How far out each point is, where 1 is the edge of 99.9% of the learned points.

        It is the larger of two ratios to that quantile: the score's, and the worst single
        column's, so that a column with rare, large values cannot drown the others. Alert on this,
        with a margin: each ratio passes 1 for about one ordinary point in a thousand.
        """
        scores, offsets, usual = self._measure(X)
        excess: Floats = np.maximum(scores / usual[1], (np.abs(offsets) / usual[2:]).max(axis=1))
        return excess

    def blame(self, X: ArrayLike) -> Floats:
        """Each column's share in making each point odd. A row sums to 1, or is all zero."""
        _, offsets, usual = self._measure(X)
        squares = (offsets / usual[2:]) ** 2
        shares: Floats = squares / np.maximum(squares.sum(axis=1, keepdims=True), 1e-300)
        return shares

    def expected(self, X: ArrayLike) -> Floats:
        """What the ordinary points most like each point look like, in input units."""
        points = as_points(X, self.n_features)
        if self._model is None:
            return points.copy()
        return points - self._measure(points)[1] * self._model.scale

    def snapshot(self) -> bytes:
        """Save the frozen model and the sample, which holds up to 2,048 points as they came."""
        arrays = []
        if self._model:
            middle, scale, landmarks, usual = self._model
            arrays = [middle, scale, landmarks.centres, landmarks.variance, usual]
        model = [Packed.of(array) for array in arrays]
        state = _State(STATE_VERSION, self.n_features, self._reservoir.state(), model)
        return msgspec.msgpack.encode(state)

    @classmethod
    def restore(cls, snapshot: bytes) -> Self:
        """Rebuild a detector that scores, and goes on learning, exactly as the saved one would."""
        state = decode(snapshot, _State, STATE_VERSION)
        detector = cls(state.n_features)
        detector._reservoir = Reservoir(state.n_features, SAMPLE, state.reservoir)
        if state.model:
            middle, scale, centres, variance, usual = (array.unpack() for array in state.model)
            detector._model = _Model(middle, scale, Landmarks(centres, variance), usual)
        return detector

    def _measure(self, X: ArrayLike) -> tuple[Floats, Floats, Floats]:
        points = as_points(X, self.n_features)
        if self._model is None:
            return np.ones(len(points)), np.zeros_like(points), np.ones(2 + self.n_features)
        middle, scale, landmarks, usual = self._model
        return *landmarks.measure(_standardise(points, middle, scale)), usual


def _quantile(values: Floats, share: float | list[float], mass: Floats) -> Floats:
    quantile: Floats = np.quantile(values, share, axis=0, weights=mass, method="inverted_cdf")
    return quantile


def _spread(sample: Floats, mass: Floats, middle: Floats) -> Floats:
    """Each column's mean distance from its median.

    Outliers inflate it far less than a standard deviation, and unlike a median deviation it is
    not 0 for a column that is mostly one value. A constant column is judged by its own size.
    """
    spread = np.average(np.abs(sample - middle), axis=0, weights=mass)
    by_size = np.where(middle == 0, 1.0, np.abs(middle) / 10)
    return np.maximum(np.where(spread > 1e-14 * np.abs(middle), spread, by_size), 1 / FARTHEST)


def _standardise(points: Floats, middle: Floats, scale: Floats) -> Floats:
    return ((points - middle) / scale).clip(-FARTHEST, FARTHEST)
