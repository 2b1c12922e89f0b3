"""A fixed-size sample of a stream that respects mass and can favour the recent past."""

import msgspec
import numpy as np

from monitor.outliers.arrays import Floats, PackedArray


class ReservoirState(msgspec.Struct, frozen=True):
    rows: PackedArray
    seen: int
    threshold: float = msgspec.field(name="bar")


def _uniform(start: int, count: int) -> Floats:
    """Numbers in (0, 1] that depend only on their place in the stream (SplitMix64's mixer)."""
    bits = np.arange(start + 1, start + count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(multiplier)
    return ((bits >> np.uint64(11)) + 1.0) / 2**53


class Reservoir:
    """Priority sampling: keep the points whose mass over a uniform number is highest.

    A kept point stands for its own mass, or for the highest priority left out if that is more.
    """

    def __init__(self, n_features: int, size: int, state: ReservoirState | None = None) -> None:
        self._size = size
        # A row is the point, then its mass, then its priority.
        self._rows = state.rows.unpack() if state else np.empty((0, n_features + 2))
        self._waiting: list[tuple[Floats, Floats]] = []
        self._waiting_rows = 0
        self._seen = state.seen if state else 0
        self._threshold = state.threshold if state else 0.0

    def add(self, points: Floats, mass: Floats) -> None:
        if len(points):
            self._waiting.append((points.copy(), mass))
            self._waiting_rows += len(points)
        if self._waiting_rows > self._size:
            self._merge_waiting()

    def age(self, decay: float) -> None:
        rows = self._merge_waiting()
        rows[:, -2:] *= decay
        self._threshold *= decay
        self._rows = rows[rows[:, -2] > 0]

    def sample(self, size: int) -> tuple[Floats, Floats]:
        """Return up to `size` points, and the mass that each stands for."""
        rows = self._merge_waiting()
        threshold = rows[size, -1] if size < len(rows) else self._threshold
        return rows[:size, :-2], np.maximum(rows[:size, -2], threshold)

    def state(self) -> ReservoirState:
        return ReservoirState(PackedArray.of(self._merge_waiting()), self._seen, self._threshold)

    def _merge_waiting(self) -> Floats:
        """Keep the highest priorities among the sample and the waiting points, and return them."""
        if self._waiting:
            points, mass = map(np.concatenate, zip(*self._waiting, strict=True))
            priority = mass / _uniform(self._seen, len(points))
            self._seen += len(points)
            self._waiting, self._waiting_rows = [], 0

            taken = np.flatnonzero(priority > self._threshold)
            new = np.column_stack([points[taken], mass[taken], priority[taken]])
            rows = np.concatenate([self._rows, new])
            order = np.argsort(-rows[:, -1], kind="stable")
            if len(rows) > self._size:
                self._threshold = float(rows[order[self._size], -1])
            self._rows = rows[order[: self._size]]
        return self._rows
