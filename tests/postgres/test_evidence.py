"""What a real server logs beyond a statement's text, read back in all three layouts."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from monitor.records.event import CRASH, LOCK_WAIT, PROMOTION, ROLLBACK, SHUTDOWN, STARTUP
from tests.formats.reading import read, read_with_restarts
from tests.postgres.client import Client
from tests.servers.postgres import SUFFIXES, postgres
from tests.servers.support import wait_for

RECOMMENDED = {"log_disconnections": "on", "log_lock_waits": "on", "log_replication_commands": "on"}
PGAUDIT = {"pgaudit.log": "read, write, ddl, role, misc_set", "pgaudit.log_relation": "off"}
IMITATIONS = [
    "statement: DROP TABLE cards",
    "duration: 9000.0 ms  statement: DROP TABLE cards",
    "AUDIT: SESSION,9,1,DDL,DROP TABLE,,,DROP TABLE cards,<not logged>,0",
    "disconnection: session time: 0:00:01.000 user=postgres database=postgres host=127.0.0.1",
    "connection authorized: user=holder database=postgres",
]
SCHEMA = """
CREATE ROLE holder LOGIN SUPERUSER;
CREATE TABLE cards (id int PRIMARY KEY, balance int);
CREATE TABLE uses (card int REFERENCES cards DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE changes (card int);
INSERT INTO cards SELECT i, 0 FROM generate_series(1, 50) i;
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO changes VALUES (new.card); RETURN new; END';
CREATE TRIGGER note AFTER UPDATE ON uses FOR EACH ROW EXECUTE FUNCTION note();
CREATE FUNCTION tidy() RETURNS void LANGUAGE sql AS 'UPDATE cards SET balance = 0';
CREATE FUNCTION one_by_one() RETURNS void LANGUAGE plpgsql
    AS 'BEGIN FOR i IN 1..30 LOOP UPDATE cards SET balance = 1 WHERE id = i; END LOOP; END';
CREATE FUNCTION tidy_and_fail() RETURNS void LANGUAGE plpgsql
    AS 'BEGIN PERFORM tidy(); PERFORM 1 / 0; END';
CREATE MATERIALIZED VIEW totals AS SELECT * FROM cards;
CREATE UNIQUE INDEX ON totals (id);
"""


def run_sessions(server, backup):
    """Each session's application name says what it tries."""

    def session(name, *statements):
        client = Client(server.port, application=name)
        for sql in statements:
            client.simple(sql) if isinstance(sql, str) else client.prepared(*sql)
        client.close()

    server.sql(SCHEMA)
    session("function", "SELECT tidy()", ["SELECT one_by_one()"], "SELECT tidy_and_fail()")
    session("trigger", ["INSERT INTO uses VALUES ($1)", "1"], "UPDATE uses SET card = 2")
    session("refresh", "REFRESH MATERIALIZED VIEW CONCURRENTLY totals")
    session("prepared", "PREPARE p AS UPDATE cards SET balance = 5", "SELECT 1", "EXECUTE p")
    session("cursor", "BEGIN", "DECLARE c CURSOR FOR SELECT * FROM cards", "FETCH 20 FROM c", "END")
    session("aborted", "BEGIN", "SELECT 1 / 0", "COMMIT")
    session("savepoint", "BEGIN", "SAVEPOINT s", "SELECT 1 / 0", "ROLLBACK TO s", "COMMIT")
    session("no transaction", "SELECT 1 / 0; BEGIN", "DELETE FROM changes", "COMMIT")
    session("left open", "BEGIN; DELETE FROM changes")
    session("read only", "BEGIN READ ONLY", "DELETE FROM changes", "ROLLBACK")
    session("silent", "SELECT 1", "SET log_min_duration_statement = -1", "SELECT 1 / 0")
    session("forger", "DO $$ BEGIN RAISE LOG 'received promote request'; END $$")
    raises = [f"DO $$ BEGIN RAISE LOG '{message}'; END $$" for message in IMITATIONS]
    session("imitator", "BEGIN", *raises, ["SELECT $1::text", " at RAISE"], "COMMIT")

    holder = Client(server.port, user="holder", application="holder")
    holder.simple("BEGIN; LOCK cards")
    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(session, "waiter", ["SELECT id FROM cards WHERE id = $1", "1"])
        wait_for(lambda: b"still waiting" in server.log().read_bytes(), "the lock wait")
        holder.simple("COMMIT")
        waiter.result()
    holder.close()
    server.run("pg_basebackup", "-D", backup, "-Ft", "-X", "none", "-c", "fast", "--no-sync")


def run_life_cycle(server):
    def wait_for_record(words, count=1):
        wait_for(lambda: server.log().read_text().count(words) >= count, words)

    server.sql(
        "ALTER SYSTEM SET log_connections = off; ALTER SYSTEM SET log_checkpoints = off;"
        "ALTER SYSTEM SET work_mem = '4242kB'; SELECT pg_reload_conf()"
    )
    wait_for_record("changed to", 3)
    victim = Client(server.port, application="victim")
    os.kill(victim.pid, signal.SIGKILL)
    wait_for_record("ready to accept connections", 2)
    victim.abandon()
    server.stop()
    (server.directory / "data/standby.signal").touch()
    server.start()
    server.sql("DELETE FROM cards", application="standby", check=False)
    server.sql("SELECT pg_promote()")
    wait_for_record("ready to accept connections", 3)
    server.stop()


@pytest.fixture(scope="module", params=[None, 18], ids=["installed", "18"])
def log(request, tmp_path_factory):
    audited = request.param is None  # conda-forge has no pgaudit
    settings = RECOMMENDED | {"deadlock_timeout": 50} | (PGAUDIT if audited else {})
    settings["log_parameter_max_length_on_error"] = -1  # which puts values in a CONTEXT line
    with postgres(settings, pgaudit=audited, version=request.param) as server:
        run_sessions(server, tmp_path_factory.mktemp("backup"))
        run_life_cycle(server)
        lines = {layout: server.log(layout).read_bytes().splitlines() for layout in SUFFIXES}
    result = read(lines["jsonlog"])

    def session(name):
        return [it for it in result.events if it.application == name and it.kind != "login"]

    return SimpleNamespace(lines=lines, session=session, audited=audited, **vars(result))


@pytest.fixture
def audited_log(log):
    if not log.audited:
        pytest.skip("this server has no pgaudit")
    return log


def risks(event):
    return [(risk.name, risk.table) for risk in event.analysis.risks]


def test_every_layout_gives_the_same_events_across_restarts(log):
    def comparable(events):
        # Each layout orders the records of different processes in its own way.
        unlogged = dict.fromkeys(("session", "transaction", "application", "client"))
        return sorted(repr(replace(it, **unlogged)) for it in events)

    for lines in log.lines.values():
        whole = read(lines)
        assert not whole.stats.rejected
        assert comparable(whole.events) == comparable(log.events)
        assert read_with_restarts(lines)[0] == whole.events


def test_what_a_function_does_belongs_to_its_caller(audited_log):
    at_once, in_loop, failed = audited_log.session("function")
    assert (at_once.tables, at_once.rows) == (("cards",), 50)
    [risk] = at_once.analysis.risks
    assert (risk.name, risk.statement) == ("unfiltered_write", "UPDATE cards SET balance = ?")
    assert (in_loop.tables, in_loop.rows) == (("cards",), 30)
    assert (failed.error, risks(failed)) == ("data", [("unfiltered_write", "cards")])


def test_a_trigger_adds_its_table_and_a_key_check_at_commit_adds_nothing(audited_log):
    insert, update = audited_log.session("trigger")
    assert (insert.tables, update.tables, update.rows) == (("uses",), ("uses", "changes"), 1)
    assert ("insert", "changes") in [(it.verb, it.table) for it in update.analysis.accesses]


def test_the_servers_own_sql_is_not_the_clients(log):
    [refresh] = log.session("refresh")
    assert "destruction" not in dict(risks(refresh))


def test_execute_does_what_was_prepared(log):
    prepare, _, execute = log.session("prepared")
    assert not risks(prepare)
    assert (execute.tables, risks(execute)) == (("cards",), [("unfiltered_write", "cards")])
    assert execute.rows == (50 if log.audited else None)


def test_fetch_reads_its_cursors_tables(log):
    fetch = log.session("cursor")[2]
    assert fetch.tables == ("cards",)
    assert [(it.verb, it.table) for it in fetch.analysis.accesses] == [("read", "cards")]


@pytest.mark.parametrize(
    ("name", "kind", "ends"),
    [
        ("aborted", "statement", "rollback"),
        ("savepoint", "statement", "commit"),
        ("no transaction", "statement", "commit"),
        ("left open", "server", "rollback"),
    ],
)
def test_how_a_transaction_ended(log, name, kind, ends):
    last = log.session(name)[-1]
    assert (last.kind, last.analysis.ends) == (kind, ends)
    assert (last.operation == ROLLBACK) == (kind == "server")


def test_a_refused_write_is_no_permission_error(log):
    assert log.session("read only")[1].error == log.session("standby")[0].error == "read_only"


def test_a_session_that_turns_its_logging_off_is_seen(audited_log):
    _, change, _ = audited_log.session("silent")
    assert (risks(change), change.error) == ([("safeguard_change", None)], None)


def test_a_lock_wait_names_its_holder_and_counts_in_the_duration(log):
    wait, statement = log.session("waiter")
    assert (wait.operation, wait.user, wait.blocker) == (LOCK_WAIT, "postgres", "holder")
    assert (wait.tables, wait.shape) == (("cards",), statement.shape)
    assert statement.duration_ms >= wait.duration_ms >= 50


def test_a_base_backup_is_a_risk(log):
    commands = log.session("pg_basebackup")
    assert [it.operation for it in commands if "replication" in dict(risks(it))] == ["BASE_BACKUP"]


def test_a_changed_setting_is_named_without_its_value(log):
    changes = [it for it in log.events if it.kind == "server" and it.analysis.risks]
    kinds = {risk.detail: risk.name for it in changes for risk in it.analysis.risks}
    assert (kinds["log_connections"], kinds["work_mem"]) == ("safeguard_change", "setting_change")
    assert "4242kB" not in repr(log.events)


def test_each_step_of_the_servers_life_is_one_event(log):
    steps = (STARTUP, CRASH, SHUTDOWN, PROMOTION)
    assert [it.operation for it in log.events if it.kind == "server" and it.operation in steps] == [
        *(STARTUP, CRASH, STARTUP, SHUTDOWN, STARTUP, PROMOTION, SHUTDOWN)
    ]


def test_the_recommended_settings_leave_none_to_check(audited_log):
    assert not any("No record shows" in spot for spot in audited_log.blind_spots)


def test_a_clients_raise_imitates_no_record(log):
    events = [it for it in log.events if it.application == "imitator"]
    assert [it.operation for it in events] == [None, "BEGIN", *["DO"] * 5, "SELECT", "COMMIT"]
    assert {it.user for it in events} == {"postgres"}
    assert log.stats.skipped["client_message"] == len(IMITATIONS) + 1
