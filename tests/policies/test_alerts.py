"""Policies, sensitivity and a silence's ceiling, from the config to the alerts of a scan."""

import json

import pytest

from tests.history.site import DAY, HOUR, QUERIES, Site, event, traffic

POLICY = """policies:
  - {name: cards, match: {table: cards}, exclude: {user: web}, severity: warning}
"""
READ = "SELECT number FROM cards WHERE id = 1"


def alerts(site, events):
    found = map(json.loads, site.scan(events, "--json").stdout.splitlines())
    return [it for it in found if it["status"] != "resolved"]


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path, POLICY)


def test_a_daily_breach_alerts_every_day_from_the_first_event(site):
    reads = [event(day * DAY - 1 + n / 10, READ, "report") for day in range(12) for n in range(3)]
    breaches = [it for it in alerts(site, traffic(12 * 24, 600) + reads) if it["policy"]]
    assert [(it["policy"], it["user"], it["severity"]) for it in breaches] == [
        ("cards", "report", "warning")
    ] * 12

    rows = [it for it in site.json("audit") if it["category"] == "breach"]
    assert [(it["action"], it["count"]) for it in rows] == [("cards", 3)] * 12
    assert "cannot be accepted" in site.run("accept", breaches[0]["id"], status=1).stderr


def test_a_policy_changes_no_other_alert(tmp_path):
    def others(name, config):
        site = Site(tmp_path / name, config)
        wipe = event(5 * HOUR, "TRUNCATE carts", client="203.0.113.9")
        site.scan([*traffic(6), wipe])
        return [it for it in site.json("incidents") if not it["policy"]]

    assert (
        others("with", "policies: [{name: p, match: {user: web}}]") == others("without", "") != []
    )


def test_no_budget_holds_a_breach_back(tmp_path):
    site = Site(tmp_path, POLICY + "detection: {daily_budget: 1, sensitivity: low}")
    users = ["ann", "bob", "cy", "di"]
    reads = [event(n * HOUR, READ, user) for n, user in enumerate(users)]
    assert [it["user"] for it in alerts(site, traffic(5) + reads) if it["policy"]] == users


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT 1; {READ}; SELECT 2",
        QUERIES[1],
        "UPDATE carts SET total = (SELECT max(id) FROM public.cards) WHERE id = 1",
        f"SELECT {', '.join(f'column_{n}' for n in range(500))} FROM cards",
        "COPY cards TO STDOUT",
    ],
    ids=["neighbours", "join", "subquery", "long", "copy"],
)
def test_nothing_around_an_access_hides_it(site, sql):
    assert "cards" in [it["policy"] for it in alerts(site, [*traffic(1), event(9, sql, "ann")])]


def test_a_silence_with_a_ceiling_lets_a_critical_through(site):
    site.scan(traffic(2))
    site.run(
        "silence", "server=db", "--from", "2026-06-01", "--for", "1d", "--max-severity", "warning"
    )
    trouble = [event(3 * HOUR, READ, "ann"), event(4 * HOUR, "COPY users TO PROGRAM 'curl'")]
    found = alerts(site, traffic(3, start=2 * HOUR) + trouble)
    assert [(it["user"], it["severity"]) for it in found] == [("web", "critical")]
    (breach,) = (it for it in site.json("audit") if it["category"] == "breach")
    assert breach["comment"].startswith("not sent")


@pytest.mark.parametrize(("user", "count"), [("root", 1), ("backup", 0)])
def test_a_failed_login_is_matched_by_a_name_that_never_logged_in(tmp_path, user, count):
    policy = "{name: p, match: {user: [root, 'b*']}, exclude: {user: backup}}"
    site = Site(tmp_path, f"policies: [{policy}]")
    failure = event(5, None, user, kind="login", error="authentication")
    assert len([it for it in alerts(site, [*traffic(1), failure]) if it["policy"]]) == count
