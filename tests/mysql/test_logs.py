"""The samples named mariadb-* were written by MariaDB 10.11; the others follow the manuals."""

import json
import time
from pathlib import Path

import pytest

from monitor.formats.reader import Reader
from monitor.formats.settings import FormatSettings
from tests.formats.reading import batch_of, read
from tests.servers.mariadb import mariadb
from tests.servers.support import wait_for

NOON = 1772366400  # 2026-03-01 12:00 UTC


def sample(name):
    return (Path(__file__).parent / "samples" / name).read_bytes().splitlines()


def fields(events, *names):
    return [tuple(getattr(event, name) for name in names) for event in events]


def audit_line(action="QUERY", text="'SELECT 1'", status=0, stamp="20260301 12:00:00", user="app"):
    return f"{stamp},db1,{user},10.0.0.5,14,7,{action},shop,{text},{status}".encode()


@pytest.mark.parametrize(
    ("log", "format"),
    [("slow", "mysql-slow"), ("general", "mysql-general"), ("audit", "mariadb-audit")],
)
def test_mariadbs_three_logs_agree_on_the_statements(log, format):
    result = read(sample(f"mariadb-{log}.log"))
    statements = [e for e in result.events if e.user == "app" and e.tables]
    assert result.stats.format == format
    assert set(fields(statements, "client", "database")) == {("127.30.1.14", "shop")}
    assert fields(statements, "operation", "tables", "shape")[1:] == [
        ("INSERT", ("orders",), "insert into orders values (?)"),
        ("SELECT", ("orders",), "select * from orders where id = ?"),
        ("UPDATE", ("orders",), "update orders set note = ?"),
        ("SELECT", ("mysql.user",), "select * from mysql.user"),
    ]


@pytest.mark.parametrize("log", ["general", "audit"])
def test_each_login_attempt_is_one_event(log):
    logins = [e for e in read(sample(f"mariadb-{log}.log")).events if e.kind == "login"]
    assert fields(logins, "user", "error") == [
        ("root", None),
        ("app", None),
        ("no,body", "authentication"),
    ]


def test_a_real_server_in_another_zone():
    with mariadb(timezone="Asia/Kolkata") as server:
        began = time.time()
        server.sql("SELECT 1 AS marker")
        logs = [server.log(name) for name in ("slow", "general", "audit")]
        wait_for(lambda: all(b"marker" in log.read_bytes() for log in logs))
        for log in logs:
            events = read(log.read_text(), timezone="Asia/Kolkata").events
            assert began - 1 <= events[-1].time <= time.time()


def test_slow_log_of_mysql_and_percona_across_a_restart():
    result = read(sample("mysql-slow.log"))
    assert fields(result.events, "time", "client", "database", "duration_ms", "rows", "error") == [
        (NOON + 1.5, "10.0.0.5", "shop", 250, 10, None),
        (NOON + 2, "10.0.0.5", "shop", 0.1, None, "deadlock"),
        (NOON + 300, "[local]", "crm", 2, 3, "constraint"),
    ]
    assert result.events[1].shape == "DELETE FROM orders"
    assert result.stats.skipped == {"command": 1}


def test_spaces_at_the_ends_of_lines_change_nothing():
    lines = sample("mysql-slow.log")
    assert read([line + b"  " for line in lines]).events == read(lines).events


def test_slow_log_that_begins_inside_an_entry():
    result = read(sample("mysql-slow.log")[4:])
    assert [event.operation for event in result.events] == ["DELETE", "INSERT"]
    assert result.stats.rejected == {"partial": 2}


def test_slow_log_names_what_it_hides():
    assert "long_query_time" in str(read(sample("mysql-slow.log")[:6]).blind_spots)
    assert "long_query_time" not in str(read(sample("mariadb-slow.log")).blind_spots)


@pytest.mark.parametrize("size", [100, 100_000])
def test_an_endless_statement_is_cut_and_the_next_is_whole(size):
    lines = sample("mysql-slow.log")
    endless = [*lines[:5], b"INSERT INTO t VALUES ('", *[b"SECRET" * 200] * 10_000, b"');"]
    events = read(endless + lines[6:11], size).events
    assert fields(events, "user", "shape") == [
        ("app", "INSERT INTO t VALUES (? …"),
        ("app", "DELETE FROM orders"),
    ]


@pytest.mark.parametrize("name", ["mysql-slow.log", "mysql-general.log"])
def test_the_last_entry_comes_out_once_the_log_is_quiet(name):
    lines = sample(name)[:6] if "slow" in name else sample(name)[1:2]
    reader = Reader(FormatSettings(), "default")
    assert reader.read(batch_of(lines)) == []
    start = reader.time
    events = [event for tenth in range(40) for event in reader.tick(start + tenth / 10)]
    assert fields(events, "user") == [("app",)]
    assert reader.held_from is None


def test_general_log_follows_each_connection():
    result = read(sample("mysql-general.log"))
    assert fields(result.events, "kind", "user", "database", "operation", "error") == [
        ("statement", None, None, "SELECT", None),
        ("login", "app", "shop", None, None),
        ("statement", "app", "shop", "SELECT", None),
        ("statement", "app", "crm", "USE", None),
        ("statement", "app", "crm", "DELETE", None),
        ("login", "root", None, None, "authentication"),
    ]
    assert "before this log began" in str(result.blind_spots)


def test_undated_entries_take_the_first_time_that_comes():
    lines = [b"\t\t     4 Query\tSELECT 1", b"260301 12:00:00\t     4 Query\tSELECT 2"]
    assert fields(read(lines, timezone="UTC").events, "time") == [(NOON,), (NOON,)]
    assert "when it was written" in read(lines[:1]).diagnosis


def test_the_repeated_hour_in_autumn_stays_in_order():
    stamps = ["20261025 02:59:59", "20261025 02:00:00", "20261025 02:30:00", "20261025 03:00:00"]
    events = read([audit_line(stamp=s) for s in stamps], timezone="Europe/Berlin").events
    assert [event.time - events[0].time for event in events] == [0, 1, 1801, 3601]


def test_audit_logs_of_aurora_and_rds():
    lines = [
        audit_line(stamp=f"{NOON}500000"),
        audit_line(status="1146,,"),
        audit_line("CONNECT", "", "0,SSL"),
    ]
    assert fields(read(lines, timezone="UTC").events, "time", "kind", "error") == [
        (NOON + 0.5, "statement", None),
        (NOON, "statement", "undefined"),
        (NOON, "login", None),
    ]


def test_audit_logs_written_to_syslog():
    record = "db1 mysql-server_auditing:  db1,app,10.0.0.5,14,7,QUERY,shop,'SELECT 1',0"
    events = read(f"2026-03-01T13:00:00.5+01:00 {record}").events
    assert fields(events, "time", "user", "shape") == [(NOON + 0.5, "app", "SELECT ?")]
    assert "no year" in read(f"Mar  1 13:00:00 {record}").diagnosis
    lines = sample("percona-audit.jsonl")
    headed = [b"Mar  1 13:00:00 db1 percona-audit[71]: " + line for line in lines]
    assert read(headed).events == read(lines).events


def test_a_health_check_is_not_a_failed_login():
    result = read([audit_line("FAILED_CONNECT", "", 1158, user="")])
    assert (result.events, result.stats.skipped) == ([], {"probe": 1})


def test_the_audit_logs_host_names_the_server_only_in_a_topic():
    assert read([audit_line()]).events[0].server == "default"
    assert read([audit_line()], keys=[None]).events[0].server == "db1"


def test_an_audit_log_of_tables_alone_says_what_to_turn_on():
    assert "CONNECT,QUERY" in read([audit_line("READ", "orders", "")]).diagnosis


@pytest.mark.parametrize("indent", [None, 2])
def test_enterprise_audit(indent):
    lines = sample("enterprise-audit.json")
    if indent:  # as Percona's audit_log_filter writes it
        lines = json.dumps(json.loads(b"".join(lines)), indent=indent)
    events = read(lines, timezone="Asia/Tokyo").events
    assert fields(events, "time", "user", "client", "application", "database", "rows", "error") == [
        (NOON + 1, "app", "10.0.0.5", "mysqldump", "shop", None, None),
        (NOON + 2, "app", "10.0.0.5", "mysqldump", "shop", 10, None),
        (NOON + 3, "root", "10.9.9.9", None, None, None, "authentication"),
    ]


def test_percona_audit():
    events = read(sample("percona-audit.jsonl")).events
    assert fields(events, "time", "kind", "user", "client", "tables", "error") == [
        (NOON + 1, "login", "app", "10.0.0.5", (), None),
        (NOON + 2, "statement", "app", "10.0.0.5", ("cards",), "permission"),
    ]


def test_an_xml_audit_log_gets_the_setting_that_makes_it_json():
    assert "audit_log_format" in read('<?xml version="1.0"?>\n<AUDIT>\n <AUDIT_RECORD>').diagnosis


def test_lines_in_a_shippers_envelopes():
    lines = sample("mysql-slow.log")
    shipped = [{"message": line.decode(), "host": "db7"} for line in lines]
    assert read(shipped, keys=[None] * len(lines)).events == read(lines, server="db7").events
