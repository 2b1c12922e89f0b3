"""SQL that comes with no dialect: "x" is a name to PostgreSQL, and a string to MySQL."""

import re
from functools import lru_cache

from msgspec.structs import replace

from monitor.records.analysis import incomplete
from monitor.sql import CUT, MYSQL, ORACLE, POSTGRES, SQL_SERVER, Statement

_DOUBLE_QUOTED = re.compile(r'(?:"[^"]*+")++')
_QUALIFIED = re.compile(r'""\.[\w"*]|\w\.""')
_TRANSACT_SQL = re.compile(
    r"(?i)\b(?:from|join|into|update|table|select) \[|\]\.\[|\bselect top \(?\?|^exec\b|\bexec ?\("
    r"|^execute (?:as|[\w.]*[sx]p_)|^waitfor\b|^declare @"
)


def in_any_dialect(sql: str) -> Statement:
    """What is in double quotes is hidden, unless the statement shows that they hold names."""
    return _unless_cut(_guessed(sql), sql)


def _unless_cut(statement: Statement, text: str) -> Statement:
    """The text may be a shape, which marks a part that is missing."""
    if CUT not in text:
        return statement
    return replace(statement, analysis=incomplete(statement.analysis))


def _guessed(sql: str) -> Statement:
    if "`" in sql and "`" in _code(sql):
        return MYSQL.statement(sql)
    if ("q'" in sql or "Q'" in sql) and re.search(r"\b[nN]?[qQ]\?", _code(sql)):
        return ORACLE.statement(sql)
    statement = POSTGRES.statement(sql)
    if _is_transact_sql(statement.shape) and '"' not in statement.shape:
        return SQL_SERVER.statement(sql)
    if '"' not in sql or '"' not in (code := _code(sql)) or _quotes_names(code):
        return statement
    return MYSQL.statement(sql) if '\\"' in code else POSTGRES.statement(_hidden(code))


def reshaped(shape: str) -> Statement:
    """What a shape from this release or an earlier one reads as now."""
    dialect = MYSQL if "`" in shape else SQL_SERVER if _is_transact_sql(shape) else POSTGRES
    return _unless_cut(dialect.statement(shape), shape)


@lru_cache(maxsize=2048)
def _is_transact_sql(shape: str) -> bool:
    return bool(_TRANSACT_SQL.search(shape))


def _quotes_names(code: str) -> bool:
    """Whether double quotes stand where no string can: around a table, or beside a dot."""
    if '\\"' in code:  # a string's escape, after which inside and outside change places
        return False
    head = code.partition(f" {CUT} ")[0]  # and so they may where a long shape has lost its middle
    head = head.rpartition('"')[0] if head.count('"') % 2 else head
    if _QUALIFIED.search(_DOUBLE_QUOTED.sub('""', head)):
        return True
    return POSTGRES.statement(head).tables != POSTGRES.statement(_hidden(head)).tables


def _code(sql: str) -> str:
    return POSTGRES.syntax.lexer.code(sql).text


def _hidden(code: str) -> str:
    return _DOUBLE_QUOTED.sub("?", code)
