"""Splits a message's code into its statements."""

import re
from collections.abc import Iterator
from functools import cache

from monitor.sql.tokens import Syntax, word_set

_DEFINES_ROUTINE = re.compile(
    r"(?i) ?(?:create|alter) (?:or \w+ )?(?:definer ?= ?\S+ )?(?:\w+ )?"
    r"(?:function|procedure|proc|trigger|event|package|rule)\b"
)
_OPENS_BLOCK = re.compile(
    r"(?i); ?begin (?!(?:work|transaction|isolation|read|deferrable|not deferrable)\b)\w"
)
_NESTING = re.compile(
    r"(?i)(?<![.@])\b(?:end(?: (?:if|loop|while|repeat|for|case)\b)?|begin|case)\b"
)

_DEPTH_CHANGE = {"BEGIN": 1, "CASE": 1, "END": -1, "END CASE": -1}

_BEGINS_STATEMENT = word_set("""SELECT INSERT UPDATE DELETE MERGE TRUNCATE CREATE ALTER DROP GRANT
    REVOKE DENY EXEC EXECUTE CALL PERFORM COPY SET DECLARE BEGIN COMMIT ROLLBACK WAITFOR BACKUP
    RESTORE KILL SHUTDOWN DBCC BULK USE IF WHILE LOOP PRINT RECONFIGURE DISABLE WITH END ELSE""")
_LEADS_ON = word_set("UNION ALL DISTINCT EXCEPT INTERSECT MINUS AS FOR ON DO KEY OF AFTER BEFORE ,")
_OBJECTS = word_set("TABLE DATABASE SCHEMA VIEW LOGIN USER ROLE SERVER PROCEDURE PROC FUNCTION")
_GRANTS = word_set("GRANT REVOKE DENY")
_QUERIES = word_set("SELECT INSERT UPDATE DELETE MERGE")


def statements(code: str, syntax: Syntax, procedural: bool) -> list[str]:
    """The statements in order. Joined, they give `code` again, semicolons and all."""
    if ";" not in code and not procedural:
        return [code]
    pieces = list(_with_bodies(_piece_pattern(syntax).findall(code), syntax))
    if not procedural:
        return pieces
    return [part for piece in pieces for part in _at_keywords(piece, syntax)]


def opens_block(code: str) -> bool:
    """Whether this is procedural code, such as PL/SQL's BEGIN ... END."""
    return bool(_OPENS_BLOCK.search(f";{code}"))


@cache
def _piece_pattern(syntax: Syntax) -> re.Pattern[str]:
    return re.compile(
        rf"(?:[^;{re.escape(syntax.opening_quotes)}]++|{syntax.quoted}|[^;])++;*+|;++"
    )


def _with_bodies(pieces: list[str], syntax: Syntax) -> Iterator[str]:
    """A routine's body is part of its definition, and does not run with it."""
    body: list[str] = []
    depth = 0
    for at, piece in enumerate(pieces):
        if not body and not _DEFINES_ROUTINE.match(piece):
            yield piece
            continue
        if syntax.body_opener is None:
            yield "".join(pieces[at:])
            return
        code = re.sub(syntax.quoted, "", piece).upper()
        depth += code.count("(") - code.count(")")  # around a rule's actions
        if body or syntax.body_opener in code:
            depth += sum(_DEPTH_CHANGE.get(word, 0) for word in _NESTING.findall(code))
        body.append(piece)
        if depth <= 0:
            yield "".join(body)
            body, depth = [], 0
    yield from body  # with no END, BEGIN was only a name


def _at_keywords(code: str, syntax: Syntax) -> Iterator[str]:
    """T-SQL needs no semicolons, and in other procedural code a statement may follow THEN."""
    if _DEFINES_ROUTINE.match(code):
        yield code
        return
    tokens = list(syntax.token.finditer(code))
    words = [token[0].upper() for token in tokens] + [";"] * 3
    start = depth = 0
    seen: set[str] = set()
    verb = words[0]
    for at, token in enumerate(tokens):
        word = words[at]
        depth += (word == "(") - (word == ")")
        if depth > 0:
            continue
        if at and word in _BEGINS_STATEMENT and not _continues(verb, seen, words, at):
            yield code[start : token.start()]
            start, verb, seen = token.start(), word, set()
        elif verb == "WITH" and word in _QUERIES:
            verb = word
        seen.add(word)
    yield code[start:]


def _continues(verb: str, seen: set[str], words: list[str], at: int) -> bool:
    """Whether a keyword is part of the statement that began with `verb` and has had `seen`."""
    word, following = words[at], words[at + 1]
    if words[at - 1] in _LEADS_ON and verb != "SET":
        return True
    if verb == "MERGE" or (verb in _GRANTS and seen.isdisjoint(("TO", "FROM"))):
        return True
    if word in ("END", "ELSE"):
        return "CASE" in seen
    if word == "WITH":
        return words[at - 1] not in ("BEGIN", "THEN", "ELSE", "LOOP")
    if word == "IF":
        return verb in ("CREATE", "ALTER", "DROP") and following in ("EXISTS", "NOT")
    if word == "GRANT":
        return following == "OPTION"
    if verb == "WITH":
        return word in _QUERIES
    if verb == "INSERT":
        return word == "SET" or (word == "SELECT" and seen.isdisjoint(("SELECT", "VALUES")))
    if verb == "ALTER":
        return word in ("SET", "DROP", "ALTER", "DISABLE", "ROLLBACK") and following not in _OBJECTS
    return verb == "UPDATE" and word == "SET" and "SET" not in seen
