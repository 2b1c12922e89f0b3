"""How unusual a risk is, given what the account and its peers have done before."""

from typing import Literal, NamedTuple

from monitor.profiles.clock import DAY, HOUR, on_schedule
from monitor.profiles.names import table_name, without_generated, without_serials
from monitor.profiles.statement import schemas_of, shape_key
from monitor.records.analysis import Risk
from monitor.records.event import Event
from monitor.records.finding import WARNING, key_of
from monitor.records.risks import RISKS
from monitor.signals.access import extends_usual_query
from monitor.signals.signal import ScoringContext

# Shares of a risk's weight.
PRACTISED = 0.6  # from an account that does its like
HALF_EXCUSED = 0.8  # the same, but it destroys data that an application uses
FROM_APPLICATION = 1.25  # every statement of an application once had to be written
SPLICED = 1.4
DESTRUCTIVE = ("destruction", "unfiltered_write")

Precedent = Literal["never", "similar", "unconfirmed", "elsewhere"]


class Unusualness(NamedTuple):
    share: float
    precedent: Precedent = "never"


def target_of(context: ScoringContext, risk: Risk) -> str:
    """What the account must have run this risk on before, for it to be usual."""
    family, event = RISKS[risk.name].family, context.event
    if event.kind == "server":
        return risk.detail or ""
    if family == "takeover":  # app1 is not app2, so only generated names are folded
        return shape_key(
            risk.statement or event.shape or "", schemas_of(event.tables), fold=without_generated
        )
    if family == "injection" or (risk.name in DESTRUCTIVE and not risk.table):
        return context.statement.key
    if risk.name in DESTRUCTIVE and risk.table:  # staging.orders is not public.orders
        return without_serials(risk.table.lower().removeprefix("public."))
    return table_name(risk.table) if family == "data" and risk.table else ""


def unusualness(context: ScoringContext, risk: Risk, habit: str) -> Unusualness:
    account, clock, family = context.account, context.clock, RISKS[risk.name].family
    if context.event.kind == "server":
        return Unusualness(1.0 if family == "takeover" else PRACTISED)
    if _is_usual(context, risk, habit) or _is_scratch(context, risk):
        return Unusualness(0.0)
    precedent: Precedent = "similar" if account.knows("risk", risk.name, clock) else "never"
    if (seen := account.seen("risk", habit)) and seen.first < clock.age - clock.visit_gap:
        precedent = "unconfirmed"
    if family == "takeover":
        return Unusualness(1.0, precedent)
    if family == "injection":
        return Unusualness(_injection_share(context, risk), precedent)
    return Unusualness(_share(context, risk, habit), precedent)


def builds_schema(event: Event) -> bool:
    risks = event.analysis.risks
    dropped = {risk.table for risk in risks if risk.name == "destruction"}
    return any(risk.name == "schema_change" and risk.table not in dropped for risk in risks)


def _is_usual(context: ScoringContext, risk: Risk, habit: str) -> bool:
    account, clock, key = context.account, context.clock, key_of(context.account.name, habit, "")
    seen = account.seen("risk", habit)
    if seen is None or key in context.quarantined or not account.knows("risk", habit, clock):
        return False
    # Once is no habit unless someone was told: it may have been an intruder, during warm-up.
    is_due = clock.age - seen.last < 1.5 * DAY or on_schedule(seen.last, clock.age, HOUR)
    is_minor = RISKS[risk.name].family == "admin"
    return is_due or is_minor or key in context.alerted or account.has_habit("risk", habit, clock)


def _is_scratch(context: ScoringContext, risk: Risk) -> bool:
    """Whether the account made the table today, and no real one has its name."""
    if RISKS[risk.name].family != "data" or risk.name == "export" or not risk.table:
        return False
    table, clock = risk.table.lower(), context.clock
    created = context.account.seen("created", table)
    is_new = created is not None and clock.age - created.last < DAY
    is_new |= table in map(str.lower, context.event.analysis.creates)
    first_read = context.profiles.everyone.seen("table", f"read {table_name(table)}")
    is_older = first_read is not None and first_read.first < (
        created.first if created else clock.age
    )
    return is_new and not (is_older or _is_in_use(context, risk))


def _injection_share(context: ScoringContext, risk: Risk) -> float:
    account = context.account
    is_practised = account.has_habit("risk", risk.name, context.clock)
    is_weak_sign = RISKS[risk.name].weight < WARNING  # such as a UNION, which a release may bring
    if extends_usual_query(context) and not (is_practised and is_weak_sign):
        return account.repetitiveness * SPLICED
    share = account.repetitiveness * context.profiles.maturity
    return share * (PRACTISED if is_practised or (context.follows_deploy and is_weak_sign) else 1.0)


def _share(context: ScoringContext, risk: Risk, habit: str) -> float:
    account, clock = context.account, context.clock
    is_newcomer = account.is_newcomer(clock)
    is_harmful = risk.name in DESTRUCTIVE and _is_in_use(context, risk)
    if risk.name in DESTRUCTIVE and _is_migration(context):
        # Migrations fill new columns, and drop what the application no longer uses.
        is_backfill = risk.name == "unfiltered_write" and account.has_altered(risk.table, clock)
        is_migrator = account.has_habit("risk", "schema_change", clock)
        return HALF_EXCUSED if is_harmful and not (is_backfill and is_migrator) else PRACTISED
    peers = context.peers_with_habit("risk", habit)
    if peers > 1 and not is_harmful:
        return PRACTISED**2  # it is part of the job
    if (peers and not is_newcomer) or account.has_habit("risk", risk.name, clock):
        return HALF_EXCUSED if is_harmful else PRACTISED
    share = FROM_APPLICATION if account.is_application and context.profiles.maturity == 1 else 1.0
    if RISKS[risk.name].family != "admin":
        return share
    is_administrator = is_newcomer or context.is_administrator
    return context.profiles.maturity * (PRACTISED if is_administrator else share)


def _is_in_use(context: ScoringContext, risk: Risk) -> bool:
    """A database or a schema, which has no table to go by, is taken to be."""
    everyone, table = context.profiles.everyone, risk.table
    return not table or everyone.has_habit("application table", table_name(table), context.clock)


def _is_migration(context: ScoringContext) -> bool:
    is_displaced = any(finding.score >= WARNING for finding in context.findings)
    is_building = context.account.is_migrating(context.clock) or builds_schema(context.event)
    return is_building and not is_displaced
