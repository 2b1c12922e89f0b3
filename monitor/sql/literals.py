"""Takes literals and comments out of SQL, in one pass.

Each pattern matches a stretch of code and then one comment or literal. Every repeat is
possessive and every opened quote or comment may run to the end of the text, so nothing is
scanned twice and a truncated literal is still a literal.
"""

import re

CUT = "…"  # stands where part of a statement is missing

# What may touch a closing quote in valid SQL. Any other word means a quote was not escaped,
# as in 'O'Brien', and from there on code cannot be told from data.
_STRAY_WORD = r"""(?!(?i:and|or|xor|not|as|from|where|union|select|order|group|having|limit|like|in
    |is|then|else|when|end|on|join|set|values|returning|collate|escape|between|with|for)\b)\w"""
_NUMBER = r"(?:\d|\.\d)(?:[eE][-+]\d|[\w.])*+"
_PLAIN_STRING = r"'[^']*+(?:''[^']*+)*+'"


def _escaped_string(quote: str) -> str:
    return rf"{quote}(?:[^{quote}\\]++|\\.|{quote}{quote})*+{quote}"


_ESCAPED = _escaped_string("'")


def _nested_comment(depth: int) -> str:
    inner = _nested_comment(depth - 1) if depth else r"/\*.*+"
    return rf"/\*(?:[^*/]++|\*(?!/)|/(?!\*)|{inner})*+(?:\*/|\Z)"


def _lexer(code: str, comment: str, string: str, value: str) -> re.Pattern[str]:
    return re.compile(
        rf"((?:{code})*+) (?: ({comment}) | (?:{string})(?!{_STRAY_WORD}) | {value} | (.).*+ )",
        re.VERBOSE | re.DOTALL,
    )


POSTGRES_LEXER = _lexer(
    code=r"""[^'"$\d/-]++ | "[^"]*+" | (?<=[\w$])[\d$]++ | -(?!-) | /(?!\*)""",
    comment=rf"--[^\n\r]*+ | {_nested_comment(5)}",
    string=rf"""
        (?<=[eE])(?<![\w$].) (?>{_ESCAPED} (?:[ \t]*+[\n\r]\s*+{_ESCAPED})*+)
        | (?<!\b[eE]) {_PLAIN_STRING}
        | \$\$ (?>.*?\$\$)
        | (?P<tag>\$[^\W\d]\w*+\$) (?>.*?(?P=tag))""",
    value=rf"\$\d++ | {_NUMBER}",
)

# The server runs what is inside /*! ... */, so only its brackets count as comment.
MYSQL_LEXER = _lexer(
    code=r"""[^'"`\#\d/*-]++ | `[^`]*+` | (?<=[\w$])\d++ | \d{1,4}+(?=[a-zA-Z]{0,9}+_)
        | -(?!-(?:\s|\Z)) | /(?!\*) | \*(?!/(?!\*))""",
    comment=r"(?:--|\#)[^\n]*+ | /\*M?!\d*+ | \*/ | /\*(?>.*?(?:\*/|\Z))",
    string=rf"""{_ESCAPED} | {_escaped_string('"')}""",
    value=rf"{_NUMBER} ()",  # the empty group stands where PostgreSQL has its dollar tag
)

_UNLIKELY_AFTER_VALUE = re.compile(rf"\?\s*+{_STRAY_WORD}", re.VERBOSE)
_ENDS_POSTGRES_TOKEN = re.compile(r"[\\*\n\r$]")
_ENDS_MYSQL_TOKEN = re.compile(r'[\\*\n"]')


def without_literals(sql: str, lexer: re.Pattern[str]) -> str:
    """The text with "?" for each literal or placeholder and a space for each comment."""
    pieces = lexer.findall(sql + "\n/*")  # so that the last stretch of code ends in a comment too
    text = "".join([code + (" " if comment else "?") for code, comment, _, _ in pieces])
    if pieces[-1][3]:
        # The quotes do not pair up, so an earlier one may already have closed too soon.
        stray = _UNLIKELY_AFTER_VALUE.search(text)
        return f"{text[: stray.start() + 1] if stray else text} {CUT}"
    return text


def with_strings_emptied(sql: str, lexer: re.Pattern[str]) -> str:
    """Without what stands between apostrophes, unless any of that might end a token.

    This is far quicker than the lexer, which reads the result as it would read `sql` provided
    that no quoted name holds an apostrophe.
    """
    pieces = sql.split("'")
    ends_token = _ENDS_MYSQL_TOKEN if lexer is MYSQL_LEXER else _ENDS_POSTGRES_TOKEN
    if not len(pieces) & 1 or ends_token.search("".join(pieces[1::2])):
        return sql
    return "''".join(pieces[::2])
