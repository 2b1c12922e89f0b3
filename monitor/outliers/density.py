"""The formulas of LOF and PLOF, over neighbourhoods whose members carry mass."""

import numpy as np

from monitor.outliers.arrays import Floats
from monitor.outliers.neighbours import Neighbourhoods


def mean_reach(neighbourhoods: Neighbourhoods, k_distance: Floats) -> Floats:
    """The mean reachability distance, which is 1 over the local reachability density."""
    return neighbourhoods.mean(
        np.maximum(neighbourhoods.distances, k_distance[neighbourhoods.indices])
    )


def outlier_factor(neighbourhoods: Neighbourhoods, own_reach: Floats, reach: Floats) -> Floats:
    """LOF: the neighbours' mean density over the point's own."""
    return own_reach * neighbourhoods.mean(1 / reach[neighbourhoods.indices])


def rough_density(neighbourhoods: Neighbourhoods) -> Floats:
    """PLOF's estimate: |M|^2 over the sum of the distances to the neighbourhood M."""
    with np.errstate(divide="ignore"):
        density: Floats = neighbourhoods.weights.sum(axis=1) / neighbourhoods.mean(
            neighbourhoods.distances
        )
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
