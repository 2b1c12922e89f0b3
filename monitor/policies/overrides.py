"""The operator's say. Orders are stored, listed and withdrawn by id."""

from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from msgspec import Struct

from monitor.policies.matchers import matches
from monitor.records.event import Event
from monitor.text.words import utc


class Acceptance(Struct, frozen=True, kw_only=True, tag="accept"):
    """What an incident did is normal from now on."""

    id: str  # the incident's
    server: str
    scope: tuple[str, ...]
    created: datetime
    comment: str = ""


class Window(Struct, frozen=True):
    """The same hours on some days of every week. It may run past midnight."""

    weekdays: tuple[int, ...]  # on which it opens; Monday is 0
    opens: time
    closes: time
    zone: str

    def contains(self, moment: float) -> bool:
        local = utc(moment).astimezone(ZoneInfo(self.zone))
        if self.opens < self.closes:
            return local.weekday() in self.weekdays and self.opens <= local.time() < self.closes
        if local.time() >= self.opens:
            return local.weekday() in self.weekdays
        yesterday = local - timedelta(days=1)
        return yesterday.weekday() in self.weekdays and local.time() < self.closes


class Silence(Struct, frozen=True, kw_only=True, tag="silence"):
    """Matching activity is neither reported nor learned."""

    id: str
    matchers: dict[str, str]
    created: datetime
    starts: datetime
    ends: datetime | None
    window: Window | None = None
    comment: str = ""

    def covers(self, event: Event) -> bool:
        return (
            self.starts.timestamp() <= event.time
            and (self.ends is None or event.time < self.ends.timestamp())
            and (self.window is None or self.window.contains(event.time))
            and matches(self.matchers, event)
        )


Override = Acceptance | Silence
