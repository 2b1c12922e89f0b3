"""Where a statement ends in the slow and general logs, which do not escape SQL."""

import re

from monitor.formats.mysql.error_log import LINE_START

# The three lines that the server writes whenever it opens a log, and what `tail` puts between logs.
BANNER = re.compile(
    r"[^\n]{1,400}?, Version: [^\n]{1,400}? started with: *+$|(?i:Tcp port): \d"
    r"|Time\s+Id\s+Command|==> [^\n]{1,400} <== *+$",
    re.MULTILINE,
)
_OTHER_OUTPUT = rf"(?:{LINE_START}|[^\s#][^\n]{{0,800}} started with: *+\n(?i:Tcp port)|==> )"
_SIGNATURE = re.compile(rf"\n(?:{LINE_START}|Tcp port|TCP Port|==> )")
_TOKEN = (
    r"""[^'"`/#\n-]++|'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|`[^`]*+`"""
    r"|/\*.*?\*/|(?:#|--(?=[\0- \x7f]))[^\n]*+|/(?!\*)|-"
)
_CLOSED = re.compile(rf"(?:{_TOKEN}|\n)*+", re.DOTALL)
_OWN_LINES = re.compile(rf"(?:{_TOKEN}|\n(?!{_OTHER_OUTPUT}))*+", re.DOTALL)


def split_statement(text: str) -> tuple[str, list[str]]:
    """An entry's SQL, and the lines after it that are the server's or a container's own."""
    own = _SIGNATURE.search(text) and _OWN_LINES.match(text)
    if not own or not text.startswith("\n", own.end()):
        return text, []
    return own[0], text[own.end() + 1 :].split("\n")


def open_quote(sql: str) -> str:
    """The quote or "/*" that is still open at the end of the SQL, or ""."""
    closed = _CLOSED.match(sql)
    mark = sql[closed.end() : closed.end() + 1] if closed else ""
    return "/*" if mark == "/" else mark
