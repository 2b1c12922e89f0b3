"""Read a column of text as numbers, or say why that would be a guess."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from monitor.outliers.arrays import Floats
from monitor.spreadsheet.cells import AmbiguousError, decimal_marks, is_missing, read_quantity

_ADDRESS = re.compile(r"\s*\d{1,3}(\.\d{1,3}){3}\s*")
REMEDY = "mend it, or pass the column to --text or --drop"


class UnclearCell(Exception):
    """A cell that cannot be read like the rest of its column."""

    def __init__(self, cell: str, problem: str) -> None:
        self.cell, self.problem = cell, problem


def column_marks(cells: Sequence[str]) -> str:
    """The decimal marks that suit a column. Empty if it does not hold numbers."""
    filled = [cell for cell in cells if not is_missing(cell)]
    return "" if all(map(_ADDRESS.fullmatch, filled)) else decimal_marks(filled)


def parse_numbers(cells: Sequence[str], marks: str) -> Floats:
    """Read every cell, with NaN for the missing. With two marks, both must give the same."""
    values = np.full(len(cells), np.nan)
    units: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for place, cell in enumerate(cells):
        if is_missing(cell):
            continue
        try:
            values[place], unit = read_quantity(cell, marks)
        except AmbiguousError as error:
            raise UnclearCell(cell, f"{error}; set --decimal . or ,") from None
        except ValueError:
            raise UnclearCell(cell, f"is not a number like the others; {REMEDY}") from None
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
