"""One detector over one stream."""

from collections.abc import Iterable

from monitor.detector import Detector
from monitor.records.alert import Alert
from monitor.records.event import Event


def replay(detector: Detector, batches: Iterable[list[Event]]) -> list[Alert]:
    alerts = [alert for events in batches for alert in detector.observe(events)]
    return alerts + detector.finish()
