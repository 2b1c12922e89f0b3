"""A baseline boiled down to landmarks, so that one matrix product scores a batch of points.

A point's mean squared distance to a neighbourhood equals its squared distance to that
neighbourhood's centre of mass plus the neighbourhood's variance. So each baseline cell's
neighbourhood can be kept as just those two, and a point is measured against the one that suits
it best instead of ranking every cell.
"""

import numpy as np

from monitor.outliers.arrays import Floats, Integers
from monitor.outliers.baseline import Baseline

# Products of multiples of 1/STEPS within ±REACH add up without rounding, so the landmark
# chosen is the same however BLAS splits a batch.
STEPS = 256.0
REACH = 4096.0
BLOCK_ROWS = 256


def _exact(values: Floats) -> Floats:
    exact: Floats = np.rint(values.clip(-REACH, REACH) * STEPS)
    return exact


class Landmarks:
    def __init__(self, centres: Floats, variance: Floats) -> None:
        self.centres, self.variance = centres, variance
        exact = _exact(centres)
        constant = (exact**2).sum(axis=1) + np.rint(variance * STEPS**2)
        self._costs = np.vstack([-2 * exact.T, constant])
        self._own_reach = np.sqrt(variance)

    @classmethod
    def of(cls, baseline: Baseline, points: Floats, floor: float) -> "Landmarks":
        [(_, hoods)] = baseline.neighbourhoods(points[baseline.mass > 0])
        shares = np.zeros((len(hoods.indices), len(points)))
        np.put_along_axis(shares, hoods.indices, hoods.weights / hoods.weights[0].sum(), axis=1)
        centres = np.einsum("ij,jk->ik", shares, points)
        squares = np.einsum("ij,j->i", shares, (points**2).sum(axis=1))
        return cls(centres, np.maximum(squares - (centres**2).sum(axis=1), floor**2))

    def measure(self, points: Floats) -> tuple[Floats, Floats]:
        """Return each point's score, and its offset from the landmark that suits it best.

        The score is the geometric mean of the point's reach and its LOF, where reach is the
        root-mean-square distance to the neighbourhood, and LOF is that over the members' own.
        """
        best = self._best(points)
        offsets = points - self.centres.take(best, axis=0)
        reach_squared = np.add.reduce(offsets * offsets, axis=1) + self.variance[best]
        return np.sqrt(reach_squared / self._own_reach[best]), offsets

    def _best(self, points: Floats) -> Integers:
        padded = np.empty((len(points), points.shape[1] + 1))
        padded[:, :-1], padded[:, -1] = _exact(points), 1.0
        if len(points) <= BLOCK_ROWS:
            return self._cheapest(padded)
        starts = range(0, len(points), BLOCK_ROWS)
        return np.concatenate([self._cheapest(padded[at : at + BLOCK_ROWS]) for at in starts])

    def _cheapest(self, padded: Floats) -> Integers:
        cheapest: Integers = (padded @ self._costs).argmin(axis=1)
        return cheapest
