"""Reading and writing the server's own tables."""

import re
from collections.abc import Iterator

from monitor.records.analysis import MAX_ITEMS, Access, Risk
from monitor.sql.command import Command
from monitor.sql.risks.rules import on_access, on_command
from monitor.sql.safeguards import is_safeguard, setting_risk
from monitor.sql.tokens import word_set
from monitor.sql.vocabulary import KEYWORDS

CREDENTIAL_TABLE = re.compile(
    r"(?i)(?:.*\.)?(?:pg_shadow|pg_authid|pg_user_mappings?|mysql\.(?:user|global_priv)"
    r"|sys\.sql_logins|syslogins|(?:user|link)\$)"
)
_HASH_COLUMNS = word_set("""passwd rolpassword umoptions password authentication_string priv
    password_hash spare4 passwordx""")
_GRANT_TABLE = re.compile(r"(?i)(?:.*\.)?(?:pg_auth_members|mysql\.(?:db|\w+_priv|role\w+))")
_LOG_TABLE = re.compile(
    r"(?i)mysql\.(?:general_log|slow_log|audit_log\w*)|performance_schema\.setup_\w+|(?:sys\.)?aud\$"
)


@on_access("catalog")
def catalog_access(command: Command, access: Access) -> Iterator[Risk]:
    table = access.table
    if access.verb == "read":
        if CREDENTIAL_TABLE.fullmatch(table) and _takes_hashes(command, table):
            yield Risk("credential_read", table)
        else:
            yield Risk("catalog_read")
    elif CREDENTIAL_TABLE.fullmatch(table) or _GRANT_TABLE.fullmatch(table):
        yield Risk("full_privileges", table)
    elif _LOG_TABLE.fullmatch(table):
        yield Risk("safeguard_change", table)
    elif table.endswith("pg_settings"):
        strings = filter(None, map(command.tokens.string, command.tokens.places("?")))
        yield from map(setting_risk, filter(is_safeguard, map(str.lower, strings)))
    else:
        yield Risk("schema_change", table)


@on_command("TRUNCATE DROP RENAME")
def emptied_log(command: Command) -> Iterator[Risk]:
    for table in filter(_LOG_TABLE.fullmatch, command.named):
        yield Risk("safeguard_change", table)


def _takes_hashes(command: Command, table: str) -> bool:
    """Listing the accounts by name does not, but naming a hash or taking whole rows does."""
    tokens, words = command.tokens, command.words
    if len(command.accesses) > MAX_ITEMS:
        return True  # too many to look into each
    names = {tokens.last_name(at) for at in range(tokens.end)}
    if table in command.named or not names.isdisjoint(_HASH_COLUMNS):
        return True
    for query in command.queries.found:
        rows = {name for name, at in command.aliases(query) if tokens.name(at) == table}
        aliases = (at + 1 + (words[at + 1] == "AS") for at in query.sources)
        if rows and any(words[at] not in KEYWORDS and words[at + 1] == "(" for at in aliases):
            return True  # its columns are given other names
        for at in command.queries.own_words(query.columns) if rows else ():
            is_star = words[at] in ("*", "TABLE") and words[at - 2] != "COUNT"
            if is_star or (tokens.name(at).lower() in rows and words[at] != "USER"):
                return True
    return False
