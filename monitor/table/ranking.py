"""Score a table's points with one of the methods, and say what makes the top rows odd."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from monitor.outliers import HOD, IHOD, LOF, PLOF, GridLOF
from monitor.outliers.arrays import Floats, Integers
from monitor.outliers.cells import distinct_rows
from monitor.records.errors import TxmonError
from monitor.table.coordinates import Feature

# A column is named when it makes up this share of the squared distance to similar rows.
MIN_REASON_SHARE = 0.15
MAX_REASONS = 3
SIMILAR_ROWS = 9
MAX_VALUE_LENGTH = 60


@dataclass(frozen=True)
class MethodSettings:
    name: str
    neighbours: int
    intervals: int
    # Whether repeats of a row are dropped before scoring, as in the grid-LOF paper.
    distinct: bool
    # Whether rows outside the top need scores. HOD finds the top far sooner than it scores all.
    score_all: bool


class OutlierRow(NamedTuple):
    row: int
    score: float
    copies: int
    reasons: list[str]


class Ranking:
    """Every row's score, and the distinct rows from the oddest down."""

    def __init__(self, points: Floats, method: MethodSettings, top: int) -> None:
        self.points = points
        _, which = distinct_rows(points)
        _, first, copies = np.unique(which, return_index=True, return_counts=True)
        rows = np.sort(first) if method.distinct else np.arange(len(points))
        try:
            scores, discovered = _score(points[rows], method, top)
        except ValueError as error:
            raise TxmonError(str(error)) from None

        # Copies take the score of the first of them. HOD's order of discovery outranks scores.
        distinct_scores = scores[np.searchsorted(rows, first)]
        discovery = np.full(len(points), len(discovered))
        discovery[rows[discovered]] = np.arange(len(discovered))
        order = np.lexsort((first, -distinct_scores.round(9), discovery[first]))
        self.scores: Floats = distinct_scores[which]
        self.ranks: Integers = np.argsort(order)[which] + 1
        self.rows: Integers = first[order]
        self.top: Integers = self.rows[:top]
        self._copies = copies[order]

    def findings(self, features: Sequence[Feature]) -> list[OutlierRow]:
        # The top rows are left out of the comparison, so that they cannot hide each other.
        others = self.rows[min(len(self.top), len(self.rows) // 2) :]
        points = self.points[others]
        findings = []
        for row, copies in zip(self.top.tolist(), self._copies.tolist(), strict=False):
            distances = cdist(self.points[[row]], points)[0]
            count = min(SIMILAR_ROWS, len(others))
            similar = others[np.argpartition(distances, count - 1)[:count]]
            reasons = self._reasons(row, similar, features)
            findings.append(OutlierRow(row, float(self.scores[row]), copies, reasons))
        return findings

    def _reasons(self, row: int, similar: Integers, features: Sequence[Feature]) -> list[str]:
        similar = np.sort(similar)
        medians = similar[
            np.argsort(self.points[similar], axis=0, kind="stable")[len(similar) // 2]
        ]
        squares = (self.points[row] - self.points[medians, np.arange(len(features))]) ** 2
        threshold = min(MIN_REASON_SHARE * squares.sum(), squares.max() / 2)
        worst = np.argsort(-squares, kind="stable")[:MAX_REASONS]
        return [_reason(features[c], row, medians[c]) for c in worst if squares[c] > threshold]


def _score(points: Floats, method: MethodSettings, top: int) -> tuple[Floats, Integers]:
    """Return each row's score, and the rows that the method itself puts first."""
    k = min(method.neighbours, len(points) // 2)
    if method.name in {"hod", "ihod"}:
        hod = (HOD if method.name == "hod" else IHOD)(k, min(top, len(points) // 2)).fit(points)
        if method.score_all or len(np.unique(points[hod.outliers_], axis=0)) < top:
            return hod.score(workers=-1), hod.outliers_
        scores = np.zeros(len(points))
        scores[hod.outliers_] = hod.degrees_
        return scores, hod.outliers_
    if method.name == "grid":
        return GridLOF(k, method.intervals, workers=-1).fit(points).scores_, np.arange(0)
    return (LOF if method.name == "lof" else PLOF)(k, workers=-1).fit(points).scores_, np.arange(0)


def _reason(feature: Feature, row: int, similar: int) -> str:
    context = f"similar rows: {_shown(feature, similar)}"
    if feature.counts is not None:
        context = f"in {feature.counts[row]:,} of {len(feature.counts):,} rows; {context}"
    elif feature.kind == "time of day":
        context = f"by time of day; {context}"
    return f"{feature.name} = {_shown(feature, row)} ({context})"


def _shown(feature: Feature, row: int) -> str:
    cell = feature.cells[row]
    text = f"{cell:.6g}" if isinstance(cell, np.floating) else str(cell).strip() or "empty"
    return text if len(text) <= MAX_VALUE_LENGTH else f"{text[: MAX_VALUE_LENGTH - 3]}..."
