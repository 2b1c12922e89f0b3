"""What the views say, where no browser is needed to see it."""

import re

import pytest
from msgspec.structs import replace

from monitor.records.status import Problem
from monitor.records.summary import Aspect
from tests.web.samples import incident, summary

CHANNEL = Problem("channel", "Channel on-call fails. Check its URL.", "on-call")


def headlines(html):
    return re.findall(r'<h[12] class="\w+">(.*?)<', html)


def listed(html):
    return re.findall(r'class="line" id="incident-(\w+)"', html)


@pytest.mark.parametrize(
    ("incidents", "status", "expected"),
    [
        ([], {}, ["All quiet", "txmon is healthy"]),
        ([incident(2)], {}, ["All quiet", "txmon is healthy"]),
        ([incident(1, suppressed="budget")], {}, ["1 open incident", "txmon is healthy"]),
        ([], {"problems": (CHANNEL,)}, ["No open incidents so far", "txmon needs attention"]),
        ([incident(0)], {"problems": (CHANNEL,)}, ["1 open incident", "txmon needs attention"]),
        ([], {"lag_seconds": 45 * 3600}, ["No open incidents so far", "txmon is catching up"]),
        ([], {"ready": False}, ["No open incidents so far", "txmon is starting"]),
        ([], {"cycled_at": 0}, ["No open incidents so far", "txmon has stalled"]),
    ],
)
def test_health_is_stated_apart_from_the_incidents(serve, incidents, status, expected):
    assert headlines(serve([summary()], incidents, **status).call("GET", "").text) == expected


def test_it_is_not_all_quiet_before_anything_can_be_judged(serve):
    progress = replace(summary().progress, aspects=(Aspect("shape", 0.5, "more events"),))
    assert headlines(serve(servers=(progress,)).call("GET", "").text)[0] == "Too early to judge"


def test_every_view_names_a_problem(serve):
    daemon = serve([summary()], [incident(0)], problems=(CHANNEL,))
    for path in ("", "incidents", "incident?id=000000", "search", "accounts", "rules"):
        assert CHANNEL.message in daemon.call("GET", path).text


@pytest.mark.parametrize("status", ["open", "resolved"])
def test_the_overview_lists_the_worst_first(serve, status):
    warnings = [incident(n, severity="warning", status=status) for n in range(20)]
    criticals = [incident(n, severity="critical", status=status) for n in (20, 21)]
    html = serve([summary()], warnings + criticals).call("GET", "").text
    assert listed(html)[:3] == [it.id for it in (*criticals, warnings[0])]


def test_the_list_is_sorted_by_the_time_that_it_shows(serve):
    long_running = incident(9, time=incident(0).time)
    html = serve([], [long_running, incident(5)]).call("GET", "incidents").text
    assert listed(html) == [incident(5).id, long_running.id]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("incident?id=000001", 200),
        ("incident?id=000001BEEF", 200),
        ("incidents/", 200),
        ("incident?id=audit-0a1b2c", 200),
        ("incidents/000001", 200),
        ("incident?id=f", 404),
        ("incident", 404),
        ("no/such/page", 404),
        ("incidents?severity=&since=&utm_source=chat", 200),
        ("incidents?since=soon", 422),
        ("incidents?offset=-1", 400),
        ("search?client=10.0.0.0/99", 422),
        ("search?show=colour", 422),
        ("accounts?server=gone", 200),
    ],
)
def test_addresses_as_people_type_them(serve, path, status):
    daemon = serve([summary()], [incident(0), incident(1)])
    assert daemon.call("GET", path, follow_redirects=True).status_code == status
