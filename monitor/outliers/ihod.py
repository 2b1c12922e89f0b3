"""Index-based hidden outlier detection (Xu, Mao, Liao, Zhang, Lu and Chen, 2016)."""

import bisect

import numpy as np

from monitor.outliers.arrays import Flags, Floats, Integers
from monitor.outliers.candidates import SLACK, BlockSearch, Candidates
from monitor.outliers.hod import BLOCK_ROWS, HOD
from monitor.outliers.peeling import Degree
from monitor.outliers.search import tree_order
from monitor.outliers.spaces import BLOCK_PAIRS, Metric, MetricSpace

SEGMENTS = 10
# Blocks start small, because the cutoff rises only between them, and grow for speed.
FIRST_BLOCK = 16
MIN_ROWS_TO_SCREEN = 5000
SCREENING_GROUP = 192


class IHOD(HOD):
    """HOD's answer from far fewer distances, by sorting the rows by distance to one pivot.

    The metric must obey the triangle inequality. Arguments and attributes are those of `HOD`, and:

    Args:
        select_pivot: Whether to look for a pivot in a dense region, or take one at random.

    Attributes:
        pivot_: The pivot's row index.

    >>> def differing_letters(a, b):
    ...     return len(set(a) ^ set(b))
    >>> words = ["stop", "spot", "post", "posts", "zebra"]
    >>> IHOD(n_neighbors=2, n_outliers=1, metric=differing_letters).fit(words).outliers_
    array([4])
    """

    pivot_: int

    def __init__(
        self,
        n_neighbors: int = 5,
        n_outliers: int = 30,
        *,
        degree: Degree = "sum",
        metric: Metric = "euclidean",
        seed: int = 0,
        select_pivot: bool = True,
    ) -> None:
        super().__init__(n_neighbors, n_outliers, degree=degree, metric=metric, seed=seed)
        self.select_pivot = select_pivot

    def _gather(self, candidates: Candidates, shuffled: Integers) -> None:
        space = candidates.space
        block = shuffled[:BLOCK_ROWS]
        self.pivot_ = _dense_point(space, block) if self.select_pivot else int(block[0])
        to_pivot = np.empty(len(space.items))
        to_pivot[shuffled] = space.between(np.array([self.pivot_]), shuffled)[0]
        order = shuffled[np.argsort(-to_pivot[shuffled], kind="stable")]

        # The stopping rule: a point's j-th neighbour is no farther than the way to the pivot
        # plus the pivot's own j-th, so this ceiling on its degree falls along the order.
        terms = self.n_neighbors if self.degree == "sum" else 1
        ceiling = terms * to_pivot[order] * SLACK + candidates.bound(to_pivot[order[-2::-1]])
        waiting = np.arange(len(order))
        visited, screened = 0, callable(self.metric)
        while len(waiting):
            size = min(max(FIRST_BLOCK, visited // 16), BLOCK_ROWS // 4)
            search = BlockSearch(candidates, order[waiting[:size]])
            _search_outward(search, order, to_pivot, int(waiting[0]), candidates.depth)
            candidates.add(search.rows, search.neighbours)
            visited += size
            stop = len(order) - bisect.bisect_left(ceiling[::-1], candidates.cutoff)
            waiting = waiting[size : waiting.searchsorted(stop)]
            if not screened and visited > BLOCK_ROWS and len(waiting) > MIN_ROWS_TO_SCREEN:
                waiting, screened = waiting[_screen(candidates, order[waiting])], True


def _dense_point(space: MetricSpace, block: Integers) -> int:
    """Sort a block by distance to one point, and take the middle of the narrowest tenth."""
    distances = space.between(block[:1], block)[0]
    segments = np.array_split(np.argsort(distances, kind="stable"), min(SEGMENTS, len(block)))
    narrowest = min(segments, key=lambda segment: float(np.ptp(distances[segment])))
    return int(block[narrowest[len(narrowest) // 2]])


def _search_outward(
    search: BlockSearch, order: Integers, to_pivot: Floats, start: int, step: int
) -> None:
    """Widen a window around the block until nothing outside it can be a neighbour.

    Two points are at least as far apart as their distances to the pivot differ.
    """
    sides = [order[start:], order[:start][::-1]]
    done = 0
    while sides and len(search.rows):
        step = min(max(step, done // 4), BLOCK_PAIRS // len(search.rows))
        sides = [side for side in sides if _compare(search, side[done : done + step], to_pivot)]
        done += step


def _compare(search: BlockSearch, others: Integers, to_pivot: Floats) -> bool:
    """Measure to `others` from the points that might gain by it; say whether any might."""
    if not len(others):
        return False
    own, ends = to_pivot[search.rows], to_pivot[others[[0, -1]]]
    gap = np.maximum(own - ends.max() * SLACK, ends.min() - own * SLACK)
    positions = np.flatnonzero(gap < search.neighbours.distances[:, -1])
    if len(positions):
        search.compare(others, positions)
    return bool(len(positions))


def _screen(candidates: Candidates, rows: Integers) -> Flags:
    """Flag the rows that could still be outliers after comparison with some that lie close by.

    This step is not in the paper. One pivot cannot rule out the middles of other clusters, but
    rows with coordinates can be split into compact groups, and most find enough neighbours there.
    """
    possible = np.ones(len(rows), dtype=bool)
    groups = max(1, len(rows) // max(SCREENING_GROUP, 2 * candidates.depth))
    for group in np.array_split(tree_order(candidates.space.items[rows]), groups):
        if len(group) > candidates.depth:
            nearest = np.sort(candidates.space.between(rows[group], rows[group]))[:, 1:]
            possible[group] = candidates.bound(nearest) >= candidates.cutoff
    return possible
