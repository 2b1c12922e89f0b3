"""What the logs of a real MySQL server show of refusals, forgery, replication and a crash."""

import pytest

from monitor.records.event import CRASH, SHUTDOWN, STARTUP
from tests.formats.reading import read
from tests.servers.mysql import mysql
from tests.servers.support import kill

ACCOUNTS = """
CREATE DATABASE shop;
CREATE TABLE shop.orders (id int);
CREATE USER app IDENTIFIED BY 'secret';
CREATE USER locked IDENTIFIED BY 'secret' ACCOUNT LOCK;
CREATE USER expired IDENTIFIED BY 'secret' PASSWORD EXPIRE;
GRANT ALL ON shop.* TO app;
GRANT REPLICATION SLAVE ON *.* TO app;
SET GLOBAL read_only = ON;
"""
FORGERY = """SELECT 'x;
# Time: 2020-01-01T00:00:00.000000Z
# User@Host: framed[framed] @ localhost []  Id: 1
# Query_time: 0.1  Lock_time: 0.0 Rows_sent: 1  Rows_examined: 1
SET timestamp=1577836800;
DROP TABLE orders;
' AS note;
"""
APP = {"user": "app", "password": "secret"}


@pytest.fixture(scope="module", params=["8.4", "9"])
def events(request):
    """Each log's events."""
    with mysql(request.param) as server:
        server.sql(ACCOUNTS)
        for user, password in (("locked", "secret"), ("expired", "secret"), ("app", "wrong")):
            server.sql("DO 1", user=user, password=password)
        server.sql(f"{FORGERY} INSERT INTO shop.orders VALUES (1);", **APP)
        server.sql("SELECT 1 INTO OUTFILE '/nonexistent/file'")
        server.run("mysqlbinlog", "--read-from-remote-server", "binlog.000001", **APP)
        kill(server.process)
        server.start()
        server.sql("SHUTDOWN")
        server.process.wait(60)
        logs = {name: read(server.log(name).read_text()) for name in ("slow", "general", "error")}
    assert [result.stats.rejected for result in logs.values()] == [{}] * 3
    return {name: result.events for name, result in logs.items()}


def logins(events):
    return [(it.user, it.error, it.outcome_logged) for it in events if it.kind == "login"]


def test_the_error_log_has_refusals_and_the_servers_life(events):
    operations = [event.operation for event in events["error"] if event.kind == "server"]
    assert operations == [STARTUP, CRASH, STARTUP, SHUTDOWN]
    assert {("locked", "authentication", True), ("app", "authentication", True)} <= {
        *logins(events["error"])
    }


def test_the_general_log_does_not_pass_a_locked_account_as_admitted(events):
    assert {
        ("locked", None, False),
        ("expired", "authentication", True),
        ("app", "authentication", True),
        ("app", None, True),
    } <= set(logins(events["general"]))


def test_a_refusal_by_a_read_only_server_is_no_permission_error(events):
    errors = [(event.operation, event.error) for event in events["slow"] if event.error]
    assert errors == [("INSERT", "read_only"), ("SELECT", "permission")]


def test_a_header_in_a_string_frames_nobody(events):
    assert not [it for it in events["slow"] if it.user == "framed" or it.operation == "DROP TABLE"]


def test_reading_the_binary_log_is_replication(events):
    risks = [(it.user, risk.name) for it in events["general"] for risk in it.analysis.risks]
    assert ("app", "replication") in risks
