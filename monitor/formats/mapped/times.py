"""Times as programs and spreadsheets write them."""

import re
from datetime import datetime, timedelta

from monitor.formats.timestamps import TimestampParser, epoch_seconds
from monitor.spreadsheet.cells import AmbiguousError
from monitor.spreadsheet.times import Date, month_number, parse_timestamp

# Smaller counts could as well be a spreadsheet's days, or seconds since an experiment began.
MIN_EPOCH = 1e8
MAX_EPOCH = 32_503_680_000  # the year 3000

_COUNT = re.compile(r"\d{1,20}(?:[.,]\d{1,12})?", re.ASCII)
_COMPACT = re.compile(r"((?:19|20)\d{6})(\d{6})?", re.ASCII)
_EXCEL_ZERO = datetime(1899, 12, 30)


class TimeParser:
    def __init__(
        self, timestamps: TimestampParser, layout: str | None, day_first: bool | None
    ) -> None:
        self.day_first = day_first  # settled by the first date that can be read only one way
        self._timestamps = timestamps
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
                seconds = self._count(text) if _COUNT.fullmatch(text) else self._parse_text(text)
        except (OverflowError, re.error):
            raise ValueError("not a time") from None
        if not 0 <= seconds < MAX_EPOCH:
            raise ValueError("not a time")
        return seconds

    def _by_layout(self, text: str, layout: str) -> float:
        if layout == "seconds":
            return float(text.replace(",", "."))
        if layout == "excel":
            seconds = round(float(text.replace(",", ".")) * 86400, 3)
            return self._timestamps.local(_EXCEL_ZERO + timedelta(seconds=seconds))
        return self._timestamps.local(datetime.strptime(text, layout))

    def _iso(self, text: str) -> float:
        try:
            return self._timestamps.local(datetime.fromisoformat(text))
        except ValueError:
            return self._parse_text(text)

    def _count(self, text: str) -> float:
        if compact := _COMPACT.fullmatch(text):
            return self._timestamps.local(
                datetime.fromisoformat(f"{compact[1]}T{compact[2] or '00'}")
            )
        count = float(text.replace(",", "."))
        if count < MIN_EPOCH:
            raise AmbiguousError(
                "could be seconds or a spreadsheet's days. Add `time_format: seconds` or "
                "`time_format: excel` to the mapping."
            )
        return epoch_seconds(count)

    def _parse_text(self, text: str) -> float:
        stamp = parse_timestamp(text)
        if not stamp or not stamp.date:
            raise ValueError("not a time")
        year, month, day = self._date(stamp.date)
        time = f"{stamp.hour or 0:02}:{stamp.minute}:{stamp.second}"
        return self._timestamps.seconds(f"{year:04}-{month:02}-{day:02} {time}{stamp.zone}")

    def _date(self, date: Date) -> tuple[int, int, int]:
        first, mark, second, third = date
        if len(first) == 4 and first.isdigit():
            return int(first), month_number(second), int(third)
        year = int(third) + (0 if len(third) > 2 else 2000 if int(third) < 70 else 1900)
        if first.isalpha():
            return year, month_number(first), int(second)
        if second.isalpha() or int(first) == int(second):
            return year, month_number(second), int(first)
        if self.day_first is None:
            if max(int(first), int(second)) <= 12 and mark != ".":
                raise AmbiguousError(
                    "could have the day or the month first. Add `day_first: true` or "
                    "`day_first: false` to the mapping."
                )
            self.day_first = int(second) <= 12
        day, month = (first, second) if self.day_first else (second, first)
        return year, int(month), int(day)
