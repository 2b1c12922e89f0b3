"""Each kind of trouble gives one incident that says what happened."""

import msgspec
import pytest

from monitor.detector import Detector
from monitor.policies.settings import DetectionSettings
from monitor.records.analysis import Analysis, Risk
from monitor.records.event import CRASH, LOCK_WAIT, OVERSIZE_RECORD, SETTING_CHANGE, STARTUP, Event
from tests.detection.world import (
    DAY,
    FIND_ORDERS,
    FIND_USER,
    HOUR,
    LEARNED,
    MINUTE,
    MONDAY,
    NOON,
    WEB,
    failed_login,
    in_order,
    learned,
    ordinary,
    statement,
    warnings_in,
    watch,
)

MANY = {"rows": 400}


def one_incident(alerts):
    alerts = warnings_in(alerts)
    assert len({alert.id for alert in alerts}) == 1, [alert.title for alert in alerts]
    return alerts[-1]


@pytest.mark.parametrize(
    ("user", "sql", "fields", "words"),
    [
        ("web", "SELECT * FROM users", {"rows": 90_000}, "read all of users"),
        ("web", "SELECT * FROM users", {"rows": None, "duration_ms": 400}, "read all of users"),
        ("web", "COPY users TO STDOUT", {"rows": None}, "exported users"),
        ("web", "UPDATE carts SET total = 0", MANY, "every row of"),
        ("analyst", "DELETE FROM orders WHERE 1 = 1", MANY, "every row of"),
        ("web", "UPDATE carts SET total = (SELECT 1 WHERE true)", MANY, "every row of"),
        (
            "web",
            "WITH d AS (DELETE FROM carts RETURNING id) SELECT 1 LIMIT 1",
            MANY,
            "every row of",
        ),
        ("analyst", "EXPLAIN ANALYZE DELETE FROM orders", MANY, "every row of"),
        ("analyst", "ALTER TABLE orders DROP note", {}, "dropped or emptied orders"),
        ("analyst", "DROP TABLE orders", {}, "dropped or emptied orders"),
        ("analyst", "UPDATE orders SET total = 0 WHERE id = 1", {}, "only ever read"),
        ("web", "ALTER ROLE web SUPERUSER", {}, "sweeping privileges"),
        ("web", "ALTER SYSTEM SET log_statement = 'none'", {}, "log_statement"),
        ("analyst", "COPY orders TO PROGRAM 'curl'", {}, "outside the database"),
        ("analyst", "SELECT passwd FROM pg_shadow", {}, "password hashes"),
        ("web", f"{FIND_USER} OR 1 = 1", {}, "always true"),
        ("web", f"{FIND_USER} AND pg_sleep(5) IS NULL", {}, "sleep"),
        ("web", f"{FIND_USER} AND ascii(substr(name, 1, 1)) > 7", {}, "character at a time"),
        ("web", FIND_ORDERS, {"rows": 5_000}, "5,000 rows"),
        ("web", FIND_USER, {"client": "203.0.113.9"}, "new network"),
        ("web", FIND_USER, {"pooler": "203.0.113.9"}, "new network"),
        ("mailer", "UPDATE carts SET total = 3 WHERE id = 4", {}, "updated carts"),
    ],
)
def test_one_statement_is_enough(user, sql, fields, words):
    alerts = watch([statement(NOON, user, sql, **fields)])
    one_incident(alerts)
    alert = warnings_in(alerts)[0]
    assert words in f"{alert.title} {alert.reasons[0]}"
    assert alert.user == user
    assert alert.time.timestamp() - NOON < 1


def test_an_alert_says_what_is_usual_and_where_to_look():
    theft = statement(
        NOON,
        "web",
        "SELECT * FROM cards",
        client="10.7.0.66",
        application="psql",
        rows=41_200,
        session="5f3a.1c",
    )
    alert = one_incident(watch([theft]))
    assert alert.severity == "critical"
    assert alert.title == "web connected from a new network and read all of cards"
    assert "from 10.7.0.66 (usually 10.1.1.0/24)" in alert.reasons
    assert "with psql (usually puma)" in alert.reasons
    assert "SELECT * FROM cards" in alert.reasons
    assert "2026-06-10 12:00:00 UTC, session 5f3a.1c" in alert.reasons[-1]


def test_an_intruder_s_network_is_not_shown_as_usual():
    detector = learned()
    watch([statement(NOON, "web", FIND_USER, client="203.0.113.9")], detector=detector)
    web = next(it for it in detector.summary().accounts if it.account == "web")
    assert list(web.networks) == ["10.1.1.0/24"]


def test_a_nightly_dump_is_expected_only_from_its_usual_host():
    dump = statement(NOON, "archiver", "COPY users TO STDOUT", rows=90_000, client="10.7.0.66")
    assert one_incident(watch([dump])).severity == "critical"


def test_a_new_role_does_not_inherit_a_dump_by_running_the_same_statements():
    fields = {"rows": 90_000, "client": "10.1.1.5", "application": "pg_dump"}
    assert warnings_in(watch([statement(NOON, "stranger", "COPY users TO STDOUT", **fields)]))


def test_a_temporary_namesake_is_no_excuse():
    scratch = statement(NOON, "analyst", "CREATE TEMP TABLE pay (a int)")
    assert not warnings_in(watch([scratch, statement(NOON + 1, "analyst", "DROP TABLE pay")]))
    assert warnings_in(watch([scratch, statement(NOON + 1, "analyst", "DROP TABLE public.pay")]))


def test_another_safeguard_lifted_hours_later_is_no_repeat():
    first = statement(NOON, "analyst", "SET log_statement = 'none'")
    second = statement(NOON + 2 * HOUR, "analyst", "SET session_replication_role = replica")
    assert len(warnings_in(watch([first, second]))) == 2


def test_no_schedule_makes_a_takeover_routine():
    nights = [statement(NOON + day * DAY, "web", "COPY users TO PROGRAM 'x'") for day in range(5)]
    assert len(warnings_in(watch(nights, days=5))) == 5


def test_small_evidence_adds_up():
    tries = [
        statement(NOON + 4 * MINUTE * step, "analyst", f"SELECT a FROM {table} LIMIT 1")
        for step, table in enumerate(["cards", "staff", "tokens", "salaries", "keys"])
    ]
    for event in tries:
        event.error = "permission"
    assert not warnings_in(watch(tries[:1]))
    assert "permission probing" in one_incident(watch(tries)).title


def test_guessing_spraying_and_getting_in():
    guesses = [failed_login(NOON + step, "analyst", "10.8.0.1") for step in range(40)]
    assert one_incident(watch(guesses)).severity == "warning"
    break_in = statement(NOON + 50, "analyst", "SELECT 1", client="10.8.0.1")
    assert one_incident(watch([*guesses, break_in])).severity == "critical"
    spray = [
        failed_login(NOON + 9 * MINUTE * n, role, "10.8.0.1") for n, role in enumerate("abcde")
    ]
    assert "password spraying" in one_incident(watch(spray)).title
    roles = enumerate(sorted("abcdefghi" * 3))
    thrice = [failed_login(NOON + n / 10, role, "10.8.0.1") for n, role in roles]
    detector = learned()
    watch(thrice, detector=detector)
    assert "password spraying" in detector.take_updates()[-1].title


def test_the_staff_s_travels_do_not_excuse_an_application_s_new_network():
    trips = [
        statement(LEARNED + n * 9 * HOUR, "analyst", "SELECT 1", client=f"{20 + n}.1.1.1")
        for n in range(8)
    ]
    pods = [
        statement(LEARNED + n * 9 * HOUR, "web", FIND_USER, client=f"10.1.{20 + n}.5")
        for n in range(8)
    ]
    stolen = statement(NOON + 3 * DAY, "web", FIND_USER, client="203.0.113.9")
    alerts = warnings_in(watch([*trips, *pods, stolen], days=4))
    assert stolen.client in [alert.client for alert in alerts]


def test_a_release_does_not_excuse_an_injection():
    release = statement(NOON, "analyst", "ALTER TABLE users ADD COLUMN plan text")
    sql = "SELECT id FROM users WHERE name = 'a' AND ascii(substr(current_user, 1, 1)) > 9"
    probes = [statement(NOON + HOUR + step, "web", sql) for step in range(3)]
    [alert] = [it for it in warnings_in(watch([release, *probes])) if it.user == "web"]
    assert "which it has not done before" in alert.reasons[0]


def test_a_familiar_statement_repeated_far_too_often():
    scraping = [statement(NOON + 4 * step, "web", FIND_USER) for step in range(900)]
    alert = one_incident(watch(scraping))
    assert "repeats one statement" in alert.title
    assert alert.tables == ("users",)


def test_a_plan_that_has_changed_but_not_one_slow_run():
    def slowed(minutes):
        events = ordinary(LEARNED, 1)
        for event in events:
            if "orders" in event.tables and NOON < event.time < NOON + minutes * MINUTE:
                event.duration_ms = 80.0
        return warnings_in(learned().observe(events))

    assert not slowed(2)
    assert "has taken about 80 ms" in one_incident(slowed(60)).reasons[0]


def test_one_server_wide_slowdown_does_not_make_slow_queries_usual():
    services = [f"service_{letter}" for letter in "abcdefgh"]
    events = ordinary(LEARNED, 6) + [
        statement(LEARNED + second, user, f"SELECT a FROM {user} WHERE id = 1")
        for second in range(0, 6 * DAY, 60)
        for user in services
    ]
    for event in events:
        is_hit = event.user in services and 0 < event.time - NOON - 3 * DAY < 40 * MINUTE
        is_regressed = "orders" in event.tables and 0 < event.time - NOON - 5 * DAY < 40 * MINUTE
        if is_hit or is_regressed:
            event.duration_ms = 80.0
    alerts = warnings_in(learned().observe(in_order(events)))
    assert "Slow query from web" in [alert.title for alert in alerts]


def test_a_pile_up_across_accounts_is_one_incident():
    waits = [
        statement(NOON + step / 10, user, sql, duration_ms=9_000.0)
        for step in range(12)
        for user, sql in [
            ("web", FIND_USER),
            ("mailer", "UPDATE outbox SET sent = true WHERE id = 1"),
        ]
    ]
    assert "piling up" in one_incident(watch(waits)).title


def test_traffic_that_stops_alerts_and_resolves_when_it_returns():
    events = [e for e in ordinary(LEARNED, 1) if not NOON < e.time < NOON + HOUR]
    alerts = learned().observe(events)
    opened, resolved = alerts
    assert "gone silent" in opened.title
    assert opened.time.timestamp() - NOON < 11 * MINUTE
    assert (resolved.id, resolved.status) == (opened.id, "resolved")
    assert 0 <= resolved.time.timestamp() - (NOON + HOUR) < 6 * MINUTE


def test_ticks_alone_notice_silence():
    detector = learned()
    detector.observe([event for event in ordinary(LEARNED, 1) if event.time < NOON])
    assert "gone silent" in one_incident(detector.tick(NOON + 11 * MINUTE)).title


def test_a_nightly_job_that_does_not_run():
    alerts = watch([], keep=lambda event: event.user != "archiver")
    assert one_incident(alerts).title == "archiver missed its usual run"


def test_repeating_a_critical_act_does_not_make_it_normal():
    hours = [3, 17, 8, 22, 13, 5, 19]
    visits = [
        statement(LEARNED + day * 2 * DAY + hour * HOUR, "web", "DELETE FROM carts", rows=90_000)
        for day, hour in enumerate(hours)
    ]
    alerts = warnings_in(watch(visits, days=14))
    assert len({alert.id for alert in alerts}) == len(hours)


def test_a_second_incident_is_not_swallowed_by_an_open_one():
    scraping = [statement(NOON + 4 * step, "web", FIND_USER) for step in range(3000)]
    grant = statement(NOON + 2 * HOUR, "web", "GRANT SELECT ON users TO analyst")
    assert any("privileges" in alert.title for alert in warnings_in(watch([*scraping, grant])))


def test_each_new_kind_of_high_risk_act_is_notified_with_its_own_statement():
    acts = ["SELECT * FROM pg_shadow", "DROP TABLE carts", "ALTER ROLE web SUPERUSER"]
    alerts = watch([statement(NOON + 30 * n, "web", sql) for n, sql in enumerate(acts)])
    assert [alert.shape for alert in alerts] == acts
    assert len({alert.id for alert in alerts}) == 1
    assert len({alert.notification_id for alert in alerts}) == 3


def test_a_write_to_a_table_of_one_row_is_no_mass_write():
    assert not warnings_in(watch([statement(NOON, "web", "UPDATE carts SET total = 0", rows=1)]))


@pytest.mark.parametrize(
    ("sql", "fields", "words"),
    [
        ("DROP TABLE carts", {"outcome_logged": False}, "ran a statement to drop"),
        ("DROP TABLE carts; COMMIT; TABLE no", {"error": "undefined"}, "may have taken effect"),
        ("COPY users TO PROGRAM 'x'", {"error": "other"}, "may have taken effect"),
        ("COPY users TO PROGRAM 'x'", {"error": "permission"}, "tried to reach outside"),
    ],
)
def test_an_alert_claims_no_more_than_the_log_shows(sql, fields, words):
    assert words in one_incident(watch([statement(NOON, "web", sql, **fields)])).reasons[0]


@pytest.mark.parametrize(
    ("script", "is_rolled_back"),
    [
        (["BEGIN", "DELETE FROM carts", "ROLLBACK"], True),
        (["BEGIN; DELETE FROM carts; ROLLBACK"], True),
        (["BEGIN", "DELETE FROM carts", "COMMIT", "BEGIN", "ROLLBACK"], False),
        (["DELETE FROM carts", "ROLLBACK"], False),
    ],
)
def test_a_rollback_is_told(script, is_rolled_back):
    events = [
        statement(NOON + 5 * step, "web", sql, session="a", rows=500 * ("DELETE" in sql))
        for step, sql in enumerate(script)
    ]
    assert ("rolled back" in one_incident(watch(events)).title) == is_rolled_back


def test_a_name_that_has_never_logged_in_is_kept_nowhere():
    tries = [failed_login(NOON + step, "hunter2!", "10.7.0.20") for step in range(12)]
    for event in tries:
        event.database = event.user
    detector = learned()
    alert = one_incident(watch(tries, detector=detector))
    assert alert.client == "10.7.0.20"
    assert b"hunter2" not in msgspec.json.encode(alert) + detector.snapshot()


def test_the_server_s_own_records():
    def alerts_for(operation, **fields):
        return watch([Event(NOON, "server", "db", operation=operation, **fields)])

    assert one_incident(alerts_for(CRASH)).title == "Crash on db"
    assert "Oversize" in one_incident(alerts_for(OVERSIZE_RECORD)).title
    assert [alert.severity for alert in alerts_for(STARTUP)] == ["info"]
    audit_off = Analysis(risks=(Risk("safeguard_change", detail="pgaudit.log"),))
    alert = one_incident(alerts_for(SETTING_CHANGE, analysis=audit_off))
    assert (alert.severity, "pgaudit.log" in alert.title) == ("critical", True)


def test_lock_contention_names_the_holder():
    fields = {
        "operation": LOCK_WAIT,
        "tables": ("users",),
        "duration_ms": 1e3,
        "blocker": "analyst",
    }
    waits = [Event(NOON + n, "server", "db", user="web", **fields) for n in range(4)]
    ends = [statement(NOON + 120, "web", FIND_USER, duration_ms=120e3) for _ in range(4)]
    assert not warnings_in(watch(waits))
    assert one_incident(watch(waits + ends)).title == "Lock contention on users, held by analyst"


def test_a_fault_of_the_whole_server_is_one_incident():
    refusals = [
        statement(NOON + 20 * step, user, WEB[-1], error="read_only")
        for step in range(60)
        for user in ("web", "mailer")
    ]
    assert "read-only" in one_incident(watch(refusals)).title


def test_a_job_that_leaves_out_its_work():
    def nightly(day, tables):
        time = MONDAY + day * DAY + 4 * HOUR
        return [statement(time, "etl", f"DELETE FROM {it} WHERE a < 1") for it in tables]

    runs = [event for day in range(9) for event in nightly(day, "abcdefgh")] + nightly(9, "ab")
    alerts = Detector("db", DetectionSettings()).observe(in_order(ordinary(MONDAY, 10) + runs))
    [alert] = [it for it in warnings_in(alerts) if it.user == "etl"]
    assert "left usual statements out" in alert.title


@pytest.mark.parametrize(
    "sql", ["CREATE ROLE eve SUPERUSER", f"{FIND_USER} UNION SELECT 1, usename FROM pg_user"]
)
def test_the_first_minute_excuses_neither_an_injection_nor_what_set_up_resembled(sql):
    set_up = statement(MONDAY, "web", "GRANT pg_read_all_data TO backup")
    load = [statement(MONDAY + step / 50, "web", FIND_USER) for step in range(3000)]
    detector = Detector("db", DetectionSettings())
    events = [set_up, *load, statement(MONDAY + 60, "web", sql)]
    assert warnings_in(detector.observe(events) + detector.finish())


def test_a_minute_of_load_is_enough_to_catch_a_dump():
    load = [statement(MONDAY + step / 50, "web", FIND_USER) for step in range(3000)]
    dump = statement(MONDAY + 59, "intruder", "COPY users TO STDOUT", client="10.1.1.6", rows=None)
    detector = Detector("db", DetectionSettings())
    alert = one_incident(detector.observe(in_order([*load, dump])) + detector.finish())
    assert alert.user == "intruder"


def test_what_got_in_before_anything_was_judged_is_no_habit():
    thefts = [
        statement(time, "web", "SELECT * FROM cards", rows=50_000) for time in (MONDAY + 5, NOON)
    ]
    alerts = Detector("db", DetectionSettings()).observe(in_order(thefts + ordinary(MONDAY, 10)))
    [alert] = [it for it in warnings_in(alerts) if it.user == "web"]
    assert "read all of cards" in alert.title


def test_a_sensitive_table_turns_curiosity_into_an_alert():
    look = [statement(NOON, "analyst", "SELECT pay FROM hr.salaries WHERE id = 1")]
    assert not warnings_in(watch(look))
    assert warnings_in(watch(look, detector=learned(sensitive_tables=("hr.*",))))


def test_sensitivity_moves_the_threshold():
    write = [statement(NOON, "mailer", "DELETE FROM carts WHERE id = 1")]
    assert warnings_in(watch(write))
    assert not warnings_in(watch(write, detector=learned(sensitivity="low")))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([("DROP TABLE carts", "permission")], "DROP TABLE carts"),
        ([("BEGIN", None), ("DELETE FROM carts", None), ("ROLLBACK", None)], "DELETE FROM carts"),
        ([("DROP TABLE staging.carts", None)], "DROP TABLE carts"),
        ([("ALTER ROLE app1 SUPERUSER", None)], "ALTER ROLE app2 SUPERUSER"),
        ([("CREATE TEMP TABLE carts (a int)", None)], "DROP TABLE carts"),
        ([("CREATE TABLE scratch (a int)", None)], "DELETE FROM users WHERE id > 0"),
    ],
)
@pytest.mark.parametrize("pause", [10, 2 * HOUR])
def test_a_lesser_act_does_not_hide_the_real_one(first, second, pause):
    events = [
        statement(NOON + step, "analyst", sql, session="a", error=error, rows=9_000)
        for step, (sql, error) in enumerate(first)
    ]
    act = statement(NOON + pause, "analyst", second, session="a", rows=9_000)
    later = [it for it in warnings_in(watch([*events, act])) if it.time.timestamp() > act.time]
    assert [it.shape for it in later[:1]] == [act.shape]
    assert "rolled back" not in later[0].title


def test_guesses_at_one_role_from_many_addresses():
    guesses = [failed_login(NOON + n, "web", f"10.9.{n}.1") for n in range(200)]
    assert "from many addresses" in one_incident(watch(guesses)).title
