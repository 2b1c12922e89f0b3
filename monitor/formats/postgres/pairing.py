"""Joins the records that one statement leaves in the log into one event.

Depending on the server's settings, a statement is announced as it starts (log_statement), timed
as it ends (log_min_duration_statement, log_duration), audited once or many times (pgaudit) and
reported if it fails. No record says which settings are on, so each statement waits briefly for
the records that may follow, and for long only when its user's statements are all being timed.
"""

import math
from operator import attrgetter

from monitor.formats.postgres.audit import QUERIES
from monitor.formats.postgres.habits import PATIENCE, QUICK_MS, LogTraits
from monitor.formats.postgres.session import Session
from monitor.records.event import ErrorClass, Event
from monitor.records.parse_stats import ParseStats
from monitor.sql import Statement
from monitor.sql.shape import without_misquoted_values

WAIT = 2.0  # seconds for which an event waits for a record that may not exist
OWED_WAIT = 6 * 3600.0  # and for a duration that is sure to come
MAX_EARLIER = 64

_NO_STATEMENT = Statement("", None, ())


class Pairing:
    def __init__(self, stats: ParseStats, habits: LogTraits, waiting: dict[str, Session]) -> None:
        self.habits = habits
        self.waiting = waiting  # the sessions that hold an event
        self.due = -math.inf  # no deadline is earlier than this
        self.events: list[Event] = []
        self._tally = stats

    def announce(
        self, session: Session, now: float, statement: Statement, vxid: str, extended: bool
    ) -> None:
        """`statement: SQL` or `execute NAME: SQL`, written as the statement starts."""
        event = session.running
        # Without log_rows, a prepared read is audited as it is bound.
        audited = extended and event is not None and self._is_bound(session, event, statement)
        if audited:
            session.running = None
        elif event:
            self._supersede(session, event)
        elif session.finished and session.finished.kind == "login":
            self._release_finished(session)
        if statement.operation == "SELECT":
            self.habits.announces_reads = True
        session.running = session.event(now, statement, vxid)
        session.announced, session.audited, session.counted = True, audited, False
        session.extended = extended
        self._hold(session, now, self.habits.times(session.user))

    def complete(
        self,
        session: Session,
        now: float,
        statement: Statement,
        vxid: str,
        extended: bool,
        duration: float,
    ) -> None:
        """`duration: N ms  statement: SQL`, written as the statement ends."""
        if session.finished:
            self._release_finished(session)
        event = session.running
        if event and event.shape == statement.shape and not session.announced:
            event.time = now
            audited = True
        else:
            if event and session.announced:
                self.events.append(event)
            elif event:
                session.earlier += (event,)
            elif session.gone_unfinished == statement.shape and duration > 1000:
                session.gone_unfinished = None
                return self._tally.skip("late_duration")
            event = session.event(now, statement, vxid)
            audited = False
        if session.earlier:
            self._absorb_earlier(session, now, duration)
        self._stop_waiting(session)
        return self.end(session, event, duration, extended and not audited)

    def time(self, session: Session, now: float, duration: float) -> None:
        """A bare `duration: N ms`, which may also be that of a parse or a bind."""
        event = session.running
        if event and session.announced:
            if session.finished:
                self._release_finished(session)
            event.time = now
            self._stop_waiting(session)
            self.end(session, event, duration, session.extended and not session.audited)
        elif event and duration > (event.duration_ms or 0.0):
            event.time, event.duration_ms = now, duration
            self._hold(session, now, owed=False)

    def fetch(self, session: Session, now: float, statement: Statement, duration: float) -> None:
        """`execute fetch from`: more rows of a statement that has already been counted."""
        event = session.finished
        if event and event.shape == statement.shape:
            event.time, event.duration_ms = now, (event.duration_ms or 0.0) + duration
            self._hold(session, now, owed=False)

    def audit(
        self,
        session: Session,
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
            self.habits.patience = PATIENCE
        if event := session.finished:
            late = counted and event.shape == statement.shape
            if late:
                event.time, event.rows = now, rows
            self._release_finished(session)
            if late:
                session.gone_unaudited = None
                return
        elif gone := session.gone_unaudited:
            session.gone_unaudited = None
            running = session.running and session.running.shape == gone
            if counted and gone == statement.shape and not running:
                self._tally.skip("late_audit")
                return

        owed = self.habits.times(session.user)
        if event := session.running:
            if self._joins(session, event, now, statement, same, rows, owed):
                return
            if owed and not session.announced and len(session.earlier) < MAX_EARLIER:
                session.earlier += () if same else (event,)
            elif not same or session.announced:
                self._supersede(session, event)
                owed = False
        elif same and part != "1" and not owed:
            return  # part of a statement that has been let go
        session.running = session.event(now, statement, vxid, rows)
        session.announced, session.audited, session.counted = False, True, counted
        self._hold(session, now, owed and not session.earlier)

    def _joins(
        self,
        session: Session,
        event: Event,
        now: float,
        statement: Statement,
        same: bool,
        rows: int | None,
        owed: bool,
    ) -> bool:
        """Adds an audit record to the running statement, if it is about it or a part of it."""
        if event.shape == statement.shape:
            if not (same or not session.audited or ";" in statement.shape):
                return False
            if rows is not None:
                event.time, event.rows = now, max(rows, event.rows or 0)
            session.audited = True
            return True
        if session.announced:
            if owed or self.habits.announces_reads:
                return True
            return same if session.audited else event.operation == statement.operation
        # Counted records come innermost first, so a later one replaces a query.
        return same and not (session.counted and event.operation in QUERIES)

    def fail(
        self,
        session: Session,
        now: float,
        statement: Statement | None,
        vxid: str,
        error: ErrorClass,
    ) -> None:
        """An error, with the statement that caused it if the log gives that."""
        session.failure = None
        if session.finished:
            self._release_finished(session)
        event = session.running
        if (
            event
            and not session.announced
            and (self.habits.times(session.user) or _checks_key(event))
        ):
            self.events += session.earlier
            event, session.earlier = None, ()  # what was audited last was part of this statement
        elif event:
            if session.counted or (statement and statement.shape != event.shape):
                self._supersede(session, event)
                event = None
        elif statement and statement.shape == session.gone_unfinished:
            session.gone_unfinished = None
            return self._tally.skip("late_error")
        if event or statement or session.user:
            event = event or session.event(now, statement or _NO_STATEMENT, vxid)
            event.time, event.error = now, error
            if event.shape and error in ("undefined", "syntax"):
                event.shape = without_misquoted_values(event.shape)
            self.events.append(event)
        return self._stop_waiting(session)

    def expect_statement(
        self, session: Session, now: float, error: ErrorClass, fatal: bool
    ) -> None:
        """An error with no statement, which in a stderr log follows on a line of its own."""
        session.failure, session.fatal = error, fatal
        self._hold(session, now, owed=False)

    def miss_statement(self, session: Session) -> None:
        """No STATEMENT line came. A session that was ended while idle has failed at nothing."""
        error, session.failure = session.failure, None
        if error and not session.fatal:
            self.fail(session, session.seen, None, "", error)
        else:
            self.release(session)

    def admit(self, session: Session, now: float) -> None:
        """`connection authorized`, after which the database or the role may still be refused."""
        self.release(session)
        session.finished = session.login(now)
        self._hold(session, now, owed=False)

    def refuse(self, session: Session, now: float, error: ErrorClass) -> None:
        if session.finished and session.finished.kind == "login":
            session.finished = None
        self.release(session)
        self.events.append(session.login(now, error))

    def expire(self, now: float, but: str | None = None) -> None:
        """Releases what has waited enough, except in the session whose record has just come."""
        if not self.waiting:
            self.due = math.inf
            return
        overdue = [s for s in self.waiting.values() if s.deadline <= now and s.id != but]
        for session in sorted(overdue, key=attrgetter("deadline", "seen", "id")):
            self.release(session)
        self.due = min((session.deadline for session in self.waiting.values()), default=math.inf)

    def release(self, session: Session) -> None:
        if session.failure:
            self.miss_statement(session)
        if session.finished:
            self._release_finished(session)
        if event := session.running:
            if session.earlier:
                self.habits.note_timing(session.user, False)
            self.events += (*session.earlier, event)
            session.running, session.earlier = None, ()
            if session.announced and not session.audited:
                session.gone_unaudited = event.shape
            session.gone_unfinished = None if session.counted else event.shape
        self.waiting.pop(session.id, None)

    def end(self, session: Session, event: Event, duration: float, audit_may_follow: bool) -> None:
        event.duration_ms, session.audit_id = duration, ""
        if duration < QUICK_MS and not self.habits.timed.get(session.user or ""):
            self.habits.note_timing(session.user, True)
        if audit_may_follow and event.operation == "SELECT":
            if self.habits.patience:
                session.finished = event
                return self._hold(session, event.time, owed=False)
            session.gone_unaudited = event.shape
        return self.events.append(event)

    def _stop_waiting(self, session: Session) -> None:
        session.running = session.gone_unfinished = None
        self.waiting.pop(session.id, None)

    def _supersede(self, session: Session, event: Event) -> None:
        """The next statement has begun, so this one will not be timed."""
        if self.habits.times(session.user):
            self.habits.note_timing(session.user, False)
        if session.finished:
            self._release_finished(session)
        unaudited = session.announced and session.extended and not session.audited
        if unaudited and event.operation == "SELECT" and self.habits.patience:
            session.finished = event
        else:
            self.events += (*session.earlier, event)
        session.running, session.earlier = None, ()

    def _absorb_earlier(self, session: Session, now: float, duration: float) -> None:
        """What was audited while a statement ran is part of it. The rest went untimed."""
        rounding = 1.0 if now.is_integer() else 0.005
        # In doubt, a log that does not time everything had better count a statement twice.
        started = (
            now - duration / 1000 + (-rounding if self.habits.times(session.user) else rounding)
        )
        self.events += [event for event in session.earlier if event.time < started]
        session.earlier = ()

    def _release_finished(self, session: Session) -> None:
        event = session.finished
        assert event is not None
        if event.kind == "statement" and event.rows is None:
            session.gone_unaudited = event.shape
            self.habits.patience = max(self.habits.patience - 1, 0)
        self.events.append(event)
        session.finished = None
        if not session.running:
            self.waiting.pop(session.id, None)

    def _is_bound(self, session: Session, event: Event, statement: Statement) -> bool:
        return not session.announced and not session.counted and event.shape == statement.shape

    def _hold(self, session: Session, now: float, owed: bool) -> None:
        # Deadlines fall on half seconds, so a busy log is searched for them only twice a second.
        session.deadline = deadline = now - now % 0.5 + (OWED_WAIT if owed else WAIT)
        self.waiting[session.id] = session
        if deadline < self.due:
            self.due = deadline


def _checks_key(event: Event) -> bool:
    """Whether this is the query with which the server checks a foreign key."""
    shape = event.shape or ""
    return shape.startswith("SELECT ? FROM ") and shape.endswith(" FOR KEY SHARE OF x")
