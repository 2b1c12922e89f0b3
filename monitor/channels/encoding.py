"""The formats in which an alert goes to another program."""

import msgspec

from monitor.channels.ocsf import detection_finding
from monitor.channels.settings import AlertFormat
from monitor.records.alert import Alert


def encode_alert(alert: Alert, format: AlertFormat) -> bytes:
    return msgspec.json.encode(detection_finding(alert) if format == "ocsf" else alert)
