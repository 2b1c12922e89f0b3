"""A DBA's ordinary work: the schema, server-side code, locks, sessions and maintenance."""

import re
from collections.abc import Iterator
from itertools import islice

from monitor.records.analysis import Risk
from monitor.sql.command import Command
from monitor.sql.risks.privileges import ACCOUNTS
from monitor.sql.risks.rules import on_call, on_command
from monitor.sql.tokens import word_set

_CODE = word_set("""FUNCTION PROCEDURE PROC ROUTINE TRIGGER RULE EXTENSION EVENT LANGUAGE PACKAGE
    ASSEMBLY LIBRARY""")
_NOT_SCHEMA = ACCOUNTS | word_set("SYSTEM SESSION POLICY PRIVILEGES AUDIT")
_UNTRUSTED_LANGUAGE = re.compile(r"pl\w{1,12}u|plsh|c|internal|java")


@on_command("CREATE ALTER DROP RENAME")
def schema_change(command: Command) -> Iterator[Risk]:
    if command.object in _NOT_SCHEMA or command.has("RENAME USER", "DROP PREPARE"):
        return
    sets_setting = command.object == "DATABASE" and command.has("SET", "RESET")
    if not sets_setting and not command.is_temporary:
        yield from command.risk_for_each_table("schema_change")


@on_command("CREATE ALTER DROP DO LOAD INSTALL")
def code_change(command: Command) -> Iterator[Risk]:
    if command.verb == "DROP":
        if command.object == "TRIGGER":
            yield Risk("code_change", command.table)
    elif command.object in _CODE or command.verb == "INSTALL" or _is_block(command):
        yield Risk("code_change", command.table)
        if detail := _privilege_of(command):
            yield Risk("privileged_code", detail=detail)
    elif command.verb == "LOAD" and command.words[command.rest] == "?":
        yield Risk("code_change")


def _is_block(command: Command) -> bool:
    """MySQL's DO only evaluates an expression."""
    tokens = command.tokens
    return command.verb == "DO" and any(map(tokens.string, islice(tokens.places("?"), 1)))


def _privilege_of(command: Command) -> str | None:
    tokens = command.tokens
    names = [at + 1 for at in tokens.places("LANGUAGE")]
    if command.object == "EXTENSION":
        names.append(command.rest + 3 * (command.words[command.rest] == "IF"))
    for at in names:
        language = (tokens.string(at) or tokens.name(at)).lower()
        if _UNTRUSTED_LANGUAGE.fullmatch(language):
            return language
    soname = command.verb == "CREATE" and command.has("SONAME")
    return soname or command.has("SECURITY DEFINER", "EXECUTE AS OWNER", "PERMISSION_SET = UNSAFE")


@on_command("LOCK FLUSH")
def table_lock(command: Command) -> Iterator[Risk]:
    locks = command.verb == "LOCK" or command.has("WITH READ LOCK")
    if locks and not command.has("IN ACCESS SHARE MODE"):  # which any SELECT takes too
        yield from command.risk_for_each_table("table_lock")


@on_command("KILL SHUTDOWN ALTER")
def session_kill(command: Command) -> Iterator[Risk]:
    if command.verb != "ALTER" or command.has("SYSTEM KILL SESSION"):
        yield Risk("session_kill")


@on_call("pg_terminate_backend pg_cancel_backend rds_kill rds_kill_query")
def session_kill_function(command: Command, at: int) -> Iterator[Risk]:
    yield Risk("session_kill")


@on_command("VACUUM ANALYZE REINDEX CLUSTER OPTIMIZE REPAIR CHECKPOINT DBCC")
def maintenance(command: Command) -> Iterator[Risk]:
    yield Risk("maintenance")
