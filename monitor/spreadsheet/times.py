"""Dates and times of day as people and spreadsheets write them."""

import re
from typing import NamedTuple

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_TIMESTAMP = re.compile(
    rf"""(?: (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
        (?P<first>\d{{1,4}}|{_MONTH}) (?:st|nd|rd|th)? (?P<mark>[-/.\ ]) \ ?
        (?P<second>\d\d?|{_MONTH}) (?:st|nd|rd|th)? [-/.,\ ]{{1,2}} (?P<third>\d{{1,4}}) )?
    (?: (?(first) (?:,?\ +(?:at\ )?|[t:]) )
        ([01]?\d|2[0-3]) (?(first)[:.]|:) ([0-5]\d) (?:[:.](\d\d) (?:[.,](\d+))?)?
        \s?(?:([ap])\.?m\b\.?)? \ ?([a-z]{{1,5}})? \ ?([-+]\d\d(?::?\d\d)?)? )?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


class Date(NamedTuple):
    """Its three parts in the order written, which may not show which is the day."""

    first: str
    mark: str  # between the first two
    second: str
    third: str


class Timestamp(NamedTuple):
    date: Date | None
    hour: int | None
    minute: str
    second: str  # with its fraction
    zone: str  # a name or an offset, or empty


def parse_timestamp(cell: str) -> Timestamp | None:
    """A date, a time of day, or both."""
    match = _TIMESTAMP.fullmatch(" ".join(cell[:100].split()))
    if not match or not match[0]:
        return None
    hour, minute, second, fraction, half, zone, offset = match.groups("")[4:]
    hours = int(hour) if hour else None
    if half:
        hours = int(hour) % 12 + 12 * (half in "pP")
    date = Date(*match.groups()[:4]) if match["first"] else None
    seconds = f"{second or '00'}.{fraction or 0}"
    return Timestamp(date, hours, minute or "00", seconds, offset or zone.upper())


def month_number(text: str) -> int:
    return int(text) if text.isdigit() else _MONTHS.index(text[:3].lower()) + 1


def hour_of_day(cell: str) -> float | None:
    """The time on the clock in a timestamp. The date is passed over, so its order is no matter."""
    stamp = parse_timestamp(cell)
    if stamp is None or stamp.hour is None:
        return None
    return stamp.hour + int(stamp.minute) / 60 + float(stamp.second) / 3600


def is_date(cell: str) -> bool:
    """Whether the cell is a date with no time of day."""
    stamp = parse_timestamp(cell)
    return stamp is not None and stamp.hour is None
