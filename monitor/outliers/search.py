"""Exact Euclidean neighbour search: a k-d tree where that prunes well, else matrix products."""

import numpy as np
import scipy  # which imports `spatial`, a third of a second's work, only once it is used

from monitor.outliers.arrays import Floats, Integers
from monitor.outliers.neighbours import Neighbours

LEAF_SIZE = 32
# A tree wins on this many columns or fewer, whatever they hold.
FEW_COLUMNS = 10
# A tree loses when more than this share of the points lie within twice the search radius.
CROWDED = 0.05
BLOCK_PAIRS = 1 << 20
SLABS = 16


def _tree(points: Floats) -> "scipy.spatial.KDTree":
    # Sliding-midpoint splits build faster than median splits and suit clustered data better.
    return scipy.spatial.KDTree(points, LEAF_SIZE, balanced_tree=False)


def tree_order(points: Floats) -> Integers:
    """An order in which each point is near the last, so that a search finds its leaves cached."""
    return _tree(points).indices


class NeighbourIndex:
    """Points arranged for search. Queries are quickest when they come in tree order."""

    def __init__(self, points: Floats, workers: int = 1) -> None:
        self.order = tree_order(points)
        # With the points stored in tree order, each leaf is one run of memory.
        self.points = points[self.order]
        self._tree = _tree(self.points)
        self._workers = workers
        self._products = _ProductSearch(self.points) if _tree_is_slow(self.points) else None

    def nearest(self, queries: Floats, count: int) -> Neighbours:
        """Find each query's `count` nearest, as rows of `self.points`."""
        if self._products is None or count * SLABS > len(self.points):
            return self._query_tree(queries, count)
        found, unsure = self._products.nearest(queries, count)
        found.distances[unsure], found.indices[unsure] = self._query_tree(queries[unsure], count)
        return found

    def _query_tree(self, queries: Floats, count: int) -> Neighbours:
        distances, indices = self._tree.query(queries, count, workers=self._workers)
        shape = (len(queries), count)
        return Neighbours(np.reshape(distances, shape), np.reshape(indices, shape).astype(np.int32))


def _tree_is_slow(points: Floats) -> bool:
    """A k-d tree copes with many correlated columns, but not with many independent ones."""
    if points.shape[1] <= FEW_COLUMNS or len(points) < 500:
        return False
    distances = scipy.spatial.distance.cdist(points[:: len(points) // 16], points)
    radius = np.partition(distances, 20, axis=1)[:, 20:21]
    return bool((distances < 2 * radius).mean() > CROWDED)


class _ProductSearch:
    """Ranks all points by |p|^2 - 2 p.q, which BLAS computes many times faster than distances."""

    def __init__(self, points: Floats) -> None:
        self._points = points
        self._middle = np.median(points, axis=0)
        centred = points - self._middle
        # Padded to a whole number of slabs, with points too far away to be chosen.
        self._costs = np.zeros((points.shape[1] + 1, -(-len(points) // SLABS) * SLABS))
        self._costs[-1] = 1e300
        self._costs[:, : len(points)] = np.vstack([-2 * centred.T, (centred**2).sum(axis=1)])

    def nearest(self, queries: Floats, count: int) -> tuple[Neighbours, Integers]:
        """Return the neighbours, and the queries for which rounding may have chosen wrongly."""
        distances = np.empty((len(queries), count))
        indices = np.empty((len(queries), count), dtype=np.int32)
        padded = np.column_stack([queries - self._middle, np.ones(len(queries))])
        step = max(32, BLOCK_PAIRS // len(self._points))
        for start in range(0, len(queries), step):
            block = slice(start, start + step)
            chosen = _smallest(padded[block] @ self._costs, count)
            offsets = self._points[chosen] - queries[block, None]
            exact = np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets))
            order = np.argsort(exact, axis=1)
            distances[block] = np.take_along_axis(exact, order, axis=1)
            indices[block] = np.take_along_axis(chosen, order, axis=1)
        far_from_middle = np.linalg.norm(padded[:, :-1], axis=1) > 100 * distances[:, -1]
        return Neighbours(distances, indices), np.flatnonzero(far_from_middle)


def _smallest(costs: Floats, count: int) -> Integers:
    """The columns of each row's `count` smallest costs, in no order.

    Selecting is slow and taking minima is quick. So stack each row in slabs, select among the
    stacks' minima, and select again within the winning stacks, which must hold the answer.
    """
    width = costs.shape[1] // SLABS
    minima = costs.reshape(len(costs), SLABS, width).min(axis=1)
    stacks = np.argpartition(minima, count - 1, axis=1)[:, :count]
    columns = (stacks[:, :, None] + width * np.arange(SLABS)).reshape(len(costs), -1)
    best = np.argpartition(np.take_along_axis(costs, columns, axis=1), count - 1, axis=1)
    return np.take_along_axis(columns, best[:, :count], axis=1)
