"""The same events give the same alerts, whatever happens between them."""

from random import Random

import msgspec
import pytest
from msgspec.structs import replace

from benchmarks.saas.site import Site
from monitor.detector import Detector
from monitor.policies.settings import DetectionSettings
from monitor.records.alert import Evidence
from monitor.records.errors import TxmonError
from monitor.records.event import Event
from tests.detection.world import (
    DAY,
    LEARNED,
    NOON,
    learned,
    ordinary,
    statement,
    warnings_in,
)

SETTINGS = DetectionSettings()


@pytest.fixture(scope="module")
def eventful():
    events = [event for batch in Site(seed=5, rate=0.05).batches() for event in batch]
    detector = Detector("db", SETTINGS)
    alerts = detector.observe(events) + detector.finish()
    assert len(warnings_in(alerts)) > 20
    return events, alerts


def test_batches_ticks_and_restarts_change_nothing(eventful):
    events, expected = eventful
    random, detector, alerts, start = Random(1), Detector("db", SETTINGS), [], 0
    while start < len(events):
        end = start + random.choice([1, 2, 5, 30, 900])
        alerts += detector.observe(events[start:end])
        if end < len(events) and random.random() < 0.5:
            alerts += detector.tick(events[end].time - 0.001)
        if random.random() < 0.05:
            detector = Detector("db", SETTINGS, detector.snapshot())
        start = end
    assert alerts + detector.finish() == expected


def test_a_log_cut_just_after_an_alert_still_raises_it(eventful):
    events, expected = eventful
    detector, start = Detector("db", SETTINGS), 0
    for alert in warnings_in(expected):
        end = start
        while end < len(events) and events[end].time <= alert.time.timestamp():
            end += 1
        said = detector.observe(events[start:end])
        start = end
        said += Detector("db", SETTINGS, detector.snapshot()).finish()
        if alert.signals[0] != "activity":
            assert alert.notification_id in [it.notification_id for it in said]


@pytest.mark.parametrize("years", [-20, 20])
@pytest.mark.parametrize("how_many", [1, 5])
def test_wrong_timestamps_leave_detection_working(years, how_many):
    events = ordinary(LEARNED, 2)
    events[500:500] = [replace(events[500], time=NOON + years * 365 * DAY)] * how_many
    events.insert(-100, statement(events[-100].time, "web", "TRUNCATE carts"))
    detector = learned()
    alerts = warnings_in(detector.observe(events))
    assert [it.title for it in alerts if it.signals != ("source",)] == [
        "web dropped or emptied carts"
    ]
    assert len(alerts) <= 2
    assert detector.progress().wrong_times


def test_odd_events_never_crash_the_detector():
    random, detector = Random(4), learned()
    texts = [None, "", "a", "1", "::1", "[local]", "%{x}", "é" * 300, "fe80::1%eth0", "a.b.c", "\0"]
    shapes = [*texts, "SELECT * FROM t", "COPY", "DROP TABLE {t}", "UPDATE t SET a = ?", ";"]
    numbers = [None, 0, 1, 10**15]
    for step in range(4_000):
        event = Event(
            LEARNED + step * 20 + random.choice([0, 0, 0, -5, 9_000, -1e9, 1e11]),
            random.choice(["statement", "login", "change"]),
            "db",
            *random.choices(texts, k=6),
            operation=random.choice([None, "SELECT", "UPDATE", "TRUNCATE", "COPY"]),
            tables=tuple(filter(None, random.sample(texts, random.randrange(3)))),
            shape=random.choice(shapes),
            duration_ms=random.choice([*numbers, -1]),
            rows=random.choice([*numbers, -1]),
            error=random.choice([None, None, None, "permission", "authentication", "resources"]),
            numbers=random.choice([None, {"n": random.choice([0.0, -1e300, float("nan")])}]),
        )
        msgspec.json.encode(detector.observe([event]))
    restored = Detector("db", SETTINGS, detector.snapshot())
    assert restored.summary().progress.events == detector.progress().events


def test_damaged_and_newer_state_are_refused_by_name():
    with pytest.raises(TxmonError, match="model of db is damaged"):
        Detector("db", SETTINGS, learned().snapshot()[:-50])
    with pytest.raises(TxmonError, match="newer txmon"):
        Detector("db", SETTINGS, msgspec.msgpack.encode({"version": 99}))


def test_an_alert_is_spelled_the_same_after_it_has_been_saved():
    evidence = Evidence("rows", 954, 2, "rows")
    restored = msgspec.msgpack.decode(msgspec.msgpack.encode(evidence), type=Evidence)
    assert msgspec.json.encode(restored) == msgspec.json.encode(evidence)
