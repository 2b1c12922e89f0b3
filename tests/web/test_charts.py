import math
from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from monitor.records.summary import Period, TopAnomaly
from monitor.web.cellmap import RADIUS, CellMap
from monitor.web.timeline import Timeline
from tests.web.samples import DIMENSIONS, START, incident, portrait

quick = settings(max_examples=50, deadline=None, derandomize=True, database=None)
periods = st.builds(
    Period,
    start=st.floats(0, 2e9),
    seconds=st.floats(0, 1e6),
    events=st.integers(0, 10**9),
    top_score=st.floats(0, 100),
)


def map_of(*points):
    oddities = tuple(TopAnomaly(START, "ann", 9.0, "odd", point) for point in points)
    return CellMap(replace(portrait(cells=0), oddities=oddities), dots=10, pins=10)


@quick
@given(st.lists(periods, min_size=1))
def test_the_timeline_keeps_every_event_and_the_top_score_in_a_bounded_picture(periods):
    timeline = Timeline(periods, [], columns=48)
    assert sum(it.events for it in timeline.columns) == sum(it.events for it in periods)
    assert timeline.top_score == max(it.top_score for it in periods)
    assert len(timeline.columns) <= 50
    assert len(timeline.ticks()) <= 11


def test_a_crowded_marker_shows_its_gravest_incident():
    started = incident(0).started
    crowd = [incident(n, started=started, severity="info") for n in range(9)]
    crowd[4] = incident(4, started=started, severity="critical")
    (marker,) = Timeline(portrait().timeline, crowd, columns=48).markers
    assert (marker.alert, marker.others) == (crowd[4], 8)


@quick
@given(st.tuples(*[st.floats(-50, 50)] * len(DIMENSIONS)).filter(lambda p: max(map(abs, p)) > 1))
def test_an_event_lies_on_the_disc_in_the_sector_of_its_largest_surprise(point):
    cell_map = map_of(point)
    (pin,) = cell_map.pins
    *_, nearest = min(cell_map.labels(), key=lambda label: math.dist(label[:2], (pin.x, pin.y)))
    assert abs(point[DIMENSIONS.index(nearest)]) == max(map(abs, point))
    assert RADIUS / 4 < math.hypot(pin.x, pin.y) <= RADIUS


def test_like_events_do_not_hide_each_other():
    pins = map_of(*[(5.0,) + (0.0,) * 7] * 4).pins
    assert all(math.hypot(a.x - b.x, a.y - b.y) > 10 for a, b in combinations(pins, 2))
