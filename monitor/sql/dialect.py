"""The way in: `POSTGRES.statement(sql)` and `MYSQL.statement(sql)`."""

import re
from collections.abc import Callable
from operator import itemgetter
from typing import TypeVar

from msgspec import Struct

from monitor.records.analysis import NO_SQL, Analysis
from monitor.sql.literals import (
    CUT,
    MYSQL_LEXER,
    POSTGRES_LEXER,
    with_strings_emptied,
    without_literals,
)
from monitor.sql.meaning import meaning
from monitor.sql.shape import capped, tidy, unless_pasted

CACHE_BYTES = 4_000_000
ENTRY_BYTES = 150  # what an entry costs beside its key
MAX_TEMPLATE = 4000

_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_DIGITS = re.compile(r"[0-9]+")
_NUMBERED_TAG = re.compile(r"\$[^\W\d]++\d")  # the one place where a digit's value decides syntax

K = TypeVar("K", str, bytes)
V = TypeVar("V")


class Statement(Struct, frozen=True, gc=False):
    shape: str
    operation: str | None  # None when the text is not SQL
    tables: tuple[str, ...]
    analysis: Analysis = NO_SQL
    # Prepared statements and cursors, under keys such as "prepared p" and "cursor c".
    defines: tuple[tuple[str, "Statement"], ...] = ()  # by PREPARE and DECLARE
    runs: tuple[str, ...] = ()  # by EXECUTE and FETCH


class _Cache(dict[K, V]):
    """Starts afresh when full, which costs a hit nothing."""

    room = CACHE_BYTES

    def keep(self, key: K, value: V) -> None:
        self.room -= len(key) + ENTRY_BYTES
        if self.room < 0:
            self.clear()
            self.room = CACHE_BYTES
        self[key] = value


class _Template(Struct, gc=False):
    """Stands for all texts that differ from one only in the digits of their literals."""

    pick: Callable[[str], object] | None  # takes from a text the digits that are part of names
    digits: object
    statement: Statement


class Dialect:
    """Reads one family's SQL. The caches only save time: no result depends on them."""

    def __init__(self, lexer: re.Pattern[str], fold_case: bool) -> None:
        self._lexer = lexer
        self._fold_case = fold_case
        self._by_text: _Cache[str, Statement] = _Cache()
        self._by_zeros: _Cache[bytes, _Template | bool] = _Cache()
        self._by_code: _Cache[str, Statement] = _Cache()

    def statement(self, sql: str) -> Statement:
        statement = self._by_text.get(sql)
        if statement is not None:
            return statement
        zeros = sql.encode("utf-8", "replace").translate(_ZEROS)
        known = self._by_zeros.get(zeros)
        if type(known) is _Template and (not known.pick or known.pick(sql) == known.digits):
            return known.statement
        if known is None:
            if len(sql) <= MAX_TEMPLATE:
                self._by_zeros.keep(zeros, True)  # a template pays only if the like comes again
            if statement := self._by_outline(sql):
                return statement

        code = without_literals(sql, self._lexer)
        statement = self._by_code.get(code)
        if statement is None:
            statement = self._understand(code)
            self._by_code.keep(code, statement)
        elif known is True and not _NUMBERED_TAG.search(sql):
            pick = _name_digits(sql, code)
            self._by_zeros[zeros] = _Template(pick, pick and pick(sql), statement)
        self._by_text.keep(sql, statement)
        return statement

    def _by_outline(self, sql: str) -> Statement | None:
        """Keys, names and addresses never repeat, but the text around them does."""
        outline = with_strings_emptied(sql, self._lexer)
        if len(outline) == len(sql):
            return None
        statement = self.statement(outline)
        shows_all_names = statement.operation and CUT not in statement.shape
        return statement if shows_all_names and "'" not in statement.shape else None

    def _understand(self, code: str) -> Statement:
        shape = tidy(code)
        operation, tables = meaning(shape, self._fold_case)
        return Statement(capped(shape if operation else unless_pasted(shape)), operation, tables)


def _name_digits(sql: str, code: str) -> Callable[[str], object] | None:
    """What picks at least those digits of `sql` that are still there in its `code`."""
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
    return itemgetter(*places) if places else None


POSTGRES = Dialect(POSTGRES_LEXER, fold_case=True)
MYSQL = Dialect(MYSQL_LEXER, fold_case=False)
