"""Hidden outlier detection (Xu, Mao, Liao, Zhang, Lu and Chen, 2016)."""

from typing import Any, Self, get_args

import numpy as np

from monitor.outliers.arrays import Floats, Integers, check_count, check_fitted
from monitor.outliers.candidates import BlockSearch, Candidates, degree_of
from monitor.outliers.peeling import Degree, peel
from monitor.outliers.spaces import BLOCK_PAIRS, Metric, MetricSpace, check_metric

BLOCK_ROWS = 1000
# The more outliers a pass looks for, the looser its bound, until every row is a candidate.
# Several short passes find the same outliers in bounded memory.
PASS_OUTLIERS = 32


class HOD:
    """The top distance-based outliers, each one removed before the next is chosen.

    Outliers that sit together then stop hiding each other, though a tight group of more than
    `n_neighbors` rows still does. Ties go to the earlier row. `IHOD` gives the same answer sooner.

    Args:
        n_neighbors: How many neighbours a degree is measured over.
        n_outliers: How many outliers to find.
        degree: "sum" of the distances to those neighbours, or the distance to the "kth".
        metric: A name from `spaces.NAMED_METRICS`, or a function of two items. With a function,
            X may be a sequence of anything, such as strings.
        seed: Sets the order of the search, which changes its cost but never its answer.

    Attributes:
        outliers_: Row indices in order of discovery.
        degrees_: Each outlier's degree when it was discovered.
        candidates_: The rows that could have been outliers, in ascending order.
        n_distances_: How many distances the fit worked out.

    >>> HOD(n_neighbors=1, n_outliers=2).fit([[0], [1], [3], [20], [23]]).outliers_
    array([3, 4])
    """

    outliers_: Integers
    degrees_: Floats
    candidates_: Integers
    n_distances_: int

    def __init__(
        self,
        n_neighbors: int = 5,
        n_outliers: int = 30,
        *,
        degree: Degree = "sum",
        metric: Metric = "euclidean",
        seed: int = 0,
    ) -> None:
        check_count("n_neighbors", n_neighbors)
        check_count("n_outliers", n_outliers)
        check_metric(metric)
        if degree not in get_args(Degree):
            raise ValueError(f'degree must be "sum" or "kth", not {degree!r}')
        self.n_neighbors = n_neighbors
        self.n_outliers = n_outliers
        self.degree: Degree = degree
        self.metric = metric
        self.seed = seed

    def fit(self, X: Any) -> Self:
        k, n = self.n_neighbors, self.n_outliers
        self._space = space = MetricSpace(X, self.metric)
        if len(space.items) < k + n:
            raise ValueError(
                f"{n} outliers with {k} neighbours each need at least {k + n} rows, but X has "
                f"{len(space.items)}; lower n_outliers or n_neighbors"
            )
        # Later copies lose every tie, and are never needed as neighbours.
        self._rows = space.without_excess_copies(k + n)
        left = np.random.default_rng(self.seed).permutation(self._rows)
        passes = []
        for found in range(0, n, PASS_OUTLIERS):
            passes.append(self._one_pass(left, min(PASS_OUTLIERS, n - found)))
            left = left[~np.isin(left, passes[-1][0])]
        self.outliers_, self.degrees_, candidates = map(np.concatenate, zip(*passes, strict=True))
        self.candidates_ = np.unique(candidates)
        self.n_distances_ = space.n_distances
        return self

    def score(self, X: Any = None, *, workers: int = 1) -> Floats:
        """The degree of new rows, measured against the fitted rows less their outliers.

        Without X, that of every fitted row; the outliers keep their degree at discovery.
        """
        check_fitted(self, "outliers_")
        space, k = self._space, self.n_neighbors
        inliers = np.setdiff1d(self._rows, self.outliers_)
        if X is not None:
            queries = space.as_items(X, space.items.shape[-1])
            return degree_of(space.nearest(queries, inliers, k, workers), self.degree)
        # The nearest that an inlier finds is itself.
        distances = space.nearest(space.items, inliers, min(k + 1, len(inliers)), workers)
        scores = degree_of(distances, self.degree)
        scores[self.outliers_] = self.degrees_
        return scores

    def _one_pass(self, shuffled: Integers, n: int) -> tuple[Integers, Floats, Integers]:
        """Return the next n outliers among these rows, their degrees, and the candidates."""
        k = self.n_neighbors
        candidates = Candidates(self._space, k, n, self.degree)
        self._gather(candidates, shuffled)
        rows, neighbours = candidates.final()
        mass = np.ones(len(self._space.items))
        return *peel(rows, neighbours, mass, k=k, budget=n, rounds=n, degree=self.degree), rows

    def _gather(self, candidates: Candidates, shuffled: Integers) -> None:
        """One blocked pass. In random order most points soon find enough close neighbours."""
        for start in range(0, len(shuffled), BLOCK_ROWS):
            search = BlockSearch(candidates, shuffled[start : start + BLOCK_ROWS])
            done = 0
            while len(search.rows) and done < len(shuffled):
                step = min(max(done // 2, 2 * candidates.depth), BLOCK_PAIRS // len(search.rows))
                search.compare(shuffled[done : done + step])
                done += step
            candidates.add(search.rows, search.neighbours)
