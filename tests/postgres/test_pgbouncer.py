"""A real PgBouncer in transaction mode, in front of a real server."""

from copy import copy

import pytest

from monitor.formats.reader import Reader
from monitor.formats.settings import FormatSettings
from tests.formats.reading import batch_of, read, read_with_restarts
from tests.postgres.pgbouncer import pgbouncer
from tests.servers.postgres import postgres
from tests.servers.support import wait_for


@pytest.fixture(scope="module")
def logs():
    with postgres({"log_line_prefix": "%m [%p] %q%u@%d %a "}) as server:
        server.sql("CREATE ROLE teller LOGIN")
        with pgbouncer(server.port, {"teller": "right"}) as (port, log):
            pool = copy(server)
            pool.port = port
            teller = {"user": "teller", "password": "right", "check": False}
            pool.sql("SELECT 1 AS a", **teller, source="127.30.1.14")
            pool.sql("SELECT 1 AS b", **teller, source="127.30.1.15", application="till 3a")
            pool.sql("", **teller | {"password": "wrong"}, source="127.30.1.16")
            pool.sql("", **teller | {"user": "ghost"}, source="127.30.1.17")
            pool.sql("", **teller, database="nowhere", source="127.30.1.18")
            wait_for(lambda: "pooler error: no such database" in log.read_text())
            texts = {"pgbouncer": log.read_text()}
        server.stop()
        return texts | {name: server.log(name).read_text() for name in ("jsonlog", "stderr")}


@pytest.mark.parametrize("layout", ["jsonlog", "stderr"])
def test_clients_that_share_a_connection_keep_their_own_addresses(logs, layout):
    result = read(logs[layout])
    reads = [event for event in result.events if event.operation == "SELECT"]
    assert [(event.client, event.application) for event in reads] == [
        ("127.30.1.14", "psql"),
        ("127.30.1.15", "till 3a"),
    ]
    assert reads[0].session == reads[1].session
    assert any("PgBouncer" in spot for spot in result.blind_spots)


def test_the_address_that_really_connected_is_kept(logs):
    relayed = [
        event for event in read(logs["jsonlog"]).events if event.client not in (None, "127.0.0.1")
    ]
    assert {event.pooler for event in relayed} == {"127.0.0.1"}


def test_a_refused_name_is_not_saved(logs):
    reader = Reader(FormatSettings(), "db")
    reader.read(batch_of(logs["pgbouncer"].encode().splitlines()))
    assert b"ghost" not in reader.snapshot()


def test_the_poolers_log_gives_each_login_once(logs):
    result = read(logs["pgbouncer"])
    assert sorted((e.client, e.kind, e.user, e.database, e.error) for e in result.events) == [
        ("127.30.1.14", "login", "teller", "postgres", None),
        ("127.30.1.15", "login", "teller", "postgres", None),
        ("127.30.1.16", "login", "teller", "postgres", "authentication"),
        ("127.30.1.17", "login", "ghost", "postgres", "authentication"),
        ("127.30.1.18", "login", "teller", "nowhere", "undefined"),
    ]
    assert read_with_restarts(logs["pgbouncer"])[0] == result.events
