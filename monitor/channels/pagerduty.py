"""PagerDuty's Events API v2: an alert for each step of an incident, all resolved with it."""

import msgspec
from msgspec.structs import force_setattr

from monitor.channels import text
from monitor.channels.backlog import is_summary
from monitor.channels.dedup import dedup_key, keys_to_close
from monitor.channels.http import HttpChannel
from monitor.channels.settings import HttpSettings
from monitor.records.alert import Alert, Severity


class PagerDutySettings(HttpSettings, frozen=True, kw_only=True, tag="pagerduty"):
    routing_key: str
    url: str = "https://events.pagerduty.com/v2"
    min_severity: Severity = "critical"

    def __post_init__(self) -> None:
        super().__post_init__()
        force_setattr(self, "url", self.url.rstrip("/").removesuffix("/enqueue"))
        if len(self.routing_key) != 32:
            raise ValueError("routing_key must be an Events API v2 key, which has 32 characters")

    def open(self) -> "PagerDuty":
        return PagerDuty(self)


class PagerDuty(HttpChannel):
    closes_alerts = True

    def __init__(self, settings: PagerDutySettings) -> None:
        super().__init__(settings)
        self._settings = settings

    def send(self, alert: Alert) -> None:
        if alert.status == "resolved":
            for key in keys_to_close(alert, self._settings):
                self._enqueue("enqueue", event_action="resolve", dedup_key=key)
        elif is_summary(alert) and alert.severity == "info":
            # Even an "info" trigger pages, unless the service is set up otherwise.
            self._enqueue("change/enqueue", payload=_payload(alert))
        else:
            self._enqueue(
                "enqueue",
                event_action="trigger",
                dedup_key=dedup_key(alert, self._settings),
                client="txmon",
                payload=_payload(alert) | _classification(alert),
                links=[{"href": alert.url, "text": "Open in txmon"}] if alert.url else [],
            )

    def _enqueue(self, path: str, **event: object) -> None:
        body = msgspec.json.encode({"routing_key": self._settings.routing_key} | event)
        self.post(f"{self._settings.url}/{path}", body)


def _payload(alert: Alert) -> dict[str, object]:
    details = {"Why": text.reasons(alert), "Incident": text.footer(alert)}
    return {
        "summary": text.title(alert),
        "source": text.clip(alert.server, 255),
        "timestamp": alert.time,
        "custom_details": {**details, **text.facts(alert)},
    }


def _classification(alert: Alert) -> dict[str, object]:
    fields = {
        "severity": alert.severity,
        "component": alert.database,
        "group": alert.user,
        "class": alert.evidence[0].aspect if alert.evidence else None,
    }
    return {name: text.clip(value, 255) for name, value in fields.items() if value}
