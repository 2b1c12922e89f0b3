"""What one cell of a table holds, however it was spelled."""

import re
import unicodedata
from collections.abc import Sequence

from monitor.spreadsheet.times import parse_timestamp

MISSING = frozenset(["", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "\\n"])

_NUMBER = r"""
    (?P<open>\()? (?P<sign>[-+]?) (?P<currency>[$€£¥₹]?) \s? (?P<inner_sign>-?)
    (?P<digits> (?: [1-9]\d{{0,2}} (?:{gap}\d{{2,3}})* {gap}\d{{3}} | \d+ ) (?:[{mark}]\d*)?
                | [{mark}]\d+ )
    (?P<exponent> e[-+]?\d+ )? \s? (?P<unit> [%$€£¥₹] | °?[^\W\d_]{{1,7}}(?:/[^\W\d_]{{1,3}})? )?
    (?(open)\))
"""
_NUMBERS = {
    mark: re.compile(_NUMBER.format(mark=mark, gap=f"[{group} '\u2019]"), re.VERBOSE)
    for mark, group in (".,", ",.")
}


class AmbiguousError(ValueError):
    """A value has several readings."""


def normalise(cell: str) -> str:
    """Remove the differences that a reader would not count: case, spacing and Unicode form."""
    return unicodedata.normalize("NFKC", cell).replace("\u2212", "-").strip().casefold()


def is_missing(cell: str) -> bool:
    return normalise(cell) in MISSING


def parse_quantity(cell: str, decimal: str = ".") -> tuple[float, str] | None:
    """Read `1,234.5`, `$12`, `(3.50)` or `40 ms` as a number and its unit, which may be empty."""
    match = _NUMBERS[decimal].fullmatch(normalise(cell))
    if match is None:
        return None
    digits = re.sub(rf"[^\d{decimal}]", "", match["digits"]).replace(",", ".")
    value = float(digits + (match["exponent"] or ""))
    negative = match["open"] or match["sign"] == "-" or match["inner_sign"]
    return -value if negative else value, match["currency"] + (match["unit"] or "")


def decimal_marks(cells: Sequence[str]) -> str:
    """Which of "." and "," read the most cells. Empty if most cells are not numbers at all."""
    read = {mark: sum(parse_quantity(cell, mark) is not None for cell in cells) for mark in ".,"}
    most = max(read.values())
    return "".join(mark for mark in read if read[mark] == most) if most > len(cells) / 2 else ""


def read_quantity(cell: str, marks: str) -> tuple[float, str]:
    """Raises AmbiguousError if the decimal marks disagree, and ValueError if none reads it."""
    readings = {reading for mark in marks if (reading := parse_quantity(cell, mark))}
    if len(readings) > 1:
        raise AmbiguousError("could be thousands or a fraction")
    if not readings:
        raise ValueError("not a number")
    return readings.pop()


def is_value(cell: str) -> bool:
    """Whether the cell is a number, date or time, and so not a column's name."""
    return bool(decimal_marks([cell]) or parse_timestamp(cell))
