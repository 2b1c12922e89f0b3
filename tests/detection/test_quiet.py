"""Ordinary change is mentioned at most once, and then learned."""

from random import Random

from msgspec.structs import replace

from benchmarks.detection.grids import VectorLength
from monitor.activity.grid import ActivityGrid
from monitor.detector import Detector
from monitor.policies.settings import DetectionSettings
from tests.detection.world import (
    DAY,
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

LETTERS = str.maketrans("0123456789", "ghijklmnop")


def test_ordinary_days_say_nothing():
    assert watch([], days=7) == []


def test_a_nightly_dump_is_questioned_once_while_learning():
    alerts = warnings_in(Detector("db", DetectionSettings()).observe(ordinary(MONDAY, 9)))
    assert {(alert.user, alert.started.day) for alert in alerts} <= {("archiver", 1)}


def test_a_deploy_is_one_note():
    shapes = [
        "SELECT id, name, tier FROM users WHERE id = 1",
        "SELECT id FROM orders WHERE tax > 1",
    ]
    release = [statement(NOON + 90 * step, "web", shapes[step % 2]) for step in range(2000)]
    assert [alert.severity for alert in watch(release, days=3)] == ["info"]


def test_new_hosts_in_a_known_subnet_are_one_note():
    pods = [
        statement(NOON + 300 * n, "web", FIND_USER, client=f"10.1.1.{n % 3 + 8}") for n in range(99)
    ]
    assert [alert.severity for alert in watch(pods)] == ["info"]


def test_a_general_spike_is_no_warning():
    random = Random(1)
    rush = [statement(NOON + 11 * step, "web", random.choice(WEB)) for step in range(700)]
    assert not warnings_in(watch(rush))


def test_a_new_colleague_is_one_note():
    work = [
        statement(
            NOON + 5 * MINUTE * step, "colleague", f"SELECT {column} FROM orders WHERE id > 1"
        )
        for step, column in enumerate(["id", "tax", "total", "note"])
    ]
    assert [alert.title for alert in watch(work)] == ["colleague is new"]


def test_typos_and_a_mistyped_password_are_no_warning():
    typos = [
        statement(NOON + step, "analyst", f"SELECT * FROM order{letter}", error="undefined")
        for step, letter in enumerate("abcdefghijklmnop")
    ]
    fumbles = [failed_login(NOON + step, "analyst", "10.7.0.20") for step in range(3)]
    assert not warnings_in(watch(typos + fumbles))


def test_daylight_saving_moves_every_job_an_hour():
    moved = [replace(event, time=event.time + HOUR) for event in ordinary(LEARNED, 3)]
    filler = [event for event in ordinary(LEARNED, 1) if event.time < LEARNED + HOUR]
    assert learned().observe(filler + moved) == []


def test_a_new_nightly_job_is_learned_from_its_schedule():
    nights = [
        statement(LEARNED + day * DAY + 4 * HOUR, "mailer", "DELETE FROM carts WHERE id < 5")
        for day in range(6)
    ]
    assert [alert.severity for alert in watch(nights, days=6)] == ["warning"]


def test_rotating_roles_partitions_and_tenants_are_nothing_new():
    random, events = Random(2), []
    for step in range(6000):
        time = MONDAY + step * 120
        day = step // 720
        role = f"v-token-app-{Random(day).getrandbits(64):016x}-{1780000000 + day}"
        sql = f"INSERT INTO t{random.randrange(5 + 5 * day)}.events_2026_06_{day + 1:02} VALUES (1)"
        events.append(statement(time, role, sql, client="10.1.1.5", application="puma"))
    detector = Detector("db", DetectionSettings())
    assert not warnings_in(detector.observe(events))
    assert detector.progress().accounts == 1


def test_a_backfill_after_adding_a_column_is_no_warning_from_an_account_that_migrates():
    def migration(time, sql, **fields):
        return statement(time, "migrator", sql, client="10.1.9.7", **fields)

    events = [
        migration(MONDAY + DAY + 12 * HOUR, "ALTER TABLE users ADD COLUMN nick text"),
        migration(MONDAY + 4 * DAY + 12 * HOUR, "ALTER TABLE carts ADD COLUMN note text"),
        migration(NOON, "ALTER TABLE orders ADD COLUMN tier int"),
        migration(NOON + 1, "UPDATE orders SET tier = 0", rows=90_000),
    ]
    alerts = Detector("db", DetectionSettings()).observe(in_order(ordinary(MONDAY, 10) + events))
    assert "migrator" not in [alert.user for alert in warnings_in(alerts)]


def test_in_a_log_of_slow_statements_a_first_appearance_is_not_news():
    random = Random(3)
    events = [
        statement(
            MONDAY + step * 400,
            "web",
            f"SELECT c{'abcdefgh'[step // 400]} FROM users WHERE id = 1",
            duration_ms=250 + random.expovariate(1 / 200),
        )
        for step in range(3000)
    ]
    pile_up = [replace(events[0], time=NOON + step / 5, duration_ms=20e3) for step in range(300)]
    detector = Detector("db", DetectionSettings())
    alerts = detector.observe(in_order(events + pile_up))
    assert detector.progress().partial
    assert len({alert.id for alert in warnings_in(alerts)}) == 1, [it.title for it in alerts]
    assert all(alert.started.timestamp() >= NOON for alert in alerts)


def test_grid_lof_fades_a_kind_of_warning_that_this_server_raises_all_the_time():
    def warnings_by_week(grid):
        random = Random(5)
        visitors = [
            failed_login(MONDAY + visit * 5 * HOUR + step, f"role{visit}", f"10.8.{visit}.1")
            for visit in range(100)
            for step in range(random.randrange(11, 14))
        ]
        detector = Detector("db", DetectionSettings(), grid=grid)
        alerts = warnings_in(detector.observe(in_order(ordinary(MONDAY, 21) + visitors)))
        weeks = [(alert.time.timestamp() - MONDAY) // (7 * DAY) for alert in alerts]
        return [weeks.count(week) for week in range(3)]

    assert min(warnings_by_week(VectorLength)) > 20
    first, *later = warnings_by_week(ActivityGrid)
    assert first > 1
    assert later == [0, 0]


def test_a_vpn_that_moves_is_one_warning_for_everyone():
    def work(time, user, client):
        sql = f"SELECT c{int(time) % 9973}x FROM orders WHERE id > 1".translate(LETTERS)
        return statement(time, user, sql, client=client)

    staff = {f"clerk_{name}": number for number, name in enumerate("abcdef")}
    visits = [
        work(MONDAY + day * DAY + hour * HOUR + 700 * n, user, f"10.{30 + (day > 8)}.0.{n + 1}")
        for user, n in staff.items()
        for day in range(12)
        for hour in (9, 11, 14)
    ]
    alerts = Detector("db", DetectionSettings()).observe(in_order(ordinary(MONDAY, 12) + visits))
    [alert] = [it for it in warnings_in(alerts) if it.user in staff]
    assert "new network" in alert.title


def test_a_new_service_warns_once_however_often_it_runs():
    runs = [
        statement(NOON + 3 * HOUR * run, "reporter", FIND_USER, client="10.44.0.3")
        for run in range(40)
    ]
    assert len(warnings_in(watch(runs, days=6))) == 1


def test_the_nightly_dump_meeting_a_new_table_is_no_warning():
    nights = [
        statement(LEARNED + day * DAY + 2 * HOUR + 3, "archiver", "COPY gifts TO STDOUT", rows=900)
        for day in range(3)
    ]
    assert not warnings_in(watch(nights, days=3))


def test_one_noisy_kind_of_warning_does_not_spend_the_budget_of_another():
    guesses = [
        failed_login(LEARNED + hour * HOUR + step, "analyst", f"10.8.{hour}.1")
        for hour in range(5)
        for step in range(20)
    ]
    write = statement(NOON, "analyst", "DELETE FROM orders WHERE id = 7")
    alerts = warnings_in(watch([*guesses, write], detector=learned(daily_budget=1)))
    assert [it.tables for it in alerts[:2]] == [(), ("orders",)]


def test_the_budget_folds_warnings_into_a_digest_but_never_a_critical_alert():
    detector = learned(daily_budget=2)
    guesses = [
        failed_login(LEARNED + hour * HOUR + step, f"role{hour}", f"10.8.{hour}.1")
        for hour in range(5)
        for step in range(20)
    ]
    grave = statement(NOON, "web", "ALTER ROLE web SUPERUSER")
    alerts = watch([*guesses, grave], days=2, detector=detector)
    assert [alert.severity for alert in alerts] == ["warning", "warning", "critical", "warning"]
    assert alerts[-1].title.startswith("3 more warnings")
    held = [alert.suppressed for alert in detector.take_updates() if alert.suppressed]
    assert [reason for reason in held if "digest" in reason] == [held[-1]] * 3


def test_staff_who_appear_one_by_one_raise_no_warning():
    lookups = ["SELECT password_hash FROM staff WHERE id = 1", "SELECT a FROM jobs WHERE id = 1"]
    shifts = [
        statement(MONDAY + day * DAY + (n % 3 * 8) * HOUR + 900 * step, f"clerk{n}", sql)
        for n in range(20)
        for day in range(n // 2, 12)
        for step in range(30)
        for sql in lookups
    ]
    alerts = Detector("db", DetectionSettings()).observe(in_order(ordinary(MONDAY, 12) + shifts))
    assert [it.user for it in warnings_in(alerts)] == ["archiver"]


def test_a_job_that_empties_its_staging_table_all_day_is_told_once():
    loads = [
        statement(MONDAY + run * 5.7 * HOUR, "loader", "TRUNCATE stage") for run in range(1, 34)
    ]
    alerts = Detector("db", DetectionSettings()).observe(in_order(ordinary(MONDAY, 8) + loads))
    assert [it.severity for it in warnings_in(alerts) if it.user == "loader"] == ["warning"]
