"""Takes literals and comments out of SQL, in one pass.

Each pattern matches a stretch of code and then one comment or literal. Every repeat is
possessive and every opened quote or comment may run to the end of the text, so nothing is
scanned twice and a truncated literal is still a literal.
"""

import re
import string
from typing import NamedTuple

CUT = "…"  # stands where part of a statement is missing

# What may follow a literal in valid SQL, apart from an alias. Any other word suggests a quote
# that was not escaped, as in 'O'Brien', after which code cannot be told from data.
_STRAY_WORD = r"""(?!(?i:and|or|xor|not|as|from|where|union|select|order|group|having|limit|like|in
    |is|then|else|when|end|on|join|set|values|returning|collate|escape|between|with|for|at|ilike
    |offset|fetch|into|to|except|intersect|asc|desc|using|language|identified)\b)[^\W\d]"""
_GLUED_WORD = re.compile(rf"\?{_STRAY_WORD}", re.VERBOSE)
_NEXT_WORD = re.compile(rf"\?\s*+{_STRAY_WORD}", re.VERBOSE)
_QUOTED_NAME = re.compile(r'"[^"]*+"|`[^`]*+`')

# With any letters that follow, which may be the rest of a key, unless they are a keyword: `1or`.
_NUMBER = r"(?:\d|\.\d)(?:\d++|[eE][-+]\d|(?!(?i:or|and|from|where|union)\b)[\w.])*+"
_CURLY = "\u2018-\u201e"  # the quotes of text that was pasted from a document
_CURLY_STRING = rf"[{_CURLY}] (?>.*?(?:[{_CURLY}](?!\w)|\Z))"
_LINE_COMMENT = r"--[^\n\r]*+"
_FLAT_COMMENT = r"/\*(?>.*?(?:\*/|\Z))"


class Code(NamedTuple):
    """SQL with "?" for each literal or placeholder and a space for each comment."""

    text: str
    pattern: re.Pattern[str]  # the one that read it
    doubtful: bool  # some of the text may be the inside of a literal

    @property
    def key(self) -> str:
        """Equal for all messages that read alike, but for the values of their literals."""
        return f"'{self.text}" if self.doubtful else self.text


class Lexer:
    def __init__(
        self, pattern: re.Pattern[str], closers: str, other_mode: re.Pattern[str] | None = None
    ) -> None:
        """`closers` are the characters that end the dialect's own kinds of literal.

        `other_mode` reads strings as a server does whose setting for backslashes is changed.
        """
        self.may_end_token = re.compile(rf"[\\*\n\r{_CURLY}{re.escape(closers)}]")
        self._pattern = pattern
        self._other_mode = other_mode

    def code(self, sql: str) -> Code:
        code = _code(sql, self._pattern)
        if self._other_mode is None or "\\" not in sql:
            return code
        other = _code(sql, self._other_mode)
        if other.text == code.text:
            return code
        if _is_sound(code):
            return code._replace(doubtful=_is_sound(other))
        if _is_sound(other):  # or else the log cut the text inside a string
            return Code(other.text + CUT * code.text.endswith(CUT), other.pattern, doubtful=True)
        return _code(sql[: sql.index("\\")], self._pattern)._replace(doubtful=True)


def _code(sql: str, pattern: re.Pattern[str]) -> Code:
    pieces = pattern.findall(sql + "\n/*")  # so that the last stretch of code ends in a comment too
    text = "".join([code + (" " if comment else "?") for code, comment, _, _ in pieces])
    if pieces[-1][3]:
        # The quotes do not pair up, so an earlier one may already have closed too soon.
        stray = _NEXT_WORD.search(text)
        text = f"{text[: stray.start() + 1] if stray else text} {CUT}"
    has_stray_word = _GLUED_WORD.search(text) and _GLUED_WORD.search(_QUOTED_NAME.sub('""', text))
    return Code(text, pattern, bool(has_stray_word))


def _is_sound(code: Code) -> bool:
    unquoted = _QUOTED_NAME.sub("", code.text)
    return not code.doubtful and not unquoted.endswith(CUT) and "\\" not in unquoted


def literal_spans(sql: str, pattern: re.Pattern[str]) -> list[slice]:
    """Where in `sql` each "?" of its code came from."""
    matches = pattern.finditer(sql + "\n/*")
    return [slice(match.end(1), match.end()) for match in matches if not match[2]]


def with_strings_emptied(sql: str, lexer: Lexer) -> str:
    """Without what stands between apostrophes, unless any of that might end a token.

    This is far quicker than the lexer, which reads the result as it would read `sql` provided
    that no quoted name holds an apostrophe.
    """
    pieces = sql.split("'")
    if not len(pieces) & 1 or lexer.may_end_token.search("".join(pieces[1::2])):
        return sql
    return "''".join(pieces[::2])


def _plain(quote: str) -> str:
    return rf"{quote}[^{quote}]*+(?:{quote}{quote}[^{quote}]*+)*+{quote}"


def _escaped(quote: str) -> str:
    return rf"{quote}(?:[^{quote}\\]++|\\.|{quote}{quote})*+{quote}"


def _nested_comment(depth: int = 20) -> str:
    inner = _nested_comment(depth - 1) if depth else r"/\*.*+"
    return rf"/\*(?:[^*/]++|\*(?!/)|/(?!\*)|{inner})*+(?:\*/|\Z)"


def _pattern(special: str, code: str, comment: str, literal: str) -> re.Pattern[str]:
    """`code` takes those of the `special` characters that begin no literal or comment.

    The groups are the code, the comment, one for `literal` to use, and an unpaired quote.
    """
    return re.compile(
        rf"""((?: [^'?\d/{_CURLY}{special}-]++ | /(?!\*) | (?<=\w)[{_CURLY}] | {code} )*+)
        (?: ({comment}) | {literal} | {_NUMBER} | \?\d*+ | {_CURLY_STRING} | (.).*+ )""",
        re.VERBOSE | re.DOTALL,
    )


def _postgres(ordinary: str) -> re.Pattern[str]:
    escaped = _escaped("'")
    return _pattern(
        special='"$',
        code=r'"[^"]*+" | (?<=[\w$])[\d$]++ | -(?!-)',
        comment=f"{_LINE_COMMENT} | {_nested_comment()}",
        literal=rf"""
            (?<=[eE])(?<![\w$].) (?>{escaped} (?:[ \t]*+[\n\r]\s*+{escaped})*+)
            | (?<!\b[eE]) {ordinary}
            | \$\d++
            | (?P<tag>\$(?:[^\W\d]\w*+)?\$) (?>.*?(?P=tag))""",
    )


def _mysql(single: str, double: str) -> re.Pattern[str]:
    return _pattern(
        special=r'"`\#*',
        code=r"""`[^`]*+` | (?<=[\w$])\d++ | \d{1,4}+(?=[a-zA-Z]{0,9}+_)
            | -(?!-(?:\s|\Z)) | \*(?!/(?!\*))""",
        # The server runs what is inside /*! ... */, so only its brackets count as comment.
        comment=rf"(?:--|\#)[^\n]*+ | /\*M?!\d*+ | \*/ | {_FLAT_COMMENT}",
        literal=f"{single} | {double} ()",
    )


_STRING = _plain("'")

POSTGRES_LEXER = Lexer(_postgres(_STRING), "$", other_mode=_postgres(_escaped("'")))
MYSQL_LEXER = Lexer(
    _mysql(_escaped("'"), _escaped('"')), '"', other_mode=_mysql(_STRING, _plain('"'))
)
SQL_SERVER_LEXER = Lexer(
    _pattern(
        special=r'"\[@',
        code=r'"[^"]*+" | (?:\[[^\]]*+\])\]*+ | (?<=[\w#])\d++ | -(?!-) | @(?![pP]?\d++\b)',
        comment=f"{_LINE_COMMENT} | {_nested_comment()}",
        literal=rf"{_STRING} | @[pP]?\d++ ()",
    ),
    closers="",
)
ORACLE_LEXER = Lexer(
    _pattern(
        special='":',
        code=r'"[^"]*+" | (?<=[\w$#])\d++ | -(?!-) | :(?!\w++(?!\.))',
        comment=f"{_LINE_COMMENT} | {_FLAT_COMMENT}",
        literal=rf"""
            (?<=[qQ])' (?> \[.*?\]' | \(.*?\)' | \{{.*?\}}' | <.*?>' | ([^\[({{<]).*?\3' )
            | (?<!\b[qQ])(?<!\b[nN][qQ]) {_STRING}
            | :\w++""",
    ),
    closers=string.punctuation,
)
