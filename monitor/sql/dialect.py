"""The way in: `POSTGRES.statement(sql)`, and likewise for the other dialects."""

import re
from collections.abc import Callable, Hashable
from operator import itemgetter
from typing import TypeVar

from msgspec import Struct

from monitor.sql.analyser import analyse
from monitor.sql.lexer import (
    CUT,
    MYSQL_LEXER,
    ORACLE_LEXER,
    POSTGRES_LEXER,
    SQL_SERVER_LEXER,
    Code,
    with_strings_emptied,
)
from monitor.sql.statement import Statement
from monitor.sql.tokens import Literals, Syntax

CACHE_BYTES = 4_000_000
ENTRY_BYTES = 300  # what an entry costs beside its key
MAX_TEMPLATE = 4000

_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_DIGITS = re.compile(r"[0-9]+")
# The places where a digit's value decides syntax: a dollar quote's tag, Oracle's q'1...1'.
_NUMBERED_QUOTE = re.compile(r"\$[^\W\d]++\d|[qQ]'\d")

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class _Cache(dict[K, V]):
    """Starts afresh when full, which costs a hit nothing."""

    room = CACHE_BYTES

    def keep(self, key: K, value: V, size: int) -> None:
        self.room -= size + ENTRY_BYTES
        if self.room < 0:
            self.clear()
            self.room = CACHE_BYTES
        self[key] = value


class _Result(Struct, gc=False):
    statement: Statement
    consulted: tuple[int, ...]  # the numbers of the literals that it depends on, as in `1 = 1`
    holds_for_any_string: bool


class _Template(Struct, gc=False):
    """Stands for all texts that differ from one only in digits that decide nothing."""

    pick: Callable[[str], object] | None  # takes from a text the digits that do
    digits: object
    result: _Result


class Dialect:
    """Reads one family's SQL. The caches only save time: no result depends on them."""

    def __init__(self, syntax: Syntax) -> None:
        self.syntax = syntax
        self._by_text: _Cache[str, _Result] = _Cache()
        self._by_zeros: _Cache[bytes, _Template | bool] = _Cache()
        self._by_code: _Cache[Hashable, _Result] = _Cache()

    def statement(self, sql: str) -> Statement:
        return (self._by_text.get(sql) or self._read(sql)).statement

    def _read(self, sql: str) -> _Result:
        zeros = sql.encode("utf-8", "replace").translate(_ZEROS)
        known = self._by_zeros.get(zeros)
        if type(known) is _Template and (not known.pick or known.pick(sql) == known.digits):
            return known.result
        if known is None:
            if len(sql) <= MAX_TEMPLATE:
                self._by_zeros.keep(zeros, True, len(sql))  # a template pays if the like recurs
            if "'" in sql and (result := self._by_outline(sql)):
                return result

        code = self.syntax.lexer.code(sql)
        literals = Literals(sql, code.pattern)
        result = self._by_values(code, literals)
        if result is None:
            result = self._analyse(code, Literals(sql, code.pattern))
        elif known is True and not _NUMBERED_QUOTE.search(sql):
            places = [*_name_digits(sql, code.text), *literals.consulted.values()]
            pick = itemgetter(*places) if places else None
            self._by_zeros[zeros] = _Template(pick, pick and pick(sql), result)
        self._by_text.keep(sql, result, len(sql))
        return result

    def _by_outline(self, sql: str) -> _Result | None:
        """Keys, names and addresses never repeat, but the text around them does."""
        outline = with_strings_emptied(sql, self.syntax.lexer)
        if len(outline) == len(sql):
            return None
        result = self._by_text.get(outline) or self._read(outline)
        return result if result.holds_for_any_string else None

    def _by_values(self, code: Code, literals: Literals) -> _Result | None:
        """The result for the same code, and the same values where those matter."""
        result = self._by_code.get(code.key)
        if result and result.consulted:
            values = tuple(map(literals.text, result.consulted))
            return self._by_code.get((code.key, result.consulted, values))
        return result

    def _analyse(self, code: Code, literals: Literals) -> _Result:
        statement = analyse(code, literals, self.syntax)
        consulted = tuple(literals.consulted)
        values = tuple(map(literals.text, consulted))
        # An apostrophe in a name, or one with no partner, means that the outline is another text.
        plain = "'" not in code.text and CUT not in code.text and not code.doubtful
        result = _Result(statement, consulted, plain and "'" not in "".join(values))
        self._by_code.keep(code.key, result, len(code.text))
        if consulted:
            size = len(code.text) + sum(map(len, values))
            self._by_code.keep((code.key, consulted, values), result, size)
        return result


def _name_digits(sql: str, code: str) -> list[slice]:
    """Where at least those digits of `sql` are that are still there in its `code`."""
    pieces = set()
    for match in _DIGITS.finditer(code):
        before = code[match.start() - 1 : match.start()]
        pieces.add(match[0] if before in " ?" else before + match[0])
    places = []
    for piece in pieces:
        start = sql.find(piece)
        while start >= 0:
            places.append(slice(start, start + len(piece)))
            start = sql.find(piece, start + 1)
    return places


POSTGRES = Dialect(Syntax(POSTGRES_LEXER, ('""',), selects_into_tables=True))
MYSQL = Dialect(Syntax(MYSQL_LEXER, ("``",), folds_names=False))
ORACLE = Dialect(Syntax(ORACLE_LEXER, ('""',), folds_quoted_names=True))
SQL_SERVER = Dialect(
    Syntax(
        SQL_SERVER_LEXER,
        ("[]", '""'),
        folds_quoted_names=True,
        selects_into_tables=True,
        needs_semicolons=False,
    )
)
