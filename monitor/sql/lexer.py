"""Takes literals and comments out of SQL, in one pass.

Each pattern matches a stretch of code and then one comment or literal. Every repeat is
possessive and every opened quote or comment may run to the end of the text, so nothing is
scanned twice and a truncated literal is still a literal.
"""

import re
import string
from collections.abc import Iterable
from typing import NamedTuple

CUT = "…"  # stands where part of a statement is missing
END_LOST = f"\0{CUT}"  # ends SQL that the log has cut. A client could type CUT alone, as an alias

# What may follow a literal in valid SQL, apart from an alias. Any other word suggests a quote
# that was not escaped, as in 'O'Brien', after which code cannot be told from data.
_STRAY_WORD = r"""(?=[^\W\d])
    (?!(?i:and|or|xor|not|as|from|where|union|select|order|group|having|limit|like|in
    |is|then|else|when|end|on|join|set|values|returning|collate|escape|between|with|for|at|ilike
    |offset|fetch|into|to|except|intersect|asc|desc|using|language|identified)\b)"""
_GLUED_WORD = re.compile(rf"\?{_STRAY_WORD}", re.VERBOSE)
_NEXT_WORD = re.compile(rf"\?\s*+{_STRAY_WORD}", re.VERBOSE)
_QUOTED_NAME = re.compile(r'"[^"]*+"|`[^`]*+`')

# With any letters that follow, which may be the rest of a key, unless they are a keyword: `1or`.
_NUMBER = r"(?:\d|\.\d)(?:\d++|[eE][-+]\d|(?!(?i:or|and|from|where|union)\b)[\w.])*+"
_LINE_COMMENT = r"--[^\n\r]*+"
_BLOCK_COMMENT = r"/\*(?>.*?(?:\*/|\Z))"
_COMMENT_BRACKET = re.compile(r"/\*|\*/")
_PLAIN_COMMENT = re.compile(r"[\w ,.:=%#@-]++\*/")
_LAST_COMMENT = "\n/*"  # is appended, so that the last stretch of code ends in a comment too
_MAX_LISTED = 100_000  # in a longer text, a list of all the matches would take much memory


class Code(NamedTuple):
    """SQL with "?" for each literal or placeholder and a space for each comment."""

    text: str
    ambiguous: bool  # some of the text may be the inside of a literal
    source: str  # the SQL as the pattern read it
    pattern: re.Pattern[str]

    def literal_spans(self) -> list[slice]:
        """Where in the SQL each "?" came from."""
        matches = self.pattern.finditer(self.source)
        return [slice(match.end(1), match.end()) for match in matches if not match[2]]


class Lexer:
    def __init__(
        self,
        pattern: re.Pattern[str],
        closers: str,
        other_mode: re.Pattern[str] | None = None,
        nests_comments: bool = False,
    ) -> None:
        """`closers` are the characters that end the dialect's own kinds of literal.

        `other_mode` reads strings as a server does whose setting for backslashes is changed.
        """
        self._may_open_token = re.compile(rf"--|/\*|[#{re.escape(closers)}]").search
        self._may_end_token = re.compile(rf"[*\n\r{re.escape(closers)}]").search
        self._pattern = pattern
        self._other_mode = other_mode
        self._nests_comments = nests_comments

    def code(self, sql: str) -> Code:
        code = self._code(sql, self._pattern)
        if self._other_mode is None or "\\" not in sql:
            return code
        other = self._code(sql, self._other_mode)
        if other.text == code.text:
            return code
        other_is_sound = _pairs_up(other) and not other.ambiguous
        if _pairs_up(code):
            return code._replace(ambiguous=code.ambiguous or other_is_sound)
        if other_is_sound:  # or else the log cut the text inside a string
            text = other.text + END_LOST * code.text.endswith(END_LOST)
            return other._replace(text=text, ambiguous=True)
        return self._code(sql[: sql.index("\\")], self._pattern)._replace(ambiguous=True)

    def outline(self, sql: str) -> str:
        """Without the text of strings and of a last comment, unless that might end a token.

        This is far quicker than `code`, which reads the result as it would read `sql` provided
        that no quoted name holds an apostrophe.
        """
        if sql[-2:] == "*/":  # where frameworks put the id of the request
            head, opening, comment = sql.rpartition(" /*")
            if opening and _PLAIN_COMMENT.fullmatch(comment):
                sql = f"{head} /**/"
        if "'" not in sql or not len(pieces := sql.split("'")) & 1:
            return sql
        outline, strings = "''".join(pieces[::2]), "".join(pieces[1::2])
        if "\\" in strings or (self._may_end_token(strings) and self._may_open_token(outline)):
            return sql
        return outline

    def _code(self, sql: str, pattern: re.Pattern[str]) -> Code:
        if self._nests_comments and "/*" in sql and sql.count("/*") > 1:
            sql = _with_flat_comments(sql, pattern)
        source = sql + _LAST_COMMENT
        pieces: Iterable[tuple[str, ...]] = (
            pattern.findall(source)
            if len(sql) < _MAX_LISTED
            else map(re.Match.groups, pattern.finditer(source))
        )
        text = "".join([code + (" " if comment else "?") for code, comment, _ in pieces])
        if text[-1] == "?":
            # The quotes do not pair up, so an earlier one may already have closed too soon.
            stray = _NEXT_WORD.search(text)
            text = f"{text[: stray.start() + 1] if stray else text} {END_LOST}"
        is_glued = _GLUED_WORD.search(text) and _GLUED_WORD.search(_QUOTED_NAME.sub('""', text))
        return Code(text, bool(is_glued), source, pattern)


def _pairs_up(code: Code) -> bool:
    return not code.text.endswith(END_LOST) and "\\" not in _QUOTED_NAME.sub("", code.text)


def _with_flat_comments(sql: str, pattern: re.Pattern[str]) -> str:
    """Blanks out the comments, which may nest. Every other character keeps its place."""
    kept, start = [], 0
    while match := pattern.match(sql, start):
        end = match.end()
        if not (match[2] or "").startswith("/*"):
            kept.append(match[0])
        else:
            end, depth = len(sql), 0
            for bracket in _COMMENT_BRACKET.finditer(sql, match.start(2)):
                depth += 1 if bracket[0] == "/*" else -1
                if not depth:
                    end = bracket.end()
                    break
            kept.append(match[1] + "/*".ljust(end - match.start(2) - 2) + "*/")
        start = end
    return "".join(kept) + sql[start:]


def _plain(quote: str) -> str:
    return rf"{quote}[^{quote}]*+(?:{quote}{quote}[^{quote}]*+)*+{quote}"


def _escaped(quote: str) -> str:
    return rf"{quote}(?:[^{quote}\\]++|\\.|{quote}{quote})*+{quote}"


def _pattern(special: str, code: str, comment: str, literal: str) -> re.Pattern[str]:
    """`code` takes those of the `special` characters that begin no literal or comment.

    The groups are the code, the comment, and one for `literal` to use.
    """
    return re.compile(
        rf"""((?: [^'?\d/{special}-]++ | /(?!\*) | {code} )*+)
        (?: ({comment}) | {literal} | {_NUMBER} | \?\d*+ | .++ )""",
        re.VERBOSE | re.DOTALL,
    )


def _postgres(ordinary: str) -> re.Pattern[str]:
    escaped = _escaped("'")
    return _pattern(
        special='"$',
        code=r'"[^"]*+" | (?<=[\w$])[\d$]++ | -(?!-)',
        comment=f"{_LINE_COMMENT} | {_BLOCK_COMMENT}",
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
        comment=rf"(?:--|\#)[^\n]*+ | /\*M?!\d*+ | \*/ | {_BLOCK_COMMENT}",
        literal=f"{single} | {double} ()",
    )


_STRING = _plain("'")

POSTGRES_LEXER = Lexer(
    _postgres(_STRING), "$", other_mode=_postgres(_escaped("'")), nests_comments=True
)
MYSQL_LEXER = Lexer(
    _mysql(_escaped("'"), _escaped('"')), '"', other_mode=_mysql(_STRING, _plain('"'))
)
SQL_SERVER_LEXER = Lexer(
    _pattern(
        special=r'"\[@',
        code=r'"[^"]*+" | (?:\[[^\]]*+\])\]*+ | (?<=[\w#])\d++ | -(?!-) | @(?![pP]?\d++\b)',
        comment=f"{_LINE_COMMENT} | {_BLOCK_COMMENT}",
        literal=rf"{_STRING} | @[pP]?\d++ ()",
    ),
    closers="",
    nests_comments=True,
)
ORACLE_LEXER = Lexer(
    _pattern(
        special='":',
        code=r'"[^"]*+" | (?<=[\w$#])\d++ | -(?!-) | :(?!\w++(?!\.))',
        comment=f"{_LINE_COMMENT} | {_BLOCK_COMMENT}",
        literal=rf"""
            (?<=[qQ])' (?> \[.*?\]' | \(.*?\)' | \{{.*?\}}' | <.*?>' | ([^\[({{<]).*?\3' )
            | (?<!\b[qQ])(?<!\b[nN][qQ]) {_STRING}
            | :\w++""",
    ),
    closers=string.printable,  # q'...' takes any delimiter
)
