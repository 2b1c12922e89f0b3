"""Grid-LOF for a stream: cells gather mass as points arrive, and a refit freezes a model."""

from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from monitor.outliers.arrays import (
    Flags,
    Floats,
    Integers,
    PackedArray,
    as_mass,
    as_points,
    check_count,
    check_decay,
    decode,
)
from monitor.outliers.baseline import Baseline, BaselineSettings
from monitor.outliers.cells import Keys, centroids, group, row_keys

STATE_VERSION = 1
# Points join their cells in runs of exactly this many, so batching cannot change an eviction.
MERGE_ROWS = 1024
# A cell that has aged to less than this is forgotten.
MIN_MASS = 1e-6


class Cells(NamedTuple):
    """The cells of the frozen model, with centroids in input units."""

    centroids: Floats
    mass: Floats
    score: Floats
    peeled: Flags


class _GridSettings(msgspec.Struct, frozen=True):
    n_features: int
    width: float
    max_cells: int
    min_scale: float
    baseline: BaselineSettings = msgspec.field(name="recipe")
    standardise: bool = True


class _MaintainedGridState(msgspec.Struct, frozen=True):
    version: int
    settings: _GridSettings
    live: PackedArray
    waiting: PackedArray
    frozen: PackedArray


class _GridModel:
    """Cells in the order of their keys, and the baseline fitted to them if there are any."""

    def __init__(self, cells: Floats, keys: Keys, settings: _GridSettings) -> None:
        order = np.argsort(keys, kind="stable")
        self.cells, self.keys = cells[order], keys[order]
        self.points, self.mass = self.cells[:, :-1], self.cells[:, -1]
        if len(cells):
            share = self.mass[:, None] / self.mass.sum()
            self._mean = (share * self.points).sum(axis=0)
            variance = (share * (self.points - self._mean) ** 2).sum(axis=0)
            spread = np.maximum(np.sqrt(variance), settings.min_scale)
            self._scale = spread if settings.standardise else 1.0
            self.baseline = Baseline(self.standardise(self.points), self.mass, settings.baseline)

    def find(self, keys: Keys) -> tuple[Integers, Flags]:
        """Return each key's cell, and whether it has none, so that the index means nothing."""
        cell = self.keys[:-1].searchsorted(keys)
        return cell, self.keys[cell] != keys

    def standardise(self, points: Floats) -> Floats:
        standardised: Floats = (points - self._mean) / self._scale
        return standardised


class MaintainedGrid:
    """Mass-weighted grid-LOF that keeps learning, for columns on comparable scales.

    Scores change only at a refit, and nothing depends on how the points were batched.

    Args:
        width: A cell's side in input units; cells are centred on its multiples. It is also the
            least that a standardised distance counts for, which keeps duplicates finite.
        max_cells: Past this, the lightest cells are forgotten. A refit costs its square.
        hod: Whether a refit peels the most outlying cells out of the baseline.
        plof: Whether the denser half of the cells skips LOF and takes a factor of 1.
        min_scale: The least that a column is divided by when it is standardised.
        peel: The largest share of the mass that a refit peels.
        rounds: How many times peeling looks again for outliers that others were hiding.
        neighbourhood: The share of the mass that counts as a point's neighbours.
        min_neighbours: The least mass that does, up to half of all there is.
        standardise: Whether a refit divides each column by its standard deviation.

    >>> grid = MaintainedGrid(2)
    >>> grid.learn([[0, 0], [6, 8]], mass=[1000, 1])
    >>> grid.refit()
    array([[6., 8.]])
    >>> grid.score([[0, 0], [3, 4]])
    array([ 1., 10.])
    """

    def __init__(
        self,
        n_features: int,
        *,
        width: float = 0.5,
        max_cells: int = 1024,
        hod: bool = True,
        plof: bool = True,
        min_scale: float = 1.0,
        peel: float = 0.02,
        rounds: int = 4,
        neighbourhood: float = 0.01,
        min_neighbours: float = 10.0,
        standardise: bool = True,
    ) -> None:
        check_count("n_features", n_features)
        check_count("max_cells", max_cells)
        check_count("rounds", rounds)
        if not (width > 0 and min_scale > 0 and min_neighbours > 0):
            raise ValueError("width, min_scale and min_neighbours must be above 0")
        if not (0 <= peel < 1 and 0 <= neighbourhood <= 1):
            raise ValueError("peel and neighbourhood are shares of the mass, from 0 to below 1")
        peel = peel if hod else 0.0
        baseline = BaselineSettings(width, neighbourhood, min_neighbours, peel, rounds, plof)
        self._reset(_GridSettings(n_features, width, max_cells, min_scale, baseline, standardise))

    def _reset(self, settings: _GridSettings) -> None:
        self._settings = settings
        # Each table of points or cells has the mass as its last column.
        self._live = np.empty((0, settings.n_features + 1))
        self._waiting = [self._live]
        self._waiting_rows = 0
        self._model = self._model_of(self._live)

    def learn(self, X: ArrayLike, mass: ArrayLike | None = None) -> None:
        """Add each point's mass (1 by default) to its cell. It counts from the next refit."""
        points = as_points(X, self._settings.n_features)
        rows = np.column_stack([points, as_mass(mass, len(points))])
        rows = rows[rows[:, -1] > 0]
        if len(rows):
            self._waiting.append(rows)
            self._waiting_rows += len(rows)
        if self._waiting_rows >= MERGE_ROWS:
            self._merge_waiting(self._waiting_rows // MERGE_ROWS * MERGE_ROWS)

    def refit(self, decay: float = 1.0) -> Floats:
        """Multiply all mass by `decay` and freeze a new model.

        Returns the centroids of the cells peeled out of its baseline, most outlying first. They
        keep their mass, so a cell that goes on filling joins a later baseline.
        """
        check_decay(decay)
        self._merge_waiting(self._waiting_rows)
        aged = np.column_stack([self._live[:, :-1], self._live[:, -1] * decay])
        self._live = aged[aged[:, -1] >= MIN_MASS]
        self._model = self._model_of(self._live)
        return self._model.points[self._model.baseline.peeled if self.n_cells else []]

    @property
    def n_cells(self) -> int:
        """How many cells there were at the last refit."""
        return len(self._model.cells)

    def factors(self, X: ArrayLike) -> tuple[Floats, Floats]:
        """Return each point's LOF and its mean reachability distance in standardised units.

        A point in an occupied cell takes that cell's values, and any other is measured against
        the nearest cells. Routine points, and all points before there is a model, get 1 and
        `width`.
        """
        points = as_points(X, self._settings.n_features)
        if not self.n_cells:
            return np.ones(len(points)), np.full(len(points), self._settings.width)
        model, baseline = self._model, self._model.baseline
        cell, empty = model.find(self._keys(points))
        lof, reach = baseline.lof[cell], baseline.reach[cell]
        [new] = empty.nonzero()
        if len(new):
            for block, neighbourhoods in baseline.neighbourhoods(model.standardise(points[new])):
                lof[new[block]], reach[new[block]] = baseline.factors(neighbourhoods)
        return lof, reach

    def score(self, X: ArrayLike) -> Floats:
        """The geometric mean of LOF and the mean reach in cell widths: 1 is routine."""
        return self._combine(*self.factors(X))

    def nearest(self, X: ArrayLike) -> Floats:
        """The mass-weighted mean of each point's neighbouring baseline cells, in input units.

        It is what ordinary points like this one look like. With no model, it is the point itself.
        """
        return self.score_and_nearest(X)[1]

    def score_and_nearest(self, X: ArrayLike) -> tuple[Floats, Floats]:
        """Return `score` and `nearest` from one search."""
        points = as_points(X, self._settings.n_features)
        if not self.n_cells:
            return np.ones(len(points)), points.copy()
        model, baseline = self._model, self._model.baseline
        scores, means = np.empty(len(points)), np.empty(points.shape)
        for block, neighbourhoods in baseline.neighbourhoods(model.standardise(points)):
            scores[block] = self._combine(*baseline.factors(neighbourhoods))
            shares = neighbourhoods.weights / neighbourhoods.weights.sum(axis=1, keepdims=True)
            means[block] = (shares[:, None] @ model.points.take(neighbourhoods.indices, axis=0))[
                :, 0
            ]
        cell, empty = model.find(self._keys(points))
        of_cell = self._combine(baseline.lof[cell], baseline.reach[cell])
        return np.where(empty, scores, of_cell), means

    def cells(self) -> Cells:
        """Describe the cells as they were at the last refit."""
        centres, mass = self._model.points.copy(), self._model.mass.copy()
        if not self.n_cells:
            return Cells(centres, mass, np.empty(0), np.empty(0, dtype=bool))
        baseline = self._model.baseline
        return Cells(centres, mass, self._combine(baseline.lof, baseline.reach), baseline.mass == 0)

    def snapshot(self) -> bytes:
        """Save the settings, the frozen model and all that has been learned since."""
        tables = (self._live, np.concatenate(self._waiting), self._model.cells)
        live, waiting, frozen = map(PackedArray.of, tables)
        return msgspec.msgpack.encode(
            _MaintainedGridState(STATE_VERSION, self._settings, live, waiting, frozen)
        )

    @classmethod
    def restore(cls, snapshot: bytes) -> Self:
        """Rebuild a grid that scores, and goes on learning, exactly as the saved one would."""
        state = decode(snapshot, _MaintainedGridState, STATE_VERSION)
        grid = cls.__new__(cls)
        grid._reset(state.settings)
        grid._live = state.live.unpack()
        grid._waiting = [state.waiting.unpack()]
        grid._waiting_rows = len(grid._waiting[0])
        grid._model = grid._model_of(state.frozen.unpack())
        return grid

    def _combine(self, lof: Floats, reach: Floats) -> Floats:
        return np.sqrt(lof * reach / self._settings.width)

    def _keys(self, points: Floats) -> Keys:
        return row_keys(np.rint(points / self._settings.width))

    def _merge_waiting(self, count: int) -> None:
        """Move the first `count` waiting points into their cells."""
        waiting = np.concatenate(self._waiting)
        for start in range(0, count, MERGE_ROWS):
            rows = np.concatenate([self._live, waiting[start : min(start + MERGE_ROWS, count)]])
            points, mass = rows[:, :-1], rows[:, -1]
            cells = np.column_stack(centroids(points, mass, *group(self._keys(points))))
            if len(cells) > self._settings.max_cells:
                cells = cells[np.argsort(-cells[:, -1], kind="stable")[: self._settings.max_cells]]
            self._live = cells
        self._waiting = [waiting[count:].copy()]
        self._waiting_rows -= count

    def _model_of(self, cells: Floats) -> _GridModel:
        return _GridModel(cells, self._keys(cells[:, :-1]), self._settings)
