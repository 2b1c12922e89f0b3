"""What a worker needs from a channel."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from monitor.records.alert import Alert


class DeliveryError(Exception):
    """One attempt failed. The message goes to our log, so it holds no address or key."""

    def __init__(self, reason: str, *, final: bool = False, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.final = final  # this alert will never be taken, though the next may be
        self.retry_after = retry_after  # seconds


class Channel(ABC):
    """Making one contacts nobody. Only one thread uses it."""

    needs_reminders = False  # it must be reminded of each incident that is still open

    @abstractmethod
    def send(self, alert: Alert) -> None:
        """Make one attempt, and raise `DeliveryError` if it fails."""

    def remind(self, firing: Sequence[Alert]) -> None:  # noqa: B027
        """Repeat the open incidents to a service that `needs_reminders`."""

    def close(self) -> None:  # noqa: B027
        """Let go of connections."""
