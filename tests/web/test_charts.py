from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.records.summary import Period
from monitor.web.timeline import Timeline
from tests.web.samples import incident, summary

quick = settings(max_examples=50, deadline=None, derandomize=True, database=None)
periods = st.builds(
    Period,
    start=st.floats(0, 2e9),
    seconds=st.floats(0, 1e6),
    events=st.integers(0, 10**9),
    top_score=st.floats(0, 100),
)


@quick
@given(st.lists(periods, min_size=1))
def test_the_timeline_keeps_every_event_and_the_top_score_in_a_bounded_picture(periods):
    timeline = Timeline(periods, [], columns=48)
    assert sum(it.events for it in timeline.columns) == sum(it.events for it in periods)
    assert timeline.top_score == max(it.top_score for it in periods)
    assert len(timeline.columns) <= 50
    assert len(timeline.ticks()) <= 11


def test_a_crowded_marker_shows_its_worst_incident():
    started = incident(0).started
    crowd = [incident(n, started=started, severity="info") for n in range(9)]
    crowd[4] = incident(4, started=started, severity="critical")
    (marker,) = Timeline(summary().timeline, crowd, columns=48).markers(8)
    assert (marker.alert, marker.count) == (crowd[4], 9)
    assert marker.since <= started.timestamp() < marker.until
