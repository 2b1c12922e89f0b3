"""The samples named mariadb-* were written by MariaDB 10.11; the others follow the manuals."""

import json
import time
from pathlib import Path

import pytest

from monitor.formats.reader import Reader
from monitor.formats.settings import FormatSettings
from monitor.records.batch import MAX_RECORD_BYTES, Batch
from monitor.records.event import OVERSIZE_RECORD
from tests.formats.reading import batch_of, read, read_with_restarts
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
    assert result.stats.skipped == {"banner": 3, "command": 1}


def test_spaces_at_the_ends_of_lines_change_nothing():
    lines = sample("mysql-slow.log")
    assert read([line + b"  " for line in lines]).events == read(lines).events


def test_slow_log_that_begins_inside_an_entry():
    result = read(sample("mysql-slow.log")[4:])
    assert [event.operation for event in result.events] == ["DELETE", "INSERT"]
    assert result.stats.rejected == {"partial": 2}


def test_slow_log_names_what_it_hides():
    assert "long_query_time = 0" in str(read(sample("mysql-slow.log")[:6]).blind_spots)
    assert "long_query_time = 0" not in str(read(sample("mariadb-slow.log")).blind_spots)


@pytest.mark.parametrize("size", [100, 100_000])
def test_an_endless_statement_is_cut_and_the_next_is_whole(size):
    lines = sample("mysql-slow.log")
    endless = [*lines[:5], b"INSERT INTO t VALUES ('", *[b"SECRET" * 200] * 10_000, b"');"]
    events = read(endless + lines[6:11], size).events
    assert fields(events, "user", "shape") == [
        ("app", "INSERT INTO t VALUES (? …"),
        (None, None),
        ("app", "DELETE FROM orders"),
    ]
    assert events[1].operation == OVERSIZE_RECORD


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
    undated = read(lines[:1])
    assert (undated.events, undated.stats.rejected) == ([], {"no_time": 1})
    assert "when it was written" in undated.diagnosis


def test_a_log_with_no_time_at_all_is_dated_by_its_file():
    reader = Reader(FormatSettings(), "default")
    batch = Batch("log", [b"\t\t     4 Query\tSELECT 1"], [1], written_at=lambda _: NOON)
    assert fields(reader.read(batch) + reader.finish(), "time") == [(NOON,)]
    assert "last written" in reader.diagnosis()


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


def slow_entry(sql, user="app", second=0, errno=" Thread_id: 7 Errno: 0"):
    return (
        f"# Time: 2026-03-01T12:00:{second:02}.000000Z\n"
        f"# User@Host: {user}[{user}] @  [10.0.0.5]  Id: 7\n"
        f"# Query_time: 0.1  Lock_time: 0.0 Rows_sent: 0  Rows_examined: 0{errno}\n"
        f"SET timestamp={NOON};\n{sql}"
    )


def read_every_way(log):
    events = read(log).events
    assert read(log, 1).events == read_with_restarts(log)[0] == events
    return events


FORGED = slow_entry("DROP TABLE framed;", "root", 59)


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        (f"SELECT 'a;\n{FORGED}\n';", []),
        (f'SELECT "a;\n{FORGED}\n{FORGED}\n{FORGED} -- ";', []),
        (f"/* ;\n{FORGED}\n*/ DROP TABLE real_one;", ["real_one"]),
        (slow_entry("DROP TABLE real_one;", "root", 59), ["real_one"]),
        ("# note\n" + slow_entry("DROP TABLE real_one;", "root", 59), ["real_one"]),
        ("/*\nx, Version: 8 started with:\nTcp port: 1\n*/ DROP TABLE real_one;", ["real_one"]),
    ],
)
def test_a_header_inside_sql_neither_frames_an_account_nor_hides_a_statement(sql, tables):
    events = read_every_way(f"{slow_entry(sql)}\n{slow_entry('SELECT 1;', 'next', 1)}")
    assert fields(events[-1:], "user", "time") == [("next", NOON + 1)]
    assert set(fields(events[:-1], "user", "time")) == {("app", NOON)}
    assert [table for event in events for table in event.tables] == tables


@pytest.mark.parametrize(
    ("sql", "errno"),
    [
        ("SELECT 'oops;", ""),
        ("SELECT 'oops;", " Thread_id: 7 Errno: 1064"),
        ("SELECT 'NO_BACKSLASH_ESCAPES\\';", " Thread_id: 7 Errno: 0"),
    ],
)
def test_a_quote_left_open_does_not_swallow_the_next_entries(sql, errno):
    later = [slow_entry("DELETE FROM t WHERE a = 'b';", user) for user in ("ann", "bob")]
    events = read_every_way("\n".join([slow_entry(sql, errno=errno), *later]))
    assert fields(events[1:], "user", "tables") == [("ann", ("t",)), ("bob", ("t",))]


def test_only_a_log_with_error_numbers_shows_how_a_statement_ended():
    def outcomes(log):
        return {event.outcome_logged for event in read(log).events if event.kind == "statement"}

    assert outcomes(sample("mariadb-slow.log")) == outcomes(sample("mysql-general.log")) == {False}
    assert outcomes(sample("mysql-slow.log")) == outcomes(sample("mariadb-audit.log")) == {True}
    assert "audit log" in read(sample("mysql-slow.log")).blind_spots[0]


def test_a_sessions_own_clock_does_not_date_an_entry_1970():
    lines = [
        line.replace(b"timestamp=1798873789", b"timestamp=1") for line in sample("mariadb-slow.log")
    ]
    assert min(event.time for event in read(lines).events) > NOON


DENIED = "Access denied for user 'kim'@'10.1.2.9' (using password: YES)"


@pytest.mark.parametrize(
    "start",
    [
        "2026-03-01T12:00:00.000000Z 34 [Note] [MY-010926] [Server]",
        "2026-03-01T13:00:00.000000+01:00 34 [Note]",
        "2026-03-01 12:00:00 34 [Warning]",
        "260301 12:00:00 [Warning]",
        "Mar  1 12:00:00 db1 mariadbd[9]: 2026-03-01 12:00:00 34 [Warning]",
    ],
)
def test_each_versions_error_log_gives_refused_logins(start):
    events = read(f"{start} {DENIED}", timezone="UTC").events
    assert fields(events, "time", "kind", "user", "client", "error") == [
        (NOON, "login", "kim", "10.1.2.9", "authentication")
    ]


@pytest.mark.parametrize(
    ("entry", "kinds"),
    [
        (slow_entry("SELECT a\nFROM t;"), ["server", "statement", "login", "statement"]),
        ("2026-03-01T12:00:00Z\t  7 Query\tSELECT a\nFROM t", ["server", "statement", "statement"]),
        (audit_line(text="'SELECT a FROM t'").decode(), ["server", "statement", "statement"]),
    ],
)
def test_a_container_mixes_the_error_log_into_the_others(entry, kinds):
    note = "2026-03-01T12:00:00.000000Z 34 [Note] [MY-010926] [Server]"
    log = f"{note} mysqld: ready for connections.\n{entry}\n{note} {DENIED}\n{entry}"
    events = read_every_way(log)
    assert [event.kind for event in events] == kinds
    assert {event.shape for event in events} == {None, "SELECT a FROM t"}


@pytest.mark.parametrize(
    ("clients", "expected"),
    [
        (["2001:db8::5:40113", "2001:db8::5:5114"], {"2001:db8::5"}),
        (["10.0.0.5:4000", "::1:5114", "localhost"], {"10.0.0.5", "::1", "[local]"}),
        (["2001:db8::5:5114", "::1", "::ffff:10.0.0.5"], None),
    ],
)
def test_the_port_that_mariadb_12_adds_is_no_part_of_the_client(clients, expected):
    events = read([audit_line().replace(b"10.0.0.5", it.encode()) for it in clients]).events
    assert {event.client for event in events} == (expected or set(clients))


def test_a_statement_that_the_audit_log_cut_is_marked():
    sql = ("UPDATE t SET a = 1" + " /* note */" * 200)[:1018].ljust(1024)
    result = read([audit_line(text=f"'{sql}'")])
    assert result.events[0].shape.endswith("…")
    assert "server_audit_query_log_limit" in str(result.blind_spots)


@pytest.mark.parametrize("general", [None, {"status": 0}, {"query": "DROP TABLE t", "status": 0}])
def test_perconas_filter_may_log_the_sql_and_the_account_apart(general):
    shared = {"timestamp": "2026-03-01 12:00:00", "connection_id": 9}
    query = shared | {"class": "query", "query_data": {"query": "DROP TABLE t", "status": 0}}
    records = [query | {"event": "query_start"}, query | {"event": "query_status_end"}]
    if general:
        status = {"class": "general", "event": "status", "account": {"user": "app"}}
        records.append(shared | status | {"general_data": general})
    events = read_every_way(records * 2)
    assert fields(events, "user", "shape") == [(general and "app", "DROP TABLE t")] * 2


def test_azures_audit_and_slow_logs():
    account, sql = "app[app] @  [10.0.0.5]", "SELECT a FROM t"
    general = {"event_class": "general_log", "thread_id": 7, "user": account, "sql_text": sql}
    properties = [
        {"event_subclass": "CONNECT", "connection_id": 7, "user": "app", "ip": "10.0.0.5"},
        general | {"event_subclass": "LOG", "error_code": 0},
        {"event_class": "table_access_log", "connection_id": 7, "sql_text": sql},
        general | {"event_subclass": "ERROR", "error_code": 1142},
        {"event_class": "slow_log", "host": account, "query_time": 1.5, "sql_text": sql},
    ]
    shared = {"time": "2026-03-01T12:00:00Z", "resourceId": "/SERVERS/SHOP"}
    shared |= {"category": "MySqlAuditLogs", "operationName": "LogEvent"}
    events = read_every_way([{"records": [shared | {"properties": it} for it in properties]}])
    assert set(fields(events, "server", "user", "client")) == {("shop", "app", "10.0.0.5")}
    assert fields(events, "shape", "error", "duration_ms") == [
        (None, None, None),
        (sql, "permission", None),
        (sql, None, 1500),
    ]


def test_cloud_sqls_general_log_names_the_account_in_each_entry():
    entry = {
        "logName": "projects/p/logs/cloudsql.googleapis.com%2Fmysql-general.log",
        "resource": {"labels": {"database_id": "p:shop"}},
        "textPayload": "2026-03-01T12:00:00.0Z\tapp[app] @  [10.0.0.5]10437 17097 Query\tSELECT 1",
    }
    assert fields(read([entry]).events, "server", "session", "user", "client", "shape") == [
        ("p:shop", "10437", "app", "10.0.0.5", "SELECT ?")
    ]


PADDINGS = {
    "one line": [b" " * (MAX_RECORD_BYTES + 1)],
    "many lines": [b" " * 2**20] * 5,
    "more than is held": [b" " * 2**20] * 40,
    "carriage returns": [b" " + b"\r" * 2**20 + b" "] * 40,
}


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("log", ["slow", "general"])
def test_padding_neither_loses_a_filter_nor_hides_a_statement_unnoticed(log, padding):
    def events_of(first, last):
        opening = [*sample("mysql-slow.log")[:5], first]
        if log == "general":
            opening = [b"2026-03-01T12:00:01.000000Z\t   14 Query\t" + first]
        lines = [*opening, *PADDINGS[padding], last, *PADDINGS[padding][:9], b";"]
        return read(lines + opening, size=8).events

    cut, *others = events_of(b"DELETE FROM orders", b"WHERE id = 1")
    assert cut.analysis.risks == ()
    assert OVERSIZE_RECORD in [it.operation for it in others]
    assert OVERSIZE_RECORD in [it.operation for it in events_of(b"SELECT 1;", b"DROP TABLE t")]
