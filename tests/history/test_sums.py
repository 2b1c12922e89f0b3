"""Totals come partly from sums of past days, and always equal those of the hourly counts."""

import time
from collections import defaultdict

import pytest

from monitor.store import Store
from tests.history.site import DAY, HOUR, QUERIES, Site, event, traffic

SEARCHES = [
    (),
    ("table=cards",),
    ("client=10.1.2.5",),
    ("--since", "2026-06-02"),
    ("--since", "2026-06-01T22:00", "--until", "2026-06-03T05:00"),
    ("--until", "2026-06-02T23:00"),
]


def assert_totals_agree(site, field, *words):
    groups = defaultdict(list)
    for row in site.json("search", *words):
        for value in row["tables"] if field == "table" else [row[field]]:
            groups[value].append(row)
    expected = {
        value: (
            sum(it["count"] for it in rows),
            sum(it["rows"] for it in rows),
            min(it["time"] for it in rows),
            max(it["last_time"] for it in rows),
        )
        for value, rows in groups.items()
    }
    totals = site.json("search", *words, "--by", field)
    found = {it[field]: (it["count"], it["rows"], it["time"], it["last_time"]) for it in totals}
    assert found == expected != {}


@pytest.fixture(scope="module")
def four_days(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    site.scan(traffic(4 * 24, step=700))
    with Store(site.state) as store, store.reading() as database:
        assert database.execute("SELECT count(*) FROM days").fetchone() == (3,)
    return site


@pytest.mark.parametrize("words", SEARCHES, ids=" ".join)
@pytest.mark.parametrize("field", ["client", "table"])
def test_totals_over_whole_and_partial_days(four_days, field, words):
    assert_totals_agree(four_days, field, *words)


@pytest.mark.parametrize("summed_again", [False, True])
def test_late_events_count_in_a_day_that_was_summed(site, monkeypatch, summed_again):
    site.scan(traffic(3 * 24, step=700))
    if not summed_again:
        monkeypatch.setattr("monitor.history.upkeep.sum_past_days", lambda _: None)
    site.scan([event(DAY + HOUR + n, QUERIES[1], "ann", server="other") for n in range(5)])
    assert_totals_agree(site, "user")
    assert_totals_agree(site, "table")


def test_hours_that_were_deleted_leave_the_totals(site):
    site.scan(traffic(12, step=700))
    cut = time.time()
    site.scan(traffic(2 * 24, step=700, start=12 * HOUR))
    with Store(site.state, owner=True) as store:
        with store.transaction() as database:
            database.execute("UPDATE hours SET stored_at = 0 WHERE stored_at < ?", (cut,))
        store.trim_history(cut, 10**9)
    assert site.count("--until", "2026-06-01T11:00") == 0
    assert_totals_agree(site, "client")
    assert_totals_agree(site, "table")
