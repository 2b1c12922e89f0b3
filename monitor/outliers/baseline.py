"""A frozen model of what is normal: mass-weighted LOF over cells, cleaned by HOD."""

from dataclasses import dataclass

import msgspec
import numpy as np

from monitor.outliers.arrays import Floats, Integers
from monitor.outliers.density import mean_reach, outlier_factor, pruning_bar, rough_density
from monitor.outliers.neighbours import Neighbourhoods, ranked, within_mass
from monitor.outliers.peeling import peel

# Distances are worked out for this many (query, cell, column) triples at a time, to bound memory.
BLOCK = 1 << 20


class Recipe(msgspec.Struct, frozen=True):
    """How to fit a baseline. `MaintainedGrid` describes the fields."""

    floor: float
    neighbourhood: float
    min_neighbours: float
    peel: float
    rounds: int
    plof: bool


@dataclass(frozen=True)
class Baseline:
    """Fitted on at least one cell. `mass` is 0 for the cells listed in `peeled`."""

    points: Floats
    mass: Floats
    k: float
    hoods: Neighbourhoods
    k_distance: Floats
    reach: Floats
    lof: Floats
    peeled: Integers

    @classmethod
    def fit(cls, points: Floats, mass: Floats, recipe: Recipe) -> "Baseline":
        total = float(mass.sum())
        budget = recipe.peel * total
        k = min(max(recipe.min_neighbours, recipe.neighbourhood * total), (total - budget) / 2)
        near = ranked(points, points, mass, k + budget)

        # A cell with its neighbours less than a cell away, on average, is no outlier.
        peeled, _ = peel(
            np.arange(len(points)),
            near,
            mass,
            k=k,
            budget=budget,
            rounds=recipe.rounds if budget else 0,
            above=k * recipe.floor,
        )
        mass = mass.copy()
        mass[peeled] = 0

        hoods = within_mass(near, mass[near.indices], k)
        k_distance = np.maximum(hoods.radius(), recipe.floor)
        reach = mean_reach(hoods, k_distance)
        density = rough_density(hoods)
        bar = pruning_bar(density, np.ones(len(points))) if recipe.plof else np.inf
        sparse = np.flatnonzero((density <= bar) | (mass == 0))
        lof = np.ones(len(points))
        lof[sparse] = outlier_factor(hoods.of(sparse), reach[sparse], reach)
        return cls(points, mass, k, hoods, k_distance, reach, lof, peeled)

    def factors(self, queries: Floats) -> tuple[Floats, Floats]:
        """Return the LOF and the mean reachability distance of any points."""
        lof, reach = np.empty(len(queries)), np.empty(len(queries))
        step = max(1, BLOCK // self.points.size)
        for start in range(0, len(queries), step):
            block = slice(start, start + step)
            # Ranking every cell keeps a point's sums, to the last bit, the same in any batch.
            near = ranked(queries[block], self.points, self.mass, np.inf)
            hoods = within_mass(near, self.mass[near.indices], self.k)
            reach[block] = mean_reach(hoods, self.k_distance)
            lof[block] = outlier_factor(hoods, reach[block], self.reach)
        return lof, reach
