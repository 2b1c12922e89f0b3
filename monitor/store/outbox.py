"""Notifications on their way to the channels.

The outbox works in memory and is saved with everything else, so alerts still go out when the
disk is full. It is saved by server, so that a server's alerts can follow it to another worker.
"""

import logging
import threading
from collections.abc import Collection, Iterable, Mapping
from operator import attrgetter

from msgspec import Struct, msgpack
from msgspec.structs import replace

from monitor.channels.contract import Parcel
from monitor.records.alert import Alert

MAIL_KEY = "mail/"
PARCELS_KEPT = 20_000  # for each server
NOTIFICATIONS_REMEMBERED = 2000  # for each server; far more than a crash can replay
ORPHAN_SECONDS = 7 * 86_400  # parcels wait this long for a channel that left the config

log = logging.getLogger(__name__)


class Mail(Struct):
    """One server's part of the outbox."""

    parcels: dict[str, Parcel] = {}
    firing: dict[str, dict[str, Alert]] = {}  # by channel and incident
    entered: list[str] = []  # the ids of the latest notifications


def _key(parcel: Parcel) -> str:
    return f"{parcel.channel}/{parcel.alert.notification_id}"


class Outbox:
    """Fulfils `monitor.channels.contract.Outbox`. A parcel is offered once it has been released."""

    def __init__(self) -> None:
        self.last_number = 0
        self._released = 0
        self._mutex = threading.RLock()
        self._saved: Mapping[str, bytes] = {}
        self._mail: dict[str, Mail] = {}
        self._changed: set[str] = set()

    def restore(self, saved: Mapping[str, bytes]) -> None:
        """Replace the contents with those saved."""
        with self._mutex:
            self._saved, self._mail, self._changed = saved, {}, set()
            for key in saved:
                if key.startswith(MAIL_KEY):
                    self._mail_of(key.removeprefix(MAIL_KEY))
            self._released = self.last_number

    def enter(self, alert: Alert, channels: Iterable[str], now: float) -> bool:
        """False if this notification was entered before, as it is when a crash is replayed."""
        with self._mutex:
            mail = self._mail_of(alert.server)
            if alert.notification_id in mail.entered:
                return False
            mail.entered = [*mail.entered[1 - NOTIFICATIONS_REMEMBERED :], alert.notification_id]
            for channel in channels:
                self.last_number += 1
                parcel = Parcel(self.last_number, channel, alert, now)
                mail.parcels[_key(parcel)] = parcel
            while len(mail.parcels) > PARCELS_KEPT:
                dropped = mail.parcels.pop(next(iter(mail.parcels)))
                log.error("The outbox is full: %s will not be delivered.", _key(dropped))
            self._changed.add(alert.server)
            return True

    @property
    def changed(self) -> bool:
        """Since the last snapshot."""
        return bool(self._changed)

    def holds(self, server: str) -> bool:
        return server in self._mail

    def release(self, through: int) -> bool:
        """Let the couriers have the parcels up to this number. Returns whether any are new."""
        with self._mutex:
            before, self._released = self._released, max(self._released, through)
            return through > before

    def waiting(self, channel: str, limit: int) -> list[Parcel]:
        with self._mutex:
            parcels = [
                parcel
                for mail in self._mail.values()
                for parcel in mail.parcels.values()
                if parcel.channel == channel and parcel.number <= self._released
            ]
        return sorted(parcels, key=attrgetter("number"))[:limit]

    def settle(self, parcels: list[Parcel]) -> None:
        with self._mutex:
            for parcel in parcels:
                if mail := self._remove(parcel):
                    firing = mail.firing.setdefault(parcel.channel, {})
                    firing[parcel.alert.id] = parcel.alert
                    if parcel.alert.status == "resolved":
                        del firing[parcel.alert.id]

    def discard(self, parcels: list[Parcel]) -> None:
        with self._mutex:
            for parcel in parcels:
                self._remove(parcel)

    def firing(self, channel: str) -> list[Alert]:
        with self._mutex:
            return [
                it for mail in self._mail.values() for it in mail.firing.get(channel, {}).values()
            ]

    def age_out(self, channels: Collection[str], now: float) -> None:
        """Forget what is kept for channels other than these."""
        with self._mutex:
            for mail in self._mail.values():
                mail.firing = {name: it for name, it in mail.firing.items() if name in channels}
                orphans = [it for it in mail.parcels.values() if it.channel not in channels]
                self.discard([it for it in orphans if now - it.entered_at > ORPHAN_SECONDS])

    def snapshot(self, *, everything: bool = False) -> dict[str, bytes]:
        with self._mutex:
            servers, self._changed = set(self._mail) if everything else self._changed, set()
            return {MAIL_KEY + server: msgpack.encode(self._mail[server]) for server in servers}

    def _remove(self, parcel: Parcel) -> Mail | None:
        mail = self._mail.get(parcel.alert.server)
        if not (mail and mail.parcels.pop(_key(parcel), None)):
            return None  # its server has gone to another worker
        self._changed.add(parcel.alert.server)
        return mail

    def _mail_of(self, server: str) -> Mail:
        if server not in self._mail:
            saved = self._saved.get(MAIL_KEY + server)
            mail = self._mail[server] = msgpack.decode(saved, type=Mail) if saved else Mail()
            for key, parcel in mail.parcels.items():
                self.last_number += 1
                mail.parcels[key] = replace(parcel, number=self.last_number)
        return self._mail[server]
