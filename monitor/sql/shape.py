"""Makes statements that differ only in spacing, list lengths and generated names read alike."""

import re
import zlib

from monitor.sql.lexer import CUT
from monitor.sql.tokens import word_set

MAX_SHAPE = 2000

# What the lexer leaves of E'..', X'..', U&'..', q'..', _utf8'..', .5 and -1.
_PREFIX = re.compile(
    r"(?:(?<![\w$])(?:[EeXxBbNn]|[Nn]?[Qq]|[Uu]&|_[a-z][a-z0-9]{2,9} ?)|(?<![\w\"`)])\.)\?"
)
_GLUED = re.compile(r"\?(?<=[\w&.]\?)")
_SIGN = re.compile(r"([-=<>(,+*/\[] ?|\b(?i:select|and|between|then|else|limit) )[-+] ?\?")
_CONSTANT = re.compile(
    r"([=(,] ?)(?i:null|true|false|default)\b(?= ?(?:[,);]|$|::)| (?!IS\b|is\b)\w)"
)
_TYPE = (
    r'(?:[\w.]++|"[^"]{1,63}+")++(?: (?:varying|precision)\b)?(?: ?\(\?\))?'
    r"(?: with(?:out)? time zone\b)?(?:\[\])*+"
)
_CAST = re.compile(rf"(?i)\?(?: ?:: ?{_TYPE})++|\bcast ?\(\? as {_TYPE}\)")
_LIST = re.compile(r"\?(?: ?, ?\?)++")
_BRACKETED = r"\((?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))*+\)"
_ROWS = re.compile(rf"({_BRACKETED})(?: ?, ?\1)++")
_NEXT_ROW = re.compile(r"\) ?, ?\(")
_ALTERNATIVES = re.compile(
    rf"(?i)((?:\(|\b(?:where|or) )((?:(?! or )[^()]|{_BRACKETED}){{1,300}}+))"
    r"(?: or \2(?=\)|$| (?!and\b)[a-z]))++"
)
_BRANCHES = re.compile(
    r"(?i)( when (?:(?! when | else | end\b).){1,300}+)(?:\1(?= when | else | end\b))++"
)

# A password typed without quotes, or in the wrong ones, is still a password.
_ACCOUNT_COMMAND = re.compile(
    r"(?i)\b(?:create|alter) (?:user|role|group|login|server)\b|\bidentified\b|^(?:change|start) "
)
_BARE_PASSWORD = re.compile(
    r"(?i)\b((?:master_|source_)?password|identified (?:with \S+ )?by(?: \? replace)?+)"
    r"(?: ?= ?| |(?=\"))"
    r"(?!\?|(?:null|expire|history|reuse|require|password|random)\b(?![^ ])).++"
)
_ASSIGNMENT = re.compile(
    r"(?i)(?:alter (?:system|session|role|user|database|function|procedure|routine)\b.{0,300}? )?"
    r"set ?(?:(?:local|session|global|persist|persist_only) )?"
    r"(?P<name>password for [^=]++|(?:\"[^\"]*+\"|[^ =])++)"
    r"(?: ?= ?| to(?: |(?=\"))|(?<=time) zone )"
)
_ROUTINE_SETTING = re.compile(r'(?i)( set [\w."]++(?: ?= ?| to ))(?:"[^"]*+"|\w++)(?= |$)')
_PROCEDURE_CALL = re.compile(r"(?i)exec(?:ute)? (?:@\w++ ?= ?)?(?!as |immediate )[^ (]++ ")
_SETTING_VALUE = re.compile(r'(?:"[^"]*+"|`[^`]*+`|[^\s,()=?"`])++(?P<named> ?(?:\(|:?=))?')
_SETTING_WORDS = word_set("""on off true false yes no null default none all local global session
    persist names collate current + - * / : read write only committed uncommitted repeatable
    serializable debug log notice info warning error fatal panic iso mdy dmy ymd postgres iso_8601
    utf8 utf8mb3 utf8mb4 latin1 unicode binary utc hex escape content document origin replica auto
    remote_write remote_apply force_custom_plan force_generic_plan ddl mod innodb row mixed
    statement using output out""")

# Drivers number their savepoints, cursors and prepared statements.
_NUMBERED_NAME = re.compile(
    r"(?i)((?:savepoint|release(?: savepoint)?|rollback to(?: savepoint)?|deallocate(?: prepare)?"
    r"|declare|close|(?:fetch|move) [\w ?]{0,24}?(?:from|in)|\w+_replication(?:_| )slot) )"
    r"(?=\S*\d)[^\s;]++"
)
_LOG_POSITION = re.compile(r"(?:\?|\b[0-9A-F]++)/(?:\?|[0-9A-F]++\b)")
_QUOTES = str.maketrans("", "", '"`[]')
_NOT_IN_STEM = b'0123456789"`[] '
_LAST_WORD = re.compile(r"[ ,][^ ,]*+$")
_FIRST_WORD = re.compile(r"^[^ ,]*+[ ,]++")
_SQL_WORD = re.compile(r"(?i) (?:from|into|set|where|table) ")


def normalised(code: str) -> str:
    """With single spaces, and without what the lexer left of literals. No "?" is lost."""
    code = " ".join(code.split()).strip("; ")
    return _PREFIX.sub("?", code) if " _" in code or _GLUED.search(code) else code


def shape_of(code: str) -> str:
    """The shape of one statement's normalised code."""
    code = code.replace("\0", "")
    lowered = code.lower()
    if not lowered.startswith(("select", "insert", "update", "delete")):
        code = _without_bare_values(code, lowered)
    return folded(code, lowered)


def folded(code: str, lowered: str) -> str:
    """With one item for each list. `lowered` only tells which kinds of list to look for."""
    if "null" in lowered or "true" in lowered or "false" in lowered or "default" in lowered:
        code = _CONSTANT.sub(r"\1?", code)
    if "-?" in code or "+?" in code:
        code = _SIGN.sub(r"\1?", code)
    code = _LIST.sub("?", code.replace("( ", "(").replace(" )", ")"))
    if "::" in code or "cast" in lowered:
        code = _LIST.sub("?", _CAST.sub("?", code))
    if _NEXT_ROW.search(code):
        code = _ROWS.sub(r"\1", code)
    if " or " in lowered:
        code = _ALTERNATIVES.sub(r"\1", code)
    return _BRANCHES.sub(r"\1", code) if " when " in lowered else code


def _without_bare_values(code: str, lowered: str) -> str:
    if ("password" in lowered or "identified" in lowered) and _ACCOUNT_COMMAND.search(code):
        code = _BARE_PASSWORD.sub(r"\1 ?", code)
    if assignment := _ASSIGNMENT.match(code):
        code = assignment[0] + _setting_value(assignment["name"].lower(), code[assignment.end() :])
    elif call := _PROCEDURE_CALL.match(code):  # T-SQL takes a bare argument as a string too
        code = call[0] + _SETTING_VALUE.sub(_known_word, code[call.end() :])
    elif lowered.startswith("create") and " language " in lowered:
        code = _ROUTINE_SETTING.sub(r"\1?", code)
    if numbered := _NUMBERED_NAME.match(code):
        code = f"{numbered[1]}?{code[numbered.end() :]}"
    return _LOG_POSITION.sub("?", code) if lowered.startswith("start_replication") else code


def _setting_value(setting: str, value: str) -> str:
    """A setting takes a bare or double-quoted word as a string, so only known words are kept."""
    if setting.startswith("password") or ("." in setting and not setting.startswith("@")):
        return "?"  # applications hand tenants and tokens to the server in settings of their own
    if setting in ("search_path", "role") or "select " in value.lower().partition('"')[0]:
        return value
    return _SETTING_VALUE.sub(_known_word, value)


def _known_word(match: re.Match[str]) -> str:
    word = match[0]
    is_name = word[0] == "@" or (match["named"] and word[0] != '"')
    return word if is_name or word.lower() in _SETTING_WORDS or word == CUT else "?"


def stem_of(shape: str, tables: tuple[str, ...]) -> str | None:
    """A digest of the shape up to the first value in its filter.

    It is the same for every partition, and for every tenant's schema.
    """
    text = shape.lower()
    where = text.find(" where")
    end = text.find("?", where) if where > 0 else -1
    if end < 0:
        return None
    text = text[:end]
    for table in tables:
        if schema := table.lower().rpartition(".")[0]:
            text = text.translate(_QUOTES).replace(f"{schema}.", "")
    return f"{zlib.crc32(text.encode('utf-8', 'replace').translate(None, _NOT_IN_STEM)):08x}"


def unless_pasted(shape: str) -> str:
    """For text that starts with no command: a typo keeps its shape, a pasted password does not."""
    return shape if not shape or _SQL_WORD.search(shape) else "?"


def capped(shape: str) -> str:
    """Cuts from the middle, where the column lists are, so that WHERE and LIMIT stay."""
    if len(shape) <= MAX_SHAPE:
        return shape
    half = MAX_SHAPE // 2 - 2
    head, tail = _LAST_WORD.sub("", shape[:half]), _FIRST_WORD.sub("", shape[-half:])
    return f"{head} {CUT} {tail}"
