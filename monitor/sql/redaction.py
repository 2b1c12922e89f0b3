"""Keeps, of a statement that the server could not make sense of, only what is known to be SQL.

In `WHERE password = hunter2` or `VALUES ({"token": "abc"})` the lexer sees names, not values.
"""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

from msgspec.structs import replace

from monitor.records.analysis import Analysis, distinct_risks
from monitor.records.event import Event
from monitor.sql.command import COMMANDS, OBJECTS
from monitor.sql.lexer import CUT
from monitor.sql.shape import folded, stem_of
from monitor.sql.statement import Statement
from monitor.sql.tokens import word_set
from monitor.sql.vocabulary import KEYWORDS, is_builtin

_PART = r'(?:[\w$#]++|"[^"]*+"|`[^`]*+`|\[[\w ]++\])++'
_TOKEN = re.compile(rf"{_PART}(?:\.++(?:{_PART}|\*))*+|\S")
_QUOTES = str.maketrans("", "", '"`[]')
# Outside quoted names: curly quotes, a backslash, a brace that opens no JDBC escape, a URL, an
# e-mail address in a value's place, or what the lexer leaves of a UUID.
_NO_PART_OF_SQL = re.compile(
    r'"[^"]*+"|`[^`]*+`|([\u2018-\u201e]|[\\{](?! ?(?i:call|fn|oj|ts|d|t|\?) )'
    r"|\w://|(?:(?<!(?i:definer))(?<!(?i:definer) )=|\(|\?,) ?[\w.+?-]++@[\w-]++\."
    r"|[?\w](?:-(?:\?|[a-fA-F][\da-fA-F]{3})){3}-[?\w])"
)
_ODD_CHARACTER = re.compile(r"[{\\@/-]")
_HIDDEN_RUN = re.compile(r"[?\0]?\0(?:[ ,?]*+\0)*+\??")
_UNLIKE_A_NAME = re.compile(r'"[^"]*[ @:/][^"]*"')

_KNOWN = (KEYWORDS | COMMANDS | OBJECTS | {CUT}) | word_set("""ADD CASCADE COLUMN CURRENT_DATE
    CURRENT_TIMESTAMP CURRENT_USER DUPLICATE IDENTIFIED IF LAST LEFT LOCKED NOTHING NOWAIT NULLS
    OUTFILE PASSWORD PROGRAM RECURSIVE RIGHT SHARE SKIP SUPERUSER BYPASSRLS CREATEROLE TIME""")
_BEGINS_VALUE = word_set("""= < > ~ | LIKE ILIKE BETWEEN IN VALUES VALUE DEFAULT THEN ELSE LIMIT
    OFFSET PASSWORD IDENTIFIED ARRAY {""")
_ENDS_VALUE = word_set("""AND OR WHERE FROM ORDER GROUP HAVING RETURNING ON JOIN UNION WHEN END AS
    FOR SET ,""")
_BEFORE_COLUMN = word_set("WHERE AND OR NOT SET ON , (")
_AFTER_COLUMN = word_set("= < > ! IS IN LIKE ILIKE BETWEEN")
_BEFORE_OBJECT = OBJECTS | word_set("FROM JOIN INTO UPDATE TRUNCATE COPY EXISTS ONLY COLUMN")
_BEFORE_ROUTINE = word_set("CALL EXECUTE SELECT PERFORM FROM JOIN")
_BEFORE_LISTED = word_set("SELECT DISTINCT BY AS , (")
_AFTER_LISTED = word_set(", ) FROM AS ASC DESC")

# Any other error may stop a statement before the server has found that a word names nothing.
_WHILE_RUNNING = ("constraint", "deadlock", "timeout", "resources")


def redact(event: Event, cause_known: bool = True) -> None:
    """Hides what may be values in a failed statement, unless the server resolved all its names."""
    error = event.error if cause_known else "syntax"
    if event.shape and error and (error not in _WHILE_RUNNING or event.analysis.statements > 1):
        statement = Statement(event.shape, event.operation, event.tables, event.analysis)
        statement = _cached(statement, error != "syntax")
        event.shape, event.tables = statement.shape, statement.tables
        event.analysis = statement.analysis


def looks_broken(shape: str) -> bool:
    """Whether the text itself shows a syntax error, for logs that do not tell."""
    has_odd_character = not shape.isascii() or _ODD_CHARACTER.search(shape) is not None
    return has_odd_character and any(_NO_PART_OF_SQL.findall(shape))


def redacted(statement: Statement, parsed: bool) -> Statement:
    """`parsed` says that the grammar was right, so that values can stand only in their places."""
    statement = _with_redacted_text(statement, parsed)
    return statement if parsed else _with_shown_names(statement)


_cached = lru_cache(maxsize=256)(redacted)


def redacted_in_doubt(statement: Statement) -> Statement:
    """For SQL that looks broken but may have run. It keeps its tables, which policies need."""
    accessed = (it.table for it in statement.analysis.accesses if it.verb != "call")
    tables = {*statement.tables, *accessed}
    defines = tuple((key, redacted_in_doubt(body)) for key, body in statement.defines)
    kept = _with_shown_names(_with_redacted_text(statement, parsed=False), tables)
    return replace(kept, defines=defines, runs=statement.runs)


def _with_redacted_text(statement: Statement, parsed: bool) -> Statement:
    shape, analysis = _redacted_shape(statement.shape, parsed), statement.analysis
    risks = tuple(  # whose statements may come from a string, as in a DO block
        replace(risk, statement=risk.statement and _redacted_shape(risk.statement, parsed))
        for risk in analysis.risks
    )
    is_same = shape == statement.shape and CUT not in shape
    stem = analysis.stem if is_same else stem_of(shape, statement.tables)
    return replace(statement, shape=shape, analysis=replace(analysis, risks=risks, stem=stem))


def _with_shown_names(statement: Statement, also: Iterable[str] = ()) -> Statement:
    """A word that was hidden from the shape may also have been taken for a table."""
    analysis = statement.analysis
    text = " ".join([statement.shape, *(risk.statement or "" for risk in analysis.risks)])
    shown = {*map(_bare, _TOKEN.findall(text)), *map(str.lower, also)}

    def known(name: str | None) -> str | None:
        return name if name and (name.lower() in shown or name in _KNOWN) else None

    risks = (replace(it, table=known(it.table), detail=known(it.detail)) for it in analysis.risks)
    kept: Analysis = replace(
        analysis,
        accesses=tuple(access for access in analysis.accesses if known(access.table)),
        risks=distinct_risks(risks),
        creates=tuple(filter(known, analysis.creates)),
    )
    tables = tuple(filter(known, statement.tables))
    return Statement(statement.shape, statement.operation, tables, kept)


def _redacted_shape(shape: str, parsed: bool) -> str:
    tokens = list(_TOKEN.finditer(shape))
    words = [token[0].upper() for token in tokens] + [";", ";"]
    kept = _Redactor(words, parsed)
    pieces: list[str] = []
    end = 0
    for at, token in enumerate(tokens):
        pieces += (shape[end : token.start()], token[0] if kept.keeps(at) else "\0")
        end = token.end()
    text = "".join(pieces)
    return folded(_HIDDEN_RUN.sub("?", text), text.lower()) if "\0" in text else shape


def _bare(name: str) -> str:
    return name.translate(_QUOTES).lower()


class _Redactor:
    """Decides on each word of a shape, in order."""

    def __init__(self, words: list[str], parsed: bool) -> None:
        self._words = words
        self._parsed = parsed
        self._qualifiers = {"excluded", "new", "old"}  # and the tables and their aliases
        for at in range(len(words)) if parsed else ():
            self._note_qualifiers(at)
        self._last_from = max((at for at, word in enumerate(words) if word == "FROM"), default=-1)
        self._begin_statement(0)

    def _note_qualifiers(self, at: int) -> None:
        if self._words[at] in ("FROM", "JOIN", "UPDATE", "INTO", "USING", "AS"):
            names = self._words[at + 1 : at + 3]
            self._qualifiers.update(_bare(name).rpartition(".")[2] for name in names)

    def _begin_statement(self, at: int) -> None:
        self._start = at
        self._in_value = False
        self._in_between = False  # the next AND comes before the upper bound
        self._outer: list[bool] = []  # for each open bracket, whether it stands in a value
        self._all_values = False  # the innermost bracket holds nothing else
        self._has_hidden = False

    def keeps(self, at: int) -> bool:
        word = self._words[at]
        if word in _KNOWN:
            # Among stray words, even a keyword or a sign is as likely a part of the value.
            stray = self._has_hidden and not self._parsed and self._in_value
            if not self._has_hidden:
                self._note_qualifiers(at)
            self._follow(at)
            return not stray or word in _ENDS_VALUE or word in ("(", ")", ";", CUT)
        self._in_value |= word == "{"
        keeps = self._is_structure(at)
        self._has_hidden |= not keeps
        return keeps

    def _follow(self, at: int) -> None:
        word, before = self._words[at], self._words[at - 1]
        if word == ";":
            self._begin_statement(at + 1)
        elif word == "(":
            self._outer.append(self._in_value)
            self._in_value |= self._opens_call(at) and not self._names_columns(at)
            self._all_values = self._in_value
        elif word == ")":
            self._in_value = self._outer.pop() if self._outer else self._in_value
            self._all_values = self._in_value and bool(self._outer)
        elif word == "SELECT" and (self._parsed or before in ("(", ";", "UNION", "ALL")):
            self._in_value = self._all_values = at > self._last_from  # no table, so no columns
        elif word in _BEGINS_VALUE:
            self._in_value, self._in_between = True, self._in_between or word == "BETWEEN"
        elif word == "AND" and self._in_between:
            self._in_between = False
        elif word == "," and self._words[at + 1] == "(" and before == ")":
            return  # the next row
        elif word in _ENDS_VALUE and not self._all_values:
            self._in_value = False

    def _opens_call(self, opening: int) -> bool:
        name, before = self._words[opening - 1], self._words[opening - 2]
        if before in _BEFORE_ROUTINE:  # which may be called `login` or `password`
            return name not in KEYWORDS
        return name not in _KNOWN and before not in _BEFORE_OBJECT

    def _names_columns(self, opening: int) -> bool:
        words = self._words
        aggregates = words[opening - 1] in ("COUNT", "SUM", "MIN", "MAX", "AVG")
        return aggregates or (self._parsed and words[self._start] in ("CREATE", "ALTER"))

    def _is_structure(self, at: int) -> bool:
        word, before, after = self._words[at], self._words[at - 1], self._words[at + 1]
        if not (word[0].isalnum() or word[0] in '_#$"`['):
            return self._parsed and not self._in_value
        if after == "(" and (self._parsed or is_builtin(word)):
            return True
        if self._in_value:
            qualifier = _bare(word).rpartition(".")[0].rpartition(".")[2]
            is_type = before == ":" == self._words[at - 2]
            return (qualifier in self._qualifiers and before != "@") or (self._parsed and is_type)
        if self._parsed:
            return before in _BEFORE_OBJECT or before == "AS" or not _UNLIKE_A_NAME.fullmatch(word)
        if before in _BEFORE_COLUMN and after in _AFTER_COLUMN:
            return True
        if at == self._start:
            return bool(get_close_matches(word, COMMANDS, cutoff=0.7))  # a typo
        if self._has_hidden:
            return False
        is_alias = self._words[at - 2] in ("FROM", "JOIN") and after in ("WHERE", "JOIN", "ON")
        begins_list = before in _BEFORE_LISTED or at == self._start + 1
        return before in _BEFORE_OBJECT or is_alias or (begins_list and after in _AFTER_LISTED)
