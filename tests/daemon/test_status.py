"""The problems that the status page shows, each with its cause and its remedy."""

import pytest

from monitor.daemon.status import StatusReporter
from monitor.pipeline import MAX_SERVERS, Pipeline
from monitor.policies.settings import DetectionSettings
from monitor.records.status import ChannelStatus, DaemonStatus
from monitor.sources.source import Gap


@pytest.fixture
def pipeline():
    return Pipeline(DetectionSettings(), {})


def status(**fields):
    return DaemonStatus(started_at=0, cycled_at=0, **fields)


def test_a_failing_channel_is_named_with_its_answer(pipeline):
    channels = ChannelStatus(name="chat"), ChannelStatus(name="pager", last_error="answered 400")
    (problem,) = StatusReporter().problems(pipeline, status(channels=channels))
    assert (problem.kind, problem.subject) == ("channel", "pager")
    assert "answered 400" in problem.message


def test_lag_is_a_problem_only_once_it_lasts(pipeline, monkeypatch):
    assert StatusReporter().problems(pipeline, status(lag_seconds=900)) == []
    monkeypatch.setattr("monitor.daemon.status.LAG_GRACE_SECONDS", -1)
    (problem,) = StatusReporter().problems(pipeline, status(lag_seconds=900))
    assert problem.kind == "lag" and "15 min behind" in problem.message


def test_a_gap_is_shown_for_a_while(pipeline, monkeypatch):
    reporter, gap = StatusReporter(), Gap("kafka/db/log/0", "600", "Offsets expired.")
    reporter.note_gap(gap)
    assert [it.message for it in reporter.problems(pipeline, status())] == [gap.message]
    monkeypatch.setattr("monitor.daemon.status.GAP_SECONDS", 0)
    reporter.note_gap(gap)
    assert reporter.problems(pipeline, status()) == []


def test_servers_that_are_evicted_all_the_time_are_a_problem(pipeline):
    reporter = StatusReporter()
    assert reporter.problems(pipeline, status()) == []
    for number in range(2 * MAX_SERVERS + 1):
        pipeline.servers.watch(f"pod-{number}")
    pipeline.advance()
    assert len(pipeline.servers) <= MAX_SERVERS
    assert [it.kind for it in reporter.problems(pipeline, status())] == ["servers"]
