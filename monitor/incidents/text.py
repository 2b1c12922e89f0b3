"""An incident as an alert: what happened, what is usual, and where to find it in the log."""

from collections.abc import Callable

from monitor.activity import scoring, text
from monitor.activity.actor import WINDOW
from monitor.incidents.acceptance import phrase_of
from monitor.incidents.incident import Incident
from monitor.records.alert import Alert, Evidence, Status
from monitor.records.finding import INFO, WARNING, Finding, Text
from monitor.signals.table import SIGNALS
from monitor.text.words import listing, plural, span, utc

MAX_REASONS = 6
MAX_SHAPE = 300
_COUNTS = (
    "repeats",
    "denied",
    "broken",
    "failed",
    "failed_logins",
    "strange_logins",
    "failing_roles",
    "failing_clients",
)


def alert_of(incident: Incident, server: str, status: Status, time: float) -> Alert:
    findings, shown = _ranked(incident), shown_findings(incident)
    lead, event = shown[0], shown[0].event
    shape = lead.statement or event.shape
    measured = max(
        (it for it in findings if it.measures), key=lambda it: it.event.time, default=None
    )
    measures = measured.measures if measured else incident.measures
    notified = (it.finding for it in incident.entries.values() if it.notified)
    return Alert(
        id=incident.id,
        time=utc(time),
        status=status,
        severity=incident.notified_severity or "info",
        title=_title(shown, findings),
        started=utc(incident.started),
        server=server,
        database=event.database,
        user=None if event.kind == "change" else event.user,
        client=event.client,
        tables=tuple(dict.fromkeys([*event.tables, *incident.tables])),
        score=incident.score,
        count=max(incident.count, *(round(it.quantity) for it in findings if _counts(it)), 1),
        reasons=_reasons(shown, findings, shape),
        application=event.application,
        session=event.session,
        shape=shape,
        users=tuple(incident.users),
        evidence=tuple(map(_evidence, shown)),
        scope=() if incident.policy else tuple(map(phrase_of, notified)),
        suppressed=incident.suppressed,
        policy=incident.policy,
        signals=tuple(dict.fromkeys(it.signal for it in findings)),
        risks=tuple(dict.fromkeys(it.name for it in findings if it.signal == "risk")),
        statements=tuple(dict.fromkeys(filter(None, [shape, *incident.statements]))),
        last_seen=utc(incident.last_seen),
        window_seconds=(measured.seconds if measured else WINDOW) if measures else None,
        measures=measures,
        step=incident.step,
        unnotified=tuple(map(phrase_of, unnotified(incident))),
    )


def shown_findings(incident: Incident) -> list[Finding]:
    """The first of each name. No high-risk act is left out, however many there are."""
    findings = _ranked(incident)
    firsts = {finding.name: finding for finding in reversed(findings)}
    distinct = [finding for finding in findings if firsts[finding.name] is finding]
    more = [it for it in distinct[MAX_REASONS:] if it.high_risk and it.score >= WARNING]
    return distinct[:MAX_REASONS] + more


def unnotified(incident: Incident) -> list[Finding]:
    """What has joined since the latest notification, and so what accepting it leaves out."""
    later = (it.finding for it in incident.entries.values() if not it.notified)
    return [it for it in later if it.score >= INFO and it.part != "detail"]


def describe(finding: Finding) -> Text:
    words = _DESCRIBERS[finding.signal](finding)
    if not finding.rolled_back:
        return words
    reason = f"{words.reason}; its transaction was then rolled back"
    return Text(f"{words.action} (rolled back)", reason, words.title)


def _describe_breach(finding: Finding) -> Text:
    event = finding.event
    what = " ".join(filter(None, [event.operation or event.kind, str(finding.actual or "")]))
    rows = f", {plural(event.rows, 'row')}" if event.rows else ""
    outcome = f", which failed ({event.error} error)" if event.error else ""
    reason = "; ".join(filter(None, [f"{what}{rows}{outcome}", str(finding.usual or "")]))
    return Text("broke a policy", reason, f"{finding.subject} broke policy {finding.object}")


def _describe_source(finding: Finding) -> Text:
    server, length = finding.event.server, span(abs(finding.quantity))
    what = {
        "gap": f"its time jumps forward by {length}",
        "step_back": f"its time steps back by {length}",
        "disorder": f"records arrive up to {length} after later ones",
    }[str(finding.usual)]
    reason = (
        f"{what}. Statements are still judged, but rates, hours and pauses around it are not."
        " Check the server's clock and time zone, and that the shipper sends old files first"
    )
    return Text("has a broken log", reason, f"The log of {server} has a gap or is out of order")


def _describe_saved(finding: Finding) -> Text:
    """Format 1 saved its findings as English."""
    return Text(str(finding.actual), str(finding.usual))


_DESCRIBERS: dict[str, Callable[[Finding], Text]] = {
    **{signal.name: signal.describe for signal in SIGNALS},
    scoring.NAME: text.describe,
    "policy": _describe_breach,
    "source": _describe_source,
    "saved": _describe_saved,
}


def _ranked(incident: Incident) -> list[Finding]:
    def standing(finding: Finding) -> tuple[bool, bool, float]:
        return finding.key != incident.lead, finding.part == "detail", -finding.score

    return sorted(incident.findings, key=standing)


def _title(shown: list[Finding], findings: list[Finding]) -> str:
    """Where or when, and what: the two halves of a story."""
    lead = shown[0]
    others = sorted({it.subject for it in findings if it.name == lead.name} - {lead.subject})
    suffix = f" (also {listing(others, 2)})" if others else ""
    # Failed logins across many roles are better named for that than for their number.
    alike = (it for it in shown if it.cause == lead.cause and it.score >= INFO)
    named = next((it for it in alike if it.name == "failing_roles"), lead)
    if title := describe(named).title:
        return title + suffix
    halves = (it for it in shown if it.subject == lead.subject and it.part != "detail")
    other = [it for it in halves if (it.part == "origin") != (lead.part == "origin")][:1]
    parts = sorted([lead, *other], key=lambda finding: finding.part != "origin")
    subject = f"table {lead.subject}" if lead.event.kind == "change" else lead.subject
    return f"{subject} {' and '.join(describe(it).action for it in parts)}{suffix}"


def _reasons(shown: list[Finding], findings: list[Finding], shape: str | None) -> tuple[str, ...]:
    lead, reasons = shown[0], []
    for finding in sorted(shown, key=lambda finding: finding.part != "origin"):
        reason = describe(finding).reason
        if finding.subject not in (lead.subject, "server"):
            reason = f"{finding.subject}: {reason}"
        if more := sum(it.name == finding.name for it in findings) - 1:
            reason += f" (and {more:,} more like it)"
        reasons.append(reason)
    # Each high-risk act is shown with its own statement.
    risks = (it for it in findings if it.signal == "risk" and it.score >= WARNING)
    shapes = dict.fromkeys([shape, *(it.statement or it.event.shape for it in risks)])
    reasons += [_cut(it) for it in shapes if it][:MAX_REASONS]
    event = lead.event
    if place := event.session or event.transaction:
        word = "session" if event.session else "transaction"
        reasons.append(f"in the log at {utc(event.time):%Y-%m-%d %H:%M:%S} UTC, {word} {place}")
    return tuple(dict.fromkeys(reasons))


def _evidence(finding: Finding) -> Evidence:
    if finding.signal == scoring.NAME:
        return Evidence(finding.name, finding.quantity, finding.usual_quantity, text.unit(finding))
    if finding.signal in ("risk", "saved"):
        return Evidence(finding.name, finding.object or finding.name)
    actual = finding.object if finding.actual is None else finding.actual
    return Evidence(finding.name, actual, finding.usual)


def _counts(finding: Finding) -> bool:
    """Whether its amount is a number of events."""
    return finding.signal == scoring.NAME and finding.name in _COUNTS


def _cut(shape: str) -> str:
    """The middle of a long statement is mostly column names."""
    if len(shape) <= MAX_SHAPE:
        return shape
    return f"{shape[: MAX_SHAPE // 3]} … {shape[-2 * MAX_SHAPE // 3 :]}"
