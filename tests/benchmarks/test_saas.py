from collections import Counter
from itertools import chain, islice

import pytest

from benchmarks.logs import postgres
from benchmarks.saas.site import Site
from monitor.formats.reader import Reader
from monitor.formats.settings import FormatSettings
from monitor.records.batch import Batch

SMALL = Site(rate=0.1, days=2)


def events_of(site, slices=None):
    return list(chain.from_iterable(islice(site.batches(), slices)))


@pytest.fixture(scope="module")
def events():
    return events_of(SMALL)


def test_the_seed_decides_everything(events):
    assert events_of(SMALL) == events
    assert Site(seed=2, rate=0.1, days=2).labels().incidents != SMALL.labels().incidents


def test_events_are_in_order(events):
    times = [event.time for event in events]
    assert times == sorted(times)


def test_scripted_incidents_are_where_their_labels_say(events):
    for incident in SMALL.labels().incidents:
        if incident.statements:
            start, end = (moment.timestamp() for moment in incident.windows[0])
            users = {event.user for event in events if start <= event.time <= end}
            assert users & set(incident.users), incident.kind


def test_a_slow_log_holds_only_slow_statements_and_failures():
    site = Site(rate=0.1, days=2, slow_ms=250)
    assert all(event.error or event.duration_ms > 250 for event in events_of(site))
    assert 10 < len(site.labels().incidents) < len(SMALL.labels().incidents)


@pytest.mark.parametrize("write", [postgres.jsonlog, postgres.csvlog, postgres.stderr])
def test_reading_the_written_log_gives_the_same_events(events, write):
    def gist(e):
        return e.time, e.kind, e.user, e.client, e.shape, e.tables, e.duration_ms, e.rows, e.error

    lines = write(events).splitlines()
    reader = Reader(FormatSettings(), "saas")
    read = reader.read(Batch("log", lines, range(len(lines)))) + reader.finish()
    found, written = Counter(map(gist, read)), Counter(map(gist, events))
    assert (found - written, written - found) == ({}, {})
