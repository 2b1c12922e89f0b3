"""E-mail and a hundred other services, through Apprise."""

import logging

import apprise

from monitor.channels import text
from monitor.channels.channel import Channel, DeliveryError
from monitor.channels.settings import AppriseSettings
from monitor.records.alert import Alert
from monitor.records.errors import TxmonError
from monitor.text.terminal import label

TYPES = {
    "CRITICAL": apprise.NotifyType.FAILURE,
    "WARNING": apprise.NotifyType.WARNING,
    "INFO": apprise.NotifyType.INFO,
    "RESOLVED": apprise.NotifyType.SUCCESS,
}

# These log URLs and tokens.
for library in ("apprise", "urllib3", "requests_oauthlib", "oauthlib"):
    logging.getLogger(library).setLevel(logging.CRITICAL + 1)


class Apprise(Channel):
    def __init__(self, settings: AppriseSettings) -> None:
        asset = apprise.AppriseAsset(app_id="txmon", app_desc="txmon", async_mode=False)
        self._service = apprise.Apprise(asset=asset)
        if not self._service.add(settings.url) or len(self._service) != 1:
            raise TxmonError(
                f"Channel {settings.name}: url must be one Apprise URL, such as "
                "mailtos://USER:PASSWORD@example.com?to=ops@example.com. "
                "https://github.com/caronc/apprise lists them."
            )

    def send(self, alert: Alert) -> None:
        facts = [f"{name}: {value}" for name, value in text.facts(alert).items()]
        paragraphs = [text.reasons(alert), facts, [text.footer(alert)]]
        body = text.inert("\n\n".join("\n".join(lines) for lines in paragraphs if lines))
        if not self._service.notify(
            title=text.inert(text.headline(alert)),
            body=f"{body}\n{alert.url}" if alert.url else body,
            notify_type=TYPES[label(alert)],
            body_format=apprise.NotifyFormat.TEXT,  # without this, Apprise escapes nothing
        ):
            raise DeliveryError("Apprise could not send: 'apprise -vv -b test URL' shows why")
