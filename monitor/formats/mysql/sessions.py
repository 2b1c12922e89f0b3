"""Who is behind each connection, for the logs that say so only when it is made."""

import re

from msgspec import Struct

from monitor.records.event import Event

MAX_SESSIONS = 50_000
MAX_WAITING = 1000
WAIT_SECONDS = 2.0

_DATABASE = re.compile(r"`([^`\n]{1,64})`|[^\s;]{1,64}")


class ClientSession(Struct, array_like=True, gc=False):
    user: str | None = None
    client: str | None = None
    database: str | None = None
    application: str | None = None


class Sessions(Struct):
    known: dict[str, ClientSession] = {}  # least recently used first
    waiting: dict[str, Event] = {}  # events that a later record may add to, oldest first

    def get(self, number: str) -> ClientSession:
        session = self.known.pop(number, None)
        if session is None:
            return self.begin(number, ClientSession())
        self.known[number] = session
        return session

    def begin(self, number: str, session: ClientSession) -> ClientSession:
        # A killed connection logs no end, so some would stay for ever.
        if len(self.known) >= MAX_SESSIONS:
            self.known = dict(list(self.known.items())[MAX_SESSIONS // 10 :])
        self.known[number] = session
        return session

    def end(self, number: str) -> None:
        self.known.pop(number, None)

    def expire(self, now: float) -> list[Event]:
        """Releases the events that have waited long enough."""
        waiting, events = self.waiting, []
        while waiting:
            number = next(iter(waiting))
            if abs(now - waiting[number].time) < WAIT_SECONDS and len(waiting) < MAX_WAITING:
                break
            events.append(waiting.pop(number))
        return events


def database_in(argument: str) -> str | None:
    """The database that a USE switches to."""
    name = _DATABASE.search(argument)
    return (name[1] or name[0]) if name else None
