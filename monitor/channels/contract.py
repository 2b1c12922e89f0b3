"""What delivery needs from the store."""

from typing import Protocol

from msgspec import Struct

from monitor.records.alert import Alert


class Parcel(Struct, frozen=True):
    """One notification waiting for one channel."""

    number: int
    channel: str
    alert: Alert
    entered_at: float


class Outbox(Protocol):
    """Durable queues, one for each channel. Safe to call from any thread."""

    def waiting(self, channel: str, limit: int) -> list[Parcel]:
        """The oldest undelivered parcels, in order."""

    def settle(self, parcels: list[Parcel]) -> None:
        """These were delivered, or refused for good: never offer them again."""

    def discard(self, parcels: list[Parcel]) -> None:
        """These were not sent on their own: never offer them again, and leave `firing` alone."""

    def firing(self, channel: str) -> list[Alert]:
        """The latest settled notification of each incident that has not resolved since."""
