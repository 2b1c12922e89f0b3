"""Tells the conditions that hold for every row: `true`, `1 = 1`, `id = id`, `a = ? OR 2 > 1`."""

import operator
from collections.abc import Iterator

from monitor.sql.tokens import Tokens, word_set

MAX_DEPTH = 50
MAX_SEARCH = 200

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
_PLAIN_SIGNS = _SIGNS - {"IS"}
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
            if self._covers_null(alternatives):
                return True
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
        """What the word joins, outside brackets, CASE and BETWEEN."""
        start, end = span
        if end - start < MAX_SEARCH and joiner not in self._words[start:end]:
            return [span]
        found, cases, in_range = [], 0, False
        for at in self.outermost(span):
            word = self._words[at]
            cases += (word == "CASE") - (word == "END")
            if word == "BETWEEN" or (word == "AND" and in_range):
                in_range = word == "BETWEEN"
            elif word == joiner and not cases:
                found.append((start, at))
                start = at + 1
        return [*found, (start, end)]

    def unbracketed(self, span: Span) -> Span:
        start, end = span
        while self.closing.get(start) == end - 1:
            start, end = start + 1, end - 1
        return start, end

    def tests_column(self, at: int) -> bool:
        """Whether a plain test such as `a = ?` starts here. This is quick, and nearly always so."""
        words = self._words
        while words[at] == "(":
            at += 1
        column = words[at]
        is_plain = words[at + 1] in _PLAIN_SIGNS and column not in words[at + 2 : at + 5]
        return is_plain and column not in _CONSTANTS and column != "NOT"

    def has_value(self, span: Span) -> bool:
        """Looks only at its start, or conditions within conditions would take quadratic time."""
        return "?" in self._words[span[0] : min(span[1], span[0] + MAX_SEARCH)]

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

    def _covers_null(self, alternatives: list[Span]) -> bool:
        """Recognises `a IS NULL OR a IS NOT NULL`."""
        tests = {
            tuple(self._words[a:b]) for a, b in map(self.unbracketed, alternatives) if b - a < 5
        }
        nulls = (test[0] for test in tests if test[1:] == ("IS", "NULL"))
        return any((column, "IS", "NOT", "NULL") in tests for column in nulls)

    def _comparison(self, span: Span) -> bool | None:
        start, end = span
        words = self._words
        if end - start == 1 and words[start] in _CONSTANTS:
            value = self.value(start)
            return bool(value) if type(value) is float else value in ("t", "true") or None
        if end - start == 4 and words[start + 1 : end] == ["IS", "NOT", "NULL"]:
            return self._tokens.last_name(start) in ("id", "ctid", "rowid") or None
        if end - start == 5 and words[start:end] == ["?", "BETWEEN", "?", "AND", "?"]:
            return self._compare(start, ">=", start + 2) and self._compare(start, "<=", start + 4)
        if not (sides := self._sides(span)):
            return None
        left, right, sign = sides
        if words[left] in _CONSTANTS and words[right] in _CONSTANTS:
            return self._compare(left, sign, right)
        same_column = words[left] == words[right] != "NULL" and self._tokens.is_name(left)
        return bool(_COMPARISONS[sign](0, 0)) if same_column else None

    def _compare(self, left: int, sign: str, right: int) -> bool | None:
        a, b = self.value(left), self.value(right)
        return bool(_COMPARISONS[sign](a, b)) if a is not None and type(a) is type(b) else None

    def _sides(self, span: Span) -> tuple[int, int, str] | None:
        """Of a comparison between two single tokens, each perhaps in brackets or with a cast."""
        words = self._words
        start, end = span
        at = self.closing.get(start, start) + 1
        left = self.unbracketed((start, at))
        middle = at = at + 3 * (words[at] == ":")
        while middle < end and words[middle] in _SIGNS:
            middle += 1
        middle += words[middle - 1 : middle + 1] == ["IS", "NOT"]
        sign = "".join(words[at:middle])
        right = self.unbracketed((middle, end - 3 * (words[end - 2] == ":")))
        if sign in _COMPARISONS and left[1] - left[0] == right[1] - right[0] == 1:
            return left[0], right[0], sign
        return None

    def outermost(self, span: Span) -> Iterator[int]:
        at, end = span
        while at < end:
            yield at
            at = self.closing.get(at, at) + 1
