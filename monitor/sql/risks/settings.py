"""Server settings, logging and the other safeguards."""

import re
from collections.abc import Iterator

from monitor.records.analysis import Risk
from monitor.sql.command import Command
from monitor.sql.risks.privileges import ACCOUNTS
from monitor.sql.risks.rules import on_call, on_command
from monitor.sql.safeguards import is_safeguard, setting_risk
from monitor.sql.tokens import word_set

_SERVER_WIDE = word_set("GLOBAL PERSIST PERSIST_ONLY")
_SCOPES = _SERVER_WIDE | {"SESSION", "LOCAL", "STATEMENT"}
_SCOPED_NAME = re.compile(
    r"(?:(global|persist|persist_only)\.|(?:session|local)\.)?(.*)", re.DOTALL
)


@on_command("SET RESET")
def set_command(command: Command) -> Iterator[Risk]:
    if phrase := command.has("RESET MASTER", "RESET BINARY LOGS"):
        yield Risk("safeguard_change", detail=phrase)
    tokens, words = command.tokens, command.words
    outermost = command.queries.conditions.outermost((command.rest, tokens.end))
    starts = [at + 1 for at in outermost if words[at] == "," and "=" in words[at + 2 : at + 4]]
    server_wide = False
    for at in (command.rest, *starts):
        if words[at] in _SCOPES:
            server_wide, at = words[at] in _SERVER_WIDE, at + 1
        if words[at].startswith("@@") or tokens.is_name(at):  # @name is the user's own variable
            scope, setting = _SCOPED_NAME.findall(tokens.name(at).lower())[0]
            if server_wide or scope or is_safeguard(setting):
                yield setting_risk(setting)


@on_command("ALTER")
def stored_setting(command: Command) -> Iterator[Risk]:
    tokens = command.tokens
    if command.object not in ACCOUNTS and command.object not in ("SYSTEM", "DATABASE", "SESSION"):
        return
    at = tokens.after("SET") or tokens.after("RESET")
    if at and command.words[at] == "ALL":
        name = "safeguard_change" if command.object == "SYSTEM" else "setting_change"
        yield Risk(name, detail="RESET ALL")
    elif at and tokens.is_name(at):
        setting = tokens.name(at).lower()
        if command.object != "SESSION" or is_safeguard(setting):
            yield setting_risk(setting, _value(command, at + 2) if is_safeguard(setting) else None)
    elif command.object == "SYSTEM" and not command.has("KILL SESSION"):
        yield Risk("setting_change")


@on_call("set_config sp_configure")
def setting_function(command: Command, at: int) -> Iterator[Risk]:
    """The name is a string here, so it is told only if it is one that we know."""
    tokens = command.tokens
    first = tokens.after("?", at, within=8)
    setting = (tokens.string(first - 1) or "").lower() if first else ""
    if is_safeguard(setting):
        yield setting_risk(setting)
    elif setting in ("role", "session_authorization"):
        yield Risk("role_switch")
    elif tokens.last_name(at) == "sp_configure" and tokens.after("?", first, within=8):
        yield Risk("setting_change")


@on_command("ALTER DROP DISABLE NOAUDIT UNINSTALL")
def safeguard_removed(command: Command) -> Iterator[Risk]:
    table = command.table
    if command.verb in ("NOAUDIT", "UNINSTALL"):
        yield Risk("safeguard_change", detail=command.verb)
    elif command.object == "AUDIT" or (command.verb, command.object) == ("DROP", "POLICY"):
        yield Risk("safeguard_change", table, command.operation)
    elif phrase := command.has(
        "DISABLE TRIGGER", "DISABLE ALL TRIGGERS", "DISABLE ROW LEVEL SECURITY", "NO FORCE ROW"
    ):
        yield Risk("safeguard_change", table, phrase)
    elif command.has("EVENT TRIGGER") and (command.verb == "DROP" or command.has("DISABLE")):
        yield Risk("safeguard_change", detail="EVENT TRIGGER")
    elif command.operation == "DROP EXTENSION" and any("AUDIT" in it for it in command.words):
        yield Risk("safeguard_change", detail=command.operation)


@on_call("audit_log_filter_remove_filter audit_log_filter_remove_user audit_log_filter_set_user")
def audit_filter(command: Command, at: int) -> Iterator[Risk]:
    yield Risk("safeguard_change", detail=command.tokens.last_name(at))


@on_command("CHANGE STOP DROP_REPLICATION_SLOT")
def replication_setting(command: Command) -> Iterator[Risk]:
    yield Risk("setting_change", detail="replication")


@on_call("pg_drop_replication_slot pg_promote pg_wal_replay_pause")
def replication_setting_function(command: Command, at: int) -> Iterator[Risk]:
    yield Risk("setting_change", detail=command.tokens.last_name(at))


def _value(command: Command, at: int) -> str:
    tokens, word = command.tokens, command.words[at]
    return (tokens.string(at) or tokens.literal(at)) if word == "?" else word
