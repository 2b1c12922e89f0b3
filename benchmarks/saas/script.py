"""Everything that is not a service's steady traffic: sessions, and spells that alter traffic."""

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import Self

from benchmarks.saas.pools import Connection, connect, random_pid
from benchmarks.saas.schema import DATABASE, SERVER
from benchmarks.saas.statements import summarise
from monitor.records.event import ErrorClass, Event, Kind
from monitor.sql import redact


@dataclass(frozen=True)
class Spell:
    """A period in which `alter` may change each of the services' events, or return None to drop."""

    start: float
    end: float
    alter: Callable[[Event], Event | None]


@dataclass
class Script:
    random: Random
    events: list[Event] = field(default_factory=list)
    spells: list[Spell] = field(default_factory=list)

    def login(self, moment: float, user: str, client: str, application: str | None) -> "Session":
        connection = connect(moment, user, client, application, random_pid(self.random))
        self.events.append(login_event(connection))
        return Session(self, connection, moment)

    def refuse(
        self, moment: float, user: str, client: str, error: ErrorClass = "authentication"
    ) -> None:
        event = login_event(connect(moment, user, client, None, random_pid(self.random)))
        event.error = error
        self.events.append(event)

    def borrow(self, moment: float, connection: Connection) -> "Session":
        """Use a connection that a service already has open."""
        return Session(self, connection, moment)


@dataclass
class Session:
    script: Script
    connection: Connection
    now: float

    def wait(self, seconds: float) -> Self:
        """Pause for about this long."""
        self.now += seconds * self.script.random.uniform(0.5, 1.5)
        return self

    def run(self, sql: str, ms: float = 2, rows: int | None = None) -> Self:
        """Run a statement that takes about this long."""
        duration = round(ms * self.script.random.lognormvariate(0, 0.3), 3)
        self.now += (duration + 1) / 1000
        event = self._record(sql)
        event.duration_ms, event.rows = duration, rows
        return self

    def fail(self, sql: str, error: ErrorClass) -> Self:
        self.now += 0.002
        failed(self._record(sql), error)
        return self

    def _record(self, sql: str) -> Event:
        event = _event(self.now, "statement", self.connection)
        event.operation, event.tables, event.shape, event.analysis = summarise(sql)
        self.script.events.append(event)
        return event


def login_event(connection: Connection) -> Event:
    return _event(connection.opened, "login", connection)


def _event(moment: float, kind: Kind, connection: Connection) -> Event:
    return Event(
        time=round(moment, 3),
        kind=kind,
        server=SERVER,
        session=connection.session,
        user=connection.user,
        client=connection.client,
        application=connection.application,
        database=DATABASE,
    )


def failed(event: Event, error: ErrorClass) -> Event:
    """The same statement, refused. PostgreSQL logs no duration or row count for a failure."""
    event.error, event.duration_ms, event.rows = error, None, None
    redact(event)
    return event


def delayed(event: Event, ms: float) -> Event:
    """The same statement, slower. It is logged when it ends."""
    if event.duration_ms is not None:
        event.duration_ms = round(event.duration_ms + ms, 3)
        event.time = round(event.time + ms / 1000, 3)
    return event
