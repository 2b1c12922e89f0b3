"""One statement's code as a list of words, with a way back to the literals that it had."""

import re
import sys
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count

from monitor.sql.lexer import Code, Lexer
from monitor.sql.unicode_names import with_plain_names

MAX_NAME = 200
END = ";"  # pads the words, so that looking a little ahead, or behind the first, is safe

_PADDING = f" {END}" * 4
_PUNCTUATION = "(),?=*<>!+-/|:%&^~[]{};"
_SPACED = [(mark, f" {mark} ") for mark in _PUNCTUATION]
_AROUND_DOT = re.compile(r" ?\. ?")


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


@dataclass(eq=False)
class Syntax:
    """What sets one family's SQL apart."""

    lexer: Lexer
    quotes: tuple[str, ...]  # each is the pair of characters around a quoted name
    body_opener: str | None  # begins a routine's body; None if that is the rest of the message
    folds_names: bool = True
    folds_quoted_names: bool = False
    selects_into_tables: bool = False  # and not into variables
    needs_semicolons: bool = True
    pipes_mean_or: bool = False
    has_unicode_names: bool = False

    def __post_init__(self) -> None:
        self.opening_quotes = "".join(pair[0] for pair in self.quotes)
        pairs = [map(re.escape, pair) for pair in self.quotes]
        self.quoted = "|".join(f"{a}[^{b}]*+(?:{b}{b}[^{b}]*+)*+{b}" for a, b in pairs)
        part = rf"{self.quoted}|[^\s.@{re.escape(_PUNCTUATION + self.opening_quotes)}]++"
        self._part = re.compile(part)
        self.token = re.compile(rf"@*+(?:{part})(?:\.++(?:{part})?)*+|\S")
        self._needs_pattern = re.compile(f"[@{re.escape(self.opening_quotes)}]").search
        self.name = lru_cache(maxsize=4096)(self._name)

    def split(self, code: str) -> list[str]:
        if " ." in code or ". " in code:
            code = _AROUND_DOT.sub(".", code)
        if self.pipes_mean_or:
            code = code.replace("||", " OR ").replace("&&", " AND ")
        if self._needs_pattern(code):
            return self.token.findall(code)
        for mark, spaced in _SPACED:  # several times quicker than the pattern
            if mark in code:
                code = code.replace(mark, spaced)
        return code.split()

    def count_literals(self, code: str) -> int:
        return (self.split(code) if self._needs_pattern(code) else code).count("?")

    def _name(self, token: str) -> str:
        """The name as the server would resolve it, without quotes."""
        return ".".join(map(self._unquoted, self._part.findall(token)))[:MAX_NAME]

    def _unquoted(self, part: str) -> str:
        if part[0] not in self.opening_quotes:
            return part.lower() if self.folds_names else part
        name = part[1:-1].replace(part[-1] * 2, part[-1])
        return name.lower() if self.folds_quoted_names else name


# A literal's number in its message, and whether all of it is wanted or only its first character.
Lookup = tuple[int, bool]


class Literals:
    """A message's literals. Few verdicts need one, and the caches must know which did."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._sql = code.source
        self.consulted: dict[Lookup, slice] = {}

    def text(self, lookup: Lookup) -> str:
        """As it was written, with its quotes."""
        number, whole = lookup
        span = self._spans[number] if number < len(self._spans) else slice(0, 0)
        self.consulted[lookup] = span = span if whole else slice(span.start, span.start + 1)
        return self._sql[span]

    def consulted_a_string(self) -> bool:
        return any(whole and "'" in self._sql[it] for (_, whole), it in self.consulted.items())

    @cached_property
    def _spans(self) -> list[slice]:
        return self._code.literal_spans()


class Tokens:
    def __init__(self, code: str, syntax: Syntax, literals: Literals, first_literal: int) -> None:
        """`first_literal` is the number of those that come before it in its message."""
        self._literals = literals
        self._first_literal = first_literal
        self._removed_literals: Container[int] = ()
        if syntax.has_unicode_names and '&"' in code:
            code, self._removed_literals = with_plain_names(
                code, lambda number: _content(self._literal_numbered(number))
            )
        self.code = code
        self.syntax = syntax
        self.written = syntax.split(code + _PADDING)
        self.words = "\n".join(self.written).upper().split("\n")
        self.end = len(self.words) - _PADDING.count(END)

    def name(self, at: int) -> str:
        return self.syntax.name(self.written[at][: 4 * MAX_NAME])

    def last_name(self, at: int) -> str:
        """In lower case and without its schema."""
        return self.name(at).rpartition(".")[2].lower()

    def is_name(self, at: int) -> bool:
        first = self.words[at][0]
        return first.isalnum() or first in "_#$" or self.is_quoted(at)

    def is_quoted(self, at: int) -> bool:
        word = self.words[at]
        return word[0] in self.syntax.opening_quotes and len(word) > 2

    def places(self, word: str, start: int = 0, within: int = sys.maxsize) -> Iterator[int]:
        end = min(start + within, self.end)
        try:
            while True:
                start = self.words.index(word, start, end) + 1
                yield start - 1
        except ValueError:
            return

    def after(self, phrase: str, start: int = 0, within: int = sys.maxsize) -> int:
        """The index that follows the phrase's first occurrence, or 0 if there is none."""
        words = phrase.split()
        for at in self.places(words[0], start, within):
            if self.words[at : at + len(words)] == words:
                return at + len(words)
        return 0

    def literal(self, at: int) -> str:
        """The literal or placeholder that the "?" at this index stands for, as it was written."""
        return self._literal_numbered(self._numbers[at])

    def is_inlined(self, at: int) -> bool:
        """Whether a value stands at this index, and not a placeholder such as $1."""
        if self.words[at] != "?":
            return False
        first = self._literals.text((self._first_literal + self._numbers[at], False))
        return first not in ("$", ":", "@")

    def string(self, at: int) -> str | None:
        """The content of the string at this index, if there is one. Never put it in a result."""
        return _content(self.literal(at)) if self.words[at] == "?" else None

    def _literal_numbered(self, number: int) -> str:
        return self._literals.text((self._first_literal + number, True))

    @cached_property
    def _numbers(self) -> dict[int, int]:
        """For the index of each "?", its number within the statement."""
        numbers = (it for it in count() if it not in self._removed_literals)
        return dict(zip(self.places("?"), numbers, strict=False))


def _content(literal: str) -> str | None:
    """None if it is no string."""
    if literal.startswith(("'", '"')):
        return literal[1:-1].replace(literal[0] * 2, literal[0])
    if literal.startswith("$") and literal.endswith("$"):
        tag = literal.index("$", 1) + 1
        return literal[tag:-tag]
    return None
