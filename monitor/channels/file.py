"""JSON Lines in a file. It is opened for each alert, so it can be rotated at any time."""

import os
from pathlib import Path

from monitor.channels.channel import Channel, DeliveryError
from monitor.channels.encoding import encode_alert
from monitor.channels.settings import AlertFormat, LogRoute
from monitor.records.alert import Alert
from monitor.records.config_types import FilePath


class FileSettings(LogRoute, frozen=True, kw_only=True, tag="file"):
    path: FilePath
    format: AlertFormat = "json"

    def open(self) -> "File":
        return File(self)


class File(Channel):
    def __init__(self, settings: FileSettings) -> None:
        self._path = Path(settings.path)
        self._format = settings.format

    def send(self, alert: Alert) -> None:
        try:
            self._append(encode_alert(alert, self._format) + b"\n")
        except OSError as error:
            raise DeliveryError(f"cannot write {self._path}: {error.strerror}") from None

    def _append(self, line: bytes) -> None:
        with open(self._path, "ab", buffering=0, opener=_open_privately) as file:
            written = file.write(line)
            if written < len(line):
                file.truncate(file.tell() - written)  # half a line would spoil the next one too
                raise DeliveryError(f"cannot write {self._path}: its disk is full")
            if self._path.is_file():  # a pipe or a device cannot be synced
                os.fsync(file.fileno())


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o640)
