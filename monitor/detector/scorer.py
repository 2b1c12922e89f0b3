"""The full treatment of an event that is not plainly routine: score, report, learn and count."""

import zlib
from collections.abc import Sequence
from typing import get_args

from msgspec.structs import astuple

from monitor.activity.actor import NEW_SHAPES, Actor
from monitor.activity.counting import WindowCounter
from monitor.detector.reporter import Reporter
from monitor.detector.routine import ConnectionKey, Routine
from monitor.detector.state import DetectorState
from monitor.incidents.incident import Incident
from monitor.profiles.account import AccountProfile
from monitor.profiles.admission import MAX_NEW_SHAPES
from monitor.profiles.clock import DAY, MINUTE
from monitor.profiles.names import account_name, networks_of
from monitor.profiles.peers import find_peers
from monitor.profiles.statement import StatementInfo
from monitor.records.event import Event, Kind
from monitor.records.finding import INFO
from monitor.signals.access import extends_usual_query
from monitor.signals.signal import Bounds, ScoringContext, Signal

UNNAMED = "someone"  # the account of events whose log names no user
MAX_SCORED = 200  # events of one incident, after which like ones are scored once a minute
_WRONG_CREDENTIALS = ("authentication", "permission", "undefined")  # not the server's fault


class EventScorer:
    def __init__(
        self,
        state: DetectorState,
        signals: Sequence[Signal],
        counter: WindowCounter,
        routine: Routine,
        reporter: Reporter,
    ) -> None:
        self._profiles, self._clock = state.profiles, state.profiles.clock
        self._quarantine = state.incidents.quarantine
        self._signals = {
            (kind, is_verified): [
                it for it in signals if kind in it.kinds and not (is_verified and it.per_connection)
            ]
            for kind in get_args(Kind)
            for is_verified in (False, True)
        }
        self._login_signals = [it for it in signals if it.learns_failed_logins]
        self._counter, self._routine, self._reporter = counter, routine, reporter

    def score(self, event: Event, statement: StatementInfo, *, is_late: bool = False) -> None:
        """A late event is judged, but belongs to no open window."""
        if event.kind == "login" and event.error:
            self._count_failed_login(event, statement, is_late)
            return
        silence = self._reporter.silence_of(event)
        if breaches := self._reporter.policies.breaches(event):
            self._reporter.report_breaches(event, breaches, silence)
        is_hidden = silence is not None and silence.hides("warning")
        account = self._account(event, is_hidden)
        if statement.accesses and account.is_newcomer(self._clock):
            find_peers(account, statement.key, self._profiles.accounts.values())
        key = (event.user, event.client, event.pooler, event.application, event.database)
        is_verified = self._routine.renew(key)
        signals = self._signals[event.kind, is_verified]
        context = self._context(event, statement, account)
        for signal in signals:
            context.findings.extend(signal.score(context))
        if is_unanalysed := statement.key in account.unanalysed:
            account.unanalysed.remove(statement.key)
            if all(it.part != "origin" for it in context.findings):
                context.findings = [it for it in context.findings if it.signal == "field"]
        findings = self._reporter.standing(context.findings, silence) if context.findings else []
        incident = self._reporter.file(findings, silence) if findings else None
        if self._profiles.accounts.get(account.name) is not account:
            return  # the server's own event, or a new account that is silenced or has to wait
        actor = self._counter.actor(account.name)
        if not (is_late or is_hidden):
            if is_verified and not self._admit_shape(context, actor):  # else its origin is new too
                self._counter.count_in_totals(actor, event, statement)
                self._count_novelty(context, actor)
                return
            self._count(context, actor)
        elif actor.last_active is not None:
            actor.last_active = self._clock.age
        if not is_hidden:
            self._learn(context, signals)
        if is_unanalysed:
            account.backdate(statement.key, self._clock)
        if silence or event.error or is_late:
            return
        # The next events like this one go unscored, for as long as nothing could change.
        grace = {it.part: self._grace(incident) for it in findings}
        if not is_verified:
            self._trust_connection(key, account, grace.get("origin"))
        self._trust_statement(context, signals, grace.get("action"))

    def _grace(self, incident: Incident | None) -> float:
        """For how many seconds the repeats of something unusual go unscored."""
        is_saturated = incident is None or incident.count > MAX_SCORED
        return min(MINUTE, self._clock.visit_gap) * is_saturated

    def _account(self, event: Event, is_hidden: bool) -> AccountProfile:
        """Its profile, or a blank one. Only one that is kept among the accounts learns."""
        clock, accounts = self._clock, self._profiles.accounts
        if event.kind == "server":
            return AccountProfile("server", clock.age, clock.now)
        name = account_name(event.user) if event.user else UNNAMED
        if account := accounts.get(name):
            return account
        account = AccountProfile(name, clock.age, clock.now)
        if not is_hidden and self._profiles.admission.admit_account(name, event, clock.now):
            accounts[name] = account
        return account

    def _admit_shape(self, context: ScoringContext, actor: Actor) -> bool:
        """In a flood, a statement may have to wait if nothing but its shape is new."""
        event, statement, account = context.event, context.statement, context.account
        return (
            actor.window is None
            or actor.window.sums.get(NEW_SHAPES, 0.0) < MAX_NEW_SHAPES
            or statement.is_trivial
            or bool(account.seen("shape", statement.key) or event.labels or event.numbers)
            or not all(account.seen("table", it.habit) for it in statement.accesses)
            or any(it.part != "detail" for it in context.findings)
            or self._profiles.admission.admit_past_limit(
                f"{actor.name} {statement.identity}", event
            )
        )

    def _context(
        self, event: Event, statement: StatementInfo, account: AccountProfile
    ) -> ScoringContext:
        profiles, sensitive = self._profiles, self._reporter.settings.sensitive_tables
        return ScoringContext(
            event,
            statement,
            account,
            profiles,
            self._clock,
            self._quarantine,
            self._quarantine.holds,
            sensitive,
            [],
        )

    def hide_unknown_name(self, event: Event) -> None:
        if event.user and self._known_account(account_name(event.user)) is None:
            self._hide_name(event)

    def _hide_name(self, event: Event) -> None:
        """That of a failed login may be a password, and then so is the default database."""
        event.user = None
        if not self._profiles.everyone.seen("database", event.database or ""):
            event.database = None

    def _known_account(self, name: str) -> AccountProfile | None:
        return self._profiles.accounts.get(name) if name != "*" else None

    def _count_failed_login(self, event: Event, statement: StatementInfo, is_late: bool) -> None:
        # Policies and silences may name an account that has never logged in.
        breaches = self._reporter.policies.breaches(event)
        silence = self._reporter.silence_of(event)
        name = account_name(event.user or "")
        account = self._known_account(name)
        if account is None and event.user:
            name = f"{zlib.crc32(name.encode(errors='replace')) % 4096}"
            self._hide_name(event)
        self._reporter.report_breaches(event, breaches, silence)
        if is_late or (silence and silence.hides("warning")):
            return
        if event.error not in _WRONG_CREDENTIALS:
            self._counter.count_server_error(event)
            return
        is_strange = account is None or bool(
            event.client and not account.seen("network", networks_of(event.client)[0])
        )
        self._counter.count_failed_login(event, name, is_strange)
        for signal in self._login_signals:
            signal.learn(self._context(event, statement, self._profiles.everyone))

    def _count(self, context: ScoringContext, actor: Actor) -> None:
        event, statement, counter = context.event, context.statement, self._counter
        if event.kind == "login":
            counter.add(actor, ("connections", ""), event)
        if event.error:
            counter.count_error(actor, event)
        if statement.is_trivial:
            if event.operation == "COMMIT":
                counter.count_commit(actor, event, statement.key)
            return
        if not event.error:
            counter.count(actor, event, statement, self._clock.age)
        elif actor.last_active is not None:  # it is not silent, and its retries are no repeats
            actor.last_active = self._clock.age
        self._count_novelty(context, actor)

    def _count_novelty(self, context: ScoringContext, actor: Actor) -> None:
        event, statement, account = context.event, context.statement, context.account
        counter = self._counter
        for finding in context.findings:
            if finding.name == "hour" and finding.score >= INFO:
                counter.add(actor, ("off_hours", ""), event)
        if account.seen("shape", statement.key) or self._profiles.slow_log_only:
            return
        if extends_usual_query(context):
            counter.add(actor, ("variants", event.analysis.stem or ""), event)
        if not event.error:
            counter.add(actor, NEW_SHAPES, event)
            for _, table, habit in statement.accesses:
                if not (account.seen("table", habit) or context.was_just_created(table)):
                    counter.add(actor, ("new_tables", ""), event)

    def _learn(self, context: ScoringContext, signals: list[Signal]) -> None:
        context.account.statements += not context.statement.is_trivial
        self._profiles.note_visit(context.account)
        for signal in signals:
            signal.learn(context)

    def _trust_connection(
        self, key: ConnectionKey, account: AccountProfile, grace: float | None
    ) -> None:
        age = self._clock.age
        if grace is None:
            ages = age + self._clock.rest_of_visit, age + min(DAY / 2, (age - account.born) / 8)
        else:
            ages = age + grace, age
        self._routine.add_connection(key, account, *ages)

    def _trust_statement(
        self, context: ScoringContext, signals: list[Signal], grace: float | None
    ) -> None:
        age, bounds = self._clock.age, Bounds()
        for signal in signals:
            if narrower := signal.bounds(context):
                if not narrower.seconds:
                    return
                bounds = Bounds(*map(min, astuple(bounds), astuple(narrower)))
        if seconds := min(bounds.seconds, max(age / 4, MINUTE) if grace is None else grace):
            limits = age + seconds, bounds.rows, bounds.duration_ms
            self._routine.add_statement(context.statement.identity, context.account, limits)
