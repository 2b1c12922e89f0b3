"""Put columns in any units on one scale, judging by a weighted sample of their values."""

from typing import NamedTuple, Self

import numpy as np

from monitor.outliers.arrays import MAX_VALUE, Floats

# Past this many spreads from the median, values grow only by their logarithm.
LINEAR_RANGE = 8.0


class Scaling(NamedTuple):
    """Each column's median, and its spread around that."""

    median: Floats
    spread: Floats

    @classmethod
    def fit(cls, sample: Floats, mass: Floats) -> Self:
        median = quantile(sample, 0.5, mass)
        deviations = np.abs(sample - median)
        deviations[deviations <= 1e-14 * np.abs(median)] = 0  # Mere rounding error.
        varying = np.average(deviations > 0, axis=0, weights=mass)
        # Averaging square roots keeps outliers from inflating the spread. Leaving out the values
        # at the median keeps a mostly constant column from outweighing the others.
        roots = np.average(np.sqrt(deviations), axis=0, weights=mass)
        typical = 1.5 * (roots / np.where(varying > 0, varying, 1)) ** 2
        # Still, the more rarely a column varies, the more it should count when it does.
        spread = typical * varying**0.25
        # A constant column is judged by its own size.
        by_size = np.where(median == 0, 1.0, np.abs(median) / 10)
        return cls(median, np.maximum(np.where(spread > 0, spread, by_size), 1 / MAX_VALUE))

    def apply(self, points: Floats) -> Floats:
        scaled: Floats = np.arcsinh((points - self.median) / (LINEAR_RANGE * self.spread))
        return LINEAR_RANGE * scaled

    def invert(self, scaled: Floats) -> Floats:
        points: Floats = np.sinh(scaled / LINEAR_RANGE) * (LINEAR_RANGE * self.spread) + self.median
        return points


def quantile(values: Floats, share: float | list[float], mass: Floats) -> Floats:
    """Each column's weighted quantile."""
    found: Floats = np.quantile(values, share, axis=0, weights=mass, method="inverted_cdf")
    return found
