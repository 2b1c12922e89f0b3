"""Timestamps and zones."""

import random
import time
from datetime import UTC, datetime

import pytest

from monitor.formats.timestamps import TimestampParser
from tests.formats.reading import read, read_with_restarts


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.fixture
def machine_zone(monkeypatch):
    def move_to(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    move_to("UTC")
    yield move_to
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("stamp", "zone", "expected"),
    [
        ("2024-07-01 12:00:00.5 CEST", None, "2024-07-01 10:00:00.5"),
        ("2024-07-01 12:00:00 -03", None, "2024-07-01 15:00"),
        ("2024-07-01 12:00:00 +0545", None, "2024-07-01 06:15"),
        ("2024-07-01T12:00:00.25Z", "Asia/Tokyo", "2024-07-01 12:00:00.25"),
        ("2024-07-01 12:00:00", "Asia/Tokyo", "2024-07-01 03:00"),
        ("2024-07-01 12:00:00", None, "2024-07-01 12:00"),
        ("2024-07-01 12:00:00 IST", "Europe/Dublin", "2024-07-01 11:00"),
        ("2024-07-01 12:00:00 IST", "+05:30", "2024-07-01 06:30"),
        ("2024-11-03 01:30:00 CDT", "America/Chicago", "2024-11-03 06:30"),
        ("2024-11-03 01:30:00 CST", "America/Chicago", "2024-11-03 07:30"),
        ("1719835200.000", None, "2024-07-01 12:00"),
    ],
)
def test_zones(stamp, zone, expected):
    assert TimestampParser(zone).seconds(stamp) == utc(expected)


def test_an_ambiguous_zone_is_the_machines_or_is_asked_for(machine_zone):
    log = "2024-01-01 12:00:00 CST [1] LOG:  statement: SELECT 1"
    assert "--timezone" in read(log).diagnosis
    machine_zone("CST-8")
    assert read(log).events[0].time == utc("2024-01-01 04:00")


def test_summer_time_settles_what_winter_time_means(machine_zone):
    events, _ = read_with_restarts("""
2024-11-03 01:59:59 CDT [1] LOG:  statement: SELECT 1
2024-11-03 01:00:00 CST [1] LOG:  statement: SELECT 2
""")
    assert events[1].time - events[0].time == 1


def test_earlier_stamps_never_change_a_reading():
    chance, used = random.Random(4), TimestampParser()
    parts = [
        ["2024-01-01 12:00:", "2024-01-01 12:01:", "2024-01-01 13:01:"],
        ["00", "59"],
        ["", ".5"],
        ["", " CET"],
    ]
    for _ in range(2000):
        stamp = "".join(map(chance.choice, parts))
        assert used.seconds(stamp) == TimestampParser().seconds(stamp)
