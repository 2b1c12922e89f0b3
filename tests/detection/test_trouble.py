"""Each kind of trouble gives one incident that says what happened."""

import pytest

from monitor.detector import Detector
from monitor.policies.settings import DetectionSettings
from tests.detection.world import (
    DAY,
    FIND_ORDERS,
    FIND_USER,
    HOUR,
    LEARNED,
    MINUTE,
    MONDAY,
    NOON,
    failed_login,
    in_order,
    learned,
    loud,
    ordinary,
    statement,
    watch,
)


def one_incident(alerts):
    alerts = loud(alerts)
    assert len({alert.id for alert in alerts}) == 1, [alert.title for alert in alerts]
    return alerts[-1]


@pytest.mark.parametrize(
    ("user", "sql", "fields", "words"),
    [
        ("web", "SELECT * FROM users", {"rows": 90_000}, "read all of users"),
        ("web", "SELECT * FROM users", {"rows": None, "duration_ms": 400}, "read all of users"),
        ("web", "COPY users TO STDOUT", {"rows": None}, "exported users"),
        ("web", "UPDATE carts SET total = 0", {}, "every row of"),
        ("analyst", "DELETE FROM orders WHERE 1 = 1", {}, "every row of"),
        ("web", "UPDATE carts SET total = (SELECT 1 WHERE true)", {}, "every row of"),
        ("web", "WITH d AS (DELETE FROM carts RETURNING id) SELECT 1 LIMIT 1", {}, "every row of"),
        ("analyst", "EXPLAIN ANALYZE DELETE FROM orders", {}, "every row of"),
        ("analyst", "ALTER TABLE orders DROP note", {}, "dropped or emptied orders"),
        ("analyst", "DROP TABLE orders", {}, "dropped or emptied orders"),
        ("analyst", "UPDATE orders SET total = 0 WHERE id = 1", {}, "only ever reads"),
        ("web", "ALTER ROLE web SUPERUSER", {}, "sweeping privileges"),
        ("web", "ALTER SYSTEM SET log_statement = 'none'", {}, "auditing"),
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
    alert = one_incident(watch([statement(NOON, user, sql, **fields)]))
    assert words in alert.title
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


def test_a_grave_habit_is_vouched_for_only_in_its_place():
    dump = statement(NOON, "archiver", "COPY users TO STDOUT", rows=90_000, client="10.7.0.66")
    assert one_incident(watch([dump])).severity == "critical"


def test_a_new_role_does_not_inherit_a_dump_by_running_the_same_statements():
    fields = {"rows": 90_000, "client": "10.1.1.5", "application": "pg_dump"}
    assert loud(watch([statement(NOON, "stranger", "COPY users TO STDOUT", **fields)]))


def test_a_temporary_namesake_is_no_excuse():
    scratch = statement(NOON, "analyst", "CREATE TEMP TABLE pay (a int)")
    assert not loud(watch([scratch, statement(NOON + 1, "analyst", "DROP TABLE pay")]))
    assert loud(watch([scratch, statement(NOON + 1, "analyst", "DROP TABLE public.pay")]))


def test_another_safeguard_lifted_hours_later_is_no_repeat():
    first = statement(NOON, "analyst", "SET log_statement = 'none'")
    second = statement(NOON + 2 * HOUR, "analyst", "SET session_replication_role = replica")
    assert len(loud(watch([first, second]))) == 2


def test_no_schedule_makes_a_takeover_routine():
    nights = [statement(NOON + day * DAY, "web", "COPY users TO PROGRAM 'x'") for day in range(5)]
    assert len(loud(watch(nights, days=5))) == 5


def test_small_evidence_adds_up():
    tries = [
        statement(NOON + 4 * MINUTE * step, "analyst", f"SELECT a FROM {table} LIMIT 1")
        for step, table in enumerate(["cards", "staff", "tokens", "salaries", "keys"])
    ]
    for event in tries:
        event.error = "permission"
    assert not loud(watch(tries[:1]))
    assert "refused" in one_incident(watch(tries)).title


def test_guessing_spraying_and_getting_in():
    guesses = [failed_login(NOON + step, "analyst", "10.8.0.1") for step in range(40)]
    assert one_incident(watch(guesses)).severity == "warning"
    break_in = statement(NOON + 50, "analyst", "SELECT 1", client="10.8.0.1")
    assert one_incident(watch([*guesses, break_in])).severity == "critical"
    spray = [
        failed_login(NOON + 9 * MINUTE * n, role, "10.8.0.1") for n, role in enumerate("abcde")
    ]
    assert "one role after another" in one_incident(watch(spray)).title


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
        return loud(learned().observe(events))

    assert not slowed(2)
    assert "times slower" in one_incident(slowed(60)).title


def test_a_pile_up_across_accounts_is_one_incident():
    waits = [
        statement(NOON + step / 10, user, sql, duration_ms=9_000.0)
        for step in range(12)
        for user, sql in [
            ("web", FIND_USER),
            ("mailer", "UPDATE outbox SET sent = true WHERE id = 1"),
        ]
    ]
    assert set(one_incident(watch(waits)).users) == {"web", "mailer"}


def test_traffic_that_stops_alerts_and_resolves_when_it_returns():
    events = [e for e in ordinary(LEARNED, 1) if not NOON < e.time < NOON + HOUR]
    alerts = learned().observe(events)
    opened, resolved = alerts
    assert "gone silent" in opened.title
    assert opened.time.timestamp() - NOON < 10 * MINUTE
    assert (resolved.id, resolved.status) == (opened.id, "resolved")
    assert 0 <= resolved.time.timestamp() - (NOON + HOUR) < 6 * MINUTE


def test_ticks_alone_notice_silence():
    detector = learned()
    detector.observe([event for event in ordinary(LEARNED, 1) if event.time < NOON])
    assert "gone silent" in one_incident(detector.tick(NOON + 10 * MINUTE)).title


def test_a_nightly_job_that_does_not_run():
    alerts = watch([], keep=lambda event: event.user != "archiver")
    assert one_incident(alerts).title == "archiver missed its usual run"


def test_repeating_an_attack_does_not_make_it_normal():
    hours = [3, 17, 8, 22, 13, 5, 19]
    visits = [
        statement(
            LEARNED + day * 2 * DAY + hour * HOUR + step, "mailer", "DELETE FROM carts WHERE id = 1"
        )
        for day, hour in enumerate(hours)
        for step in range(50)
    ]
    alerts = loud(watch(visits, days=14))
    assert len({alert.id for alert in alerts}) == len(hours)


def test_a_second_incident_is_not_swallowed_by_an_open_one():
    scraping = [statement(NOON + 4 * step, "web", FIND_USER) for step in range(3000)]
    grant = statement(NOON + 2 * HOUR, "web", "GRANT SELECT ON users TO analyst")
    assert any("privileges" in alert.title for alert in loud(watch([*scraping, grant])))


def test_another_kind_of_grave_act_minutes_later_is_told_too():
    first = statement(NOON, "web", "TRUNCATE carts")
    second = statement(NOON + 6 * MINUTE, "web", "ALTER ROLE web SUPERUSER")
    assert "privileges" in loud(watch([first, second]))[-1].title


@pytest.mark.parametrize(
    "sql", ["CREATE ROLE eve SUPERUSER", f"{FIND_USER} UNION SELECT 1, usename FROM pg_user"]
)
def test_the_first_minute_excuses_neither_an_injection_nor_what_set_up_resembled(sql):
    set_up = statement(MONDAY, "web", "GRANT pg_read_all_data TO backup")
    load = [statement(MONDAY + step / 50, "web", FIND_USER) for step in range(3000)]
    detector = Detector("db", DetectionSettings())
    events = [set_up, *load, statement(MONDAY + 60, "web", sql)]
    assert loud(detector.observe(events) + detector.finish())


def test_a_minute_of_load_is_enough_to_catch_a_dump():
    load = [statement(MONDAY + step / 50, "web", FIND_USER) for step in range(3000)]
    dump = statement(MONDAY + 59, "intruder", "COPY users TO STDOUT", client="10.1.1.6", rows=None)
    detector = Detector("db", DetectionSettings())
    alert = one_incident(detector.observe(in_order([*load, dump])) + detector.finish())
    assert alert.user == "intruder"


def test_hod_finds_in_hindsight_what_got_in_before_anything_was_judged():
    planted = statement(MONDAY + 5, "web", "SELECT * FROM cards", rows=50_000)
    alerts = Detector("db", DetectionSettings()).observe(in_order([planted, *ordinary(MONDAY, 4)]))
    late = [alert for alert in alerts if alert.title.startswith("In hindsight")]
    assert [(alert.user, alert.started.timestamp()) for alert in late[:1]] == [("web", MONDAY + 5)]
    assert "read all of cards" in late[0].title
    assert len({alert.id for alert in late}) == 1


def test_a_sensitive_table_turns_curiosity_into_an_alert():
    look = [statement(NOON, "analyst", "SELECT pay FROM hr.salaries WHERE id = 1")]
    assert not loud(watch(look))
    assert loud(watch(look, detector=learned(sensitive_tables=("hr.*",))))


def test_sensitivity_moves_the_threshold():
    look = [statement(NOON, "web", "SELECT id FROM staff WHERE id = 1")]
    assert not loud(watch(look))
    assert loud(watch(look, detector=learned(sensitivity="high")))
