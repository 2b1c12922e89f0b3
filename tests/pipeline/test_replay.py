from benchmarks.drills.traffic import intrusion, routine
from monitor.pipeline import Pipeline
from monitor.policies.settings import DetectionSettings
from monitor.sources.settings import StdinSource
from tests.formats.reading import batch_of

NOW = 1.8e9


def alerts_after_a_restart(*, replayed):
    """The restart comes while the last event's alert is still waiting."""

    def started(saved):
        pipeline = Pipeline(DetectionSettings(), saved)
        pipeline.open("log", StdinSource()).queue.behind = False
        return pipeline

    first = started({})
    first.read("log", batch_of([*routine(NOW), intrusion(NOW)]), replayed=replayed)
    assert first.advance() == []
    second, alerts = started(first.snapshot(everything=True)), []
    for _ in range(20):
        second.pass_time({"log"}, 1.0, everywhere=True)
        alerts += second.advance()
    return alerts


def test_a_restart_just_after_a_replay_repeats_no_alert():
    assert len(alerts_after_a_restart(replayed=False)) == 1
    assert alerts_after_a_restart(replayed=True) == []
