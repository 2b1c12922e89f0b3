"""What a statement does, read from its shape.

An effect's gravity is the surprise it causes from an account that never does such a thing.
From one that does, it causes none.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Effect(NamedTuple):
    name: str
    gravity: float
    deed: str  # completes "the account ..."
    per_table: bool = False  # doing it to one table only half excuses doing it to another
    by_hand: bool = False  # people write this all day, so it tells only on an application
    administrative: bool = False  # doing one of these half excuses the others


BULK_READ = Effect("bulk read", 3.4, "read all of {table}", per_table=True)
EXPORT = Effect("export", 3.6, "exported {table}", per_table=True)
BLIND_WRITE = Effect("unfiltered write", 3.8, "{verb} every row of {table}", per_table=True)
DESTRUCTION = Effect("destruction", 4.2, "dropped or emptied {table}", per_table=True)
SCHEMA_CHANGE = Effect("schema change", 2.6, "changed the schema", administrative=True)
MAINTENANCE = Effect("maintenance", 1.0, "ran maintenance", administrative=True)
PRIVILEGES = Effect("privilege change", 3.4, "changed roles or privileges", administrative=True)
FULL_POWER = Effect("full privileges", 5.0, "gave out sweeping privileges")
ROLE_SWITCH = Effect("role switch", 2.9, "switched to another role", administrative=True)
SETTINGS = Effect("setting change", 3.2, "changed a server setting", administrative=True)
SAFEGUARDS = Effect("safeguard change", 4.8, "changed auditing or a safeguard")
CODE = Effect("code change", 3.0, "installed or ran server-side code", administrative=True)
TRUSTED_CODE = Effect("privileged code", 4.2, "installed code that runs with higher privileges")
OUTSIDE = Effect("outside access", 5.0, "reached outside the database")
LISTING = Effect("file listing", 3.0, "listed files on the server", administrative=True)
CREDENTIALS = Effect("credential read", 4.2, "read the server's password hashes")
SECRETS = Effect("secret read", 2.4, "read secret-looking columns of {table}", per_table=True)
KILL = Effect("session kill", 3.0, "ended other sessions", administrative=True)
LOCK = Effect("table lock", 2.4, "locked a whole table", administrative=True)
CATALOG = Effect("catalog read", 2.2, "looked through the catalog", by_hand=True)
TAUTOLOGY = Effect("tautology", 3.4, "used a condition that is always true", by_hand=True)
PROBE = Effect("probe", 2.6, "ran a query that looks like an injection probe", by_hand=True)
EXTRACTION = Effect("blind extraction", 3.4, "tested a value a character at a time", by_hand=True)
SLEEP = Effect("sleep", 3.1, "told the server to sleep", by_hand=True)
UNION = Effect("union", 2.4, "appended a UNION to a query", by_hand=True)
SPLICE = Effect("splice", 2.0, "ran a usual query with more SQL spliced in", by_hand=True)
CONSTANT = Effect("constant condition", 2.0, "used a condition that tests no column", by_hand=True)
# Whoever does these can hide or repeat anything, so no schedule makes them routine.
TAKEOVER = (OUTSIDE, FULL_POWER, CREDENTIALS, SAFEGUARDS, TRUSTED_CODE)

_CREATE = r"create (?:or replace )?(?:definer ?= ?\S+ )?"
_SET = r"(?:re)?set (?:session |local |global |persist )?(?:@@\w*\.?)?"
_NOT_DATA = "constraint|default|not null|index|key|foreign|primary|check|identity|expression"
_AUDITING = r"(?:pgaudit|log_|logging_|server_audit|audit_log|general_log|slow_query_log|ssl\b)"

# Each pattern is matched at the start of a statement, in lower case and without quotes.
_COMMANDS = [
    (EXPORT, r"copy\b.* to\b"),
    (DESTRUCTION, r"truncate\b|drop (?:table|database|schema|owned)\b"),
    (DESTRUCTION, rf"alter table\b.* drop (?!{_NOT_DATA})"),
    (PRIVILEGES, r"grant\b|revoke\b|(?:create|alter|drop|rename) (?:role|user|group|policy)\b"),
    (PRIVILEGES, r"alter default privileges|alter\b.* owner to\b|reassign owned|set password"),
    (FULL_POWER, r"(?:create|alter) (?:role|user)\b.*\b(?:superuser|bypassrls|createrole)\b"),
    (FULL_POWER, r"grant\b.*(?:\bto public\b|with (?:grant|admin) option|\*\.\*|superuser)"),
    (FULL_POWER, r"grant (?:postgres\b|pg_(?:execute|read|write)_(?:server|all_data))"),
    (ROLE_SWITCH, r"set (?:local |session )?(?:role|session authorization)\b"),
    (SETTINGS, r"alter system\b|set (?:global|persist|@@global)|alter database\b.* (?:re)?set\b"),
    (SAFEGUARDS, rf"(?:alter (?:system|database|role|user)\b.*)?{_SET}{_AUDITING}"),
    (SAFEGUARDS, rf"{_SET}(?:session_replication_role|sql_log_bin|sql_log_off)"),
    (SAFEGUARDS, r"alter\b.* disable (?:trigger|row level)|drop (?:policy|extension\b.*audit)"),
    (SAFEGUARDS, r"alter system set (?:fsync|archive_|shared_preload)|uninstall (?:plugin|soname)"),
    (CODE, rf"{_CREATE}(?:function|procedure|(?:event )?trigger|rule|extension|event|language)\b"),
    (CODE, r"do\b|load \?|install (?:plugin|soname)|drop (?:event )?trigger"),
    (TRUSTED_CODE, rf"{_CREATE}.*(?:security definer|language (?:pl\w+u|c)\b|soname\b)"),
    (OUTSIDE, r"copy\b.* (?:to|from) (?:program\b|\?)|load data infile"),
    (OUTSIDE, r"create (?:server|subscription|publication|user mapping)\b"),
    (LOCK, r"lock\b"),
    (KILL, r"kill\b"),
    (MAINTENANCE, r"(?:vacuum|analyze|reindex|cluster|optimize|checkpoint)\b"),
    (SCHEMA_CHANGE, r"(?:create|alter|drop|rename) (?!temp|role|user|group|system|policy|default)"),
]
# These may stand anywhere. The words before each pattern spare most statements the search.
_PHRASES = [
    (EXPORT, ("file", "sql_no_cache"), r"into (?:out|dump)file|sql_no_cache \*"),
    (OUTSIDE, ("file", "lo_"), r"\b(?:pg_read_\w*file|lo_(?:im|ex)port) ?\("),
    (LISTING, ("pg_",), r"\bpg_ls_dir ?\("),
    (OUTSIDE, ("file", "dblink"), r"\b(?:load_file|dblink\w*) ?\(|into (?:out|dump)file"),
    (OUTSIDE, ("pg_",), r"\bpg_create_\w+_replication_slot ?\("),
    (SETTINGS, ("pg_",), r"\bpg_drop_replication_slot ?\("),
    (CREDENTIALS, ("pg_", "mysql."), r"pg_shadow|pg_authid|mysql\.user\b"),
    (KILL, ("pg_",), r"\bpg_(?:terminate|cancel)_backend ?\("),
    (CATALOG, ("pg_", "information_schema"), r"(?:from|join) (?:pg_(?!sleep)|information_schema)"),
    (TAUTOLOGY, (" or ",), r"\bor \(?(?:\? ?(?:=|<>|!=|<|>|like) ?\?(?!\))|true\b|\?\)?$)"),
    # Closed by a bracket, it is as likely an optional filter: (b = ? OR ? = ?).
    (CONSTANT, (" or ?",), r"\bor \? ?(?:=|<>|!=|<|>|like) ?\?\)"),
    (PROBE, (" and ?", " and (?"), r"\band \(?\? ?(?:=|<>|!=|<|>) ?\?"),
    (
        PROBE,
        ("ascii", "chr", "extractvalue", "updatexml"),
        r"\b(?:ascii|chr|extractvalue|updatexml) ?\(",
    ),
    (
        EXTRACTION,
        ("substr", "mid(", "left("),
        r"\b(?:ascii|ord)\((?:substr|mid|left)|(?:substr\w*|mid)\(\(select",
    ),
    (SLEEP, ("sleep", "benchmark"), r"\b(?:pg_sleep\w*|sleep|benchmark) ?\("),
    (UNION, (" union ",), r"\?\)* union (?:all )?\(?select\b"),
]
_COMMAND_PATTERNS = [(effect, re.compile(pattern)) for effect, pattern in _COMMANDS]
_PHRASE_PATTERNS = [(effect, words, re.compile(pattern)) for effect, words, pattern in _PHRASES]
_CLUES = sorted({word for _, words, _ in _PHRASES for word in words})

_PLAIN = ("select", "insert", "update", "delete", "with", "(")
_ANALYSED = re.compile(r"explain (?:analy[sz]e (?:verbose )?|\([^)]*analy[sz]e[^)]*\) )")
_NO_FILTER = re.compile(
    r" where \(?(?:true|\?|\? ?= ?\?|([\w.]+) ?= ?\1|id is not null)\)?(?= order| returning|$)"
    r"| limit all\b"
)
_WRITE = re.compile(r"(?:^|\(\) )(?:update|delete)\b")
_WRITE_FILTER = re.compile(r" (?:where|limit|join)\b")
_NARROWED = re.compile(r"\b(?:where|limit|fetch|group by|(?:count|sum|min|max|avg|exists) ?\()")
_READ = re.compile(r"(?:^|\bas |\bfor |\) )\(?select\b|^table\b")
_SECRET = re.compile(r"passw|secret| ssn|\.ssn|api_key|private_key|card_n|cvv")
_BRACKET = re.compile(r"([()])")


def effects_of(text: str, tables: Sequence[str]) -> tuple[Effect, ...]:
    """The effects of a shape that is given in lower case and without quotes."""
    found = _phrase_effects(text)
    for statement in filter(None, map(str.strip, text.split(";"))):
        if analysed := _ANALYSED.match(statement):  # which runs the statement
            statement = statement[analysed.end() :]
            found += [BLIND_WRITE] * _writes_blindly(statement)
            continue
        if not statement.startswith(_PLAIN):
            found += [effect for effect, pattern in _COMMAND_PATTERNS if pattern.match(statement)]
        if any(map(statement.__contains__, tables)) and not statement.startswith(
            ("explain", "prepare")
        ):
            found += _data_effects(statement)
    if EXPORT in found or CATALOG in found:
        found = [effect for effect in found if effect is not BULK_READ]
    return tuple(dict.fromkeys(found)) if found else ()


def _phrase_effects(text: str) -> list[Effect]:
    clues = {word for word in _CLUES if word in text}
    if not clues:
        return []
    return [
        effect
        for effect, words, pattern in _PHRASE_PATTERNS
        if not clues.isdisjoint(words) and pattern.search(text)
    ]


def _data_effects(statement: str) -> list[Effect]:
    if _writes_blindly(statement):
        return [BLIND_WRITE]
    if statement.startswith(("update", "delete")) or " view " in statement:
        return []
    if not (statement.startswith("table") or "select" in statement) or not _READ.search(statement):
        return []
    is_secret = bool(_SECRET.search(statement.partition(" from ")[0]))
    return [BULK_READ] * _is_unfiltered(statement) + [SECRETS] * is_secret


def _is_unfiltered(text: str) -> bool:
    """A statement that the log cut short may have lost its filter."""
    return "…" not in text and not _NARROWED.search(_NO_FILTER.sub("", text))


def _writes_blindly(statement: str) -> bool:
    """A subquery's filter does not narrow the write around it, and a WITH may hold a write."""
    if not statement.startswith(("update", "delete", "with")) or "…" in statement:
        return False
    return any(
        _WRITE.search(level) and not _WRITE_FILTER.search(_NO_FILTER.sub("", level))
        for level in _levels(_NO_FILTER.sub("", statement))
    )


def _levels(statement: str) -> Iterator[str]:
    """The text inside each pair of brackets, and then that outside, with inner ones emptied."""
    stack: list[list[str]] = [[]]
    for piece in _BRACKET.split(statement):
        if piece == "(":
            stack.append([])
        elif piece == ")" and len(stack) > 1:
            yield "".join(stack.pop()).strip()
            stack[-1].append("()")
        else:
            stack[-1].append(piece)
    yield "".join(stack[0])
