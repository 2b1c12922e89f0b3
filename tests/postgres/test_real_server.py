"""One workload under each logging setting of a real server, read back in all three layouts."""

import re
from contextlib import contextmanager

import pytest
from msgspec.structs import replace

from tests.formats.reading import read, read_with_restarts
from tests.postgres.client import Client
from tests.servers.postgres import postgres
from tests.servers.support import wait_for

LAYOUTS = ("jsonlog", "csvlog", "stderr")
SCHEMA = """
CREATE TABLE parent (id int PRIMARY KEY, note text);
CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent, note text);
INSERT INTO parent SELECT i, 'p' FROM generate_series(1, 10) i;
CREATE FUNCTION parents() RETURNS bigint LANGUAGE plpgsql
    AS 'BEGIN RETURN (SELECT count(*) FROM parent); END';
"""
SECRET = "4111111111111111"
QUIET = {"log_min_duration_statement": -1, "pgaudit.log": "none", "pgaudit.log_rows": "off"}
TIMED = {"log_min_duration_statement": 0}
ANNOUNCED = {"log_statement": "all"}
AUDITED = {"pgaudit.log": "all"}
COUNTED = AUDITED | {"pgaudit.log_rows": "on"}
SETTINGS = {
    "timed": TIMED,
    "announced": ANNOUNCED,
    "announced, timed": ANNOUNCED | TIMED,
    "announced, log_duration": ANNOUNCED | {"log_duration": "on"},
    "writes announced, timed": TIMED | {"log_statement": "mod"},
    "audited": AUDITED,
    "audited, log_duration": AUDITED | {"log_duration": "on"},
    "audited, timed": AUDITED | TIMED,
    "audited, announced": AUDITED | ANNOUNCED,
    "audited, announced, timed": AUDITED | ANNOUNCED | TIMED,
    "counted": COUNTED,
    "counted, timed": COUNTED | TIMED,
    "counted, announced": COUNTED | ANNOUNCED,
    "counted, announced, timed": COUNTED | ANNOUNCED | TIMED,
    "counted, timed, reads and writes": COUNTED | TIMED | {"pgaudit.log": "read,write"},
    "counted, timed, once": COUNTED | TIMED | {"pgaudit.log_statement_once": "on"},
    "counted, timed, parameters": COUNTED | TIMED | {"pgaudit.log_parameter": "on"},
    "counted, timed, no relations": COUNTED | TIMED | {"pgaudit.log_relation": "off"},
    "counted, timed, verbose": COUNTED | TIMED | {"log_error_verbosity": "verbose"},
    "timed, auto_explain": TIMED
    | {"session_preload_libraries": "auto_explain", "auto_explain.log_min_duration": 0},
}

# The SQL, its bind values if it is prepared, and the rows or the error that it should show.
WORKLOAD = [
    ("SELECT id FROM parent WHERE id < 2", None, 1),
    ("TRUNCATE child", None, None),
    (f"SELECT id,\n\n  \"note\" FROM parent /* {SECRET} */ WHERE note <> '{SECRET}'", None, 10),
    ("SELECT 1 FROM parent a JOIN parent b USING (id) WHERE id < 4", None, 3),
    ("INSERT INTO child VALUES (1, 1, 'a'), (2, 2, 'b')", None, 2),
    ("SELECT parents() FROM parent WHERE id < 3", None, 2),
    ("BEGIN", None, None),
    ("SELECT note FROM parent WHERE id < $1", ["5"], 4),
    ("SELECT note FROM parent WHERE id < $1", ["3"], 2),
    ("UPDATE child SET note = $1", [SECRET], 2),
    ("SELECT id FROM child WHERE note = $1", [SECRET], 2),
    ("SELECT count(*) FROM child", None, 1),
    ("SELECT parents(), id FROM child WHERE id > $1", ["0"], 2),
    ("COMMIT", [], None),
    ("SELECT id FROM parent WHERE id > $1", ["7"], 3),
    ("INSERT INTO child VALUES ($1, $2)", ["3", "3"], 1),
    ("INSERT INTO child VALUES ($1, $2)", ["3", "3"], "constraint"),
    ("INSERT INTO child VALUES (4, 99)", None, "constraint"),
    ("SELECT 1 FROM parent WHERE id = $1", [f"x{SECRET}"], "data"),
    ("SELECT 1 / (id - 5) FROM parent", None, "data"),
    (f"SELEC '{SECRET}'", None, "syntax"),
    ("SELECT * FROM missing", None, "undefined"),
    ("COPY parent TO STDOUT", None, None),
    ("DO $$ BEGIN DELETE FROM child WHERE id = 3; END $$", None, 1),
    ("CREATE TEMP TABLE scratch (id int PRIMARY KEY)", None, None),
    (f"ALTER ROLE postgres PASSWORD '{SECRET}'", None, None),
    ("SET statement_timeout = 300", None, None),
    ("SELECT pg_sleep(30)", None, "timeout"),
]


@contextmanager
def quiet_server(**options):
    prefix = {"log_line_prefix": "%m [%p] %q%u@%d ", "log_disconnections": "on"}
    with postgres(QUIET | prefix, **options) as running:
        running.sql(SCHEMA)
        yield running


@pytest.fixture(scope="module")
def server():
    with quiet_server(pgaudit=True) as running:
        yield running


@pytest.fixture(scope="module")
def server_18():
    with quiet_server(version=18) as running:
        yield running


def logged(server, settings, work):
    """The lines that one session leaves in each layout."""
    name = f"run {server.log().stat().st_size}"
    client = Client(server.port, settings, application=name)
    work(client)
    client.close()

    def session(layout):
        lines = server.log(layout).read_bytes().split(b"\n")[:-1]
        first = next((i for i, line in enumerate(lines) if name.encode() in line), None)
        if first is None or not re.search(b"disconnection: ", b"".join(lines[first:][-2:])):
            return None
        while b"connection received" not in lines[first]:
            first -= 1
        return lines[first:]

    return {layout: wait_for(lambda at=layout: session(at), "the log") for layout in LAYOUTS}


def run_workload(client):
    for sql, values, _ in WORKLOAD:
        client.simple(sql) if values is None else client.prepared(sql, *values)


@pytest.mark.parametrize("name", SETTINGS)
def test_each_statement_is_one_event(server, name):
    check_workload(server, name)


@pytest.mark.parametrize("name", [it for it in SETTINGS if not re.search("audited|counted", it)])
def test_each_statement_is_one_event_on_version_18(server_18, name):
    check_workload(server_18, name)


def check_workload(server, name):
    settings = SETTINGS[name]
    logs = logged(server, settings, run_workload)
    login, *events = read(logs["jsonlog"]).events

    assert (login.kind, login.user, login.error) == ("login", "postgres", None)
    operations = [sql.split()[0] for sql, _, _ in WORKLOAD]
    assert [(event.operation or "SELEC").split()[0] for event in events] == operations
    errors = [outcome if isinstance(outcome, str) else None for _, _, outcome in WORKLOAD]
    assert [event.error for event in events] == errors
    if "counted" in name:
        rows = [outcome if isinstance(outcome, int) else None for _, _, outcome in WORKLOAD]
        assert [event.rows for event in events] == rows
    if "timed" in name or "log_duration" in name:
        assert [event.duration_ms is None for event in events] == [bool(e) for e in errors]

    expected = [replace(event, session=None, transaction=None) for event in (login, *events)]
    for lines in logs.values():
        whole = read(lines)
        assert [
            replace(event, session=None, transaction=None) for event in whole.events
        ] == expected
        assert not whole.stats.rejected
        events_after, snapshots = read_with_restarts(lines)
        assert events_after == whole.events
        assert SECRET.encode() not in b"".join(snapshots) + repr(whole.events).encode()


def test_a_read_fetched_in_parts_is_one_event_with_all_its_rows(server):
    def work(client):
        client.simple("BEGIN")
        client.prepared("SELECT * FROM parent", fetches=(4, 4, 4))
        client.simple("COMMIT")

    events = read(logged(server, COUNTED | TIMED, work)["jsonlog"]).events
    assert [event.operation for event in events] == [None, "BEGIN", "SELECT", "COMMIT"]
    assert events[2].rows in (2, 10)


@pytest.mark.parametrize("name", ["counted, timed", "audited, timed", "counted, announced, timed"])
def test_several_statements_in_one_message_are_one_event(server, name):
    def work(client):
        client.simple("SELECT 1")
        client.simple("BEGIN; SELECT * FROM parent; DELETE FROM child WHERE id = 0; COMMIT")

    events = read(logged(server, SETTINGS[name], work)["jsonlog"]).events
    assert [(e.operation, e.tables) for e in events[2:]] == [("DELETE", ("child", "parent"))]
