"""The local outlier factor (Breunig, Kriegel, Ng and Sander, 2000)."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from monitor.outliers.arrays import Floats, Integers, as_points, check_count, check_fitted
from monitor.outliers.cells import distinct_rows
from monitor.outliers.density import mean_reach, outlier_factor
from monitor.outliers.neighbours import Neighbourhoods, Neighbours
from monitor.outliers.search import NeighbourIndex

BLOCK_ROWS = 4096
# Distances this close are the same distance, rounded differently.
TIE = 1 + 1e-12
# Ties may swell a neighbourhood to this many times k distinct rows; the rest are left out.
MAX_TIES = 8
# Distinct rows can be so close that their distance underflows to 0.
MIN_DISTANCE = 1e-150


class QueryNeighbours(NamedTuple):
    """Some of the queries, with all their neighbours up to the k-distance."""

    rows: Integers
    neighbours: Neighbours
    k_distance: Floats


class LOF:
    """Exact LOF: how much sparser a row's surroundings are than those of its neighbours.

    About 1 is ordinary and higher is stranger. As in the paper, every row tied at the k-distance
    is a neighbour, so the order of the rows does not matter. Columns are used as given.

    A row with `n_neighbors` or more copies would have infinite density. It scores 1, and its
    k-distance is taken from the nearest distinct rows, shrunk by the logarithm of the copies.

    Args:
        n_neighbors: The paper's MinPts. With too few rows, half of the others are used.
        workers: Threads for the neighbour search; -1 uses every core.

    Attributes:
        scores_: One score for each fitted row.
        n_neighbors_: The number of neighbours that was used.

    >>> LOF(n_neighbors=2).fit([[0], [1], [2.5], [10]]).scores_.round(2)
    array([0.9 , 1.25, 0.9 , 3.71])
    """

    scores_: Floats
    n_neighbors_: int

    def __init__(self, n_neighbors: int = 20, *, workers: int = 1) -> None:
        check_count("n_neighbors", n_neighbors)
        self.n_neighbors = n_neighbors
        self.workers = workers

    def fit(self, X: ArrayLike) -> Self:
        points = as_points(X, min_rows=2)
        # Were every row a neighbour of every other, the farthest would look the densest.
        enough = len(points) > self.n_neighbors
        self.n_neighbors_ = self.n_neighbors if enough else max(1, (len(points) - 1) // 2)
        distinct, which = distinct_rows(points)
        self._index = NeighbourIndex(distinct, self.workers)
        self._mass = np.bincount(which)[self._index.order].astype(np.float64)

        blocks = list(self._search(self._index.points, fitted=True))
        self._k_distance = np.empty(len(distinct))
        for block in blocks:
            self._k_distance[block.rows] = self._floored(block)
        self._reach = np.empty(len(distinct))
        for block in blocks:
            self._reach[block.rows] = mean_reach(self._hoods(block, fitted=True), self._k_distance)
        self._prepare(blocks)

        scores = np.empty(len(distinct))
        for block in blocks:
            neighbourhoods = self._hoods(block, fitted=True)
            scores[self._index.order[block.rows]] = self._factor(
                neighbourhoods, self._reach[block.rows]
            )
        self.scores_ = scores[which]
        return self

    def score(self, X: ArrayLike) -> Floats:
        """Score new rows against the fitted ones, which they do not change."""
        check_fitted(self, "scores_")
        points = as_points(X, self._index.points.shape[1])
        scores = np.empty(len(points))
        for block in self._search(points, fitted=False):
            neighbourhoods = self._hoods(block, fitted=False)
            scores[block.rows] = self._factor(
                neighbourhoods, mean_reach(neighbourhoods, self._k_distance)
            )
        return scores

    def _prepare(self, blocks: list[QueryNeighbours]) -> None:
        """A subclass's chance to see every neighbourhood before any is scored."""

    def _factor(self, neighbourhoods: Neighbourhoods, own_reach: Floats) -> Floats:
        return outlier_factor(neighbourhoods, own_reach, self._reach)

    def _search(self, queries: Floats, *, fitted: bool) -> Iterator[QueryNeighbours]:
        """Search a little past the k-th neighbour, and deeper for the rows where a tie runs on."""
        k = self.n_neighbors_
        deepest = min(MAX_TIES * (k + 2), len(self._mass))
        spare = 1
        for start in range(0, len(queries), BLOCK_ROWS):
            rows = np.arange(start, min(start + BLOCK_ROWS, len(queries)))
            depth = first_depth = min(k + fitted + spare, deepest)
            while len(rows):
                near = self._index.nearest(queries[rows], depth)
                kth = (np.cumsum(self._mass[near.indices], axis=1) >= k + fitted).argmax(axis=1)
                k_distance = near.distances[np.arange(len(rows)), kth]
                tied = (near.distances[:, -1] <= k_distance * TIE) & (depth < deepest)
                # Where ties are common, one deeper search is cheaper than two.
                if depth == first_depth and tied.mean() > 0.05:
                    spare += 1
                done = np.flatnonzero(~tied)
                yield QueryNeighbours(rows[done], near.of(done), k_distance[done])
                rows, depth = rows[tied], min(2 * depth, deepest)

    def _hoods(self, block: QueryNeighbours, *, fitted: bool) -> Neighbourhoods:
        distances, indices = block.neighbours
        weights = self._mass[indices] * (distances <= block.k_distance[:, None] * TIE)
        # A fitted row finds itself first, and only its copies count.
        weights[:, 0] -= fitted
        return Neighbourhoods(distances, indices, weights)

    def _floored(self, block: QueryNeighbours) -> Floats:
        k, distances = self.n_neighbors_, block.neighbours.distances
        copies = np.maximum(self._mass[block.rows] - 1, k)
        spread = distances[:, min(k, distances.shape[1] - 1)] / (1 + np.log(copies / k))
        return np.maximum(np.where(block.k_distance > 0, block.k_distance, spread), MIN_DISTANCE)
