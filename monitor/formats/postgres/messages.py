"""Reads each record under its session, and passes statements, audits and errors to the pairing."""

from monitor.formats.parser import Context
from monitor.formats.postgres.audit import (
    audit_fields,
    audited_rows,
    audited_statement,
    is_key_check,
    rows_field,
)
from monitor.formats.postgres.coverage import NO_TIME
from monitor.formats.postgres.failures import error_class, login_failure
from monitor.formats.postgres.layout import LEVELS
from monitor.formats.postgres.notices import NoticeReader
from monitor.formats.postgres.pairing import Pairing
from monitor.formats.postgres.record import FAILURES, LogRecord, Records
from monitor.formats.postgres.session import PgSession
from monitor.formats.postgres.sessions import SessionTable
from monitor.formats.postgres.traits import MAX_MISSED_AUDITS, QUICK_MS
from monitor.sql import POSTGRES

MAX_MILLISECONDS = 1e15

_SETUP_STEPS = ("bind", "parse")
_AUDITS = frozenset(("AUDIT: SES", "AUDIT: OBJ"))
_ENGLISH_LEVELS = frozenset(LEVELS.split("|"))


class MessageReader:
    def __init__(
        self,
        context: Context,
        sessions: SessionTable,
        pairing: Pairing,
        notices: NoticeReader,
        evidence: set[str],
    ) -> None:
        self._context = context
        self._timestamps = context.timestamps
        self._sessions = sessions
        self._by_id = sessions.by_id
        self._pairing = pairing
        self._notices = notices
        self._evidence = evidence
        self._now = 0.0

    def read(self, records: Records) -> None:
        read_any, read_timed = self._read_any, self._read_timed
        waiting = self._pairing.waiting
        audit = None  # kept back for one record, which is usually its statement's duration
        audit_position = 0
        for position, record in records:
            if record.context and record.is_client_message:
                self._context.stats.skip("client_message")
                continue
            opening = record.message[:10]
            if audit is not None:
                kept, audit = audit, None
                if opening == "duration: " and read_timed(record, kept):
                    continue
                read_any(audit_position, kept)
            if opening == "duration: ":
                if not read_timed(record, None):
                    read_any(position, record)
            elif opening in _AUDITS and record.session not in waiting:
                audit_position, audit = position, record
            else:
                read_any(position, record)
        if audit is not None:
            read_any(audit_position, audit)
        self._context.time = self._now or self._context.time

    def _read_timed(self, record: LogRecord, audit: LogRecord | None) -> bool:
        """A short cut for most of a log: a timed step of a known session that awaits nothing.

        Returns False, having changed nothing, if the records need the general treatment.
        """
        key = record.session
        try:
            session = self._by_id[key]
            _, number, _, gap, step, sql = record.message.split(" ", 5)
            duration = float(number)
        except (KeyError, ValueError):
            return False
        if step == "statement:":
            extended = False
        elif step == "execute" and sql[:11] != "fetch from ":
            extended, sql = True, sql.partition(": ")[2]
        elif step in _SETUP_STEPS and audit is None and not gap and 0.0 <= duration < QUICK_MS:
            session.setup_ms += duration
            return True
        else:
            return False
        pairing = self._pairing
        if (
            gap
            or not 0.0 <= duration < MAX_MILLISECONDS
            or key in pairing.waiting
            or session.released_unfinished
            or session.stated != (record.user, record.host, record.application)
            or record.level != "LOG"
        ):
            return False
        stamp, vxid, count = record.timestamp, record.transaction, None
        try:
            now = self._timestamps.seconds(stamp)
            if (
                audit is not None
                and audit.timestamp != stamp
                and self._timestamps.seconds(audit.timestamp) > now
            ):
                return False
        except ValueError:
            return False
        if audit is not None:
            count, vxid = rows_field(audit.message, sql), audit.transaction
            if (
                count is None
                or audit.session != key
                or session.stated != (audit.user, audit.host, audit.application)
                or audit.level != "LOG"
                or session.released_unaudited
                or (session.audit_id and session.audit_id == audit.message.split(",", 2)[1][:20])
            ):
                return False
        statement = POSTGRES.statement(sql)
        if statement.runs:
            return False
        rows = None
        if count:
            pairing.traits.audit_waits_left = MAX_MISSED_AUDITS
            rows = 1 if count == "1" else audited_rows(statement, count)
        if now >= pairing.due:
            pairing.expire(now)
        self._now = session.seen = now
        if not extended:
            session.setup_ms = 0.0
        event = session.track(now, statement, vxid, rows)
        pairing.end(session, event, duration, extended and audit is None)
        return True

    def _read_any(self, position: int, record: LogRecord) -> None:
        try:
            session = self._advance_to(record)
        except ValueError as error:
            if not record.timestamp:
                self._context.problem = NO_TIME
            return self._context.reject_time(position, error)
        try:
            if record.message[:7] == "AUDIT: " and record.level != "ERROR":
                self._read_audit(session, record)
            elif record.level == "LOG":
                self._read_log(session, record)
            elif session.lock_wait:
                self._notices.add_to_lock_wait(session, session.lock_wait, record)
            else:
                self._read_error(session, record)
        except ValueError:
            self._context.reject(position)
        session.seen = self._now
        return None

    def _advance_to(self, record: LogRecord) -> PgSession:
        """Moves time on to the record, and finds its session."""
        pairing = self._pairing
        self._now = now = self._timestamps.seconds(record.timestamp)
        if now >= pairing.due:
            pairing.expire(now, record.session)
        session = self._by_id.get(record.session)
        if session is None or session.stated != (record.user, record.host, record.application):
            session = self._sessions.identify(record, now)
        if session.failure and record.level not in ("STATEMENT", "DETAIL"):
            pairing.fail_without_statement(session)
        elif session.lock_wait and record.level not in ("STATEMENT", "DETAIL"):
            pairing.release_lock_wait(session)
        return session

    def _read_log(self, session: PgSession, record: LogRecord) -> None:
        pairing, now, message, duration = self._pairing, self._now, record.message, None
        if message[:10] == "duration: ":
            number, _, message = message[10:].partition(" ms")
            duration, message = _milliseconds(number), message.lstrip(" ")
            if not message:
                return pairing.add_duration(session, now, duration)
            if message.startswith(_SETUP_STEPS):
                if duration < QUICK_MS or pairing.traits.logs_durations(session.user):
                    session.setup_ms += duration
                    return None
                statement = POSTGRES.statement(message.partition(": ")[2])
                return pairing.add_setup(session, now, statement, record.transaction, duration)
        extended = message[:8] == "execute "
        if not extended and message[:10] != "statement:":
            return self._notices.read(session, now, record)
        name, _, sql = message.partition(": ")
        statement = POSTGRES.statement(sql)
        if statement.runs and record.detail.startswith("prepare: "):
            session.define(POSTGRES.statement(record.detail.removeprefix("prepare: ")))
        if extended and name[:19] == "execute fetch from ":
            return pairing.add_fetch(session, now, statement, duration or 0.0)
        if duration is None:
            return pairing.announce(session, now, statement, record.transaction, extended)
        return pairing.complete(session, now, statement, record.transaction, extended, duration)

    def _read_audit(self, session: PgSession, record: LogRecord) -> None:
        number, part, group, command, name, sql, count = audit_fields(record.message)
        pairing = self._pairing
        # A function call is audited under its caller's text, with no rows and at any moment.
        is_call = command == "EXECUTE" and group == "FUNCTION"
        if is_call and pairing.traits.logs_all(session.user):
            return
        if sql != "<previously logged>" and not is_key_check(sql):
            statement = audited_statement(command, name, sql)
            rows = audited_rows(statement, count) if count and not is_call else None
            vxid, counted = record.transaction, count != ""
            pairing.add_audit(
                session, self._now, statement, vxid, number[:20], part[:20], rows, counted
            )
        if group in ("DDL", "ROLE") or command == "SET":
            self._evidence.add(f"audit {'SET' if command == 'SET' else group}")

    def _read_error(self, session: PgSession, record: LogRecord) -> None:
        pairing, now, level = self._pairing, self._now, record.level
        if level == "FATAL" and (refusal := login_failure(record.state, record.message)):
            session.read_connection_message(record.message)
            pairing.refuse_login(session, now, refusal)
            self._sessions.close(session)
        elif level == "STATEMENT" and session.failure:
            pairing.fail(session, now, POSTGRES.statement(record.message), "", session.failure)
        elif level in FAILURES:
            error, session.fatal = error_class(record.state, record.message), level != "ERROR"
            if level == "PANIC":
                self._notices.read_server_message(session.server, now, record)
            if not record.user and "named" in self._evidence:
                self._context.stats.skip("background")  # a parallel worker repeats its leader's
            elif record.statement:
                statement = POSTGRES.statement(record.statement)
                pairing.fail(session, now, statement, record.transaction, error)
            else:
                pairing.expect_statement(session, now, error)
        elif level.rstrip("12345") not in _ENGLISH_LEVELS:
            self._evidence.add("translated")


def _milliseconds(text: str) -> float:
    if not 0.0 <= (duration := float(text)) < MAX_MILLISECONDS:
        raise ValueError("not a duration")
    return duration
