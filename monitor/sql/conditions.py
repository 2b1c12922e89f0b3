"""Tells the conditions that hold for every row: `true`, `1 = 1`, `id = id`, `a = ? OR 2 > 1`."""

import operator
from collections.abc import Iterator

from monitor.sql.tokens import Tokens, word_set

MAX_DEPTH = 50

_COMPARISONS = {
    "=": operator.eq,
    "<=>": operator.eq,
    "LIKE": operator.eq,
    "IN": operator.eq,
    "IS": operator.eq,
    "<>": operator.ne,
    "!=": operator.ne,
    "ISNOT": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SIGNS = word_set("= < > ! LIKE IN IS")
_CONSTANTS = word_set("? TRUE FALSE")

Span = tuple[int, int]
Value = float | str


class Conditions:
    """Evaluates stretches of a statement. None means that the outcome depends on the data."""

    def __init__(self, tokens: Tokens, closing: dict[int, int]) -> None:
        self._tokens = tokens
        self._words = tokens.words
        self.closing = closing

    def truth(self, span: Span, depth: int = 0) -> bool | None:
        start, end = span = self.unbracketed(span)
        if start >= end or depth > MAX_DEPTH:
            return None
        if len(alternatives := self.operands(span, "OR")) > 1:
            truths = {self.truth(it, depth + 1) for it in alternatives}
            return True if True in truths else None if None in truths else False
        if len(parts := self.operands(span, "AND")) > 1:
            # Query builders put 1 = 1 first, so from the right its values are seldom needed.
            for part in reversed(parts):
                if not (truth := self.truth(part, depth + 1)):
                    return truth
            return True
        if self._words[start] == "NOT":
            truth = self.truth((start + 1, end), depth + 1)
            return None if truth is None else not truth
        return self._comparison(span)

    def operands(self, span: Span, joiner: str) -> list[Span]:
        """What the word joins, outside brackets and CASE."""
        start, end = span
        if joiner not in self._words[start:end]:
            return [span]
        found, cases = [], 0
        for at in self.outermost(span):
            word = self._words[at]
            cases += (word == "CASE") - (word == "END")
            if word == joiner and not cases:
                found.append((start, at))
                start = at + 1
        return [*found, (start, end)]

    def unbracketed(self, span: Span) -> Span:
        start, end = span
        while self.closing.get(start) == end - 1:
            start, end = start + 1, end - 1
        return start, end

    def constants_compared(self, span: Span) -> tuple[int, int] | None:
        """The indexes of the two sides, if the span compares one constant with another."""
        sides = self._sides(self.unbracketed(span))
        if sides and all(self._words[at] in _CONSTANTS for at in sides[:2]):
            return sides[:2]
        return None

    def value(self, at: int) -> Value | None:
        """None for a placeholder."""
        if self._words[at] != "?":
            return float(self._words[at] == "TRUE")
        string = self._tokens.string(at)
        try:
            return float(self._tokens.literal(at) if string is None else string)
        except ValueError:
            return string

    def _comparison(self, span: Span) -> bool | None:
        start, end = span
        words = self._words
        if end - start == 1 and words[start] in _CONSTANTS:
            value = self.value(start)
            return (
                value in ("t", "true") or bool(value) if value != "" and value is not None else None
            )
        if end - start == 4 and words[start + 1 : end] == ["IS", "NOT", "NULL"]:
            return self._tokens.last_name(start) in ("id", "ctid", "rowid") or None
        if not (sides := self._sides(span)):
            return None
        left, right, sign = sides
        compare = _COMPARISONS[sign]
        if words[left] in _CONSTANTS and words[right] in _CONSTANTS:
            a, b = self.value(left), self.value(right)
            return bool(compare(a, b)) if a is not None and type(a) is type(b) else None
        same_column = words[left] == words[right] and self._tokens.is_name(left)
        return bool(compare(0, 0)) if same_column and words[left] != "NULL" else None

    def _sides(self, span: Span) -> tuple[int, int, str] | None:
        """Of a comparison between two single tokens, each perhaps in brackets."""
        start, end = span
        at = self.closing.get(start, start) + 1
        middle = at
        while middle < end and self._words[middle] in _SIGNS:
            middle += 1
        middle += self._words[middle - 1 : middle + 1] == ["IS", "NOT"]
        sign = "".join(self._words[at:middle])
        left, right = self.unbracketed((start, at)), self.unbracketed((middle, end))
        if sign in _COMPARISONS and left[1] - left[0] == right[1] - right[0] == 1:
            return left[0], right[0], sign
        return None

    def outermost(self, span: Span) -> Iterator[int]:
        at, end = span
        while at < end:
            yield at
            at = self.closing.get(at, at) + 1
