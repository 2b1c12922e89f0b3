"""The way in: `POSTGRES.statement(sql)`, and likewise for the other dialects."""

import re
from collections.abc import Callable, Hashable
from functools import cached_property
from operator import itemgetter

from msgspec import Struct
from msgspec.structs import replace

from monitor.sql.analyser import analyse, with_shape
from monitor.sql.cache import CACHE_BYTES, SqlCache
from monitor.sql.lexer import (
    CUT,
    MYSQL_LEXER,
    ORACLE_LEXER,
    POSTGRES_LEXER,
    SQL_SERVER_LEXER,
    Code,
)
from monitor.sql.shape import normalised
from monitor.sql.simple import SimpleStatements
from monitor.sql.statement import Statement
from monitor.sql.tokens import Literals, Lookup, Syntax

MAX_TEMPLATE = 4000

_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_DIGITS = re.compile(r"[0-9]+")
# The places where a digit's value decides syntax: a dollar quote's tag, Oracle's q'1...1'.
_NUMBERED_QUOTE = re.compile(r"\$[^\W\d]++\d|[qQ]'\d")


class _Template(Struct, eq=False, gc=False):
    """For texts that differ only in their digits, some of which matter, as in a tenant's schema."""

    places: list[slice]
    pick: Callable[[str], object]  # takes from a text the digits in those places


class Dialect:
    """Reads one family's SQL. The caches only save time: no result depends on them."""

    def __init__(self, syntax: Syntax) -> None:
        self.syntax = syntax
        self._by_text: SqlCache[str, Statement] = SqlCache()
        # By the text with each digit a zero. True stands for one that has come only once.
        self._by_zeros: SqlCache[bytes, Statement | _Template | bool] = SqlCache()
        self._by_digits: SqlCache[tuple[_Template, object], Statement] = SqlCache()
        # For code whose analysis depends on some of its literals, as in `1 = 1`, this says which.
        self._by_code: SqlCache[str, Statement | tuple[Lookup, ...]] = SqlCache()
        self._by_values: SqlCache[Hashable, Statement] = SqlCache()
        self._by_simple_key: SqlCache[Hashable, Statement] = SqlCache(CACHE_BYTES // 8)

    def statement(self, sql: str) -> Statement:
        statement = self._by_text.get(sql)
        if statement is not None:
            return statement
        zeros = sql.encode("utf-8", "replace").translate(_ZEROS)
        known = self._by_zeros.get(zeros)
        if type(known) is Statement:
            return known
        if type(known) is _Template and (
            statement := self._by_digits.get((known, known.pick(sql)))
        ):
            return statement
        if known is None:
            if len(sql) <= MAX_TEMPLATE:
                self._by_zeros.keep(zeros, True, len(sql))  # a template pays if the like recurs
            # Keys, names and addresses never repeat, but the text around them does.
            outline = self.syntax.lexer.outline(sql)
            if len(outline) < len(sql) and not (statement := self.statement(outline)).needs_strings:
                return statement

        code = self.syntax.lexer.code(sql)
        literals = Literals(code)
        key = f"'{code.text}" if code.ambiguous else code.text
        statement = self._cached(key, literals)
        if statement is None:
            literals.consulted.clear()
            statement = self._analysed(key, code, literals)
        elif known and not _NUMBERED_QUOTE.search(sql):
            places = [*_name_digits(sql, code.text), *literals.consulted.values()]
            if not places:
                self._by_zeros[zeros] = statement
            else:
                if type(known) is not _Template or known.places != places:
                    known = self._by_zeros[zeros] = _Template(places, itemgetter(*places))
                self._by_digits.keep((known, known.pick(sql)), statement, len(sql))
        self._by_text.keep(sql, statement, len(sql))
        return statement

    def _cached(self, key: str, literals: Literals) -> Statement | None:
        found = self._by_code.get(key)
        if isinstance(found, tuple):
            return self._by_values.get((key, found, *map(literals.text, found)))
        return found

    def _analysed(self, key: str, code: Code, literals: Literals) -> Statement:
        statement, size = self._by_table(code, literals), len(code.text)
        # An apostrophe in a name, or one with no partner, makes the outline another statement.
        if "'" in code.text or CUT in code.text or code.ambiguous or literals.consulted_a_string():
            statement = replace(statement, needs_strings=True)
        if lookups := tuple(literals.consulted):
            values = list(map(literals.text, lookups))
            self._by_values.keep((key, lookups, *values), statement, size + len("".join(values)))
        self._by_code.keep(key, lookups or statement, size)
        return statement

    @cached_property
    def _simple(self) -> SimpleStatements:
        return SimpleStatements(self.syntax)

    def _by_table(self, code: Code, literals: Literals) -> Statement:
        text = normalised(code.text)
        key = None if code.ambiguous else self._simple.key(text)
        if alike := self._by_simple_key.get(key):
            return with_shape(alike, text)
        statement = analyse(text, code.ambiguous, literals, self.syntax)
        if key and not statement.analysis.risks and not literals.consulted:
            self._by_simple_key.keep(key, statement, len(text))
        return statement


def _name_digits(sql: str, code: str) -> list[slice]:
    """Where at least those digits of `sql` are that are still there in its `code`."""
    pieces = []
    for match in _DIGITS.finditer(code):
        before = code[match.start() - 1 : match.start()]
        pieces.append(match[0] if before in " ?" else before + match[0])
    places = []
    for piece in dict.fromkeys(pieces):
        start = sql.find(piece)
        while start >= 0:
            places.append(slice(start, start + len(piece)))
            start = sql.find(piece, start + 1)
    return places


POSTGRES = Dialect(
    Syntax(
        POSTGRES_LEXER, ('""',), "BEGIN ATOMIC", selects_into_tables=True, has_unicode_names=True
    )
)
MYSQL = Dialect(Syntax(MYSQL_LEXER, ("``",), "BEGIN", folds_names=False, pipes_mean_or=True))
ORACLE = Dialect(Syntax(ORACLE_LEXER, ('""',), None, folds_quoted_names=True))
SQL_SERVER = Dialect(
    Syntax(
        SQL_SERVER_LEXER,
        ("[]", '""'),
        None,
        folds_quoted_names=True,
        selects_into_tables=True,
        needs_semicolons=False,
    )
)
