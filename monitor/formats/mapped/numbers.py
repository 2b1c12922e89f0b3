"""Numbers as programs and spreadsheets write them."""

from monitor.spreadsheet.cells import AmbiguousError, decimal_marks, is_missing, read_quantity

MAX_NUMBER = 1e100
MILLISECONDS = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}

_PLAIN_UNITS = ("", "%", *"$€£¥₹", "usd", "eur", "gbp", "chf")  # these do not scale a number


class NumberParser:
    def __init__(self, decimal: str | None) -> None:
        self.decimal = decimal  # settled by the first number that can be read only one way
        self.likely: str | None = "."  # until then; None where either mark is usual

    def parse(self, value: object, units: dict[str, float] | None = None) -> float | None:
        """None for a missing value. Raises ValueError for what is not a number."""
        if value is None:
            return None
        if self.decimal == "." or not isinstance(value, str):
            try:
                number = float(value)  # type: ignore[arg-type]
                if -MAX_NUMBER < number < MAX_NUMBER:
                    return number
            except (ValueError, TypeError, OverflowError):
                pass
        return self._parse_text(str(value)[:100], units or {})

    def _parse_text(self, text: str, units: dict[str, float]) -> float | None:
        if text.isascii() and text.isdigit():
            return float(text)
        if is_missing(text):
            return None
        if text.endswith("-"):  # as accounting programs write it
            text = f"-{text[:-1]}"
        marks = decimal_marks([text])
        if len(marks) == 1:
            self.decimal = self.decimal or marks
        else:
            marks = self.decimal or self.likely or marks
        try:
            number, unit = read_quantity(text, marks)
        except AmbiguousError as error:
            remedy = 'Add `decimal: ","` or `decimal: "."` to the mapping.'
            raise AmbiguousError(f"{error}. {remedy}") from None
        if not (unit in units or unit in _PLAIN_UNITS) or abs(number) >= MAX_NUMBER:
            raise ValueError("not a number")
        return number * units.get(unit, 1)
