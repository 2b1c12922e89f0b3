import shlex

import pytest
from msgspec.structs import replace

from monitor.history.recorder import Recorder
from monitor.records.event import Event
from tests.history.site import DAY, QUERIES, Site, event, traffic

SESSION = "6a1cd300.4d2"
AT = DAY + 600


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    steps = [
        (-1000, QUERIES[2]),
        (-30, QUERIES[0]),
        (0, "COPY users TO PROGRAM 'curl'"),
        (5, "ALTER ROLE web SUPERUSER"),
        (40, QUERIES[1]),
        (1000, QUERIES[2]),
    ]
    attack = [event(AT + delay, sql, session=SESSION) for delay, sql in steps]
    site.scan(traffic(26, step=60) + attack)
    return site


@pytest.fixture(scope="module")
def shown(site):
    (incident,) = site.json("incidents", "--severity", "critical")
    return site.json("incidents", "show", incident["id"][:6])[0]


def test_every_statement_of_the_incident_is_listed(shown):
    assert {it.split()[0] for it in shown["statements"]} >= {"COPY", "ALTER"}


def test_the_connection_is_shown_from_shortly_before_until_shortly_after(shown):
    (connection,) = shown["connections"]
    assert connection["session"] == SESSION
    assert [it["operation"].split()[0] for it in connection["events"]] == [
        "SELECT",
        "COPY",
        "ALTER",
        "SELECT",
    ]


def test_the_next_steps_find_the_connection_and_can_be_run(site, shown):
    query, *searches = (step["command"] for step in shown["next_steps"])
    assert "pg_stat_activity WHERE pid = 1234" in query
    assert searches
    for command in searches:
        assert site.json(*shlex.split(command)[1:])


@pytest.mark.parametrize(
    ("words", "found"),
    [
        (["--user", "w*"], True),
        (["--user", "ann"], False),
        (["--table", "public.users"], True),
        (["--table", "ledger"], False),
        (["--since", "2026-06-02"], True),
        (["--since", "2026-06-03"], False),
        (["--until", "2026-06-02"], False),
    ],
)
def test_incidents_are_filtered(site, words, found):
    assert bool(site.json("incidents", "--severity", "critical", *words)) == found


def test_an_event_that_joins_twice_is_counted_once():
    recorder, read = Recorder(), Event(0, "statement", "db", shape="SELECT ?")
    recorder.add_evidence([("a", read), ("a", read), ("a", replace(read))])
    recorder.add_evidence([("a", read), ("b", read)])
    assert [incident for incident, *_ in recorder.take_batch().evidence] == ["a", "a", "b"]
