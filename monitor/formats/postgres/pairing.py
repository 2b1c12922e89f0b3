"""Joins the records that one statement leaves in the log into one event.

Depending on the server's settings, a statement is announced as it starts (log_statement), timed
as it ends (log_min_duration_statement, log_duration), audited once or many times (pgaudit) and
reported if it fails. No record says which settings are on, so each statement waits briefly for
the records that may follow, and for long only when its user's statements are all being timed.
"""

import math
from operator import attrgetter

from monitor.formats.postgres.audit import QUERIES
from monitor.formats.postgres.nested import writes
from monitor.formats.postgres.session import PgSession
from monitor.formats.postgres.traits import MAX_MISSED_AUDITS, QUICK_MS, LogTraits
from monitor.records.analysis import Analysis
from monitor.records.event import MAX_ROWS, ROLLBACK, ErrorClass, Event
from monitor.records.parse_stats import ParseStats
from monitor.sql import Statement, redact

WAIT = 2.0  # seconds for which an event waits for a record that may not exist
LONG_WAIT = 6 * 3600.0  # and for a duration that is sure to come
MAX_EARLIER = 64

_NO_STATEMENT = Statement("", None, ())
_ROLLED_BACK = Analysis(ends="rollback")


class Pairing:
    def __init__(self, stats: ParseStats, traits: LogTraits, waiting: dict[str, PgSession]) -> None:
        self.traits = traits
        self.waiting = waiting  # the sessions that hold an event
        self.due = -math.inf  # no deadline is earlier than this
        self.events: list[Event] = []
        self._stats = stats

    def add_setup(
        self, session: PgSession, now: float, statement: Statement, vxid: str, duration: float
    ) -> None:
        """A slow parse or bind. If only slow steps are logged, no execute may follow it."""
        event = session.running
        if event and (event.shape != statement.shape or session.announced or session.counted):
            self._supersede(session, event)
            event = None
        if event is None:
            session.running = event = session.track(now, statement, vxid)
            session.announced = session.audited = session.counted = False
            session.setup_ms = 0.0
        session.setup_ms += duration
        event.time, event.duration_ms = now, session.setup_ms
        self._hold(session, now)

    def announce(
        self, session: PgSession, now: float, statement: Statement, vxid: str, extended: bool
    ) -> None:
        """`statement: SQL` or `execute NAME: SQL`, written as the statement starts."""
        event = session.running
        # Without log_rows, a prepared read is audited as it is bound.
        bound = extended and event is not None and _is_bound(session, event, statement)
        if event and not bound:
            self._supersede(session, event)
        elif session.finished and session.finished.kind == "login":
            self._release_finished(session)
        if statement.operation == "SELECT":
            self.traits.announces_reads = True
        session.running = session.track(now, statement, vxid)
        session.announced, session.audited, session.counted = True, bound and session.audited, False
        session.extended = extended
        if not extended:
            session.setup_ms = 0.0
        self._hold(session, now, self.traits.logs_durations(session.user))

    def complete(
        self,
        session: PgSession,
        now: float,
        statement: Statement,
        vxid: str,
        extended: bool,
        duration: float,
    ) -> None:
        """`duration: N ms  statement: SQL`, written as the statement ends."""
        if session.finished:
            self._release_finished(session)
        if not extended:
            session.setup_ms = 0.0
        event = session.running
        if event and event.shape == statement.shape and not session.announced:
            event.time, audited = now, session.audited
        elif not event and session.released_unfinished == statement.shape and duration > 1000:
            session.released_unfinished = None
            return self._stats.skip("late_duration")
        else:
            if event:
                self._nest_or_release(session, event, now, duration)
            event, audited = session.track(now, statement, vxid), False
        if session.earlier:
            self._nest_earlier(session, self._started(session, now, duration))
        self._stop_waiting(session)
        return self.end(session, session.merge_nested(event), duration, extended and not audited)

    def add_duration(self, session: PgSession, now: float, duration: float) -> None:
        """A bare `duration: N ms`, which may also be that of a parse or a bind."""
        event = session.running
        if event and session.announced:
            if session.finished:
                self._release_finished(session)
            event.time = now
            self._stop_waiting(session)
            audit_may_follow = session.extended and not session.audited
            self.end(session, session.merge_nested(event), duration, audit_may_follow)
        elif self.traits.announces_reads and not session.released_unfinished:
            session.setup_ms += duration
        elif event and duration > (event.duration_ms or 0.0):
            event.time, event.duration_ms = now, duration
            self._hold(session, now)

    def add_fetch(
        self, session: PgSession, now: float, statement: Statement, duration: float
    ) -> None:
        """`execute fetch from`: more rows of a statement that has already been counted."""
        event = session.finished
        if event and event.shape == statement.shape:
            event.time, event.duration_ms = now, (event.duration_ms or 0.0) + duration
            self._hold(session, now)

    def add_audit(
        self,
        session: PgSession,
        now: float,
        statement: Statement,
        vxid: str,
        number: str,
        part: str,
        rows: int | None,
        counted: bool,
    ) -> None:
        """A pgaudit record. With log_rows (`counted`) it comes at the end, else at the start."""
        same = number == session.audit_id
        if same and part == session.audit_part and now - session.seen < WAIT:
            return  # log_relation repeats the record for each table
        session.audit_id, session.audit_part = number, part
        if counted:
            self.traits.audit_waits_left = MAX_MISSED_AUDITS
        if event := session.finished:
            if counted and event.shape == statement.shape:
                self.add_late_rows(session, event, now, rows)
                return
            self._release_finished(session)
        elif released := session.released_unaudited:
            session.released_unaudited = None
            running = session.running and session.running.shape == released
            if counted and released == statement.shape and not running:
                self._stats.skip("late_audit")
                return

        if any(risk.name == "safeguard_change" for risk in statement.analysis.risks):
            self.traits.note_timing(session.user, False)  # it may have turned durations off
        timed = self.traits.logs_durations(session.user)
        if event := session.running:
            if event.shape == statement.shape:
                if _add_own_audit(session, event, now, same, rows):
                    return
            elif self._is_called_by(session, event, statement, same):
                session.add_nested(session.track(now, statement, vxid, rows))
                return
            if same and not session.announced:
                session.add_nested(event)
            elif timed and not session.announced and len(session.earlier) < MAX_EARLIER:
                session.earlier += (session.merge_nested(event),)
            else:
                self._supersede(session, event)
                timed = False
        elif same and part != "1" and not timed and not statement.analysis.risks:
            return  # part of a statement that has been released
        session.running = session.track(now, statement, vxid, rows)
        session.announced, session.audited, session.counted = False, True, counted
        self._hold(session, now, timed and not session.earlier)

    def add_late_rows(self, session: PgSession, event: Event, now: float, rows: int | None) -> None:
        """The audit record of a prepared read, which comes after its duration."""
        event.time = now
        if rows is not None and (event.rows is None or rows > event.rows):
            event.rows = rows
        self.events.append(event)
        session.finished = session.released_unaudited = None
        if not session.running:
            self.waiting.pop(session.id, None)

    def _is_called_by(self, session: PgSession, event: Event, part: Statement, same: bool) -> bool:
        """Whether an audited statement ran on behalf of the running one."""
        if session.announced:
            if self.traits.logs_all(session.user):
                return True
            return same if session.audited else event.operation == part.operation
        # Counted records come innermost first, so a later one replaces a query.
        return same and not (session.counted and event.operation in QUERIES)

    def fail(
        self,
        session: PgSession,
        now: float,
        statement: Statement | None,
        vxid: str,
        error: ErrorClass,
    ) -> None:
        """An error, with the statement that caused it if the log gives that."""
        session.failure, session.setup_ms = None, 0.0
        if session.finished:
            self._release_finished(session)
        event = session.running
        if event and not session.announced and self.traits.logs_durations(session.user):
            self.events += session.earlier
            if not statement or statement.shape != event.shape:
                session.add_nested(event)  # it got no duration, so it was part of this one
            event, session.earlier = None, ()
        elif event:
            has_ended = session.counted and not _goes_on(event, vxid)
            if has_ended or (statement and statement.shape != event.shape):
                self._supersede(session, event)
                event = None
        elif statement and statement.shape == session.released_unfinished:
            session.released_unfinished, session.aborted = None, session.in_transaction
            return self._stats.skip("late_error")
        if event or statement or session.user or session.nested:
            event = event or session.track(now, statement or _NO_STATEMENT, vxid)
            event.time, event.error = now, error
            session.track_failure(event)
            session.undefine(statement or _NO_STATEMENT)
            redact(event)
            self.events.append(session.merge_nested(event))
        self._stop_waiting(session)
        return self.disconnect(session, now) if session.fatal else None

    def expect_statement(self, session: PgSession, now: float, error: ErrorClass) -> None:
        """An error with no statement, which in a stderr log follows on a line of its own."""
        session.failure = error
        self._hold(session, now)

    def fail_without_statement(self, session: PgSession) -> None:
        """No STATEMENT line came. A session that was ended while idle has failed at nothing."""
        error, session.failure = session.failure, None
        if error and not session.fatal:
            self.fail(session, session.seen, None, "", error)
        else:
            self.disconnect(session, session.seen)

    def disconnect(self, session: PgSession, now: float) -> None:
        """The server rolls back what a session leaves open, unless a COMMIT went unlogged."""
        self.release(session)
        if session.in_transaction and self.traits.logs_all(session.user):
            self.events.append(session.event(now, "server", ROLLBACK, analysis=_ROLLED_BACK))
        session.in_transaction = session.aborted = False

    def hold_lock_wait(self, session: PgSession, event: Event) -> None:
        session.lock_wait = event
        if session.id not in self.waiting:
            self._hold(session, event.time)

    def release_lock_wait(self, session: PgSession) -> None:
        if event := session.lock_wait:
            self.events.append(event)
            session.lock_wait = None
            if not (session.running or session.finished or session.failure):
                self.waiting.pop(session.id, None)

    def log_in(self, session: PgSession, now: float) -> None:
        """`connection authorized`, after which the database or the role may still be refused."""
        self.release(session)
        session.finished = session.event(now, "login")
        self._hold(session, now)

    def refuse_login(self, session: PgSession, now: float, error: ErrorClass) -> None:
        if session.finished and session.finished.kind == "login":
            session.finished = None
        self.release(session)
        self.events.append(session.event(now, "login", error=error))

    def expire(self, now: float, except_session: str | None = None) -> None:
        """Releases what has waited enough, except in the session whose record has just come."""
        if not self.waiting:
            self.due = math.inf
            return
        overdue = [s for s in self.waiting.values() if s.deadline <= now and s.id != except_session]
        for session in sorted(overdue, key=attrgetter("deadline", "seen", "id")):
            self.release(session)
        self.due = min((session.deadline for session in self.waiting.values()), default=math.inf)

    def release(self, session: PgSession) -> None:
        if session.id not in self.waiting:
            return
        self.release_lock_wait(session)
        if session.failure:
            self.fail_without_statement(session)
        if session.finished:
            self._release_finished(session)
        if event := session.running:
            if session.earlier:
                self.traits.note_timing(session.user, False)
            self.events += (*session.earlier, session.merge_nested(event))
            session.running, session.earlier, session.setup_ms = None, (), 0.0
            if session.announced and not session.audited:
                session.released_unaudited = event.shape
            session.released_unfinished = None if session.counted else event.shape
        self.waiting.pop(session.id, None)

    def end(
        self, session: PgSession, event: Event, duration: float, audit_may_follow: bool
    ) -> None:
        if duration < QUICK_MS and not self.traits.timed.get(session.user or ""):
            self.traits.note_timing(session.user, True)
        if session.setup_ms:
            # To the microsecond, as the server writes it. round() takes three times as long.
            duration = ((duration + session.setup_ms) * 1000 + 0.5) // 1 / 1000
            session.setup_ms = 0.0
        event.duration_ms, session.audit_id = duration, ""
        if audit_may_follow and event.operation == "SELECT":
            if self.traits.audit_waits_left:
                session.finished = event
                return self._hold(session, event.time)
            session.released_unaudited = event.shape
        return self.events.append(event)

    def _stop_waiting(self, session: PgSession) -> None:
        session.running = session.released_unfinished = None
        self.waiting.pop(session.id, None)

    def _supersede(self, session: PgSession, event: Event) -> None:
        """The next statement has begun, so this one will not be timed."""
        if self.traits.logs_durations(session.user):
            self.traits.note_timing(session.user, False)
        if session.finished:
            self._release_finished(session)
        session.merge_nested(event)
        unaudited = session.announced and session.extended and not session.audited
        if unaudited and event.operation == "SELECT" and self.traits.audit_waits_left:
            session.finished = event
        else:
            self.events += (*session.earlier, event)
        session.running, session.earlier, session.setup_ms = None, (), 0.0

    def _started(self, session: PgSession, now: float, duration: float) -> float:
        """When a statement began. In doubt, a log that does not time all counts one twice."""
        rounding = 1.0 if now.is_integer() else 0.005
        started = now - (duration + session.setup_ms) / 1000
        is_timed = self.traits.logs_durations(session.user)
        return started - rounding if is_timed else started + rounding

    def _nest_or_release(
        self, session: PgSession, event: Event, now: float, duration: float
    ) -> None:
        """Another statement has ended while `event` was still running."""
        only_audited = session.audited and not session.announced
        if only_audited and event.time >= self._started(session, now, duration):
            return session.add_nested(event)
        if not session.audited and not session.announced:
            session.setup_ms = 0.0  # that was this one's parse or bind
        self.events += (*session.earlier, session.merge_nested(event))
        session.earlier = ()
        return None

    def _nest_earlier(self, session: PgSession, started: float) -> None:
        """What was audited while a statement ran is part of it. The rest went untimed."""
        for event in session.earlier:
            if event.time < started:
                self.events.append(event)
            else:
                session.add_nested(event)
        session.earlier = ()

    def _release_finished(self, session: PgSession) -> None:
        event = session.finished
        assert event is not None
        if event.kind == "statement":
            session.released_unaudited = event.shape
            self.traits.audit_waits_left = max(self.traits.audit_waits_left - 1, 0)
        self.events.append(event)
        session.finished = None
        if not session.running:
            self.waiting.pop(session.id, None)

    def _hold(self, session: PgSession, now: float, duration_is_sure: bool = False) -> None:
        # Deadlines fall on half seconds, so a busy log is searched for them only twice a second.
        session.deadline = deadline = now - now % 0.5 + (LONG_WAIT if duration_is_sure else WAIT)
        self.waiting[session.id] = session
        if deadline < self.due:
            self.due = deadline


def _is_bound(session: PgSession, event: Event, statement: Statement) -> bool:
    return not session.announced and not session.counted and event.shape == statement.shape


def _goes_on(event: Event, vxid: str) -> bool:
    """Whether a message may still be running after its audit record, although that has rows."""
    in_same_transaction = not (vxid and event.transaction) or vxid == event.transaction
    has_parts = event.analysis.statements > 1 or event.operation in ("DO", "CALL")
    return has_parts and in_same_transaction


def _add_own_audit(
    session: PgSession, event: Event, now: float, same: bool, rows: int | None
) -> bool:
    """Takes an audit record with the running statement's text, unless it is a second such one."""
    if not (same or not session.audited or event.analysis.statements > 1):
        return False
    if rows is not None:
        before = event.rows or 0
        in_loop = same and event.operation in QUERIES and writes(event.analysis)
        event.time, event.rows = now, min(before + rows, MAX_ROWS) if in_loop else max(before, rows)
    session.audited = True
    return True
