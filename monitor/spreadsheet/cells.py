"""What one cell of a table holds, however it was spelled."""

import re
import unicodedata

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
_DATE = (
    r"(?:[a-z]{3,9},? )?(?:\d{1,4}([-/.])\d{1,2}\1\d{1,4}"
    r"|\d{1,2}[- ][a-z]{3,9}\.?[- ]\d{2,4}|[a-z]{3,9}\.? \d{1,2},? \d{4})"
)
_DAY = re.compile(_DATE)
_MOMENT = re.compile(
    rf"(?:{_DATE},?[ t])?(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)? ?(?:[a-z]{1,5})?(?:[-+][\d:]{2,5})?"
)


def tidy(cell: str) -> str:
    """Remove the differences that a reader would not count: case, spacing and Unicode form."""
    return unicodedata.normalize("NFKC", cell).replace("\u2212", "-").strip().casefold()


def is_missing(cell: str) -> bool:
    return tidy(cell) in MISSING


def parse_quantity(cell: str, decimal: str = ".") -> tuple[float, str] | None:
    """Read `1,234.5`, `$12`, `(3.50)` or `40 ms` as a number and its unit, which may be empty."""
    match = _NUMBERS[decimal].fullmatch(tidy(cell))
    if match is None:
        return None
    digits = re.sub(rf"[^\d{decimal}]", "", match["digits"]).replace(",", ".")
    value = float(digits + (match["exponent"] or ""))
    negative = match["open"] or match["sign"] == "-" or match["inner_sign"]
    return -value if negative else value, match["currency"] + (match["unit"] or "")


def hour_of_day(cell: str) -> float | None:
    """The time on the clock in a timestamp. The date is passed over, so its order is no matter."""
    match = _MOMENT.fullmatch(tidy(cell))
    if match is None:
        return None
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    second = float((match["second"] or "0").replace(",", "."))
    return hour + int(match["minute"]) / 60 + second / 3600


def is_date(cell: str) -> bool:
    return _DAY.fullmatch(tidy(cell)) is not None


def is_value(cell: str) -> bool:
    """Whether the cell is a number, date or time, and so not a column's name."""
    numeric = any(parse_quantity(cell, decimal) for decimal in ".,")
    return numeric or is_date(cell) or hour_of_day(cell) is not None
