"""The formulas of LOF and PLOF, over neighbourhoods whose members carry mass."""

import numpy as np

from monitor.outliers.arrays import Floats
from monitor.outliers.neighbours import Neighbourhoods


def mean_reach(hoods: Neighbourhoods, k_distance: Floats) -> Floats:
    """The mean reachability distance, which is 1 over the local reachability density."""
    return hoods.mean(np.maximum(hoods.distances, k_distance[hoods.indices]))


def outlier_factor(hoods: Neighbourhoods, own_reach: Floats, reach: Floats) -> Floats:
    """LOF: the neighbours' mean density over the point's own."""
    return own_reach * hoods.mean(1 / reach[hoods.indices])


def rough_density(hoods: Neighbourhoods) -> Floats:
    """PLOF's estimate: |M|^2 over the sum of the distances to the neighbourhood M."""
    with np.errstate(divide="ignore"):
        density: Floats = hoods.weights.sum(axis=1) / hoods.mean(hoods.distances)
    return density


def pruning_threshold(density: Floats, mass: Floats) -> float:
    """The median density, above which PLOF prunes.

    The paper first drops the largest and the smallest, which leaves the median where it was.
    """
    order = np.argsort(density)
    gathered = np.cumsum(mass[order])
    median = density[order[gathered.searchsorted(gathered[-1] / 2)]]
    # Equal densities can round differently, and must be pruned or kept together.
    return float(median) * (1 + 1e-12)
