"""What a worker needs from a channel."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from monitor.records.alert import Alert


class DeliveryError(Exception):
    """One attempt failed. The message goes to our log, so it holds no address or key."""

    def __init__(self, reason: str, *, refused: bool = False, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.refused = refused  # this alert was turned down, and the next may be taken
        self.retry_after = retry_after  # seconds


class Channel(ABC):
    """Making one contacts nobody. Only one thread uses it."""

    needs_reminders = False  # the service drops an alert unless it is sent again and again
    closes_alerts = False  # a resolution stops the paging

    @abstractmethod
    def send(self, alert: Alert) -> None:
        """Make one attempt, and raise `DeliveryError` if it fails."""

    def remind(self, firing: Sequence[Alert]) -> None:  # noqa: B027
        """Send the open incidents again."""

    def close(self) -> None:  # noqa: B027
        """Close any connections."""
