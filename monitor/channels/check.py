"""The test alert of `txmon check`."""

import secrets
import socket
from contextlib import closing
from datetime import UTC, datetime

from monitor.channels.catalogue import ChannelSettings
from monitor.channels.channel import DeliveryError
from monitor.records.alert import Alert
from monitor.records.errors import TxmonError


def send_test_alert(settings: ChannelSettings) -> None:
    """One attempt, at the lowest severity that the channel takes. Raises TxmonError if it fails."""
    now = datetime.now(UTC)
    alert = Alert(
        id=f"test-{secrets.token_hex(3)}",
        time=now,
        status="open",
        severity=settings.min_severity,
        title="This is a test of txmon's alerts, and nothing is wrong",
        started=now,
        server=socket.gethostname(),
        reasons=(f"txmon check sent it to try the channel '{settings.name}'.",),
    )
    with closing(settings.open()) as channel:
        try:
            channel.send(alert)
        except DeliveryError as failure:
            raise TxmonError(f"Channel {settings.name}: {failure}.") from None
