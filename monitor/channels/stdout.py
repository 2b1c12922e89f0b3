"""Standard output, for a person or for a log collector."""

import sys
from typing import Literal

import msgspec

from monitor.channels.channel import Channel, DeliveryError
from monitor.channels.settings import LogRoute
from monitor.records.alert import Alert
from monitor.text.terminal import print_alert


class StdoutSettings(LogRoute, frozen=True, kw_only=True, tag="stdout"):
    format: Literal["text", "json"] = "text"

    def open(self) -> "Stdout":
        return Stdout(self)


class Stdout(Channel):
    def __init__(self, settings: StdoutSettings) -> None:
        self._format = settings.format

    def send(self, alert: Alert) -> None:
        try:
            if self._format == "json":
                sys.stdout.buffer.write(msgspec.json.encode(alert) + b"\n")
                sys.stdout.buffer.flush()
            else:
                print_alert(alert, sys.stdout)
        except OSError as error:
            raise DeliveryError(f"cannot write to standard output: {error.strerror}") from None
