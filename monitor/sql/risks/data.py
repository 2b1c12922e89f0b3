"""Reading, changing and destroying rows in bulk."""

from collections.abc import Iterator

from monitor.records.analysis import Access, Risk
from monitor.sql.command import Command, is_temporary
from monitor.sql.risks.rules import on_access, on_call, on_column, on_command
from monitor.sql.tokens import word_set

_HOLDS_NO_ROWS = word_set("""CONSTRAINT DEFAULT NOT INDEX KEY FOREIGN PRIMARY CHECK IDENTITY
    EXPRESSION UNIQUE SYSTEM PERIOD""")


@on_access("update delete")
def unfiltered_write(command: Command, access: Access) -> Iterator[Risk]:
    if not access.filtered and not is_temporary(access.table):
        yield Risk("unfiltered_write", access.table)


@on_access("read")
def bulk_read(command: Command, access: Access) -> Iterator[Risk]:
    if _exports(command, access):
        yield Risk("export", access.table)
    elif not access.filtered and not is_temporary(access.table):
        yield Risk("bulk_read", access.table)


def _exports(command: Command, access: Access) -> bool:
    if command.verb == "COPY":
        return True
    if access.filtered:
        return command.queries.into_file
    return command.queries.into_file or command.words[command.rest] == "SQL_NO_CACHE"  # mysqldump


@on_column("passw secret ssn api_key private_key card_n cvv")
def secret_read(table: str, column: str) -> Iterator[Risk]:
    if "ssn" not in column or "ssn" in column.split("_"):  # not classname
        yield Risk("secret_read", table)


@on_command("TRUNCATE DROP")
def destruction(command: Command) -> Iterator[Risk]:
    if command.verb == "TRUNCATE" or command.object == "TABLE":
        if not command.is_temporary:
            yield from command.risk_for_each_table("destruction")
    elif (
        (command.object in ("DATABASE", "SCHEMA", "OWNED") and not command.has("DATABASE LINK"))
        or command.has("INCLUDING CONTENTS")
        or (command.object == "USER" and command.has("CASCADE"))
    ):
        yield Risk("destruction", detail=command.object)


@on_command("ALTER")
def dropped_column(command: Command) -> Iterator[Risk]:
    if command.object != "TABLE" or command.is_temporary:
        return
    tokens, words = command.tokens, command.words
    table = command.table
    if phrase := command.has("DROP PARTITION", "TRUNCATE PARTITION"):
        yield Risk("destruction", table, phrase)
        return
    for at in tokens.places("DROP", command.rest):
        if words[at + 1] not in _HOLDS_NO_ROWS:
            at += 1 + (words[at + 1] in ("COLUMN", "("))
            at += 2 * (words[at] == "IF")
            yield Risk("destruction", table, tokens.name(at) if tokens.is_name(at) else None)


@on_command("BASE_BACKUP START_REPLICATION CREATE_REPLICATION_SLOT CLONE BINLOG BACKUP")
def replication(command: Command) -> Iterator[Risk]:
    if command.verb not in ("BINLOG", "BACKUP"):
        yield Risk("replication", detail=command.verb)
    elif phrase := command.has("BINLOG DUMP", "BACKUP DATABASE", "BACKUP LOG"):
        yield Risk("replication", detail=phrase)


@on_call("""pg_create_physical_replication_slot pg_create_logical_replication_slot pg_backup_start
    pg_start_backup pg_logical_slot_get_changes pg_logical_slot_peek_changes
    pg_logical_slot_get_binary_changes pg_logical_slot_peek_binary_changes""")
def replication_function(command: Command, at: int) -> Iterator[Risk]:
    yield Risk("replication", detail=command.tokens.last_name(at))


@on_call("""table_to_xml schema_to_xml database_to_xml table_to_xml_and_xmlschema
    schema_to_xml_and_xmlschema database_to_xml_and_xmlschema""")
def export_function(command: Command, at: int) -> Iterator[Risk]:
    yield Risk("export", detail=command.tokens.last_name(at))
