"""A log that is out of order is reported once, and never as a rate, an hour or a silence."""

from itertools import chain, zip_longest

import pytest
from msgspec.structs import replace

from tests.detection.world import (
    DAY,
    HOUR,
    LEARNED,
    NOON,
    learned,
    ordinary,
    statement,
    warnings_in,
)


def shifted(events, seconds):
    return [replace(event, time=event.time + seconds) for event in events]


def alternating(size):
    days = [ordinary(LEARNED + day * DAY, 1) for day in range(2)]
    chunks = [[day[at : at + size] for at in range(0, len(day), size)] for day in days]
    turns = chain.from_iterable(zip_longest(*chunks, fillvalue=[]))
    return [*chain.from_iterable(turns), *ordinary(LEARNED + 2 * DAY, 3)]


def stepping(seconds):
    events = ordinary(LEARNED, 5)
    before = [event for event in events if event.time < NOON]
    return before + shifted(events[len(before) :], seconds)


@pytest.mark.parametrize(
    "events",
    [
        pytest.param(lambda: alternating(1), id="two files, a line of each"),
        pytest.param(lambda: alternating(4), id="two files, four lines of each"),
        pytest.param(lambda: alternating(500), id="two files, in large chunks"),
        pytest.param(lambda: stepping(-5.5 * HOUR), id="clock stepped back"),
        pytest.param(lambda: stepping(5.5 * HOUR), id="clock stepped forward"),
        pytest.param(lambda: stepping(21 * DAY), id="three weeks missing"),
    ],
)
def test_disorder_is_one_warning_about_the_source(events):
    assert [alert.signals for alert in warnings_in(learned().observe(events()))] == [("source",)]


def test_a_late_statement_is_still_judged():
    events = alternating(4)
    events.insert(1000, statement(LEARNED + 6 * HOUR, "web", "TRUNCATE carts"))
    assert ("destruction",) in [alert.risks for alert in learned().observe(events)]


@pytest.mark.parametrize("seconds", [-DAY, 21 * DAY])
def test_a_jump_does_not_resolve_an_open_incident(seconds):
    detector = learned()
    [opened] = detector.observe([statement(LEARNED + 1, "web", "TRUNCATE carts")]) + detector.tick(
        LEARNED + 2
    )
    after = [event for event in ordinary(LEARNED, 1) if event.time < LEARNED + 600]
    assert opened.id not in [alert.id for alert in detector.observe(shifted(after, seconds))]


def test_a_backlog_after_an_outage_of_the_shipper_resolves_the_silence():
    detector = learned()
    [silent] = warnings_in(detector.tick(LEARNED + 8 * HOUR))
    alerts = detector.observe(ordinary(LEARNED, 2))
    assert [(alert.id, alert.status) for alert in alerts] == [(silent.id, "resolved")]


def test_a_long_outage_does_not_wear_the_model_away():
    detector = learned()
    for day in range(1, 120):
        detector.tick(LEARNED + day * DAY)
    alerts = warnings_in(detector.observe(ordinary(LEARNED + 119 * DAY, 2)))
    assert [alert.signals for alert in alerts] == [("source",)]


def test_a_quiet_log_is_followed_past_a_gap_one_event_at_a_time():
    detector = learned()
    for event in ordinary(LEARNED + 3 * DAY, 1)[:5]:
        detector.observe([event])
        detector.tick(detector.last_time + 1)
    assert detector.last_time == event.time
