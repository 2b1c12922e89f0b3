"""What all of PostgreSQL's layouts share: state, time and what the reader asks of a parser."""

import math

import msgspec
from msgspec import Struct

from monitor.formats.parser import Context, Parser
from monitor.formats.postgres.coverage import Coverage
from monitor.formats.postgres.locks import ProcessUsers
from monitor.formats.postgres.messages import MessageReader
from monitor.formats.postgres.notices import NoticeReader
from monitor.formats.postgres.pairing import Pairing
from monitor.formats.postgres.record import Records
from monitor.formats.postgres.server import ServerEvents
from monitor.formats.postgres.session import PgSession
from monitor.formats.postgres.sessions import MIN_SESSIONS, SessionTable
from monitor.formats.postgres.traits import LogTraits
from monitor.formats.quoting import reshaped
from monitor.records.analysis import NO_SQL
from monitor.records.batch import Batch
from monitor.records.event import Event

LINE_WAIT = 1.0  # seconds after which the last entry of an idle log is taken to be whole


class _PostgresState(Struct):
    sessions: list[PgSession] = []
    waiting: list[str] = []
    traits: LogTraits = msgspec.field(default_factory=LogTraits, name="habits")
    evidence: list[str] = msgspec.field(default_factory=list, name="signs")
    calendar: tuple[int, int] | None = None
    session_limit: int = msgspec.field(default=MIN_SESSIONS, name="room")
    process_users: dict[str, str] = {}
    server_states: dict[str, str] = {}


class PostgresLog(Parser):
    """A layout subclasses this and says how its bytes become records."""

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        saved = msgspec.msgpack.decode(state, type=_PostgresState) if state else _PostgresState()
        sessions = {session.id: session for session in saved.sessions}
        waiting = {key: sessions[key] for key in saved.waiting}
        for session in waiting.values():
            _add_missing_analyses(session)
        self.context = context
        self.calendar = saved.calendar  # the year and month, for layouts that write no year
        self._coverage = Coverage(saved.evidence)
        self._pairing = Pairing(context.stats, saved.traits, waiting)
        evidence, processes = self._coverage.evidence, ProcessUsers(saved.process_users)
        self._sessions = SessionTable(
            context, sessions, saved.session_limit, processes, self._pairing, evidence
        )
        self._server_events = ServerEvents(saved.server_states)
        self._notices = NoticeReader(self._sessions, self._pairing, self._server_events, evidence)
        self._messages = MessageReader(
            context, self._sessions, self._pairing, self._notices, evidence
        )

    def records(self, batch: Batch) -> Records:
        raise NotImplementedError

    def held_records(self) -> Records:
        """Releases the multi-line records that were waiting for more lines."""
        return ()

    def held_time(self) -> float | None:
        """When the last of those records was written."""
        return None

    def read(self, batch: Batch) -> list[Event]:
        self._messages.read(self.records(batch))
        self.context.time = self.held_time() or self.context.time
        return self._events()

    def close_record(self) -> list[Event]:
        self._messages.read(self.held_records())
        return self._events()

    def tick(self, now: float) -> list[Event]:
        if self.held_from is not None:
            written = self.held_time() or self.context.time or -math.inf
            if now >= written + LINE_WAIT:
                self._messages.read(self.held_records())
        if now >= self._pairing.due:
            self._pairing.expire(now)
        return self._events()

    def finish(self) -> list[Event]:
        return self.tick(math.inf)

    def snapshot(self) -> bytes:
        state = _PostgresState(
            self._sessions.to_save(),
            list(self._pairing.waiting),
            self._pairing.traits,
            sorted(self._coverage.evidence),
            self.calendar,
            self._sessions.limit,
            self._sessions.processes.users,
            self._server_events.latest,
        )
        return msgspec.msgpack.encode(state)

    def diagnosis(self) -> str | None:
        pending = any(session.running for session in self._pairing.waiting.values())
        return None if pending else self._coverage.diagnosis()

    def blind_spots(self) -> list[str]:
        return self._coverage.blind_spots()

    def _events(self) -> list[Event]:
        events, self._pairing.events = self._pairing.events, []
        self._coverage.note(events)
        return events


def _add_missing_analyses(session: PgSession) -> None:
    """The first state format saved a waiting statement with only its shape."""
    for event in (session.running, session.finished, *session.earlier):
        if event and event.shape and event.analysis is NO_SQL:
            statement = reshaped(event.shape)
            event.shape, event.analysis = statement.shape, statement.analysis
