"""Read a column of text as numbers, or say why that would be a guess."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from monitor.outliers.arrays import Floats
from monitor.spreadsheet.cells import is_missing, parse_quantity

_ADDRESS = re.compile(r"\s*\d{1,3}(\.\d{1,3}){3}\s*")
REMEDY = "mend it, or pass the column to --text or --drop"


class UnclearCell(Exception):
    """A cell that cannot be read like the rest of its column."""

    def __init__(self, cell: str, problem: str) -> None:
        self.cell, self.problem = cell, problem


def decimal_marks(cells: Sequence[str]) -> str:
    """Which of "." and "," read the most cells. Empty if most cells are not numbers at all."""
    filled = [cell for cell in cells if not is_missing(cell)]
    if all(map(_ADDRESS.fullmatch, filled)):
        return ""
    read = {mark: sum(parse_quantity(cell, mark) is not None for cell in filled) for mark in ".,"}
    most = max(read.values())
    return "".join(mark for mark in read if read[mark] == most) if most > len(filled) / 2 else ""


def parse_numbers(cells: Sequence[str], marks: str) -> Floats:
    """Read every cell, with NaN for the missing. With two marks, both must give the same."""
    values = np.full(len(cells), np.nan)
    units: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for place, cell in enumerate(cells):
        if is_missing(cell):
            continue
        readings = {parse_quantity(cell, mark) for mark in marks} - {None}
        if len(readings) > 1:
            raise UnclearCell(cell, "could be thousands or a fraction; set --decimal . or ,")
        if not readings or (reading := readings.pop()) is None:
            raise UnclearCell(cell, f"is not a number like the others; {REMEDY}")
        values[place], unit = reading
        if unit:
            units.setdefault(unit, cell)
            counts[unit] += 1
    if len(units) > 1:
        (usual, _), *_, (rarest, _) = counts.most_common()
        raise UnclearCell(
            units[rarest],
            f"is not in {usual} like the others; {REMEDY}",
        )
    return values
