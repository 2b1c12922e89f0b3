"""Grid-LOF (Lee and Cho, 2016)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from monitor.outliers.arrays import Floats, as_points, check_count, check_fitted
from monitor.outliers.cells import Keys, centroids, row_keys
from monitor.outliers.lof import LOF

# Rows are placed in their cells this many at a time, which keeps the work in the CPU's cache.
BLOCK_ROWS = 4096


class GridLOF:
    """LOF over the centroids of a grid's occupied cells; each row takes its cell's score.

    It is quick when rows are many and columns few. As in the paper, a cell counts as one point
    however many rows it holds, and one extreme value can squeeze all the others into a single
    interval. `MaintainedGrid` has neither weakness.

    Args:
        n_neighbors: How many cells make a neighbourhood.
        intervals: How many equal parts each column's range is cut into.
        workers: Threads for the neighbour search; -1 uses every core.

    Attributes:
        scores_: One score for each fitted row.
        centroids_: One row for each occupied cell.

    >>> model = GridLOF(n_neighbors=2, intervals=10).fit([[0], [0], [1], [2.5], [10]])
    >>> model.scores_.round(2)
    array([0.9 , 0.9 , 1.25, 0.9 , 3.71])
    """

    scores_: Floats
    centroids_: Floats

    def __init__(self, n_neighbors: int = 10, intervals: int = 10, *, workers: int = 1) -> None:
        check_count("n_neighbors", n_neighbors)
        check_count("intervals", intervals)
        self.n_neighbors = n_neighbors
        self.intervals = intervals
        self.workers = workers

    def fit(self, X: ArrayLike) -> Self:
        points = np.asfortranarray(as_points(X, min_rows=2))
        self._low, self._high = points.min(axis=0), points.max(axis=0)
        self._occupied, cell = np.unique(self._keys(points), return_inverse=True)
        self.centroids_, _ = centroids(points, np.ones(len(points)), cell, len(self._occupied))
        # A lone cell is its own neighbour, so that it scores 1 and new rows can still be scored.
        copies = 2 if len(self.centroids_) == 1 else 1
        # Asking for more neighbours than there are makes LOF take half, which suits few cells.
        k = self.n_neighbors + (len(self.centroids_) == self.n_neighbors + 1)
        self._lof = LOF(k, workers=self.workers)
        self.scores_ = self._lof.fit(np.tile(self.centroids_, (copies, 1))).scores_[cell]
        return self

    def score(self, X: ArrayLike) -> Floats:
        """Look up new rows' cells. A row in no occupied cell gets its own LOF among them."""
        check_fitted(self, "scores_")
        points = as_points(X, len(self._low))
        keys = self._keys(points.clip(self._low, self._high))
        cell = self._occupied[:-1].searchsorted(keys)
        outside = ((points < self._low) | (points > self._high)).any(axis=1)
        new = outside | (self._occupied[cell] != keys)
        scores = self._lof.scores_[cell]
        scores[new] = self._lof.score(points[new])
        return scores

    def _keys(self, points: Floats) -> Keys:
        span = np.where(self._high > self._low, self._high - self._low, 1.0)
        keys = np.empty(len(points), dtype=np.uint64)
        for start in range(0, len(points), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            interval = np.floor((points[block] - self._low) / span * self.intervals)
            keys[block] = row_keys(np.minimum(interval, self.intervals - 1))
        return keys
