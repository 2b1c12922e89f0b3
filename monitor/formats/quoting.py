"""SQL that comes with no dialect: "x" is a name to PostgreSQL, and a string to MySQL."""

import re
from functools import lru_cache

from monitor.sql import MYSQL, POSTGRES, Statement
from monitor.sql.literals import CUT, POSTGRES_LEXER, without_literals

_DOUBLE_QUOTED = re.compile(r'(?:"[^"]*+")++')
_QUALIFIED = re.compile(r'""\.[\w"*]|\w\.""')


def in_any_dialect(sql: str) -> Statement:
    """What is in double quotes is hidden, unless the statement shows that they hold names."""
    if "`" in sql and "`" in without_literals(sql, POSTGRES_LEXER):
        return MYSQL.statement(sql)
    statement = POSTGRES.statement(sql)
    if '"' not in statement.shape or _quotes_names(statement.shape):
        return statement
    code = without_literals(sql, POSTGRES_LEXER)
    if '\\"' in code:
        return MYSQL.statement(sql)
    return POSTGRES.statement(_hidden(code))


@lru_cache(maxsize=2048)
def _quotes_names(shape: str) -> bool:
    """Whether double quotes stand where no string can: around a table, or beside a dot."""
    if '\\"' in shape:  # a string's escape, after which inside and outside change places
        return False
    head = shape.partition(f" {CUT} ")[0]  # and so they may where a long shape has lost its middle
    head = head.rpartition('"')[0] if head.count('"') % 2 else head
    if _QUALIFIED.search(_DOUBLE_QUOTED.sub('""', head)):
        return True
    return POSTGRES.statement(head).tables != POSTGRES.statement(_hidden(head)).tables


def _hidden(code: str) -> str:
    return _DOUBLE_QUOTED.sub("?", code)
