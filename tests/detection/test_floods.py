"""A flood of new accounts or shapes is learned only in part, and hides nothing."""

import pytest

from benchmarks.speed.workloads import word
from monitor.detector import Detector
from monitor.policies.settings import DetectionSettings
from tests.detection.world import FIND_USER, NOON, learned, statement, warnings_in, watch

LATE = NOON + 45  # when a flood is well past the limit


def new_users(count=5_000, **fields):
    return [statement(NOON + n / 100, f"u{n}", FIND_USER, **fields) for n in range(count)]


def new_shapes(count=5_000, **fields):
    sql = "SELECT id, x_{} FROM users WHERE id = 7"
    return [statement(NOON + n / 100, "web", sql.format(word(n)), **fields) for n in range(count)]


def said(alerts):
    return " ".join(text for it in warnings_in(alerts) for text in (it.title, *it.reasons))


@pytest.mark.parametrize("rows", [1, 50], ids=["left waiting", "all learned"])
def test_a_flood_of_users_is_capped_and_spares_established_accounts(rows):
    detector = learned()
    wipe = statement(NOON + 900, "web", "TRUNCATE carts")
    alerts = watch([*new_users(rows=rows), wipe], detector=detector)
    assert detector.progress().accounts <= 2_000
    assert "web dropped or emptied carts" in [alert.title for alert in alerts]
    assert len(alerts) < 10


def test_past_the_limit_only_an_account_that_does_more_than_a_little_is_learned():
    detector = learned()
    events = [
        *new_users(4_000),
        *(statement(LATE + n / 10, "steady", FIND_USER) for n in range(10)),
        statement(LATE + 2, "large", FIND_USER, rows=11),
        statement(LATE + 2, "slow", FIND_USER, duration_ms=1500.0),
        statement(LATE + 2, "refused", FIND_USER, error="permission"),
        statement(LATE + 2, "risky", "SELECT * FROM users"),
        statement(LATE + 2, "slight", FIND_USER),
        statement(NOON + 1200, "later", FIND_USER),
    ]
    detector.observe(events)
    names = ("steady", "large", "slow", "refused", "risky", "slight", "later", "u3999")
    assert [it for it in names if not detector.forget(it)] == ["slight", "u3999"]


@pytest.mark.parametrize("flood", [new_users, new_shapes])
@pytest.mark.parametrize(
    ("sql", "times", "expected"),
    [
        ("DROP TABLE orders", 1, "orders"),
        ("SELECT note FROM cards WHERE id = 1", 1, "cards"),
        ("SELECT note FROM orders WHERE id = 1", 3_000, "runs of one statement"),
    ],
)
def test_trouble_inside_a_flood_is_caught(flood, sql, times, expected):
    events = flood(4_000)
    events += [statement(LATE + n / 10, events[-1].user, sql) for n in range(times)]
    assert expected in said(watch(events, detector=learned(sensitive_tables=("cards",))))


def test_a_large_read_inside_a_flood_of_shapes_is_caught():
    theft = statement(LATE, "web", "SELECT note FROM orders WHERE total > 0", rows=2_000_000)
    assert "2,000,000 rows" in said(watch([*new_shapes(), theft]))


def test_a_flood_of_shapes_adds_no_warning_about_tables():
    scratch = ["CREATE TEMP TABLE scratch (a int)", "TRUNCATE scratch", "DROP TABLE scratch"]
    coupons = [f"SELECT y_{word(n)} FROM coupons WHERE id = 1" for n in range(2_000)]
    later = [statement(LATE + n / 100, "web", sql) for n, sql in enumerate(scratch + coupons)]
    text = said(watch([*new_shapes(2_000), *later]))
    assert "busier" in text
    assert "scratch" not in text
    assert "first uses" not in text


def test_shapes_that_wait_still_count_towards_their_accounts_totals():
    def at_noon(detector):
        return next(it.hours[12] for it in detector.summary().accounts if it.account == "web")

    detector = learned()
    detector.observe(new_shapes(5_000))
    assert at_noon(detector) == at_noon(learned()) + 5_000


def test_a_flood_of_shapes_adds_little_to_the_saved_model():
    sizes = []
    for count in (1_000, 9_000):
        detector = learned()
        detector.observe(new_shapes(count))
        sizes.append(len(detector.snapshot()))
    assert sizes[1] < 1.5 * sizes[0]


@pytest.mark.parametrize("flood", [new_users, new_shapes])
def test_a_restart_within_a_flood_changes_nothing(flood):
    events = flood(3_000)
    events += [statement(LATE + n / 10, events[-1].user, events[-1].shape) for n in range(12)]
    whole, first = learned(), learned()
    alerts = first.observe(events[:-6])
    second = Detector("db", DetectionSettings(), first.snapshot())
    assert alerts + second.observe(events[-6:]) == whole.observe(events)
    assert second.summary() == whole.summary()
