"""HOD's candidate set: the points that could be outliers once others have been removed."""

import numpy as np

from monitor.outliers.arrays import Floats, Integers
from monitor.outliers.neighbours import Neighbours
from monitor.outliers.peeling import Degree
from monitor.outliers.spaces import MetricSpace

# Bounds are stretched by this much, so that rounding never drops a true candidate.
SLACK = 1 + 1e-9


def degree_of(distances: Floats, degree: Degree) -> Floats:
    """The outlier degree from each row's k nearest distances, in ascending order."""
    return distances.sum(axis=-1) if degree == "sum" else distances[..., -1]


class Candidates:
    """Gathers the points whose greatest possible degree reaches the cutoff.

    At most n - 1 points are removed before the last outlier is chosen, so a point's degree never
    exceeds the one over its neighbours n to n + k - 1. And each outlier's degree is at least the
    n-th highest plain degree, the cutoff, since one of those n points is still there to choose.
    """

    def __init__(self, space: MetricSpace, k: int, n: int, degree: Degree) -> None:
        self.space, self.k, self.n, self.degree = space, k, n, degree
        self.depth = k + n - 1
        self.cutoff = 0.0
        self._highest = np.zeros(n)
        self._rows: list[Integers] = []
        self._neighbours: list[Neighbours] = []

    def bound(self, distances: Floats) -> Floats:
        return degree_of(distances[..., self.n - 1 : self.depth], self.degree) * SLACK

    def add(self, rows: Integers, neighbours: Neighbours) -> None:
        """Add points whose search is complete, and raise the cutoff."""
        self._rows.append(rows)
        self._neighbours.append(neighbours)
        plain = degree_of(neighbours.distances[:, : self.k], self.degree)
        self._highest = np.sort(np.concatenate([self._highest, plain]))[-self.n :]
        self.cutoff = float(self._highest[0])

    def final(self) -> tuple[Integers, Neighbours]:
        """The points that reach the final cutoff, in row order, and their neighbours."""
        rows = np.concatenate(self._rows)
        neighbours = Neighbours(*map(np.concatenate, zip(*self._neighbours, strict=True)))
        kept = np.flatnonzero(self.bound(neighbours.distances) >= self.cutoff)
        kept = kept[np.argsort(rows[kept])]
        return rows[kept], neighbours.of(kept)


class BlockSearch:
    """The neighbour search of a block of points. It drops those that cannot be outliers."""

    def __init__(self, candidates: Candidates, rows: Integers) -> None:
        self._candidates = candidates
        self.rows = rows
        shape = (len(rows), candidates.depth)
        self.neighbours = Neighbours(np.full(shape, np.inf), np.zeros(shape, dtype=np.int64))

    def compare(self, others: Integers, positions: Integers | None = None) -> None:
        """Measure from the block's points, or those at `positions`, to `others`."""
        positions = np.arange(len(self.rows)) if positions is None else positions
        distances, indices = self.neighbours
        new = self._candidates.space.between(self.rows[positions], others)
        new[self.rows[positions, None] == others] = np.inf
        improved = new.min(axis=1) < distances[positions, -1]
        positions, new = positions[improved], new[improved]

        depth = self._candidates.depth
        pooled = np.hstack([distances[positions], new])
        each = np.arange(len(positions))[:, None]
        best = np.argpartition(pooled, depth - 1, axis=1)[:, :depth]
        best = best[each, np.argsort(pooled[each, best], axis=1)]
        known = indices[positions[:, None], np.minimum(best, depth - 1)]
        indices[positions] = np.where(best < depth, known, others[np.maximum(best - depth, 0)])
        distances[positions] = pooled[each, best]

        possible = np.flatnonzero(self._candidates.bound(distances) >= self._candidates.cutoff)
        self.rows, self.neighbours = self.rows[possible], self.neighbours.of(possible)
