"""A detector for a stream of plain numeric columns, in any units, with nothing to tune."""

from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from monitor.outliers.arrays import (
    MAX_VALUE,
    Floats,
    PackedArray,
    as_mass,
    as_points,
    check_count,
    check_decay,
    decode,
)
from monitor.outliers.maintained import MaintainedGrid
from monitor.outliers.reservoir import Reservoir, ReservoirState
from monitor.outliers.scaling import Scaling, quantile

STATE_VERSION = 2
# The sample sets the columns' scales and the limits; its first points fill the grid.
SAMPLE = 2048
GRID_SAMPLE = 256
WIDTH = 0.25
# In raw data, outliers come in crowds of several percent.
PEEL = 0.2
LIMIT_QUANTILE = 0.999
# However tight the data, a point within two cells of its neighbours is not past the edge.
MIN_SCORE_LIMIT = 2.0


class _StreamModel(NamedTuple):
    scaling: Scaling
    grid: MaintainedGrid
    # The sample's median score and its high one.
    score_limits: Floats
    # For each column, a high distance from the expected value.
    offset_limits: Floats


class _StreamDetectorState(msgspec.Struct, frozen=True):
    version: int
    n_features: int
    reservoir: ReservoirState
    model: list[PackedArray]
    grid: bytes = b""


class StreamDetector:
    """A `MaintainedGrid` for columns in any units.

    Cells cannot be placed until the columns' scales are known, and scales drift. So it keeps a
    fading sample of the stream, and each refit scales that and fills a new grid from it. Scores
    change only at a refit, and nothing depends on how the points were batched.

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
        self._model: _StreamModel | None = None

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
        scaling = Scaling.fit(sample, mass)

        grid = MaintainedGrid(self.n_features, width=WIDTH, peel=PEEL, standardise=False)
        points, weights = self._reservoir.sample(GRID_SAMPLE)
        grid.learn(scaling.apply(points), weights / weights.mean())
        peeled = grid.refit()

        scores, nearest = grid.score_and_nearest(scaling.apply(sample))
        offsets = np.abs(sample - scaling.invert(nearest))
        score_limits = quantile(scores, [0.5, LIMIT_QUANTILE], mass)
        offset_limits = np.maximum(quantile(offsets, LIMIT_QUANTILE, mass), WIDTH * scaling.spread)
        self._model = _StreamModel(scaling, grid, score_limits, offset_limits)
        return scaling.invert(peeled)

    def score(self, X: ArrayLike) -> Floats:
        """How strange each point is, as a multiple of the learned points' median score."""
        points = as_points(X, self.n_features)
        if self._model is None:
            return np.ones(len(points))
        scaling, grid, (median, _), _ = self._model
        relative: Floats = grid.score(scaling.apply(points)) / median
        return relative

    def excess(self, X: ArrayLike) -> Floats:
        """How far out each point is, where 1 is the edge of 99.9% of the learned points.

        It is the larger of two ratios to that quantile: the score's, and the worst single
        column's, so that a column with rare, large values cannot hide the others. Alert on this,
        with a margin: each ratio passes 1 for about one ordinary point in a thousand.
        """
        scores, offsets = self._over_limits(X)
        excess: Floats = np.maximum(scores, offsets.max(axis=1))
        return excess

    def blame(self, X: ArrayLike) -> Floats:
        """Each column's share in making each point odd. A row sums to 1, or is all zero."""
        squares = self._over_limits(X)[1] ** 2
        shares: Floats = squares / np.maximum(squares.sum(axis=1, keepdims=True), 1e-300)
        return shares

    def expected(self, X: ArrayLike) -> Floats:
        """What the ordinary points most like each point look like, in input units."""
        points = as_points(X, self.n_features)
        if self._model is None:
            return points.copy()
        scaling, grid, _, _ = self._model
        return scaling.invert(grid.nearest(scaling.apply(points)))

    def snapshot(self) -> bytes:
        """Save the frozen model and the sample, which holds up to 2,048 points as they came."""
        model, saved_grid = [], b""
        if self._model:
            scaling, grid, *limits = self._model
            model, saved_grid = (
                [PackedArray.of(array) for array in (*scaling, *limits)],
                grid.snapshot(),
            )
        state = _StreamDetectorState(
            STATE_VERSION, self.n_features, self._reservoir.state(), model, saved_grid
        )
        return msgspec.msgpack.encode(state)

    @classmethod
    def restore(cls, snapshot: bytes) -> Self:
        """Rebuild a detector that scores, and goes on learning, exactly as the saved one would."""
        state = decode(snapshot, _StreamDetectorState, STATE_VERSION)
        detector = cls(state.n_features)
        detector._reservoir = Reservoir(state.n_features, SAMPLE, state.reservoir)
        if state.grid:
            *scaling, scores, offsets = (array.unpack() for array in state.model)
            grid = MaintainedGrid.restore(state.grid)
            detector._model = _StreamModel(Scaling(*scaling), grid, scores, offsets)
        elif state.model:
            detector.refit()  # Version 1 fitted another kind of model to the same sample.
        return detector

    def _over_limits(self, X: ArrayLike) -> tuple[Floats, Floats]:
        """Each point's score, and its columns' distances from the expected, over their limits."""
        points = as_points(X, self.n_features)
        if self._model is None:
            return np.ones(len(points)), np.zeros_like(points)
        scaling, grid, (_, score_limit), offset_limits = self._model
        scores, nearest = grid.score_and_nearest(scaling.apply(points))
        offsets = np.abs(points - scaling.invert(nearest)) / offset_limits
        return scores / max(score_limit, MIN_SCORE_LIMIT), np.minimum(offsets, MAX_VALUE)
