"""Scores an activity vector against those that this server has had before."""

from collections.abc import Mapping
from math import hypot

from msgspec import Struct

from monitor.activity.columns import COLUMNS
from monitor.outliers.maintained import MaintainedGrid
from monitor.records.finding import MIN_SCORE

WIDTH = 0.5
NEIGHBOURS = 3
PEELED = 0.02
GAIN = 1.35  # the grid lowers the score of ordinary vectors, so the rest can count for more
# A further column keeps people's vectors apart from programs', so each is held to its own kind.
PERSON, APART = "person", 8.0
_NAMES = [*COLUMNS, PERSON]

Vector = Mapping[str, float]  # by column; one that is left out is 0


class GridState(Struct, gc=False):
    columns: list[str] = []
    grid: bytes | None = None
    # Until the next refit: the longest vector of each actor, or shared cause, by leading column.
    # Mass must not grow with repetition, or a long or server-wide incident would become normal.
    waiting: dict[tuple[str, str], dict[str, float]] = {}


class ActivityGrid:
    def __init__(self, state: GridState, *, hod: bool = True, plof: bool = True) -> None:
        self._waiting = state.waiting
        self._grid = MaintainedGrid(
            len(_NAMES),
            width=WIDTH,
            hod=hod,
            plof=plof,
            standardise=False,
            peel=PEELED,
            neighbourhood=0.0,
            min_neighbours=NEIGHBOURS,
        )
        if state.grid and state.columns == _NAMES:
            self._grid = MaintainedGrid.restore(state.grid)
        elif state.grid:  # saved by a release with other columns
            cells = MaintainedGrid.restore(state.grid).cells()
            named = (dict(zip(state.columns, row, strict=True)) for row in cells.centroids.tolist())
            if rows := [_row(vector) for vector in named]:
                self._grid.learn(rows, cells.mass)
                self._grid.refit()

    @property
    def cells(self) -> int:
        return self._grid.n_cells

    def score(self, vector: Vector, is_person: bool) -> float:
        """About the distance to the nearest ordinary vectors, and less where those are sparse."""
        length = hypot(*vector.values())
        if GAIN * length < MIN_SCORE or not self.cells:
            return length
        row = _row({**vector, PERSON: APART * is_person})
        return GAIN * WIDTH * float(self._grid.score([row])[0])

    def learn(self, actor: str, vector: Vector, is_person: bool) -> None:
        lead = max(vector, key=vector.__getitem__)
        key = COLUMNS[lead].cause or actor, lead
        vector = {**vector, PERSON: APART * is_person}
        if hypot(*vector.values()) > hypot(*self._waiting.get(key, {}).values()):
            self._waiting[key] = vector

    def refit(self, decay: float, actors: int) -> None:
        """Each active actor also had windows with nothing unusual in them."""
        if self.cells and not self._waiting:
            return
        rows = [_row({}), _row({PERSON: APART}), *map(_row, self._waiting.values())]
        self._grid.learn(rows, [*[NEIGHBOURS * max(actors, 2)] * 2, *[1] * len(self._waiting)])
        self._grid.refit(decay)
        self._waiting = {}

    def state(self) -> GridState:
        return GridState(_NAMES, self._grid.snapshot(), self._waiting)


def _row(vector: Vector) -> list[float]:
    return [vector.get(column, 0.0) for column in _NAMES]
