"""HOD's definition: remove the most outlying point, look again without it, and repeat."""

from typing import Literal

import numpy as np

from monitor.outliers.arrays import Floats, Integers
from monitor.outliers.neighbours import Neighbours, within_mass

Degree = Literal["sum", "kth"]


def peel(
    candidates: Integers,
    neighbours: Neighbours,
    mass: Floats,
    *,
    k: float,
    budget: float,
    rounds: int,
    degree: Degree = "sum",
    above: float = -1.0,
) -> tuple[Integers, Floats]:
    """Remove up to `budget` of mass, and return the removed points, in order, and their degrees.

    `neighbours` has a row for each candidate, deep enough to hold `k + budget` of mass. Degrees
    are brought up to date `rounds` times, so with unit masses and a round for each point this is
    the exact definition. Ties go to the earlier candidate. Degrees up to `above` are left alone.
    """
    mass = mass.copy()
    degrees = np.empty(len(candidates))
    # How far along its row each candidate's neighbourhood reaches; 0 once it is removed.
    extent = np.empty(len(candidates), dtype=np.int64)
    stale = np.arange(len(candidates))
    order, removed_degrees = [stale[:0]], [degrees[:0]]
    spent = 0.0
    for done in range(1, rounds + 1):
        if len(stale):
            near = neighbours.of(stale)
            neighbourhoods = within_mass(near, mass[near.indices], k)
            extent[stale] = neighbourhoods.weights.shape[1] - (
                neighbourhoods.weights[:, ::-1] > 0
            ).argmax(axis=1)
            # A running sum gives the same bits wherever the removed neighbours' zeros fall.
            sums = (neighbourhoods.weights * neighbourhoods.distances).cumsum(axis=1)[:, -1]
            degrees[stale] = sums if degree == "sum" else neighbourhoods.radius()

        ranking = (-degrees).argsort(kind="stable")
        within_budget = spent + mass[candidates[ranking]].cumsum() <= budget * done / rounds
        chosen = ranking[within_budget & (degrees[ranking] > above)]
        if not len(chosen):
            stale = chosen
            continue
        removed = candidates[chosen]
        order.append(removed)
        removed_degrees.append(degrees[chosen])
        spent += mass[removed].sum()
        mass[removed] = 0
        degrees[chosen], extent[chosen] = -np.inf, 0

        is_removed = np.zeros(len(mass), dtype=bool)
        is_removed[removed] = True
        lost_neighbour = is_removed[neighbours.indices[:, : extent.max()]].any(axis=1)
        stale = np.flatnonzero(lost_neighbour & (extent > 0))
    return np.concatenate(order), np.concatenate(removed_degrees)
