"""What costs history is reported, and costs nothing else."""

import shutil
import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

from monitor.history import recorder
from monitor.store import Store, identifiers
from tests.history.site import DAY, HOUR, QUERIES, Site, event, traffic

WIPE = event(1.5 * HOUR, "COPY users TO PROGRAM 'curl'")


def flood(count, start=0):
    names = ("".join(chr(97 + int(digit)) for digit in str(start + n)) for n in range(count))
    return [
        event(start + n / 10, f"SELECT x_{it} FROM cards WHERE id = 1")
        for n, it in enumerate(names)
    ]


def test_a_flood_of_shapes_costs_only_their_text(site, monkeypatch):
    monkeypatch.setattr(identifiers, "MAX_NEW_SHAPES", 50)
    others = [event(100, QUERIES[0], "ann"), event(101, "DROP TABLE users")]
    assert "counts 250 events without" in site.scan(flood(300) + others).stderr
    assert site.count("user=web", "table=cards") == 300
    assert site.count("shape=DROP*") == site.count("shape=*FROM users*") == 1
    assert "250 events of db between" in site.run("search").stderr


def test_a_flood_of_origins_is_still_counted(site, monkeypatch):
    monkeypatch.setattr(identifiers, "MAX_NEW_ORIGINS", 50)
    site.scan([event(n, QUERIES[0], application=f"app {n}") for n in range(300)])
    assert (site.count("user=web"), len(site.json("search"))) == (300, 51)


def test_single_events_have_a_quota_and_counts_have_none(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_KEPT_AN_HOUR", 10)
    site = Site(tmp_path, "detection: {sensitive_tables: users}")
    site.scan([event(second, QUERIES[0]) for second in range(0, 2 * HOUR, 60)])
    assert (site.count(), site.count("--events")) == (120, 20)


def test_history_leaves_the_last_of_the_disk_to_the_models(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**10, free=10**6))
        assert "lacks 361 events" in site.scan([*traffic(2), WIPE]).stderr
    site.scan(traffic(1, start=2 * HOUR))
    assert site.count() == 180
    assert "the disk had no room" in site.run("search").stderr
    assert "no room" not in site.run("search", "--since", "2026-06-01T02:00").stderr
    assert site.json("incidents", "--table", "users")


def test_state_is_saved_when_history_cannot_be(site):
    site.scan(traffic(1))
    with closing(sqlite3.connect(site.state / "txmon.db")) as database:
        database.execute("DROP TABLE events")
    assert "history lacks" in site.scan([*traffic(1, start=HOUR), WIPE]).stderr
    assert site.count() == 180
    assert site.json("incidents", "--table", "users")


def test_the_oldest_hours_go_at_the_size_limit(tmp_path):
    site = Site(tmp_path, "history: {max_megabytes: 1}")
    hours = [it for hour in range(12) for it in flood(500, hour * HOUR)]
    assert "Raise history.max_megabytes" in site.scan(hours).stderr
    assert 1000 <= site.count() < 6000
    assert site.count("--since", "2026-06-01T11:00") == 500


def test_old_history_goes_but_an_incident_keeps_its_statements(site):
    site.scan([*traffic(2), WIPE])
    with Store(site.state, owner=True) as store:
        store.trim_history(time.time() - DAY, 10**9)
        assert site.count() == 361
        store.trim_history(time.time() + 2 * DAY, 10**9)
    assert site.count() == 0
    (incident,) = site.json("incidents", "--table", "users")
    (shown,) = site.json("incidents", "show", incident["id"])
    assert [it["operation"] for it in shown["activity"]] == ["COPY"]
