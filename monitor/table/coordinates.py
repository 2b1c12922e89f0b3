"""Turn a table's columns into standardised coordinates."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from monitor.outliers.arrays import MAX_VALUE, Floats, Integers
from monitor.records.errors import TxmonError
from monitor.spreadsheet.cells import MISSING, is_missing, normalise
from monitor.spreadsheet.times import hour_of_day, is_date
from monitor.table.numbers import REMEDY, UnclearCell, column_marks, parse_numbers
from monitor.table.reader import Table

Kind = Literal["number", "time of day", "text"]

# A column's kind is judged from this many cells, spread through it.
SAMPLE = 500
# This many of a text column's commonest values are each kept apart from the others.
SEPARATED_VALUES = 8
_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?p?id)|.*[a-z]I[dD]")


@dataclass(frozen=True)
class ColumnChoices:
    """What the user said about the columns, by name or by number."""

    only: Sequence[str] = ()
    drop: Sequence[str] = ()
    text: Sequence[str] = ()
    decimal: str | None = None


@dataclass(frozen=True)
class Feature:
    """A column in use. For text, `counts` tells how many rows share each row's value."""

    name: str
    kind: Kind
    cells: NDArray[Any]
    values: Floats
    counts: Integers | None = None


def encode(table: Table, choices: ColumnChoices) -> tuple[list[Feature], list[str]]:
    """Return the usable columns, and notes on what was left out or filled in."""
    if len(table) < 2:
        raise TxmonError("the table has no rows to compare; check that the export finished")
    only, drop, text = (_find(table, names) for names in (choices.only, choices.drop, choices.text))
    wanted = [c for c in range(len(table.names)) if (c in only or not only) and c not in drop]
    marks = {c: column_marks(_sample(table.columns[c])) for c in wanted if c not in text}
    fallback = choices.decimal or _default_decimal_mark(list(marks.values()), table.separator)

    features, notes, unused = [], [], []
    for c in wanted:
        mark = marks.get(c, "")
        mark = mark and (choices.decimal or (fallback if len(mark) > 1 else mark))
        feature = _feature(table, c, mark, as_text=c in text)
        if reason := _reason_to_drop(feature, requested=c in only or c in text):
            unused.append(f"{feature.name} ({reason})")
            continue
        gaps = np.flatnonzero(np.isnan(feature.values))
        if len(gaps):
            feature.values[gaps] = np.nanmedian(feature.values)
            notes.append(
                f"{feature.name} has no value in {len(gaps):,} of the rows, "
                f"first {table.place(gaps[0])}; its median stands in."
            )
        features.append(feature)
    if unused:
        notes.insert(0, f"Left out {', '.join(unused)}.")
    if not features:
        raise TxmonError(" ".join(["no column can tell the rows apart; set --columns.", *notes]))
    return features, notes


def standardise(features: Sequence[Feature]) -> Floats:
    points = np.empty((len(features[0].values), len(features)))
    for c, feature in enumerate(features):
        centred = feature.values - feature.values.mean()
        centred /= np.abs(centred).max()  # Or the squares of tiny values would vanish.
        points[:, c] = centred / centred.std()
    return points


def _find(table: Table, wanted: Sequence[str]) -> set[int]:
    """Each entry is a name, a number from 1, or a list of those with commas."""
    places = {str(c + 1): c for c in range(len(table.names))}
    places |= {normalise(name): c for c, name in enumerate(table.names)}
    found = set()
    for entry in wanted:
        for name in [entry] if normalise(entry) in places else entry.split(","):
            if normalise(name) not in places:
                close = difflib.get_close_matches(name, table.names, 1)
                hint = f"did you mean {close[0]}?" if close else f"it has {', '.join(table.names)}"
                raise TxmonError(f"the table has no column {name!r}; {hint}")
            found.add(places[normalise(name)])
    return found


def _sample(cells: NDArray[Any]) -> list[str]:
    filled = cells if cells.dtype.kind in "biuf" else cells[cells != ""]
    spread = filled[:: max(1, len(filled) // SAMPLE)]
    return list(map(str, (spread * 1.0 if cells.dtype.kind == "b" else spread).tolist()))


def _default_decimal_mark(marks: list[str], separator: str) -> str:
    """The decimal mark for columns that fit either: that of the other columns, if they agree."""
    certain = {mark for mark in marks if len(mark) == 1}
    if len(certain) == 1:
        return certain.pop()
    return ".," if certain or separator == ";" else "."


def _feature(table: Table, c: int, marks: str, *, as_text: bool) -> Feature:
    name, cells = table.names[c], table.columns[c]
    # Identifiers are labels: user 7 is not near user 8.
    if not as_text and not _IDENTIFIER.fullmatch(name):
        if marks:
            return Feature(name, "number", cells, _numbers(table, c, marks))
        sample = [cell for cell in _sample(cells) if not is_missing(cell)]
        if 2 * sum(hour_of_day(cell) is not None for cell in sample) > len(sample):
            return Feature(name, "time of day", cells, _hours(cells))
    return Feature(name, "text", cells, *_rarity(cells))


def _distinct(cells: Sequence[Any]) -> tuple[list[str], Integers]:
    """The distinct cells in order of appearance, and which of them each row holds."""
    numbers: dict[Any, int] = {}
    which = np.array([numbers.setdefault(cell, len(numbers)) for cell in cells])
    return list(map(str, numbers)), which


def _numbers(table: Table, c: int, marks: str) -> Floats:
    cells = table.columns[c]
    try:
        values = _plain_numbers(cells) if marks == "." or cells.dtype.kind in "biuf" else None
        if values is None:
            distinct, which = _distinct(cells.tolist())
            values = parse_numbers(distinct, marks)[which]
        row = int((np.abs(values) > MAX_VALUE).argmax())
        if not abs(values[row]) > MAX_VALUE:
            return values
        problem = f"is infinite or too large to measure; {REMEDY}"
    except UnclearCell as unclear:
        row, problem = cells.tolist().index(unclear.cell), unclear.problem
    cell = str(cells[row])[:60]
    raise TxmonError(f"{table.place(row)}, column {table.names[c]}: {cell!r} {problem}")


def _plain_numbers(cells: NDArray[Any]) -> Floats | None:
    """The quick way, for a column of plain numbers."""
    if cells.dtype.kind == "T":
        cells = np.where((cells == "") | (cells == "NULL") | (cells == "NA"), "nan", cells)
    try:
        return cells.astype(np.float64)
    except ValueError:
        return None


def _hours(cells: NDArray[Any]) -> Floats:
    """Hours from the column's average time of day, so that 23:59 is next to 00:01."""
    distinct, which = _distinct(cells.tolist())
    hours = np.array([hour_of_day(cell) for cell in distinct], dtype=np.float64)[which]
    average = np.angle(np.nanmean(np.exp(2j * np.pi * hours / 24))) * 24 / (2 * np.pi)
    around: Floats = (hours - average + 12) % 24
    return around


def _rarity(cells: NDArray[Any]) -> tuple[Floats, Integers]:
    """Code text by how rare it is, with a step between common values to keep them apart."""
    spellings, spelling = _distinct(cells.tolist())
    _, meaning = _distinct(["" if word in MISSING else word for word in map(normalise, spellings)])
    which = meaning[spelling]
    counts = np.bincount(which)
    rank = np.argsort(np.argsort(-counts, kind="stable"))
    codes = np.minimum(rank, SEPARATED_VALUES) / 2 - np.log(counts)
    return codes[which], counts[which]


def _reason_to_drop(feature: Feature, *, requested: bool) -> str | None:
    values = feature.values[~np.isnan(feature.values)]
    if not len(values) or values.min() == values.max():
        return "constant"
    if requested:
        return None
    if feature.counts is None:
        return "a counter" if len(values) > 5 and (np.diff(values) == 1).all() else None
    sample = _sample(feature.cells)
    if 2 * sum(map(is_date, sample)) > len(sample):
        return "dates"
    return "nearly all different" if (feature.counts == 1).mean() > 0.9 else None
