"""Prune-based LOF (Babaei, Chen and Maul, 2019)."""

import numpy as np

from monitor.outliers.arrays import Floats
from monitor.outliers.density import pruning_threshold, rough_density
from monitor.outliers.lof import LOF, QueryNeighbours
from monitor.outliers.neighbours import Neighbourhoods


class PLOF(LOF):
    """LOF for the sparser half of the rows; the denser half scores 0.

    Pruned rows still serve as neighbours, so a kept row's score is exactly its LOF. The paper's
    pseudo-code prunes the sparse half, which discards the outliers; this follows its conclusion.
    Arguments and attributes are those of `LOF`.

    >>> PLOF(n_neighbors=2).fit([[0], [1], [2.5], [10]]).scores_.round(2)
    array([0.  , 0.  , 0.9 , 3.71])
    """

    def _prepare(self, blocks: list[QueryNeighbours]) -> None:
        density = np.empty(len(self._mass))
        for block in blocks:
            density[block.rows] = rough_density(self._hoods(block, fitted=True))
        self._threshold = pruning_threshold(density, self._mass)

    def _factor(self, neighbourhoods: Neighbourhoods, own_reach: Floats) -> Floats:
        kept = np.flatnonzero(rough_density(neighbourhoods) <= self._threshold)
        scores = np.zeros(len(own_reach))
        scores[kept] = super()._factor(neighbourhoods.of(kept), own_reach[kept])
        return scores
