"""One detector over one stream."""

from collections.abc import Iterable

from monitor.detector import Detector
from monitor.policies.settings import DetectionSettings
from monitor.records.alert import Alert
from monitor.records.event import Event

# A peer's noise must not crowd its own catches out of the day's budget.
NO_BUDGET = DetectionSettings(daily_budget=10**6)


def replay(detector: Detector, batches: Iterable[list[Event]]) -> list[Alert]:
    alerts = [alert for events in batches for alert in detector.observe(events)]
    return alerts + detector.finish()
