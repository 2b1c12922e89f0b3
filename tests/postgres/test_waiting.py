"""When an event is released, and what the log's settings hide."""

from monitor.formats.reader import Reader
from monitor.formats.settings import FormatSettings
from monitor.records.batch import Batch
from tests.formats.reading import as_lines, batch_of, read

NOON = 1709294400


def record(second, message, session="a", level="LOG", **more):
    stamp = f"2024-03-01 12:{second // 60:02.0f}:{second % 60:06.3f} UTC"
    known = {"timestamp": stamp, "user": "ann", "session_id": session, "error_severity": level}
    return known | {"message": message} | more


def audit(second, number, sql, rows):
    return record(second, f"AUDIT: SESSION,{number},1,READ,SELECT,,,{sql},<not logged>,{rows}")


def reader_of(*records):
    reader = Reader(FormatSettings(), "db")
    return reader, reader.read(batch_of(as_lines(records)))


def test_a_statement_that_may_get_no_outcome_waits_two_seconds():
    reader, events = reader_of(record(0, "statement: DELETE FROM t"))
    assert events + reader.tick(NOON + 1) == []
    assert reader.time == NOON
    assert [event.operation for event in reader.tick(NOON + 2)] == ["DELETE"]


def test_a_statement_that_is_sure_to_get_a_duration_waits_for_it():
    reader, _ = reader_of(
        record(0, "statement: SELECT 1"),
        record(0, "duration: 0.100 ms"),
        record(1, "statement: DELETE FROM t"),
    )
    assert reader.tick(NOON + 500) == []
    [event] = reader.read(batch_of(as_lines([record(601, "duration: 600000.0 ms")])))
    assert (event.time, event.duration_ms) == (NOON + 601, 600_000)


def test_a_late_audit_record_gives_the_event_its_rows_and_its_time():
    [event] = read(
        [
            record(0, "duration: 0.1 ms  execute S_1: SELECT a FROM t"),
            audit(1, 1, "SELECT a FROM t", 9),
        ]
    ).events
    assert (event.rows, event.time) == (9, NOON + 1)


def test_records_that_come_too_late_are_counted_and_make_no_second_event():
    result = read(
        [
            record(0, "duration: 5.0 ms  execute S_1: SELECT a FROM t"),
            record(0, "statement: LOCK t", session="b"),
            record(5, "checkpoint starting: time", session="c"),
            audit(9, 1, "SELECT a FROM t", 9),
            record(9, "canceling statement", session="b", level="ERROR", statement="LOCK t"),
        ]
    )
    assert [event.operation for event in result.events] == ["SELECT", "LOCK"]
    assert result.stats.skipped == {"late_audit": 1, "late_error": 1}


def test_audited_statements_stay_apart_from_a_slow_one_that_follows():
    log = [audit(0, 1, "SELECT a FROM t", 1), record(1.5, "duration: 900 ms  statement: VACUUM")]
    assert [event.operation for event in read(log).events] == ["SELECT", "VACUUM"]


def test_an_announced_statement_is_never_taken_for_part_of_the_next():
    log = [record(0, "statement: DROP TABLE t"), record(0.5, "duration: 500 ms  statement: VACUUM")]
    assert [event.operation for event in read(log).events] == ["DROP TABLE", "VACUUM"]


def test_a_session_that_turns_timing_off_is_not_waited_for():
    reader, _ = reader_of(
        record(0, "duration: 0.1 ms  statement: SELECT 1"),
        audit(1, 2, "SELECT a FROM t", 1),
        audit(2, 3, "SELECT b FROM t", 1),
    )
    assert len(reader.tick(NOON + 4)) == 2


def test_a_login_refused_after_it_was_authorized_is_one_failed_login():
    [event] = read(
        [
            record(0, "connection authorized: user=ann database=x"),
            record(0, 'database "x" does not exist', level="FATAL", state_code="3D000"),
        ]
    ).events
    assert (event.kind, event.user, event.error) == ("login", "ann", "undefined")


def test_a_value_in_the_wrong_quotes_does_not_survive():
    sql = 'UPDATE "t" SET a = "secret" WHERE "t"."b" IN ("secret", "secret") AND c = "t"."d"'
    [event] = read([record(0, 'column "x" does not exist', level="ERROR", statement=sql)]).events
    assert event.shape == 'UPDATE "t" SET a = ? WHERE "t"."b" IN (?) AND c = "t"."d"'


def test_an_idle_sessions_end_and_a_workers_error_are_no_statements():
    log = [
        record(0, "statement: SELECT 1"),
        record(1, "terminating connection due to administrator command", level="FATAL"),
        record(1, "division by zero", "worker", "ERROR", statement="SELECT 1/0", user=""),
    ]
    assert [event.error for event in read(log).events] == [None]


def test_a_log_without_statements_says_what_to_turn_on():
    assert "log_min_duration_statement = 0" in read([record(0, "checkpoint starting")]).diagnosis


def test_blind_spots_name_the_settings_that_are_missing():
    slow_only = " ".join(read([record(0, "duration: 1500 ms  statement: SELECT 1")]).blind_spots)
    for remedy in (
        "log_min_duration_statement",
        "log_rows",
        "log_connections",
        "%h",
        "misc_set",
        "log_lock_waits",
        "log_replication_commands",
    ):
        assert remedy in slow_only
    complete = [
        entry | {"remote_host": f"10.0.0.{i}", "application_name": "psql", "session_id": str(i)}
        for i in (1, 2)
        for entry in (
            record(i, "connection authorized: user=ann"),
            audit(i, 1, "SELECT 1", 1),
            record(i, "duration: 0.1 ms  statement: SELECT 1"),
        )
    ]
    [unconfirmed] = read(complete).blind_spots
    assert unconfirmed.startswith("No record shows")


def test_sessions_that_never_end_do_not_fill_the_state():
    log = (record(i / 1000, "statement: SELECT 1", session=str(i)) for i in range(40_000))
    reader, events = reader_of(*log)
    assert len(reader.snapshot()) < 3_000_000
    assert len(events + reader.finish()) == 40_000


def test_idle_sessions_are_forgotten_only_if_their_records_say_everything():
    timed = "duration: 0.1 ms  statement: SELECT 1"
    authorized = "connection authorized: user=ann database=shop application_name=psql"
    reader, _ = reader_of(
        record(0, authorized, session="terse"),
        record(0, timed, session="terse"),
        *(record(n, timed, session=f"s{n}", dbname="shop") for n in range(3000)),
    )
    assert len(reader.snapshot()) < 50_000
    later = [record(3001, timed, session="terse"), record(3001, timed, session="s1", dbname="shop")]
    events = reader.read(batch_of(as_lines(later)))
    assert [(event.database, event.application) for event in events] == [
        ("shop", "psql"),
        ("shop", None),
    ]


def test_logins_that_run_nothing_are_forgotten_where_records_name_the_application():
    authorized = "connection authorized: user=ann database=shop application_name=psql"
    reader, _ = reader_of(
        record(0, "statement: SELECT 1", dbname="shop", application_name="psql"),
        *(record(n, authorized, session=f"s{n}", dbname="shop") for n in range(3000)),
    )
    assert len(reader.snapshot()) < 50_000


def test_a_slow_bind_is_an_event_where_only_slow_steps_are_logged():
    log = [
        record(9, "duration: 9000.000 ms  bind S_1: SELECT a FROM t"),
        record(20, "duration: 1500.000 ms  execute S_2: SELECT b FROM u"),
    ]
    assert [(it.tables, it.duration_ms) for it in read(log).events] == [
        (("t",), 9000),
        (("u",), 1500),
    ]


def test_a_crash_releases_what_was_running():
    _, events = reader_of(
        record(0, "duration: 0.100 ms  statement: SELECT 1"),
        record(1, "statement: DELETE FROM t"),
        record(9, "terminating any other active server processes", session="p", user=""),
    )
    assert [event.operation for event in events] == ["SELECT", "DELETE", "CRASH"]


def test_a_locks_holder_is_known_after_its_session_is_forgotten():
    timed = "duration: 0.1 ms  statement: SELECT 1"
    wait = record(
        900,
        "process 1 still waiting for ShareLock on transaction 7 after 1000.5 ms",
        detail="Processes holding the lock: 99999, 4100. Wait queue: 1.",
        statement="UPDATE t SET a = 1",
    )
    reader, _ = reader_of(
        record(0, timed, session="65e1c345.1004", user="bob", dbname="shop"),
        *(record(n, timed, session=str(n), dbname="shop") for n in range(1, 900)),
    )
    restored = Reader(FormatSettings(), "db", reader.snapshot())
    [event] = restored.read(Batch("test.log", as_lines([wait]), [2000]))
    assert (event.user, event.blocker, event.duration_ms) == ("ann", "bob", 1000.5)
