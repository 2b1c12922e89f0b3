"""Nearest neighbours of points that carry mass."""

from functools import reduce
from typing import NamedTuple

import numpy as np
import scipy

from monitor.outliers.arrays import Floats, Integers

# Up to this many coordinates, numpy alone measures a set of points quickly enough.
FEW_COORDINATES = 2048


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


def ranked(queries: Floats, points: Floats, mass: Floats, enough: float) -> Neighbours:
    """Rank a small set of points for each query, as far as it takes to gather `enough` mass."""
    distances = _distances(queries, points)
    indices = distances.argsort(axis=1)
    depth = int((mass[indices].cumsum(axis=1).min(axis=0) < enough).sum()) + 1
    indices = indices[:, :depth]
    return Neighbours(distances[np.arange(len(queries))[:, None], indices], indices)


def _distances(queries: Floats, points: Floats) -> Floats:
    """A small model spares the process SciPy's `spatial`: a third of a second and 30 MB."""
    if points.size > FEW_COORDINATES:
        return scipy.spatial.distance.cdist(queries, points)
    squares = np.square(queries.T[:, :, None] - points.T[:, None, :], order="C")
    # Column by column, as SciPy adds them. `sum` would choose an order to suit the batch.
    distances: Floats = np.sqrt(reduce(np.add, squares))
    return distances
