"""The alert as JSON, signed as https://www.standardwebhooks.com describes."""

import base64
import hmac
import time
from typing import Annotated

from msgspec import Meta

from monitor.channels.encoding import encode_alert
from monitor.channels.http import HttpChannel
from monitor.channels.settings import AlertFormat, HttpSettings
from monitor.records.alert import Alert


class WebhookSettings(HttpSettings, frozen=True, kw_only=True, tag="webhook"):
    url: str
    secret: Annotated[str, Meta(min_length=1)] | None = None
    format: AlertFormat = "json"

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            _ = self.signing_key
        except ValueError:
            raise ValueError("a secret that starts with whsec_ must go on in base64") from None

    @property
    def signing_key(self) -> bytes | None:
        if self.secret and self.secret.startswith("whsec_"):
            return base64.b64decode(self.secret.removeprefix("whsec_"), validate=True)
        return self.secret.encode() if self.secret else None

    def open(self) -> "Webhook":
        return Webhook(self)


class Webhook(HttpChannel):
    def __init__(self, settings: WebhookSettings) -> None:
        super().__init__(settings)
        self._url = settings.url
        self._format = settings.format
        self._key = settings.signing_key

    def send(self, alert: Alert) -> None:
        body = encode_alert(alert, self._format)
        identity, timestamp = alert.notification_id, str(int(time.time()))
        headers = {"webhook-id": identity, "webhook-timestamp": timestamp}
        if self._key:
            digest = hmac.digest(self._key, f"{identity}.{timestamp}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(digest).decode()}"
        self.post(self._url, body, headers)
