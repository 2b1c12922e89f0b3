"""Things with a metric between them, and a count of the distances worked out."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from monitor.outliers.arrays import Floats, Integers, as_points
from monitor.outliers.cells import distinct_rows
from monitor.outliers.search import NeighbourIndex, tree_order

Metric = str | Callable[[Any, Any], float]

# SciPy's distances that obey the triangle inequality, on which iHOD's pruning rests.
NAMED_METRICS = ("euclidean", "cityblock", "chebyshev", "canberra", "hamming")
BLOCK_PAIRS = 1 << 20


def check_metric(metric: Metric) -> None:
    if not callable(metric) and metric not in NAMED_METRICS:
        names = ", ".join(NAMED_METRICS)
        raise ValueError(f"metric must be a function of two items or one of {names}: {metric!r}")


class MetricSpace:
    """Rows of numbers under a named metric, or any items under a function."""

    def __init__(self, X: Any, metric: Metric) -> None:
        self.metric = metric
        self.items = self.as_items(X)
        self.n_distances = 0

    def as_items(self, X: Any, n_features: int | None = None) -> Any:
        if not callable(self.metric):
            return as_points(X, n_features)
        # Iterating over a data frame would give its column names.
        return np.fromiter(np.asarray(X) if hasattr(X, "__array__") else X, dtype=object)

    def between(self, rows: Integers, others: Integers) -> Floats:
        self.n_distances += len(rows) * len(others)
        return self._distances(self.items[rows], self.items[others])

    def without_excess_copies(self, most: int) -> Integers:
        """List the rows, leaving out a repeated row's copies after its first `most`."""
        if callable(self.metric):
            return np.arange(len(self.items))
        _, which = distinct_rows(self.items)
        order = np.argsort(which, kind="stable")
        earlier_copies = np.arange(len(order)) - np.searchsorted(which[order], which[order])
        return np.sort(order[earlier_copies < most])

    def nearest(self, queries: Any, among: Integers, count: int, workers: int) -> Floats:
        """Each query's `count` smallest distances, in order. These are not counted."""
        items = self.items[among]
        nearest = np.empty((len(queries), count))
        if self.metric == "euclidean":
            index, order = NeighbourIndex(items, workers), tree_order(queries)
            for rows in np.array_split(order, len(order) * count // BLOCK_PAIRS + 1):
                nearest[rows] = index.nearest(queries[rows], count).distances
            return nearest
        step = max(1, BLOCK_PAIRS // len(items))
        for start in range(0, len(queries), step):
            distances = self._distances(queries[start : start + step], items)
            nearest[start : start + step] = np.partition(distances, count - 1)[:, :count]
        return np.sort(nearest, axis=1)

    def _distances(self, these: Any, those: Any) -> Floats:
        if not callable(self.metric):
            named: Floats = scipy.spatial.distance.cdist(these, those, self.metric)  # type: ignore[call-overload]
            return named
        distances = np.array([self.metric(a, b) for a in these for b in those], dtype=np.float64)
        wrong = np.flatnonzero(~(np.isfinite(distances) & (distances >= 0)))
        if len(wrong):
            this, that = divmod(int(wrong[0]), len(those))
            raise ValueError(
                f"the metric gave {distances[wrong[0]]} between {these[this]!r} and "
                f"{those[that]!r}; a distance must be finite and at least 0"
            )
        return distances.reshape(len(these), len(those))
