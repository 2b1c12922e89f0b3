"""From SQL text to its shape, tables and risks. No literal gets past this package."""

from monitor.sql.dialect import MYSQL, ORACLE, POSTGRES, SQL_SERVER, Dialect
from monitor.sql.lexer import CUT, END_LOST
from monitor.sql.redaction import redact
from monitor.sql.safeguards import is_safeguard, setting_risk
from monitor.sql.statement import Statement

__all__ = [
    "CUT",
    "END_LOST",
    "MYSQL",
    "ORACLE",
    "POSTGRES",
    "SQL_SERVER",
    "Dialect",
    "Statement",
    "is_safeguard",
    "redact",
    "setting_risk",
]
