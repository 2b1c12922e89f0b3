"""Nearest neighbours of points that carry mass."""

from typing import NamedTuple

import numpy as np

from monitor.outliers.arrays import Floats, Integers

# This many distances are sorted at a time, which keeps them in the CPU's cache.
BLOCK_PAIRS = 1 << 15


class Neighbours(NamedTuple):
    """For each query, a row of points, nearest first."""

    distances: Floats
    indices: Integers

    def of(self, rows: Integers) -> "Neighbours":
        return Neighbours(self.distances[rows], self.indices[rows])


class Neighbourhoods(NamedTuple):
    """Neighbours, with the part of each one's mass that is among the nearest k."""

    distances: Floats
    indices: Integers
    weights: Floats

    def of(self, rows: Integers) -> "Neighbourhoods":
        return Neighbourhoods(self.distances[rows], self.indices[rows], self.weights[rows])

    def mean(self, values: Floats) -> Floats:
        """Average one value a neighbour over each neighbourhood."""
        total: Floats = np.einsum("ij,ij->i", self.weights, values)
        return total / np.einsum("ij->i", self.weights)  # type: ignore[no-any-return]

    def radius(self) -> Floats:
        """The k-distance: how far away the farthest member is."""
        radius: Floats = (self.distances * (self.weights > 0)).max(axis=1)
        return radius


def within_mass(neighbours: Neighbours, mass: Floats, k: float) -> Neighbourhoods:
    """Take each row's neighbours until they weigh k. `mass` has one entry a neighbour."""
    taken = np.minimum(mass.cumsum(axis=1), k)
    weights = taken.copy()
    weights[:, 1:] -= taken[:, :-1]
    return Neighbourhoods(*neighbours, weights)


class MassSearch:
    """Brute-force search of a few thousand points, as deep as it takes to gather `enough` mass.

    Distances come from |q|^2 - 2 q.p + |p|^2, so the points should be centred on the origin.
    A query's answer is the same, to the last bit, in any batch. Points of no mass are ignored.
    """

    def __init__(self, points: Floats, mass: Floats, enough: float) -> None:
        self._indices = np.flatnonzero(mass)
        self._index_mask = (1 << len(points).bit_length()) - 1
        points = points[self._indices]
        self._terms = np.vstack([-2 * points.T, np.ones(len(points)), _squared_norms(points)])
        # At worst the lightest points are the nearest.
        lightest = np.sort(mass[self._indices]).cumsum()
        self.depth = min(int(lightest.searchsorted(enough)) + 1, len(points))

    def nearest(self, queries: Floats, depth: int | None = None) -> Neighbours:
        depth = depth or self.depth
        padded = np.ones((len(queries), 1, queries.shape[1] + 2))
        padded[:, 0, :-2] = queries
        padded[..., -2] = _squared_norms(padded[..., :-2])
        found = np.empty((len(queries), depth), dtype=np.int64)
        step = max(1, BLOCK_PAIRS // len(self._indices))
        for start in range(0, len(queries), step):
            # One product a query: BLAS would round a matrix's rows differently by its height.
            keys = (padded[start : start + step] @ self._terms)[:, 0].view(np.int64)
            # With the index in each distance's lowest bits, a sort does for the slower argsort.
            keys &= ~self._index_mask
            keys |= self._indices
            keys.sort()
            found[start : start + step] = keys[:, :depth]
        indices = found & self._index_mask
        found -= indices
        return Neighbours(np.sqrt(np.maximum(found, 0).view(np.float64)), indices)


def _squared_norms(points: Floats) -> Floats:
    norms: Floats = np.vecdot(points, points)
    return norms
