"""From a surprise vector to a score, given which surprises are ordinary on this server."""

from collections.abc import Sequence
from math import dist
from typing import Protocol

from monitor.features.finding import DIMENSIONS, INFO, Vector, magnitude
from monitor.outliers.maintained import MaintainedGrid
from monitor.records.summary import Cell

WIDTH = 0.5
# However common a kind of surprise is here, it keeps this share of its magnitude.
MIN_SHARE = 0.7
# Shares of the mass, nearly all of which is routine. A dozen like surprises make a crowd.
NEIGHBOURHOOD = 0.003
PEELED = 0.005
_EFFECT = DIMENSIONS.index("effect")
ROUTINE: Vector = (0.0,) * len(DIMENSIONS)


class Scorer(Protocol):
    def score(self, vector: Vector) -> float:
        """On the scale of `finding.WARNING`."""

    def learn(self, vectors: Sequence[Vector], routine: int) -> None:
        """One vector for each account that was surprising in an occasion; the rest were not."""

    def refit(self, decay: float, suspects: Sequence[Vector]) -> list[bool]:
        """Fade old mass and fit afresh. Says which suspects do not belong in the baseline."""

    def cells(self) -> tuple[Cell, ...]: ...

    def __len__(self) -> int:
        """The number of cells."""

    def snapshot(self) -> bytes: ...


class GridScorer:
    """The vector's magnitude, scaled down by grid-LOF where the baseline has many like it."""

    def __init__(self, state: bytes | None = None, *, hod: bool = True, plof: bool = True) -> None:
        if state:
            self.grid = MaintainedGrid.restore(state)
        else:
            self.grid = MaintainedGrid(
                len(DIMENSIONS),
                width=WIDTH,
                neighbourhood=NEIGHBOURHOOD,
                peel=PEELED,
                hod=hod,
                plof=plof,
            )
        # The grid takes these all at once, as it costs no more than taking one.
        self._waiting: list[Vector] = []
        self._mass: list[int] = []

    def score(self, vector: Vector) -> float:
        size = magnitude(vector)
        if size < INFO or not len(self) or vector[_EFFECT] >= INFO:  # a grave deed never fades
            return size
        # Grid-LOF gives 1 inside a crowd of cells, and 2 about a cell's width outside one.
        outlierness = float(self.grid.score([vector])[0])
        return size * min(1.0, max(MIN_SHARE, 1 - (2 - outlierness) * (1 - MIN_SHARE)))

    def learn(self, vectors: Sequence[Vector], routine: int) -> None:
        self._waiting += [ROUTINE, *vectors]
        self._mass += [routine] + [1] * len(vectors)

    def refit(self, decay: float, suspects: Sequence[Vector]) -> list[bool]:
        self._flush()
        if suspects:
            self.grid.learn(suspects)
        peeled = self.grid.refit(decay).tolist()
        return [any(dist(suspect, cell) < WIDTH for cell in peeled) for suspect in suspects]

    def cells(self) -> tuple[Cell, ...]:
        columns = (column.tolist() for column in self.grid.cells())
        return tuple(Cell(tuple(centre), *rest) for centre, *rest in zip(*columns, strict=True))

    def __len__(self) -> int:
        return self.grid.n_cells

    def snapshot(self) -> bytes:
        self._flush()
        return self.grid.snapshot()

    def _flush(self) -> None:
        if self._waiting:
            self.grid.learn(self._waiting, self._mass)
            self._waiting, self._mass = [], []
