"""The connections that a log has open."""

from operator import attrgetter

from monitor.formats.postgres.locks import ProcessUsers, process_id
from monitor.formats.postgres.pairing import LONG_WAIT, Pairing
from monitor.formats.postgres.session import Session

MIN_SESSIONS = 200
MAX_SESSIONS = 16_000
IDLE_SECONDS = 60.0


class SessionTable:
    def __init__(
        self, by_id: dict[str, Session], limit: int, processes: ProcessUsers, pairing: Pairing
    ) -> None:
        self.by_id = by_id
        self.limit = limit  # how many there may be before the idle ones are evicted
        self.processes = processes
        self._pairing = pairing

    def open(self, session_id: str, server: str, now: float) -> Session:
        if len(self.by_id) >= self.limit:
            self._evict(now)
        session = self.by_id[session_id] = Session(session_id, server)
        return session

    def note_user(self, session: Session) -> None:
        if session.user:
            self.processes.add(session.server, process_id(session.id), session.user)

    def close(self, session: Session) -> None:
        self._pairing.release(session)
        self.processes.remove(session.server, process_id(session.id))
        del self.by_id[session.id]

    def _evict(self, now: float) -> None:
        """Without log_disconnections, a session that has ended looks like one that is idle."""
        for session in list(self.by_id.values()):
            timeout = LONG_WAIT if session.affects_later_records else IDLE_SECONDS
            is_idle = now - session.seen >= timeout
            if is_idle and session.is_restated and session.id not in self._pairing.waiting:
                del self.by_id[session.id]
        if self.limit == MAX_SESSIONS:
            for session in sorted(self.by_id.values(), key=attrgetter("seen"))[
                : -MAX_SESSIONS // 2
            ]:
                self.close(session)
        self.limit = min(max(2 * len(self.by_id), MIN_SESSIONS), MAX_SESSIONS)
