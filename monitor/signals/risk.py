"""How dangerous a statement's risks are, coming from this account."""

from math import log10

from monitor.profiles.clock import DAY, HOUR, MINUTE, on_schedule
from monitor.profiles.names import application_name, networks_of, table_name
from monitor.records.analysis import Risk
from monitor.records.event import Event
from monitor.records.finding import WARNING, Finding, Learned, Text, key_of
from monitor.records.risks import RISKS, Family
from monitor.signals.access import extends_usual_query
from monitor.signals.signal import SENSITIVE, Bounds, ScoringContext, Signal

PRACTISED = 0.6  # the share of its weight that a risk keeps from an account that does its like
FROM_APPLICATION = 1.25  # every statement of an application once had to be written
HALF_EXCUSED = 0.8
SPLICED = 1.4
# The rows at which a risk begins to count, and at which it counts in full.
_READ_SIZE, _WRITE_SIZE = (300, 10_000), (1, 100)
ROWS_PER_MS = 1000  # about what a server sends, to size a read whose rows were not logged
_READS = ("bulk_read", "export")
_LEARNED: dict[Family, Learned] = {
    "takeover": "when_accepted",
    "data": "when_routine",
    "injection": "when_routine",
    "admin": "at_once",
}
_NEVER_RAN = ("syntax", "undefined", "permission", "aborted", "read_only")


class RiskSignal(Signal):
    name = "risk"
    kinds = ("statement", "change", "server")

    def score(self, context: ScoringContext) -> list[Finding]:
        return [it for risk in context.event.analysis.risks if (it := _finding(context, risk))]

    def learn(self, context: ScoringContext) -> None:
        event, account, clock = context.event, context.account, context.clock
        if event.error:
            return
        for risk in event.analysis.risks:
            # Reading a short list whole is no precedent for reading a large table.
            habit, size = _habit(context, risk), _size(context, risk)
            is_held = key_of(account.name, habit, "") in context.quarantined
            if size > PRACTISED and not is_held:
                account.learn("risk", risk.name, clock)
            if size:
                account.learn("risk", habit, clock)
            if risk.name == "schema_change" and risk.table:
                account.learn("altered", table_name(risk.table), clock)
            if RISKS[risk.name].family == "admin":
                account.learn("risk", "admin", clock)
        if _builds_schema(event) and context.is_new("shape", context.statement.key):
            account.deployed_at = context.profiles.everyone.deployed_at = clock.age
        for table in event.analysis.creates:
            context.profiles.everyone.learn("created", table_name(table), clock)
            account.learn("created", table.lower(), clock)

    def bounds(self, context: ScoringContext) -> Bounds | None:
        risks = context.event.analysis.risks
        if any(RISKS[it.name].weight * _size(context, it) >= WARNING for it in risks):
            return Bounds(seconds=10 * MINUTE)  # at another hour it would be out of place
        if any(risk.name in _READS for risk in risks):
            return Bounds(rows=_READ_SIZE[0], duration_ms=10 * _READ_SIZE[0] / ROWS_PER_MS)
        return Bounds(rows=_WRITE_SIZE[1] / 10) if context.statement.writes and risks else None

    @staticmethod
    def describe(finding: Finding) -> Text:
        kind, event = RISKS[finding.name], finding.event
        table = str(finding.actual or "a table")
        action, attempt = kind.action.format(table=table), kind.attempt.format(table=table)
        outcome = ""
        if event.error and _may_have_run(event):
            action = f"ran a statement to {attempt}"
            outcome = f"; it ended in an error ({event.error}), but may have taken effect"
        elif event.error:
            action, outcome = f"tried to {attempt}", f"; it failed ({event.error} error)"
        elif not event.outcome_logged:
            action, outcome = f"ran a statement to {attempt}", "; the log does not give the outcome"
        elif event.rows and kind.family == "data" and event.analysis.statements == 1:
            outcome = f"; {event.rows:,} rows"
        if finding.actual and "{table}" not in kind.action:
            action += f" ({finding.actual})"
        reason = f"{action}, {_HISTORY[str(finding.usual)]}{outcome}"
        if event.kind == "server":
            return Text(action, f"the server {action}", f"{event.server} {action}")
        if event.kind == "change":
            return Text(f"had a {event.operation}", f"{event.operation}, {_HISTORY['never']}")
        if kind.family == "injection" and finding.score >= WARNING:
            return Text(action, reason, f"Possible SQL injection through {finding.subject}")
        return Text(action, reason)


_HISTORY = {
    "never": "which it has not done before",
    "similar": "which it has not done in this way before",
    "unconfirmed": "which it has done before, but not as a routine",
    "elsewhere": "which it does only from its usual place and at its usual time",
}


def _finding(context: ScoringContext, risk: Risk) -> Finding | None:
    kind, event = RISKS[risk.name], context.event
    habit = _habit(context, risk)
    name, _, object = habit.partition(" ")
    share, history = _unusualness(context, risk, habit)
    if kind.weight >= WARNING and kind.family != "injection":
        # A nightly dump is expected only from its usual host and at its usual hour.
        displaced = [it.score for it in context.findings if it.name in ("network", "hour")]
        if (displacement := min(1.0, sum(displaced) / kind.weight)) > share:
            share, history = displacement, history if share else "elsewhere"
    if not share:
        return None
    is_sensitive = context.is_sensitive(risk.table or "") and kind.family == "data"
    share *= SENSITIVE if is_sensitive else _size(context, risk)
    if event.error and not _may_have_run(event) and kind.family != "takeover":
        share *= PRACTISED if event.error == "permission" else context.account.repetitiveness
    # What an injected query reads is part of the injection.
    is_injected = any(RISKS[it.name].family == "injection" for it in event.analysis.risks)
    high_risk = "injection" if is_injected and kind.weight < 4 else name
    return Finding(
        RiskSignal.name,
        name,
        context.account.name,
        object if history != "elsewhere" else f"{object} out of place".strip(),
        kind.weight * share,
        event,
        actual=risk.table if "{table}" in kind.action else risk.detail or risk.table,
        usual=history,
        statement=risk.statement,
        cause="server" if event.kind == "server" else None,
        high_risk=f"{high_risk} {object}" if is_sensitive else high_risk,
        learned=_LEARNED[kind.family],
    )


def _habit(context: ScoringContext, risk: Risk) -> str:
    """What the account must have done before for this to be usual."""
    match RISKS[risk.name].family:
        case "data" if risk.table:
            return f"{risk.name} {table_name(risk.table)}"
        case "takeover" | "injection":
            detail = risk.detail if context.event.kind == "server" else context.statement.key
            return f"{risk.name} {detail}"
    return risk.name


def _unusualness(context: ScoringContext, risk: Risk, habit: str) -> tuple[float, str]:
    """The share of the risk's weight, and a key of `_HISTORY`."""
    account, clock, family = context.account, context.clock, RISKS[risk.name].family
    seen = account.seen("risk", habit)
    is_quarantined = key_of(account.name, habit, "") in context.quarantined
    if context.event.kind == "server":
        return (1.0 if family == "takeover" else PRACTISED), "never"
    if seen and not is_quarantined and account.knows("risk", habit, clock):
        # Once is no habit: it may have been an intruder, before anything was judged.
        is_due = clock.age - seen.last < 1.5 * DAY or on_schedule(seen.last, clock.age, HOUR)
        is_told = key_of(account.name, habit, "") in context.alerted
        if is_due or is_told or account.has_habit("risk", habit, clock) or family == "admin":
            return 0.0, "usual"
    if _is_scratch(context, risk) or _is_successor(context, habit):
        return 0.0, "usual"

    is_newcomer = account.is_newcomer(clock)
    is_practised = account.has_habit("risk", risk.name, clock)
    history = "similar" if account.knows("risk", risk.name, clock) else "never"
    history = "unconfirmed" if account.knows("risk", habit, clock) else history
    if family == "takeover":
        return 1.0, history
    if family == "injection":
        if extends_usual_query(context):
            return account.repetitiveness * SPLICED, history
        share = account.repetitiveness * context.profiles.maturity
        return share * (PRACTISED if history != "never" or context.follows_deploy else 1.0), history
    is_destructive = risk.name in ("destruction", "unfiltered_write")
    table = table_name(risk.table or "")
    is_in_use = context.profiles.everyone.has_habit("application table", table, clock)
    if is_destructive and _is_migration(context):
        altered = account.seen("altered", table)
        is_backfill = risk.name == "unfiltered_write" and altered and clock.age - altered.last < 2 * HOUR
        is_migrator = account.has_habit("risk", "schema_change", clock)
        return (PRACTISED if not is_in_use or (is_migrator and is_backfill) else HALF_EXCUSED), history
    if is_practised or (context.is_known_to_peers("risk", habit) and not is_newcomer):
        return (HALF_EXCUSED if is_destructive and is_in_use else PRACTISED), history
    if family == "admin":
        share = context.profiles.maturity
        if account.knows("risk", "admin", clock) or is_newcomer:
            return share * PRACTISED, history
        return share * (FROM_APPLICATION if account.is_application else 1.0), history
    return (FROM_APPLICATION if account.is_application else 1.0), history


def _is_scratch(context: ScoringContext, risk: Risk) -> bool:
    """Whether the account made the table today. An export takes the data away all the same."""
    # As spelled, or a temporary namesake would pass for the real table.
    table = (risk.table or "").lower()
    created = context.account.seen("created", table)
    is_own = created is not None and context.clock.age - created.last < DAY
    is_own |= table in map(str.lower, context.event.analysis.creates)
    return is_own and RISKS[risk.name].family == "data" and risk.name != "export"


def _builds_schema(event: Event) -> bool:
    risks = event.analysis.risks
    dropped = {risk.table for risk in risks if risk.name == "destruction"}
    return any(risk.name == "schema_change" and risk.table not in dropped for risk in risks)


def _is_migration(context: ScoringContext) -> bool:
    """Migrations fill new columns, and drop what the application no longer uses."""
    is_recent = context.account.is_migrating(context.clock)
    is_displaced = any(finding.score >= WARNING for finding in context.findings)
    return (is_recent or _builds_schema(context.event)) and not is_displaced


def _is_successor(context: ScoringContext, habit: str) -> bool:
    """Whether a new account does an older one's job from its place, as after a rotation."""
    event, clock = context.event, context.clock
    if not context.account.is_newcomer(clock):
        return False
    subnet, _ = networks_of(event.client or "")
    program = application_name(event.application or "")
    return any(
        other.has_habit("risk", habit, clock)
        and other.knows("network", subnet, clock)
        and (not program or other.knows("application", program, clock))
        for other in context.profiles.accounts.values()
    )


def _size(context: ScoringContext, risk: Risk) -> float:
    """From 0 to 1, by the rows affected. Row counts outweigh the text."""
    event = context.event
    rows: float | None = event.rows if event.analysis.statements == 1 else None
    if risk.name == "unfiltered_write":
        return 1.0 if rows is None else _between(rows, _WRITE_SIZE)
    if risk.name not in _READS:
        return 1.0
    if rows is None and event.duration_ms is not None and not event.error:
        # In a log of slow statements, a short list that met a lock looks like a long one.
        rows = event.duration_ms * ROWS_PER_MS / (100 if context.profiles.slow_log_only else 1)
    size = 1.0 if rows is None else _between(rows, _READ_SIZE)
    is_whole = any(not it.filtered for it in event.analysis.accesses if it.table == risk.table)
    return max(size, 0.9) if risk.name == "export" and is_whole else size


def _between(rows: float, sizes: tuple[int, int]) -> float:
    low, high = sizes
    return min(1.0, max(0.0, log10(max(rows, 1) / low) / log10(high / low)))


def _may_have_run(event: Event) -> bool:
    return event.error not in _NEVER_RAN or (
        event.analysis.statements > 1 and event.error != "syntax"
    )
