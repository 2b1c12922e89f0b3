"""Where the table is in a delimited file: its separator, its header, and the rows around it."""

import csv
import re
from collections import Counter
from collections.abc import Sequence

from monitor.spreadsheet.cells import is_missing, is_value

Row = Sequence[str]

# The comma comes last because it also turns up inside numbers.
SEPARATORS = "\t;|,"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
# Code fences, rules under a header, and psql's row count.
_DECORATION = re.compile(r"```\w*|[-+=:]{3,}|\(\d+ rows?\)|sep=.?")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def find_separator(lines: Sequence[str]) -> str:
    """Choose the separator that cuts the most of a file's first lines into equally many cells."""
    if lines and (declared := _SEPARATOR_LINE.fullmatch(lines[0])):
        return declared[1]

    def agreement(separator: str) -> float:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        widths = [len(row) for row in rows if not is_filler(row)]
        width, count = Counter(widths).most_common(1)[0] if widths else (0, 0)
        return count / len(widths) if width > 1 else 0.0

    best = max(SEPARATORS, key=agreement)
    if agreement(best):
        return best
    words = lines[len(lines) // 2].split() if lines else []
    return " " if len(words) > 1 and all(re.fullmatch(r"[-+.\de]+", w) for w in words) else ","


def uses_quotes(lines: Sequence[str], separator: str) -> bool:
    """Database clients write tabs with no quoting, so there a quote may be plain text."""
    if separator != "\t":
        return True
    cells = [cell for line in lines for cell in line.rstrip().split("\t")]
    opened = [cell for cell in cells if cell.startswith('"')]
    return bool(opened) and all(cell.endswith('"') for cell in opened)


def is_filler(row: Row) -> bool:
    """Whether a row is empty or mere decoration."""
    filled = [cell for cell in map(str.strip, row) if cell]
    return all(map(_DECORATION.fullmatch, filled))


def is_total(row: Row) -> bool:
    return bool(_TOTAL.fullmatch(next((cell.strip() for cell in row if cell.strip()), "")))


def find_header(rows: Sequence[Row]) -> tuple[int | None, int]:
    """Given a file's first rows, without fillers, return the places of the header and the data.

    The header is the fullest row above the first that has numbers where the later rows do. What
    is above it is a title, and a row of units may lie below it.
    """
    body = rows[len(rows) // 2 :]
    width = Counter(map(len, body)).most_common(1)[0][0]
    body = [row for row in body if len(row) == width]
    valued = [c for c in range(width) if 2 * sum(is_value(row[c]) for row in body) > len(body)]
    usual = min(map(_filled, body))

    def is_data(row: Row) -> bool:
        values = sum(is_value(row[c]) for c in valued if c < len(row))
        return len(row) >= width and 2 * _filled(row) > usual and 2 * values > len(valued)

    first_data = next((place for place, row in enumerate(rows) if is_data(row)), len(rows))
    header = max(range(first_data), key=lambda place: _rank(rows[place]), default=None)
    if header is None or 2 * _filled(rows[header]) < usual:
        # pandas names the columns 0, 1, 2 when they have no names of their own.
        numbered = [cell.strip() for cell in rows[0] if cell.strip()]
        if len(numbered) > 2 and numbered == list(map(str, range(len(numbered)))):
            return 0, 1
        return None, 0 if header is None else header + 1
    below = rows[header + 1] if header + 1 < len(rows) else []
    labels = [below[c] for c in valued if c < len(below) and not is_missing(below[c])]
    has_units = bool(labels) and all(map(_is_unit, labels))
    return header, header + 1 + has_units


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _rank(row: Row) -> int:
    """Names differ from each other; a row of group names repeats itself or has gaps."""
    return len({cell.strip() for cell in row if not is_missing(cell)})


def _is_unit(cell: str) -> bool:
    return not any(character.isdecimal() for character in cell) and not cell.startswith("#")
