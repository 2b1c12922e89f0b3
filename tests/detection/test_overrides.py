"""Accepting and silencing."""

from datetime import UTC, datetime, time

from monitor.policies.matchers import matches
from monitor.policies.overrides import Acceptance, Silence
from monitor.policies.schedule import WeeklyWindow
from tests.detection.world import (
    DAY,
    FIND_ORDERS,
    FIND_USER,
    HOUR,
    LEARNED,
    NOON,
    in_order,
    learned,
    ordinary,
    statement,
    warnings_in,
    watch,
)

THEN = datetime.fromtimestamp(LEARNED, UTC)


def day_with(detector, day, user, sql, **fields):
    extra = statement(NOON + day * DAY + day * 3 * HOUR % (11 * HOUR), user, sql, **fields)
    return warnings_in(detector.observe(in_order([*ordinary(LEARNED + day * DAY, 1), extra])))


def acceptance_of(alert):
    return Acceptance(id=alert.id, server="db", scope=alert.scope, created=THEN)


def test_accepting_is_scoped_and_can_be_undone():
    detector = learned()
    [alert] = day_with(detector, 0, "web", "TRUNCATE carts")
    detector.apply_overrides([acceptance_of(alert)])
    assert not day_with(detector, 1, "web", "TRUNCATE carts")
    assert not day_with(detector, 2, "web", "TRUNCATE carts")
    assert day_with(detector, 3, "web", "TRUNCATE users")
    assert day_with(detector, 4, "mailer", "TRUNCATE carts")
    detector.apply_overrides([])
    assert day_with(detector, 5, "web", "TRUNCATE carts")


def test_accepting_covers_exactly_what_was_notified():
    detector = learned()
    acts = ["TRUNCATE carts", "SELECT pay FROM staff WHERE id = 1"]
    detector.observe([statement(LEARNED + 1 + 9 * n, "web", sql) for n, sql in enumerate(acts)])
    [incident] = detector.take_updates()
    assert "web: destruction carts" in incident.scope
    assert not any("staff" in phrase for phrase in incident.scope)
    assert incident.unnotified == ("web: read staff",)
    assert detector.apply_overrides([acceptance_of(incident)]) == []


def test_an_accepted_amount_has_a_limit():
    detector = learned()
    [alert] = day_with(detector, 0, "web", FIND_ORDERS, rows=3_000)
    detector.apply_overrides([acceptance_of(alert)])
    assert not day_with(detector, 1, "web", FIND_ORDERS, rows=4_000)
    assert day_with(detector, 2, "web", FIND_ORDERS, rows=400_000)


def test_accepting_resolves_the_open_incident():
    detector = learned()
    detector.observe([statement(LEARNED + 1, "web", "TRUNCATE carts")])
    [alert] = detector.tick(LEARNED + 3)
    assert [(it.id, it.status) for it in detector.apply_overrides([acceptance_of(alert)])] == [
        (alert.id, "resolved")
    ]


def silence(**terms):
    usual = {"matchers": {"user": "web"}, "starts": THEN, "ends": None}
    return Silence(id="quiet", created=THEN, **usual | terms)


def test_silenced_activity_is_recorded_but_not_sent_or_learned():
    detector = learned()
    detector.apply_overrides([silence(ends=datetime.fromtimestamp(LEARNED + 4 * DAY, UTC))])
    for day in range(4):
        assert not day_with(detector, day, "web", "TRUNCATE carts")
    reasons = [it.suppressed for it in detector.take_updates() if "emptied" in it.title]
    assert reasons == ["silence: quiet"] * 4
    assert day_with(detector, 4, "web", "TRUNCATE carts")


def test_a_silenced_load_test_does_not_alert_when_the_silence_ends():
    detector = learned()
    detector.apply_overrides([silence(ends=datetime.fromtimestamp(NOON + HOUR, UTC))])
    load = [statement(NOON + step, "web", FIND_USER) for step in range(HOUR - 1)]
    assert not warnings_in(watch(load, detector=detector))


def test_a_silence_with_a_ceiling_lets_a_critical_alert_through():
    detector = learned()
    detector.apply_overrides([silence(max_severity="warning")])
    assert not day_with(detector, 0, "web", "GRANT SELECT ON users TO analyst")
    [alert] = day_with(detector, 1, "web", "ALTER ROLE web SUPERUSER")
    assert (alert.severity, alert.suppressed) == ("critical", None)


def test_a_window_recurs_in_its_own_zone_and_runs_past_midnight():
    window = WeeklyWindow((2,), time(22), time(2), "America/New_York")  # Wednesday night
    local_midnight = LEARNED + 4 * HOUR
    inside = [hour for hour in range(14 * 24) if window.contains(local_midnight + hour * HOUR)]
    assert inside == [22, 23, 24, 25, 190, 191, 192, 193]


def test_matchers():
    event = statement(NOON, "web", "SELECT 1 FROM sales.Orders")
    assert matches({"user": "w*", "client": "10.1.0.0/16", "table": "orders"}, event)
    assert matches({"table": "sales.*"}, event)
    assert not matches({"table": "hr.*"}, event)
    assert not matches({"user": "web", "client": "10.2.0.0/16"}, event)
