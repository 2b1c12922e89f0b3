"""Reads what each record's message says, and tells the pairing of it under the right session."""

from monitor.formats.parser import Context
from monitor.formats.postgres.audit import audit_fields, audited_rows, audited_statement, rows_field
from monitor.formats.postgres.coverage import NO_TIME
from monitor.formats.postgres.failures import error_class, login_failure
from monitor.formats.postgres.habits import PATIENCE
from monitor.formats.postgres.pairing import OWED_WAIT, Pairing
from monitor.formats.postgres.record import Record, Records
from monitor.formats.postgres.session import Session
from monitor.sql import POSTGRES

FEW_SESSIONS = 200
MAX_SESSIONS = 16_000
IDLE_SECONDS = 60.0
MAX_MILLISECONDS = 1e15

# After "duration: N ms": steps towards a statement, which is counted when it is executed.
_STEPS = ("bind ", "parse ")
_AUDITS = frozenset(("AUDIT: SES", "AUDIT: OBJ"))
_AUTHORIZED = ("connection authorized: ", "replication connection authorized: ")


class Messages:
    def __init__(
        self,
        context: Context,
        sessions: dict[str, Session],
        pairing: Pairing,
        signs: set[str],
        room: int,
    ) -> None:
        self.sessions = sessions
        self._context = context
        self._clock = context.clock
        self._pairing = pairing
        self._signs = signs
        self._now = 0.0
        self.room = room  # how many there may be before the idle ones are looked for

    def take(self, records: Records) -> None:
        take_one, take_whole, waiting = self._take_one, self._take_whole, self._pairing.waiting
        audit = None  # kept back for one record, which is usually its statement's duration
        audit_position = 0
        for position, record in records:
            opening = record.message[:10]
            if opening == "duration: ":
                heading, colon, sql = record.message[10:].partition(": ")
                number, _, step = heading.partition(" ms  ")
                if step != "statement" and step.startswith(_STEPS):
                    continue
                if colon and take_whole(record, number, step, sql, audit):
                    audit = None
                    continue
            if audit is not None:
                take_one(audit_position, audit)
                audit = None
            if opening in _AUDITS and record.session not in waiting:
                audit_position, audit = position, record
            else:
                take_one(position, record)
        if audit is not None:
            take_one(audit_position, audit)
        self._context.time = self._now or self._context.time

    def _take_whole(
        self, record: Record, number: str, step: str, sql: str, audit: Record | None
    ) -> bool:
        """A short cut for most of a log: a timed statement of a known session that awaits nothing.

        Returns False, having changed nothing, if the records need the general treatment.
        """
        pairing, key = self._pairing, record.session
        session = self.sessions.get(key)
        if (
            session is None
            or key in pairing.waiting
            or session.gone_unfinished
            or session.stated != (record.user, record.host, record.application)
            or record.level != "LOG"
        ):
            return False
        extended = step != "statement"
        if extended and (step[:8] != "execute " or step[:19] == "execute fetch from "):
            return False
        clock = self._clock
        try:
            audited_at = 0.0
            if audit is not None and audit.timestamp != record.timestamp:
                audited_at = clock.seconds(audit.timestamp)
            now, duration = clock.seconds(record.timestamp), float(number)
        except ValueError:
            return False
        if audited_at > now or not 0.0 <= duration < MAX_MILLISECONDS:
            return False
        statement = POSTGRES.statement(sql)
        rows, vxid = None, record.transaction
        if audit is not None:
            count = rows_field(audit.message, sql)
            if (
                count is None
                or session.gone_unaudited
                or (session.audit_id and session.audit_id == audit.message.split(",", 2)[1][:20])
                or audit.session != key
                or session.stated != (audit.user, audit.host, audit.application)
                or audit.level != "LOG"
            ):
                return False
            if count:
                pairing.habits.patience = PATIENCE
                rows = audited_rows(statement, count)
            extended, vxid = False, audit.transaction
        if now >= pairing.due:
            pairing.expire(now)
        self._now = session.seen = now
        pairing.end(session, session.event(now, statement, vxid, rows), duration, extended)
        return True

    def _take_one(self, position: int, record: Record) -> None:
        try:
            session = self._enter(record)
        except ValueError as error:
            if not record.timestamp:
                self._context.problem = NO_TIME
            return self._context.reject_time(position, error)
        try:
            if record.message[:7] == "AUDIT: " and record.level != "ERROR":
                self._audit(session, record)
            elif record.level == "LOG":
                self._log(session, record)
            else:
                self._trouble(session, record)
        except ValueError:
            self._context.reject(position)
        session.seen = self._now
        return None

    def _enter(self, record: Record) -> Session:
        """Moves time on to the record, and finds its session."""
        self._now = now = self._clock.seconds(record.timestamp)
        if now >= self._pairing.due:
            self._pairing.expire(now, record.session)
        session = self.sessions.get(record.session)
        if session is None or session.stated != (record.user, record.host, record.application):
            session = self._identify(session, record)
        if session.failure and record.level != "STATEMENT":
            self._pairing.miss_statement(session)
        return session

    def _identify(self, session: Session | None, record: Record) -> Session:
        if session and session.stated and session.stated[0] not in (record.user, "", "[unknown]"):
            self._end(session)  # its process id has been used again
            session = None
        if session is None:
            if len(self.sessions) >= self.room:
                self._make_room()
            session = Session(record.session, self._context.server_named(record.server))
            self.sessions[record.session] = session
        session.identify(record)
        if record.user:
            self._signs.add("named")
        if session.pooler:
            self._signs.add("pooled")
        return session

    def _make_room(self) -> None:
        """Without log_disconnections, a session that has ended looks like one that is idle."""
        for session in list(self.sessions.values()):
            patience = OWED_WAIT if session.expects_late_records else IDLE_SECONDS
            is_idle = self._now - session.seen >= patience
            if is_idle and session.is_restated and session.id not in self._pairing.waiting:
                del self.sessions[session.id]
        if self.room == MAX_SESSIONS:
            by_age = sorted(self.sessions.values(), key=lambda session: session.seen)
            for session in by_age[: -MAX_SESSIONS // 2]:
                self._end(session)
        self.room = min(max(2 * len(self.sessions), FEW_SESSIONS), MAX_SESSIONS)

    def _end(self, session: Session) -> None:
        self._pairing.release(session)
        del self.sessions[session.id]

    def _log(self, session: Session, record: Record) -> None:
        pairing, now, message, duration = self._pairing, self._now, record.message, None
        if message[:10] == "duration: ":
            number, _, message = message[10:].partition(" ms")
            duration, message = _milliseconds(number), message[2:]
            if not message:
                return pairing.time(session, now, duration)
        extended = message[:8] == "execute "
        if not extended and message[:10] != "statement:":
            return self._connection(session, record)
        name, _, sql = message.partition(": ")
        statement = POSTGRES.statement(sql)
        if extended and name[:19] == "execute fetch from ":
            return pairing.fetch(session, now, statement, duration or 0.0)
        if duration is None:
            return pairing.announce(session, now, statement, record.transaction, extended)
        return pairing.complete(session, now, statement, record.transaction, extended, duration)

    def _audit(self, session: Session, record: Record) -> None:
        number, part, group, command, name, sql, count = audit_fields(record.message)
        pairing = self._pairing
        # A function call is audited under its caller's text, with no rows and at any moment.
        is_call = command == "EXECUTE" and group == "FUNCTION"
        if is_call and (pairing.habits.times(session.user) or pairing.habits.announces_reads):
            return
        if sql != "<previously logged>":
            statement = audited_statement(command, name, sql)
            rows = audited_rows(statement, count) if count and not is_call else None
            vxid, counted = record.transaction, count != ""
            pairing.audit(
                session, self._now, statement, vxid, number[:20], part[:20], rows, counted
            )

    def _trouble(self, session: Session, record: Record) -> None:
        pairing, now, level = self._pairing, self._now, record.level
        if level == "FATAL" and (refusal := login_failure(record.state, record.message)):
            session.hear(record.message)
            pairing.refuse(session, now, refusal)
            self._end(session)
        elif level == "STATEMENT" and session.failure:
            pairing.fail(session, now, POSTGRES.statement(record.message), "", session.failure)
        elif level in ("ERROR", "FATAL", "PANIC"):
            error = error_class(record.state, record.message)
            if not record.user and "named" in self._signs:
                self._context.stats.skip("background")  # a parallel worker repeats its leader's
            elif record.statement:
                statement = POSTGRES.statement(record.statement)
                pairing.fail(session, now, statement, record.transaction, error)
            else:
                pairing.expect_statement(session, now, error, fatal=level != "ERROR")

    def _connection(self, session: Session, record: Record) -> None:
        message = record.message
        if message.startswith("connection received: "):
            if session.seen:
                self._end(session)
                session = self._identify(None, record)
            session.hear(message)
            session.seen = self._now
        elif message.startswith(_AUTHORIZED):
            session.hear(message)
            self._signs.add("login")
            self._pairing.admit(session, self._now)
        elif message.startswith("disconnection: "):
            self._end(session)


def _milliseconds(text: str) -> float:
    if not 0.0 <= (duration := float(text)) < MAX_MILLISECONDS:
        raise ValueError("not a duration")
    return duration
