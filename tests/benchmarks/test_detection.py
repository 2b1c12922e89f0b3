from itertools import islice

import numpy as np

from benchmarks.detection import coded, parts
from benchmarks.detection.sites import simulated
from benchmarks.detection.trial import replay
from benchmarks.saas.site import Site
from benchmarks.scoring import score
from benchmarks.speed.workloads import repetitive
from monitor.detector import Detector
from monitor.policies.settings import DetectionSettings


def test_flagged_events_become_one_alert_for_each_account():
    events = list(islice(repetitive(), 500))
    opened = [alert.user for alert in coded.grouped(events) if alert.status == "open"]
    assert sorted(opened) == sorted({event.user for event in events})


def test_a_first_seen_rule_flags_only_first_sights():
    events = list(islice(repetitive(), 2000))
    flagged = coded.first_seen(events, lambda event: [event.shape])
    assert len(flagged) == len({event.shape for event in events})


def test_a_new_value_is_coded_as_the_rarest():
    events = list(islice(repetitive(), 500))
    events[-1].user = "stranger"
    assert np.argmax(coded.encode(events)[:, 0]) == len(events) - 1


def test_each_part_can_be_switched_off(capsys):
    parts.compare([simulated(Site(rate=0.1, days=2, slow_ms=250))])
    table = capsys.readouterr().out
    assert all(f"| {variant} |" in table for variant in ("no activity model", "no HOD", "no PLOF"))


def test_recall_and_noise_keep_their_floor():
    site = simulated(Site(seed=3, rate=0.2))
    result = score(replay(Detector("saas", DetectionSettings()), site.batches()), site.labels)
    assert len(result.delays) >= 30, [label.kind for label in result.missed]
    assert result.noise_a_day <= 0.6, [alert.title for alert in result.noise]
