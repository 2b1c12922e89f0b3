from collections import Counter
from datetime import datetime
from itertools import pairwise
from random import Random

import pytest

from monitor.history import recorder
from tests.history.site import DAY, HOUR, QUERIES, Site, event, traffic


@pytest.mark.parametrize("seed", range(3))
def test_counts_are_exact_however_the_log_is_cut(site, monkeypatch, seed):
    monkeypatch.setattr(recorder, "BATCH_ROWS", 5)
    edges = [event(HOUR + shift, QUERIES[0]) for shift in (-0.001, -0.00001, 0, 0.001)]
    events = sorted(traffic(6) + edges, key=lambda it: it["time"])
    cuts = [0, *sorted(Random(seed).sample(range(1, len(events)), 3)), None]
    for start, stop in pairwise(cuts):
        site.scan(events[start:stop])

    expected, found = Counter(), Counter()
    for it in events:
        key = (it["time"] // HOUR, it["client"], it["shape"][:9])
        expected.update({(key, "count"): 1, (key, "rows"): it["rows"]})
    for it in site.json("search"):
        hour = datetime.fromisoformat(it["time"]).timestamp() // HOUR
        key = (hour, it["client"], it["shape"][:9])
        found.update({(key, "count"): it["count"], (key, "rows"): it["rows"]})
    assert found == expected
    assert site.count("--until", "2026-06-01T01:00") == 182
    assert site.count("--since", "2026-06-01T01:00", "--until", "2026-06-01 02:00:00 UTC") == 182


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"), "detection: {sensitive_tables: salaries}")
    site.scan(
        [
            event(0, QUERIES[0]),
            event(1, QUERIES[1], client="10.1.2.5"),
            event(2, "SELECT * FROM users WHERE id = 'hunter2'", "ann", client="[local]"),
            event(3, "SELECT 1; DELETE FROM hr.salaries WHERE id = 1", "ann", error="permission"),
            event(4, None, "ann", kind="login", rows=None),
            event(5, "SELECT pay FROM salaries WHERE id = 1", "payroll"),
            event(DAY, QUERIES[0], rows=5),
        ]
    )
    return site


@pytest.mark.parametrize(
    ("terms", "count"),
    [
        (["table=CARDS"], 1),
        (["table=salaries"], 2),
        (["table=salaries", "operation=delete"], 1),
        (["table=cards", "operation=write"], 0),
        (["user=a*"], 3),
        (["user=ann", "user=payroll"], 4),
        (["client=10.1.2.0/24"], 1),
        (["client=[local]"], 1),
        (["shape=*from users*"], 3),
        (["shape=SELECT * FROM users WHERE id = ?"], 1),
        (["shape=%"], 0),
        (["kind=login"], 1),
        (["error=*"], 1),
        (["session=payroll-1"], 1),
        (["user=' OR 1=1 --"], 0),
        (["--since", "2026-06-01T20:00", "--timezone", "America/New_York"], 1),
        (["--since", "36500d"], 7),
    ],
)
def test_each_field_selects(searched, terms, count):
    assert searched.count(*terms) == count


def test_totals_say_when_a_statement_first_appeared(searched):
    (total,) = searched.json("search", "shape=SELECT id FROM users*", "--by", "user,table")
    assert total == {
        "user": "web",
        "table": "users",
        "time": "2026-06-01T00:00:00Z",
        "last_time": "2026-06-02T00:00:00Z",
        "count": 2,
        "rows": 6,
    }


def test_a_limit_keeps_the_latest_and_says_so(searched):
    result = searched.run("search", "--limit", 1)
    assert "2026-06-02" in result.stdout and "2026-06-01" not in result.stdout
    assert "--limit" in result.stderr


def test_an_empty_answer_says_what_the_history_covers(searched):
    assert "runs from 2026-06-01" in searched.run("search", "--since", "2026-07-01").stderr


def test_no_value_is_stored(searched):
    assert b"hunter2" not in (searched.state / "txmon.db").read_bytes()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["cards"], "FIELD=PATTERN"),
        (["risk=theft"], "bulk_read"),
        (["error=oops"], "permission"),
        (["client=10/99"], "CIDR"),
        (["--since", "soon"], "yesterday or 7d"),
        (["--since", "1d", "--until", "2d"], "empty"),
        (["--by", "colour"], "Cannot total"),
    ],
)
def test_a_mistake_is_named(searched, words, message):
    assert message in searched.run("search", *words, status=1).stderr


def test_log_text_cannot_drive_the_terminal(site):
    site.scan([event(0, QUERIES[0], "\x1b[2Jann\nroot")])
    assert "\\x1b[2Jann\\nroot" in site.run("search").stdout


def test_history_can_be_turned_off_and_the_gap_is_reported(tmp_path):
    Site(tmp_path, "history: {enabled: false}").scan(traffic(1))
    site = Site(tmp_path)
    site.scan(traffic(1, start=HOUR))
    assert site.count() == 180
    assert "180 events of db before" in site.run("search").stderr
