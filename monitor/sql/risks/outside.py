"""Reaching the server's files, its shell and other hosts."""

from collections.abc import Iterator

from monitor.records.analysis import Risk
from monitor.sql.command import Command
from monitor.sql.risks.rules import on_call, on_command, on_keyword

_CONNECTIONS = ("SERVER", "SUBSCRIPTION", "PUBLICATION", "USER MAPPING", "DIRECTORY")


@on_command("COPY")
def copy_outside(command: Command) -> Iterator[Risk]:
    other_end = command.words[command.copy_direction + 1]
    if other_end in ("PROGRAM", "?"):
        yield _risk(command, "PROGRAM" if other_end == "PROGRAM" else "file")


@on_command("LOAD BULK")
def load_file(command: Command) -> Iterator[Risk]:
    if command.verb == "BULK" or (command.has("INFILE") and not command.has("LOCAL INFILE")):
        yield _risk(command, "file")


@on_keyword("OUTFILE DUMPFILE")
def write_file(command: Command) -> Iterator[Risk]:
    if command.queries.into_file:
        yield _risk(command, "file")


@on_command("CREATE ALTER")
def connection(command: Command) -> Iterator[Risk]:
    if command.verb == "CREATE" and command.object in _CONNECTIONS:
        yield Risk("outside_access", detail=command.object)
    elif phrase := command.has("DATABASE LINK", "OPTIONS ( PROGRAM", "OPTIONS ( FILENAME"):
        yield _risk(command, phrase.rpartition("( ")[2])


@on_call("""pg_read_file pg_read_binary_file pg_file_write pg_file_unlink pg_file_rename lo_import
    lo_export dblink dblink_exec dblink_connect dblink_connect_u dblink_open dblink_send_query
    query_export_to_s3 load_file sys_exec sys_eval xp_cmdshell xp_regread xp_regwrite sp_oacreate
    sp_oamethod sp_execute_external_script sp_addlinkedserver openrowset opendatasource""")
def outside_function(command: Command, at: int) -> Iterator[Risk]:
    yield Risk("outside_access", detail=command.tokens.last_name(at))


@on_call("request begin_request fopen open_connection get_host_address")
def oracle_package(command: Command, at: int) -> Iterator[Risk]:
    name = command.tokens.name(at).lower().removeprefix("sys.")
    if name.startswith("utl_"):
        yield Risk("outside_access", detail=name)


@on_call("pg_ls_dir pg_stat_file xp_dirtree xp_fileexist xp_subdirs")
def file_listing(command: Command, at: int) -> Iterator[Risk]:
    yield Risk("file_listing", detail=command.tokens.last_name(at))


def _risk(command: Command, detail: str) -> Risk:
    return Risk("outside_access", next(iter(command.tables), None), detail)
