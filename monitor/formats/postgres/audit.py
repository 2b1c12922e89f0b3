"""pgaudit's message, a CSV row.

AUDIT: TYPE,STATEMENT_ID,SUBSTATEMENT_ID,CLASS,COMMAND,OBJECT_TYPE,OBJECT_NAME,SQL,PARAMETER[,ROWS]
"""

import re

from monitor.formats.parser import MAX_NAME
from monitor.records.event import MAX_ROWS
from monitor.sql import POSTGRES, Statement

QUERIES = frozenset(("SELECT", "INSERT", "UPDATE", "DELETE", "MERGE"))
AUDIT_END = '",<not logged>'

_TOO_MANY_DIGITS = len(str(MAX_ROWS))
_FIELD = '(?>"[^"]*+(?:""[^"]*+)*+"?|[^,]*+)'
_LAST_FIELDS = re.compile(rf"({_FIELD}),({_FIELD})(?:,{_FIELD}(?:,(\d++))?)?")
_NAME = r'(?:""[^"]++""|\w++)'
_OPERAND = rf"(?:{_NAME}|\$\d++)(?:::[\w.]++)?"
_KEY = rf"{_OPERAND} OPERATOR\([\w.]++=\) {_OPERAND}"
_KEY_CHECK = re.compile(
    rf'"SELECT 1 FROM (?:ONLY )?{_NAME}\.{_NAME} x WHERE {_KEY}(?: AND {_KEY})* FOR KEY SHARE OF x"'
)

# The two ids, the class, the command, the object's name, the SQL still quoted, and the rows.
AuditFields = tuple[str, str, str, str, str, str, str]


def audit_fields(message: str) -> AuditFields:
    """Raises ValueError if the message is no such row."""
    _, number, part, group, command, _, name, rest = message.split(",", 7)
    sql, unlogged, count = rest.rpartition(",<not logged>")
    if unlogged and len(count) < 40 and name[:1] != '"':  # the usual case, and much quicker
        return number, part, group, command, name, sql, count[1:].rstrip()
    match = _LAST_FIELDS.match(f"{name},{rest}")
    if not match:
        raise ValueError("not an audit record")
    return number, part, group, command, match[1], match[2], match[3] or ""


def is_key_check(sql: str) -> bool:
    """Whether this is the server's check of a foreign key, which may run after its statement."""
    return sql.endswith(' FOR KEY SHARE OF x"') and _KEY_CHECK.fullmatch(sql) is not None


def audited_statement(command: str, name: str, sql: str) -> Statement:
    if sql == "<not logged>":  # pgaudit.log_statement is off
        return Statement("", command[:MAX_NAME], (name[:MAX_NAME],) if name else ())
    if sql[:1] == '"':
        sql = sql[1:].removesuffix('"').replace('""', '"')
    statement = POSTGRES.statement(sql)
    if statement.defines and command in QUERIES and statement.analysis.statements == 1:
        return statement.defines[0][1]  # an EXECUTE is audited under the text of its PREPARE
    return statement


def audited_rows(statement: Statement, count: str) -> int | None:
    """pgaudit writes 0 for what it does not count, such as COPY and TRUNCATE."""
    if count == "0":
        return 0 if statement.operation in QUERIES else None
    return int(count) if len(count) < _TOO_MANY_DIGITS and count.isdecimal() else None


def rows_field(message: str, sql: str) -> str | None:
    """The rows of a plain record about this very SQL ("" if it has none); else None."""
    fields = message.split(",", 7)
    text, _, count = fields[-1].rpartition(",<not logged>")
    same = text == sql or text == '"' + sql.replace('"', '""') + '"'
    plain = same and len(fields) == 8 and fields[3] != "FUNCTION" and len(count) < 40
    return count[1:].rstrip() if plain else None


def audit_start(number: str, part: str, group: str, command: str) -> str:
    """For platforms that take the message apart. The SQL follows, with its quotes doubled."""
    return f'AUDIT: SESSION,{number},{part},{group},{command},,,"'
