"""Times as programs and spreadsheets write them."""

import re
from datetime import datetime, timedelta

from monitor.formats.clock import Clock
from monitor.formats.epoch import epoch_seconds

# Smaller counts could as well be a spreadsheet's days, or seconds since an experiment began.
SMALLEST_EPOCH = 1e8
LATEST = 32_503_680_000  # the year 3000

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SPELLED = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (\d{1,4}|[a-z]{3,9}) (?:st|nd|rd|th)? ([-/.\ ]) \ ? (\d{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)?
    [-/.,\ ]{1,2} (\d{1,4})
    (?: (?:,?\ +(?:at\ )?|[t:]) (\d\d?)[:.](\d\d) (?:[:.](\d\d) (?:[.,](\d+))?)?
        \s?(?:([ap])\.?m\b\.?)? \ ?([a-z]{1,5})? \ ?([-+]\d\d(?::?\d\d)?)? )?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_COUNT = re.compile(r"\d{1,20}(?:[.,]\d{1,12})?", re.ASCII)
_COMPACT = re.compile(r"((?:19|20)\d{6})(\d{6})?", re.ASCII)
_EXCEL_ZERO = datetime(1899, 12, 30)


class AmbiguousError(ValueError):
    """A value has several readings. The message names the setting that chooses one."""


class Times:
    def __init__(self, clock: Clock, layout: str | None, day_first: bool | None) -> None:
        self.day_first = day_first  # settled by the first date that can be read only one way
        self._clock = clock
        self._layout = layout

    def seconds(self, value: object) -> float:
        """Raises ValueError for what is not a time."""
        text = (value if isinstance(value, str) else str(value)).strip()
        try:
            if self._layout:
                seconds = self._by_layout(text, self._layout)
            elif text[4:5] == "-":
                seconds = self._iso(text)
            else:
                seconds = self._count(text) if _COUNT.fullmatch(text) else self._spelled(text)
        except (OverflowError, re.error):
            raise ValueError("not a time") from None
        if not 0 <= seconds < LATEST:
            raise ValueError("not a time")
        return seconds

    def _by_layout(self, text: str, layout: str) -> float:
        if layout == "seconds":
            return float(text.replace(",", "."))
        if layout == "excel":
            seconds = round(float(text.replace(",", ".")) * 86400, 3)
            return self._clock.local(_EXCEL_ZERO + timedelta(seconds=seconds))
        return self._clock.local(datetime.strptime(text, layout))

    def _iso(self, text: str) -> float:
        try:
            return self._clock.local(datetime.fromisoformat(text))
        except ValueError:
            return self._spelled(text)

    def _count(self, text: str) -> float:
        if compact := _COMPACT.fullmatch(text):
            return self._clock.local(datetime.fromisoformat(f"{compact[1]}T{compact[2] or '00'}"))
        count = float(text.replace(",", "."))
        if count < SMALLEST_EPOCH:
            raise AmbiguousError(
                "could be seconds or a spreadsheet's days. Add `time_format: seconds` or "
                "`time_format: excel` to the mapping."
            )
        return epoch_seconds(count)

    def _spelled(self, text: str) -> float:
        match = _SPELLED.fullmatch(text[:100].replace("\u202f", " ").replace("\xa0", " "))
        if not match:
            raise ValueError("not a time")
        hour, minute, second, fraction, half, zone, offset = match.groups()[4:]
        hours = int(hour or 0)
        if half:
            hours = hours % 12 + 12 * (half in "pP")
        year, month, day = self._date(*match.groups()[:4])
        clock = f"{hours:02}:{minute or '00'}:{second or '00'}.{fraction or 0}"
        zone = offset or (zone or "").upper()
        return self._clock.seconds(f"{year:04}-{month:02}-{day:02} {clock}{zone}")

    def _date(self, first: str, mark: str, second: str, third: str) -> tuple[int, int, int]:
        if len(first) == 4 and first.isdigit():
            return int(first), _month(second), int(third)
        year = int(third) + (0 if len(third) > 2 else 2000 if int(third) < 70 else 1900)
        if first.isalpha():
            return year, _month(first), int(second)
        if second.isalpha() or int(first) == int(second):
            return year, _month(second), int(first)
        if self.day_first is None:
            if max(int(first), int(second)) <= 12 and mark != ".":
                raise AmbiguousError(
                    "could have the day or the month first. Add `day_first: true` or "
                    "`day_first: false` to the mapping."
                )
            self.day_first = int(second) <= 12
        day, month = (first, second) if self.day_first else (second, first)
        return year, int(month), int(day)


def _month(text: str) -> int:
    return int(text) if text.isdigit() else _MONTHS.index(text[:3].lower()) + 1
