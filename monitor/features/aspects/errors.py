"""Statements that failed: of a kind that the account never gets, or far more than it gets."""

from math import ceil, log10

from monitor.features.aspects.look import Look
from monitor.features.finding import PERFORMANCE, Finding, tempered
from monitor.features.form import Form
from monitor.features.habits.account import Account
from monitor.features.habits.calendar import MINUTE
from monitor.features.habits.gauges import Flow
from monitor.features.habits.memory import Memory
from monitor.records.alert import Evidence

REFUSED = 1.6
BROKEN = 2.1
USED_TO_WORK = 3.4
BURST = 5.0  # strength for each tenfold rise
FEW_ERRORS = 3.5  # above the usual peak, before a rise counts
_FEW = {"resources": 0.45, "deadlock": 1.5}

_WORDS = {
    "permission": "refusals",
    "syntax": "syntax errors",
    "undefined": "errors for missing objects",
    "data": "data errors",
    "constraint": "constraint violations",
    "deadlock": "deadlocks",
    "timeout": "timeouts",
    "resources": "errors for lack of resources",
    "aborted": "statements in failed transactions",
}
# People make these all day. An application makes them when it is broken, or being injected.
_TYPOS = ("syntax", "undefined", "data")
_CONTENTION = ("deadlock", "timeout", "resources")


def judge_error(look: Look) -> list[Finding]:
    kind, bearer = look.event.error or "other", _bearer(look)
    flow = bearer.errors.get(kind) or bearer.errors.setdefault(kind, Flow(10 * MINUTE))
    flow.add(1, look.event.time)
    findings = [_burst(look.memory, bearer, kind, flow), _novelty(look, kind)]
    return [finding for finding in findings if finding]


def learn_error(look: Look) -> None:
    kind, calendar = look.event.error or "other", look.memory.calendar
    flow = _bearer(look).errors[kind]
    flow.peak.note(flow.level, calendar)
    if kind == "permission" or (kind in _TYPOS and not look.account.exploratory):
        look.account.learn("error", _failure(kind, look.form), calendar.age)


def _bearer(look: Look) -> Account:
    """Contention is no one account's doing."""
    return look.memory.everyone if look.event.error in _CONTENTION else look.account


def _failure(kind: str, form: Form) -> str:
    target = form.tables[0] if kind == "permission" and form.tables else form.key
    return f"{kind} error on {target}"


def _novelty(look: Look, kind: str) -> Finding | None:
    account, form, failure = look.account, look.form, _failure(kind, look.form)
    if kind == "permission":
        strength, headline = REFUSED + 0.6 * account.rigidity, "was refused access"
    elif kind in _TYPOS:
        strength, headline = BROKEN * account.rigidity * look.memory.ripeness, "sent broken SQL"
        if earlier := account.known.get("error"):
            strength *= earlier.closedness(look.memory.calendar.age, account.occasions)
    else:
        return None
    if kind != "data" and account.is_application and account.occasions_of("shape", form.key) >= 3:
        strength, headline = USED_TO_WORK, "has a usual statement that no longer works"
        strength *= min(1.0, 0.3 + account.errors[kind].level / 4)
    strength *= look.strangeness("error", failure)
    target = f" on {look.spelling(form.tables[0])}" if form.tables else ""
    reason = f"{kind} error{target}, which it does not usually get"
    return look.novelty("error", ("error", failure), strength, headline, reason)


def _burst(memory: Memory, account: Account, kind: str, flow: Flow) -> Finding | None:
    calendar = memory.calendar
    usual = flow.peak.usual(calendar)
    traffic = account.pace[1]
    busier = max(1.0, traffic.level / (traffic.peak.usual(calendar) or traffic.level or 1.0))
    ratio = flow.level / (usual * busier + _FEW.get(kind, FEW_ERRORS))
    if ratio < 1.5 or (kind in _TYPOS and account.exploratory):
        return None
    words = _WORDS.get(kind, "errors")
    expected = f"at most {ceil(usual):,}" if usual else "none"
    return Finding(
        "error",
        account.name or "the server",
        f"{words} in ten minutes",
        tempered((BURST / 2 if kind == "other" else BURST) * log10(ratio)),
        f"is getting {words}",
        f"{flow.level:,.0f} {words} in ten minutes (usually {expected})",
        Evidence("errors", flow.level, usual, "in ten minutes"),
        flow.level,
        (f"account {account.name}", f"{kind} errors") if account.name else PERFORMANCE,
    )
