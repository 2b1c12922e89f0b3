"""Roles and grants."""

from collections.abc import Iterator

from monitor.records.analysis import Risk
from monitor.sql.command import Command
from monitor.sql.risks.catalog import CREDENTIAL_TABLE
from monitor.sql.risks.rules import on_call, on_command
from monitor.sql.tokens import word_set

ACCOUNTS = word_set("ROLE USER GROUP LOGIN")

_POWERFUL_ATTRIBUTES = ("SUPERUSER", "BYPASSRLS", "CREATEROLE")
_POWERFUL_ROLES = word_set("""postgres pg_execute_server_program pg_read_server_files
    pg_write_server_files pg_read_all_data pg_write_all_data rds_superuser cloudsqlsuperuser
    alloydbsuperuser azure_pg_admin rds_superuser_role sysadmin securityadmin db_owner dba
    sysdba""")
_IDENTITIES = word_set("ROLE AUTHORIZATION SESSION_AUTHORIZATION AS")
_FILE_FUNCTIONS = word_set("pg_read_file pg_read_binary_file lo_import lo_export xp_cmdshell")
# These give no access to rows, whoever gets them and on however much.
_HARMLESS = word_set("""USAGE CONNECT TEMP TEMPORARY PROCESS REPLICATION CLIENT SHOW DATABASES VIEW
    BINLOG SLAVE MONITOR ,""")


@on_command("GRANT REVOKE DENY REASSIGN")
def grant(command: Command) -> Iterator[Risk]:
    yield from command.risk_for_each_table("privilege_change")
    if command.verb == "GRANT" and (detail := _sweeping_grant(command, command.rest)):
        yield Risk("full_privileges", command.table, detail)


def _sweeping_grant(command: Command, start: int) -> str | None:
    tokens, words = command.tokens, command.words
    to = tokens.after("TO", start) or tokens.end
    on = tokens.after("ON", start)
    granted = set(words[start : (on or to) - 1])
    if option := command.has("WITH GRANT OPTION", "WITH ADMIN", "CONTROL SERVER"):
        return option
    if not on:
        return _powerful_role(command, start, to) or min(granted & {"ANY", "ALL"}, default=None)
    if any(map(CREDENTIAL_TABLE.fullmatch, command.named)):
        return "password hashes"
    if function := _FILE_FUNCTIONS.intersection(map(tokens.last_name, range(on, to))):
        return min(function)
    if granted <= _HARMLESS and not command.has("REPLICATION SLAVE"):
        return None
    if words[on : on + 3] == ["*", ".", "*"]:
        return "*.*"
    if tokens.name(on).lower() == "mysql" and words[on + 1] == "*":
        return "mysql.*"
    to_everyone = "public" in map(tokens.last_name, range(to, tokens.end))
    return "PUBLIC" if to_everyone and granted != {"EXECUTE"} else None


def _powerful_role(command: Command, start: int, end: int) -> str | None:
    names = map(command.tokens.last_name, range(start, end))
    return next(filter(_POWERFUL_ROLES.__contains__, names), None)


@on_command("CREATE ALTER DROP RENAME")
def account_change(command: Command) -> Iterator[Risk]:
    if command.object in ACCOUNTS or command.has("RENAME USER"):
        yield Risk("privilege_change")
        if command.verb != "DROP" and (detail := _sweeping_account(command)):
            yield Risk("full_privileges", detail=detail)
    elif command.object == "PRIVILEGES":
        yield Risk("privilege_change")
        start = command.tokens.after("GRANT")
        if start and not command.has("REVOKE") and (detail := _sweeping_grant(command, start)):
            yield Risk("full_privileges", detail=detail)
    elif command.object == "POLICY" or command.has("OWNER TO", "ALTER AUTHORIZATION"):
        yield Risk("privilege_change", command.table)


def _sweeping_account(command: Command) -> str | None:
    tokens, name = command.tokens, command.rest
    if command.has("SET", "RENAME"):
        return None
    if attribute := next((it for it in _POWERFUL_ATTRIBUTES if tokens.after(it, name + 1)), None):
        return attribute
    if command.has("ADD USER", "ADD MEMBER"):
        return _powerful_role(command, name, name + 1)
    member_of = tokens.after("IN ROLE") or tokens.after("IN GROUP")
    return _powerful_role(command, member_of, tokens.end) if member_of else None


@on_call("sp_addsrvrolemember sp_addrolemember sp_addlogin sp_adduser sp_password")
def account_procedure(command: Command, at: int) -> Iterator[Risk]:
    yield Risk("privilege_change")
    if command.tokens.last_name(at).endswith("rolemember"):
        strings = map(command.tokens.string, command.tokens.places("?", at, within=10))
        for role in sorted(_POWERFUL_ROLES.intersection(it.lower() for it in strings if it)):
            yield Risk("full_privileges", detail=role)


@on_command("SET EXECUTE")
def role_switch(command: Command) -> Iterator[Risk]:
    words, at = command.words, command.rest
    while words[at] in ("LOCAL", "SESSION"):
        at += 1
    if words[at] == "PASSWORD" or words[at : at + 2] == ["DEFAULT", "ROLE"]:
        yield Risk("privilege_change")
    elif words[at] in _IDENTITIES and words[command.tokens.end - 1] not in ("NONE", "DEFAULT"):
        yield Risk("role_switch")
