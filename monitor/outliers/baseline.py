"""A frozen model of what is normal: mass-weighted LOF over cells, with HOD and PLOF."""

from collections.abc import Iterator

import msgspec
import numpy as np

from monitor.outliers.arrays import Floats, Integers
from monitor.outliers.density import mean_reach, outlier_factor, pruning_threshold, rough_density
from monitor.outliers.neighbours import MassSearch, Neighbourhoods, Neighbours, within_mass
from monitor.outliers.peeling import peel

# Queries are scored this many neighbours at a time, which bounds memory.
BLOCK_NEIGHBOURS = 1 << 14
# Past this many cells, PLOF prunes before the neighbour search.
LARGE_GRID = 2048
# It then estimates densities from a sample that has about this many cells to a neighbourhood.
SAMPLED_NEIGHBOURS = 8


class BaselineSettings(msgspec.Struct, frozen=True):
    """`MaintainedGrid` describes the fields."""

    floor: float
    neighbourhood: float
    min_neighbours: float
    peel: float
    rounds: int
    plof: bool


class Baseline:
    """Fitted on at least one cell, with the points centred on the origin.

    Attributes:
        peeled: The cells that HOD removed, most outlying first.
        mass: Each cell's mass, or 0 if it was peeled.
        lof: Each cell's LOF, or 1 if PLOF pruned it.
        reach: Each cell's mean reachability distance.
    """

    def __init__(self, points: Floats, mass: Floats, settings: BaselineSettings) -> None:
        total = float(mass.sum())
        budget = settings.peel * total
        wanted = max(settings.min_neighbours, settings.neighbourhood * total)
        self._k = k = min(wanted, (total - budget) / 2)

        cells = np.arange(len(points))
        estimate = _estimate(points, mass, k) if settings.plof else None
        searched = cells if estimate is None else _sparse_half(estimate)
        near = _search_cells(points, mass, searched, k + budget)

        # A cell with its neighbours less than a cell away, on average, is no outlier.
        rounds, above = settings.rounds if budget else 0, k * settings.floor
        self.peeled, _ = peel(searched, near, mass, k=k, budget=budget, rounds=rounds, above=above)
        self.mass = mass.copy()
        self.mass[self.peeled] = 0
        neighbourhoods = within_mass(near, self.mass[near.indices], k)

        radius = np.empty(len(points)) if estimate is None else estimate.radius()
        radius[searched] = neighbourhoods.radius()
        self._k_distance = np.maximum(radius, settings.floor)
        self.reach = radius if estimate is None else mean_reach(estimate, self._k_distance)
        self.reach[searched] = mean_reach(neighbourhoods, self._k_distance)

        self.lof = np.ones(len(points))
        if settings.plof and estimate is None:
            searched = np.union1d(_sparse_half(neighbourhoods), self.peeled)
            neighbourhoods = neighbourhoods.of(searched)
        self.lof[searched] = outlier_factor(neighbourhoods, self.reach[searched], self.reach)
        self._search = MassSearch(points, self.mass, k)

    def neighbourhoods(self, queries: Floats) -> Iterator[tuple[slice, Neighbourhoods]]:
        """Yield blocks of the queries, each with its neighbours among the cells not peeled."""
        step = max(1, BLOCK_NEIGHBOURS // self._search.depth)
        for start in range(0, len(queries), step):
            block = slice(start, start + step)
            near = self._search.nearest(queries[block])
            yield block, within_mass(near, self.mass[near.indices], self._k)

    def factors(self, neighbourhoods: Neighbourhoods) -> tuple[Floats, Floats]:
        """Return the LOF and the mean reachability distance of points with these neighbours."""
        reach = mean_reach(neighbourhoods, self._k_distance)
        return outlier_factor(neighbourhoods, reach, self.reach), reach


def _search_cells(points: Floats, mass: Floats, cells: Integers, enough: float) -> Neighbours:
    """Find these cells' neighbours, no deeper than it takes them all to gather `enough` mass."""
    search = MassSearch(points, mass, enough)
    # With uneven masses the worst case is far deeper than any cell needs, so try less first.
    likely = 32 + int(6 * len(points) * enough / mass.sum())
    for depth in (min(likely, search.depth), search.depth):
        distances, indices = search.nearest(points[cells], depth)
        needed = int((mass[indices].cumsum(axis=1).min(axis=0) < enough).sum()) + 1
        if needed <= depth:
            break
    distances[indices == cells[:, None]] = 0  # Rounding leaves a cell 1e-8 from itself.
    return Neighbours(distances[:, :needed], indices[:, :needed])


def _estimate(points: Floats, mass: Floats, k: float) -> Neighbourhoods | None:
    """Every cell's neighbourhood within a systematic sample of the mass, if that saves time."""
    step = k / SAMPLED_NEIGHBOURS
    sampled = step * np.diff(np.floor(mass.cumsum() / step), prepend=0)
    if len(points) <= max(LARGE_GRID, 2 * int(np.count_nonzero(sampled))):
        return None
    near = MassSearch(points, sampled, k).nearest(points)
    return within_mass(near, sampled[near.indices], k)


def _sparse_half(neighbourhoods: Neighbourhoods) -> Integers:
    density = rough_density(neighbourhoods)
    return np.flatnonzero(density <= pruning_threshold(density, np.ones(len(density))))
