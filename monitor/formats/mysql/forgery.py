"""Notices a slow log's header that is really a part of the statement before it.

Anyone can put a header in a string or a comment, to pass SQL off as another account's. The server
ends each statement with ";", so a header is suspect after one that has none or has a quote open.
"""

import re

from msgspec import Struct

from monitor.formats.mysql.sql_text import open_quote

MAX_HEADERS = 16  # in one statement. If lines were lost, this bounds the entries lost with them.

# Where these end a string or a comment depends on the session's SQL mode and character set.
_AMBIGUOUS = re.compile(r"[\\\0\ufffd]|/\*[!+M]")


class OpenStatement(Struct):
    time: float
    session: str | None
    account: str | None
    database: str | None
    quote: str = ""
    is_certain: bool = False  # the server ran it, so its quote cannot have been left open
    headers: int = 0

    def is_open(self, sql: str, succeeded: bool) -> bool:
        """Notes how the statement's first piece ends."""
        self.quote = open_quote(sql)
        self.is_certain = succeeded and not _AMBIGUOUS.search(sql)
        return bool(self.quote) or not sql.rstrip().endswith(";")

    def next_piece(self, header: str, sql: str) -> str | None:
        """This statement's SQL in the next entry. None if that is an entry of its own."""
        self.headers += 1
        if self.headers > MAX_HEADERS:
            return None
        if not self.quote:
            return sql if sql.rstrip().endswith(";") else None
        text = self.quote + header + sql
        self.quote = open_quote(text)
        self.is_certain &= not _AMBIGUOUS.search(text)
        if self.is_certain:
            return "" if self.quote else text
        # The quote may be a typing error. Then the entry is real, and must not be hidden.
        return None if self.quote else sql
