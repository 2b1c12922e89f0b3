"""Array types, the checks on what callers pass in, and a pickle-free form for saved state."""

from typing import Any, Self, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.signedinteger[Any]]
Flags = NDArray[np.bool_]
State = TypeVar("State", bound=msgspec.Struct)

# Squared distances between values this large still fit in a float.
MAX_VALUE = 1e100


def as_points(X: ArrayLike, n_features: int | None = None, *, min_rows: int = 0) -> Floats:
    """Return X as a (rows, columns) array of finite floats.

    A flat sequence is one point when `n_features` is its length, and otherwise one column.
    """
    try:
        points = np.asarray(X, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"X must be rows of numbers, all of one length: {error}") from None
    if points.ndim == 1:
        points = points.reshape(-1, n_features if n_features and len(points) == 0 else 1)
        points = points.T if len(points) == n_features else points
    if points.ndim != 2 or points.shape[1] == 0:
        raise ValueError(f"X must have the shape (rows, columns), not {points.shape}")
    if n_features is not None and points.shape[1] != n_features:
        raise ValueError(f"X has {points.shape[1]} columns but the model has {n_features}")
    if len(points) < min_rows:
        raise ValueError(f"X needs at least {min_rows} rows to compare, but has {len(points)}")
    if not np.abs(points).max(initial=0) <= MAX_VALUE:
        row, column = np.argwhere(~(np.abs(points) <= MAX_VALUE))[0]
        value = "NaN" if np.isnan(points[row, column]) else points[row, column]
        raise ValueError(
            f"X holds {value} at row {row}, column {column} (counting from 0); "
            f"drop the row or replace the value with a number within ±{MAX_VALUE:g}"
        )
    return points


def as_mass(mass: ArrayLike | None, rows: int) -> Floats:
    """Return one weight a row; None gives each row 1."""
    if mass is None:
        return np.ones(rows)
    weights = np.asarray(mass, dtype=np.float64)
    if weights.shape not in {(), (rows,)} or not ((weights >= 0) & (weights <= MAX_VALUE)).all():
        raise ValueError(f"mass must be a finite number of at least 0, or {rows} of them")
    return np.full(rows, weights)


def check_count(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")


def check_fitted(model: object, attribute: str) -> None:
    if not hasattr(model, attribute):
        raise ValueError(f"call {type(model).__name__}.fit before scoring new rows")


def check_decay(decay: float) -> None:
    if not 0 <= decay <= 1:
        raise ValueError(f"decay is the share of the mass to keep, from 0 to 1, not {decay}")


class _SnapshotVersion(msgspec.Struct):
    version: int


def decode(snapshot: bytes, kind: type[State], newest: int) -> State:
    try:
        if msgspec.msgpack.decode(snapshot, type=_SnapshotVersion).version > newest:
            raise ValueError("the snapshot was saved by a later release; upgrade to open it")
        return msgspec.msgpack.decode(snapshot, type=kind)
    except msgspec.DecodeError as error:
        raise ValueError(f"not a snapshot of this kind of detector: {error}") from None


class PackedArray(msgspec.Struct, frozen=True, array_like=True):
    """A float array in a form that msgpack carries bit for bit."""

    shape: tuple[int, ...]
    little_endian: bytes

    @classmethod
    def of(cls, array: NDArray[Any]) -> Self:
        return cls(array.shape, array.astype("<f8").tobytes())

    def unpack(self) -> Floats:
        return np.frombuffer(self.little_endian, "<f8").reshape(self.shape).astype(np.float64)
