"""E-mail and a hundred other services, through Apprise."""

import logging
from pkgutil import resolve_name
from typing import Any, cast

from monitor.channels import text
from monitor.channels.channel import Channel, DeliveryError
from monitor.channels.dedup import dedup_key, keys_to_close
from monitor.channels.settings import Route
from monitor.records.alert import Alert
from monitor.records.errors import TxmonError
from monitor.text.terminal import label

TYPES = {"CRITICAL": "failure", "WARNING": "warning", "INFO": "info", "RESOLVED": "success"}
# The pagers among Apprise's plugins, and the attribute that holds each one's dedup key.
KEY_ATTRIBUTES = {"NotifyOpsgenie": "alias", "NotifyJira": "alias", "NotifySplunk": "entity_id"}
# Apprise closes these by ids that it forgets at a restart, so txmon closes them by alias.
ALERT_APIS = {
    "NotifyOpsgenie": "apprise.plugins.opsgenie:OPSGENIE_API_LOOKUP",
    "NotifyJira": "apprise.plugins.jira:JIRA_API_LOOKUP",
}

# These log URLs and tokens.
for library in ("apprise", "urllib3", "requests_oauthlib", "oauthlib"):
    logging.getLogger(library).setLevel(logging.CRITICAL + 1)


class AppriseSettings(Route, frozen=True, kw_only=True, tag="apprise"):
    url: str

    def open(self) -> "Apprise":
        return Apprise(self)


class Apprise(Channel):
    def __init__(self, settings: AppriseSettings) -> None:
        import apprise  # slow to import

        asset = apprise.AppriseAsset(app_id="txmon", app_desc="txmon", async_mode=False)
        self._settings = settings
        self._service = apprise.Apprise(asset=asset)
        if not self._service.add(settings.url) or len(self._service) != 1:
            raise TxmonError(
                f"Channel {settings.name}: url must be one Apprise URL, such as "
                "mailtos://USER:PASSWORD@example.com?to=ops@example.com. "
                "https://github.com/caronc/apprise lists them."
            )
        self._plugin = cast(Any, self._service[0])
        self._kind = type(self._plugin).__name__
        self.closes_alerts = self._kind in KEY_ATTRIBUTES
        if self._plugin.overflow_mode == apprise.OverflowMode.UPSTREAM:  # leaves it to the service
            self._plugin.overflow_mode = apprise.OverflowMode.TRUNCATE
        if self._kind in ALERT_APIS:  # by default a note, on an alert that does not exist
            self._plugin.mapping[apprise.NotifyType.INFO] = "new"

    def send(self, alert: Alert) -> None:
        if not self.closes_alerts:
            return self._notify(alert)
        resolves, route = alert.status == "resolved", self._settings
        for key in keys_to_close(alert, route) if resolves else [dedup_key(alert, route)]:
            setattr(self._plugin, KEY_ATTRIBUTES[self._kind], key)
            if resolves and self._kind in ALERT_APIS:
                self._close_alert(key)
            else:
                self._notify(alert)
        return None

    def _notify(self, alert: Alert) -> None:
        from apprise import NotifyFormat, NotifyType

        title = text.defuse_markup(text.headline(alert))
        if not self._service.notify(
            title=title,
            body=_body(alert, self._plugin.body_maxlen - len(title) - 4),
            notify_type=NotifyType(TYPES[label(alert)]),
            body_format=NotifyFormat.TEXT,  # without this, Apprise escapes nothing
        ):
            # Apprise does not say whether the service is down or has refused this one message.
            reason = "Apprise could not send: 'apprise -vv -b test URL' shows why"
            raise DeliveryError(reason, refused=True)

    def _close_alert(self, alias: str) -> None:
        import requests

        plugin = self._plugin
        try:
            response = requests.post(
                f"{resolve_name(ALERT_APIS[self._kind])[plugin.region_name]}/{alias}/close",
                params={"identifierType": "alias"},
                json={"source": "txmon"},
                headers={"Authorization": f"GenieKey {plugin.apikey}"},
                verify=plugin.verify_certificate,
                timeout=plugin.request_timeout,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            raise DeliveryError(f"the request failed: {type(error).__name__}") from None
        if response.status_code not in (200, 202, 404):
            raise DeliveryError(f"answered {response.status_code} to a close", refused=True)


def _body(alert: Alert, limit: int) -> str:
    """Within the service's limit, at the cost of the last reasons and then of the facts."""
    reasons = text.reasons(alert)
    facts = [f"{name}: {value}" for name, value in text.facts(alert).items()]
    while True:
        paragraphs = [reasons, facts, [text.footer(alert)]]
        body = text.defuse_markup("\n\n".join("\n".join(lines) for lines in paragraphs if lines))
        body = f"{body}\n{alert.url}" if alert.url else body
        if len(body) <= limit or not (reasons or facts):
            return body
        (reasons if len(reasons) > 1 or not facts else facts).pop()
