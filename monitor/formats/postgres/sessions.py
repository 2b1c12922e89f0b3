"""The connections that a log has open."""

from operator import attrgetter

from msgspec.structs import replace

from monitor.formats.parser import MAX_NAME, Context
from monitor.formats.postgres.locks import ProcessUsers, process_id
from monitor.formats.postgres.pairing import LONG_WAIT, Pairing
from monitor.formats.postgres.record import LogRecord
from monitor.formats.postgres.session import UNKNOWN, PgSession

MIN_SESSIONS = 200
MAX_SESSIONS = 16_000
IDLE_SECONDS = 60.0

_STATEMENTS = ("duration: ", "statement: ", "execute ", "AUDIT: ")


class SessionTable:
    def __init__(
        self,
        context: Context,
        by_id: dict[str, PgSession],
        limit: int,
        processes: ProcessUsers,
        pairing: Pairing,
        evidence: set[str],
    ) -> None:
        self.by_id = by_id
        self.limit = limit  # how many there may be before the idle ones are evicted
        self.processes = processes
        self._context = context
        self._pairing = pairing
        self._evidence = evidence

    def identify(self, record: LogRecord, now: float) -> PgSession:
        """Finds or opens the record's session, and brings it up to date."""
        session = self.by_id.get(record.session)
        if session and self._is_reused(session, record):
            self.close(session)
            session = None
        if session is None:
            if len(self.by_id) >= self.limit:
                self._evict(now)
            session = PgSession(record.session, self._context.server_named(record.server))
            self.by_id[session.id] = session
        session.identify(record)
        if record.message.startswith(_STATEMENTS):  # before a login, the name may be a password
            self.note_user(session)
        if record.user:
            self._evidence.add("named")
        if record.application not in UNKNOWN:  # a login's own records never have it yet
            self._evidence.add("application field")
        if session.pooler:
            self._evidence.add("pooled")
        return session

    def _is_reused(self, session: PgSession, record: LogRecord) -> bool:
        """Whether another user now has the session's process id."""
        if session.confirmed and "ambiguous prefix" in self._evidence:
            return False
        return session.stated is not None and session.stated[0] not in (record.user, *UNKNOWN)

    def note_user(self, session: PgSession) -> None:
        if session.user:
            self.processes.add(session.server, process_id(session.id), session.user)

    def close(self, session: PgSession) -> None:
        self._pairing.release(session)
        self.processes.remove(session.server, process_id(session.id))
        del self.by_id[session.id]

    def to_save(self) -> list[PgSession]:
        return [self._without_doubtful_name(session) for session in self.by_id.values()]

    def _without_doubtful_name(self, session: PgSession) -> PgSession:
        """Until it has logged in, its name may be a password. Its next record gives that again."""
        stated_user = session.stated[0][:MAX_NAME] if session.stated else ""
        if (
            stated_user != session.user
            or session.id in self._pairing.waiting
            or "user" in session.confirmed
            or self.processes.has(session.server, process_id(session.id))
        ):
            return session
        database = None if session.states_database else session.database
        return replace(session, user=None, database=database, stated=None)

    def _evict(self, now: float) -> None:
        """Without log_disconnections, a session that has ended looks like one that is idle."""
        has_applications = "application field" in self._evidence
        for session in list(self.by_id.values()):
            timeout = LONG_WAIT if session.affects_later_records else IDLE_SECONDS
            is_idle = now - session.seen >= timeout and session.id not in self._pairing.waiting
            if is_idle and session.is_named_by_records(has_applications):
                del self.by_id[session.id]
        if self.limit == MAX_SESSIONS:
            oldest_first = sorted(self.by_id.values(), key=attrgetter("seen"))
            for session in oldest_first[: -MAX_SESSIONS // 2]:
                self.close(session)
        self.limit = min(max(2 * len(self.by_id), MIN_SESSIONS), MAX_SESSIONS)
