"""Reads the records that hold no SQL statement: connections, lock waits and the server's own."""

import re

from monitor.formats.postgres.locks import WAITING
from monitor.formats.postgres.pairing import Pairing
from monitor.formats.postgres.record import LogRecord
from monitor.formats.postgres.server import ServerEvents
from monitor.formats.postgres.session import PgSession
from monitor.formats.postgres.sessions import SessionTable
from monitor.records.event import CRASH, LOCK_WAIT, Event
from monitor.sql import POSTGRES
from monitor.sql.redaction import redacted

_AUTHORIZED = ("connection authorized: ", "replication connection authorized: ")
_DISCONNECTED = ("disconnection: ", "unexpected EOF on client connection with an open transaction")
_REPLICATION = "received replication command: "
# A duration, a statement or a login in the languages that leave the level LOG as it is.
_TRANSLATED = re.compile(
    r"(?:Dauer|durata|varaktighet|[a-z]*+[^\0-\x7f][^\d:]{0,30}): ?\d+\.\d{3}"
    r"|(?:Anweisung|instruction |sentencia|istruzione|文):"
    r"|(?:Verbindung|connexion|conexión|connessione) a"
)


class NoticeReader:
    def __init__(
        self,
        sessions: SessionTable,
        pairing: Pairing,
        server_events: ServerEvents,
        evidence: set[str],
    ) -> None:
        self.prefix_is_inferred = False
        self._sessions = sessions
        self._pairing = pairing
        self._server_events = server_events
        self._evidence = evidence

    def read(self, session: PgSession, now: float, record: LogRecord) -> None:
        message, pairing = record.message, self._pairing
        if message.startswith("connection received: "):
            if session.seen:
                self._sessions.close(session)
                session = self._sessions.identify(record, now)
            self._read_connection(session, message)
            session.seen = now
        elif message.startswith(_AUTHORIZED):
            self._read_connection(session, message)
            self._sessions.note_user(session)
            self._evidence.add("login")
            pairing.log_in(session, now)
        elif message.startswith(_DISCONNECTED):
            pairing.disconnect(session, now)
            self._sessions.close(session)
        elif message.startswith(_REPLICATION):
            self._evidence.add("replication")
            pairing.release(session)
            command = POSTGRES.statement(message.removeprefix(_REPLICATION))
            pairing.events.append(session.track(now, command, ""))
        elif match := WAITING.match(message):
            self._read_lock_wait(session, now, record, float(match[1]))
        elif _TRANSLATED.match(message):
            self._evidence.add("translated")
        elif not session.user:  # or a client's RAISE LOG could pass for the server
            self.read_server_message(session.server, now, record)

    def _read_connection(self, session: PgSession, message: str) -> None:
        if self.prefix_is_inferred and session.overrule_prefix(message):
            self._evidence.add("ambiguous prefix")
        session.read_connection_message(message)

    def read_server_message(self, server: str, now: float, record: LogRecord) -> None:
        pairing = self._pairing
        if event := self._server_events.read(server, now, record.level, record.message):
            if event.operation == CRASH:  # what was running will get no duration
                for session in [it for it in pairing.waiting.values() if it.server == server]:
                    pairing.release(session)
            pairing.events.append(event)

    def _read_lock_wait(
        self, session: PgSession, now: float, record: LogRecord, waited: float
    ) -> None:
        self._evidence.add("lock wait")
        if not session.user and "named" in self._evidence:
            return  # autovacuum, which no client waits for
        event = session.event(now, "server", LOCK_WAIT)
        event.duration_ms = waited
        self._pairing.hold_lock_wait(session, event)
        self.add_to_lock_wait(session, event, record)

    def add_to_lock_wait(self, session: PgSession, event: Event, record: LogRecord) -> None:
        """A text log gives the holder and the statement on lines of their own."""
        if detail := record.message if record.level == "DETAIL" else record.detail:
            event.blocker = self._sessions.processes.holder(session.server, detail)
        if sql := record.message if record.level == "STATEMENT" else record.statement:
            # It may wait before its names are resolved, so a bare word may be a value.
            statement = redacted(POSTGRES.statement(sql), parsed=True)
            event.shape, event.tables = statement.shape, statement.tables
            self._pairing.release_lock_wait(session)
