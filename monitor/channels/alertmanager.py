"""Alertmanager's API v2. An alert expires there unless it is sent again."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import force_setattr

from monitor.channels import text
from monitor.channels.backlog import is_summary
from monitor.channels.channel import DeliveryError
from monitor.channels.http import HttpChannel
from monitor.channels.settings import HttpSettings
from monitor.records.alert import Alert

EXPIRY = timedelta(minutes=10)  # outlasts a restart of txmon, and the default group_interval
LABEL = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
LONG_AGO = datetime.fromtimestamp(0, UTC)


class AlertmanagerSettings(HttpSettings, frozen=True, kw_only=True, tag="alertmanager"):
    url: tuple[str, ...]  # every member of the cluster
    labels: dict[str, str] = msgspec.field(default_factory=dict)
    min_firing_seconds: Annotated[float, Meta(ge=0)] = 360

    def __post_init__(self) -> None:
        super().__post_init__()
        bases = (url.rstrip("/").removesuffix("/api/v2/alerts") for url in self.url)
        force_setattr(self, "url", tuple(bases))
        if not all(map(LABEL.fullmatch, self.labels)):
            raise ValueError("the names of labels may hold only letters, digits and '_'")

    def open(self) -> "Alertmanager":
        return Alertmanager(self)


class Alertmanager(HttpChannel):
    needs_reminders = True

    def __init__(self, settings: AlertmanagerSettings) -> None:
        super().__init__(settings)
        self._settings = settings
        self._posted: dict[str, tuple[Alert, datetime]] = {}  # each open incident, and since when

    def send(self, alert: Alert) -> None:
        now = datetime.now(UTC)
        entries = [] if alert.status == "resolved" else [self._entry(alert, now, now + EXPIRY)]
        previous, since = self._posted.get(alert.id, (alert, LONG_AGO))
        # The labels are an alert's identity, so an escalation ends one alert and begins another.
        if not entries or self._labels(previous) != self._labels(alert):
            # Alertmanager never notifies of an alert that ends while its group is waiting. After an
            # outage the resolution comes at once, so the alert is left to expire instead.
            notified = now - since >= timedelta(seconds=self._settings.min_firing_seconds)
            if notified or (entries and previous.severity != alert.severity):
                entries.append(self._entry(previous, now, now))
        self._post_everywhere(entries)
        if alert.status == "resolved":
            self._posted.pop(alert.id, None)
        else:
            self._posted[alert.id] = alert, now

    def remind(self, firing: Sequence[Alert]) -> None:
        now = datetime.now(UTC)
        self._posted = {alert.id: self._posted.get(alert.id, (alert, LONG_AGO)) for alert in firing}
        self._post_everywhere([self._entry(alert, now, now + EXPIRY) for alert in firing])

    def _post_everywhere(self, entries: list[object]) -> None:
        """One member of a cluster is enough: the next reminder reaches the others."""
        failures = []
        for url in self._settings.url if entries else ():
            try:
                self.post(f"{url}/api/v2/alerts", msgspec.json.encode(entries))
            except DeliveryError as failure:
                failures.append(failure)
        if len(failures) == len(self._settings.url):
            raise min(failures, key=lambda failure: failure.refused)

    def _entry(self, alert: Alert, now: datetime, ends: datetime) -> object:
        annotations = {name.lower(): value for name, value in text.facts(alert).items()} | {
            "summary": text.title(alert),
            "description": "\n".join([*text.reasons(alert), text.footer(alert)]),
        }
        return {
            "labels": self._labels(alert),
            "annotations": {name: text.defuse_markup(value) for name, value in annotations.items()},
            "startsAt": min(alert.started, now),  # the database's clock may be ahead
            "endsAt": ends,
        } | ({"generatorURL": alert.url} if alert.url else {})

    def _labels(self, alert: Alert) -> dict[str, str]:
        labels = {
            "alertname": "TxmonBacklog" if is_summary(alert) else "TxmonIncident",
            "incident": alert.id,
            "severity": alert.severity,
            "server": alert.server,
            "database": alert.database,
            "user": alert.user,
            "policy": alert.policy,
            "step": str(alert.step or ""),
        }
        own = {name: text.defuse_markup(text.clip(v, 200)) for name, v in labels.items() if v}
        return self._settings.labels | own
