"""The alert as JSON, signed as https://www.standardwebhooks.com describes."""

import base64
import hmac
import time

from monitor.channels.encoding import encode_alert
from monitor.channels.http import HttpChannel
from monitor.channels.settings import WebhookSettings
from monitor.records.alert import Alert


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
