"""How dangerous a statement's risks are, coming from this account."""

from collections.abc import Sequence
from itertools import groupby, islice
from math import log10
from operator import attrgetter

from monitor.profiles.clock import MINUTE
from monitor.profiles.names import table_name
from monitor.records.analysis import MAX_ITEMS, Access, Risk
from monitor.records.event import Event
from monitor.records.finding import WARNING, Finding, Learned, Text, key_of
from monitor.records.risks import RISKS, Family
from monitor.signals.risk_habits import PRACTISED, builds_schema, target_of, unusualness
from monitor.signals.signal import SENSITIVE, Bounds, ScoringContext, Signal
from monitor.text.words import plural

# The rows at which a risk begins to count, and at which it counts in full.
READ_ROWS, WRITE_ROWS = (300, 10_000), (1, 100)
ROWS_PER_MS = 1000  # about what a server sends, to size a read whose rows were not logged
_READS = ("bulk_read", "export")
_NEVER_RAN = ("syntax", "undefined", "permission", "aborted", "read_only")
_LEARNED: dict[Family, Learned] = {
    "takeover": "when_accepted",
    "data": "when_routine",
    "injection": "when_routine",
    "admin": "at_once",
}
_PRECEDENTS = {
    "never": "which it has not done before",
    "similar": "which it has not done in this way before",
    "unconfirmed": "which it has done before, but not as a routine",
    "elsewhere": "which it does only from its usual place and at its usual time",
}


class RiskSignal(Signal):
    name = "risk"
    kinds = ("statement", "change", "server")

    def score(self, context: ScoringContext) -> list[Finding]:
        risks = _first_risks(context.event)
        return [it for risk in risks if (it := _finding(context, risk))] if risks else []

    def learn(self, context: ScoringContext) -> None:
        event, account, clock = context.event, context.account, context.clock
        if not (event.analysis.risks or event.analysis.creates) or event.error or is_undone(event):
            return
        for risk in _first_risks(event):
            habit, size = f"{risk.name} {target_of(context, risk)}".strip(), _size(context, risk)
            if size:  # reading a short list whole is no precedent for reading a large table
                account.learn("risk", habit, clock)
            if size > PRACTISED and key_of(account.name, habit, "") not in context.quarantined:
                account.learn("risk", risk.name, clock)
            if RISKS[risk.name].family == "admin":
                account.learn("risk", "admin", clock)
            if risk.name == "schema_change" and risk.table:
                account.learn("altered", table_name(risk.table), clock)
        if builds_schema(event) and context.is_new("shape", context.statement.key):
            account.deployed_at = context.profiles.everyone.deployed_at = clock.age
        for table in event.analysis.creates:
            context.profiles.everyone.learn("created", table_name(table), clock)
            account.learn("created", table.lower(), clock)

    def bounds(self, context: ScoringContext) -> Bounds | None:
        if not (risks := context.event.analysis.risks):
            return None
        if any(RISKS[risk.name].family == "takeover" for risk in risks):
            return Bounds(seconds=0)  # it may name another role, in the same folded shape
        if any(RISKS[risk.name].weight * _size(context, risk) >= WARNING for risk in risks):
            return Bounds(seconds=10 * MINUTE)  # at another hour it would be out of place
        if any(risk.name in _READS for risk in risks):
            return Bounds(rows=READ_ROWS[0], duration_ms=10 * READ_ROWS[0] / ROWS_PER_MS)
        return Bounds(rows=WRITE_ROWS[1] / 10) if context.statement.writes else None

    @staticmethod
    def describe(finding: Finding) -> Text:
        kind, event = RISKS[finding.name], finding.event
        target = str(finding.actual or "data")
        action, attempt = kind.action.format(table=target), kind.attempt.format(table=target)
        if Access("delete", target, filtered=False) in event.analysis.accesses:
            action, attempt = (
                action.replace("changed", "deleted"),
                attempt.replace("change", "delete"),
            )
        outcome = ""
        if _was_refused(event):
            action, outcome = f"tried to {attempt}", f"; it failed ({event.error} error)"
        elif event.error:
            action = f"ran a statement to {attempt}"
            outcome = f"; it ended in an error ({event.error}), but may have taken effect"
        elif not event.outcome_logged:
            action, outcome = f"ran a statement to {attempt}", "; the log does not give the outcome"
        elif event.rows and "{table}" in kind.action and event.analysis.statements == 1:
            outcome = f"; {plural(event.rows, 'row')}"
        if finding.actual and "{table}" not in kind.action:
            action += f" ({finding.actual})"
        precedent = _PRECEDENTS[str(finding.usual)]
        if event.kind == "server":
            return Text(action, f"the server {action}", f"{event.server} {action}")
        if event.kind == "change":
            return Text(f"had a {event.operation}", f"had a {event.operation}, {precedent}")
        is_injection = kind.family == "injection" and finding.score >= WARNING
        title = f"Possible SQL injection through {finding.subject}" if is_injection else None
        return Text(action, f"{action}, {precedent}{outcome}", title)


def _first_risks(event: Event) -> Sequence[Risk]:
    """Of each name. More would add nothing to an alert, and each is compared with all others."""
    risks = event.analysis.risks
    if len(risks) <= MAX_ITEMS:
        return risks
    return [
        it for _, alike in groupby(risks, attrgetter("name")) for it in islice(alike, MAX_ITEMS)
    ]


def _finding(context: ScoringContext, risk: Risk) -> Finding | None:
    kind, event, target = RISKS[risk.name], context.event, target_of(context, risk)
    share, precedent = unusualness(context, risk, f"{risk.name} {target}".strip())
    if kind.weight >= WARNING and kind.family != "injection":
        # A nightly dump is expected only from its usual host and at its usual hour.
        displaced = sum(it.score for it in context.findings if it.name in ("network", "hour"))
        if displaced and not share:
            precedent, target = "elsewhere", f"{target} out of place".strip()
        share = max(share, min(1.0, displaced / kind.weight))
    if not share:
        return None
    is_sensitive = kind.family == "data" and context.is_sensitive(risk.table or "")
    share *= SENSITIVE if is_sensitive else _size(context, risk)
    # What an injected query reads is part of the injection.
    is_injected = any(RISKS[it.name].family == "injection" for it in event.analysis.risks)
    is_read = kind.family == "injection" or risk.name in (*_READS, "secret_read")
    act = "injection" if is_injected and is_read else risk.name
    if is_sensitive:
        act += f" {target}"
    if _was_refused(event) and act != "injection":  # an attempt must not stand for the act
        target, act = f"{target} refused".strip(), f"{act} refused"
        if kind.family != "takeover":
            share *= PRACTISED if event.error == "permission" else context.account.repetitiveness
    return Finding(
        RiskSignal.name,
        risk.name,
        context.account.name,
        target,
        kind.weight * share,
        event,
        actual=_named(risk),
        usual=precedent,
        statement=risk.statement,
        cause="server" if event.kind == "server" else None,
        high_risk=act,
        learned=_LEARNED[kind.family],
    )


def _named(risk: Risk) -> str | None:
    if "{table}" not in RISKS[risk.name].action:
        return risk.detail or risk.table
    if risk.table and risk.detail and risk.name == "destruction":
        return f"{risk.table}.{risk.detail}"
    return risk.table or (risk.detail and f"a {risk.detail.lower()}")


def _size(context: ScoringContext, risk: Risk) -> float:
    """From 0 to 1, by the rows affected. Row counts outweigh the text."""
    event = context.event
    rows: float | None = event.rows if event.analysis.statements == 1 else None
    if risk.name == "unfiltered_write":
        return 1.0 if rows is None else _between(rows, WRITE_ROWS)
    if risk.name not in _READS:
        return 1.0
    if rows is None and event.duration_ms is not None and not event.error:
        # In a log of slow statements, a short list that met a lock looks like a long one.
        rows = event.duration_ms * ROWS_PER_MS / (100 if context.profiles.slow_log_only else 1)
    size = 1.0 if rows is None else _between(rows, READ_ROWS)
    is_whole = any(not it.filtered for it in event.analysis.accesses if it.table == risk.table)
    return max(size, 0.9) if risk.name == "export" and is_whole else size


def _between(rows: float, sizes: tuple[int, int]) -> float:
    low, high = sizes
    return min(1.0, max(0.0, log10(max(rows, 1) / low) / log10(high / low)))


def is_undone(event: Event) -> bool:
    """Whether a message rolls back all that it did."""
    return event.analysis.ends == "rollback" and "commit" not in (event.shape or "").lower()


def _was_refused(event: Event) -> bool:
    """Other errors come at run time, or after an earlier statement of the message has run."""
    is_alone = event.analysis.statements == 1
    return event.error == "syntax" or (event.error in _NEVER_RAN and is_alone)
