"""A case in words: what happened, what is usual, and where to find it in the log."""

from monitor.features.finding import CONTEXT, Finding
from monitor.incidents.acceptance import phrase_of
from monitor.incidents.case import Case
from monitor.records.alert import Alert, Status
from monitor.text.words import listing, utc

MAX_REASONS = 6
LONGEST_SHAPE = 300
# What was done says more than how much of it there was.
_PROMINENCE = {"effect": 1.5, "rate": 0.8, "account": 0.8}


def alert_of(case: Case, server: str, status: Status, time: float) -> Alert:
    lead = case.lead
    telling = _most_telling(case.substance)
    return Alert(
        id=case.id,
        time=utc(time),
        status=status,
        severity=case.severity or "info",
        title=_title(case, telling),
        started=utc(case.started),
        server=server,
        database=lead.database,
        user=None if lead.kind == "change" else lead.user,
        client=lead.client,
        tables=tuple(dict.fromkeys([*lead.tables, *case.tables])),
        score=round(case.score, 2),
        count=max(case.count, _failed_logins(case)),
        reasons=_reasons(case, telling),
        application=lead.application,
        session=lead.session,
        shape=lead.shape,
        users=tuple(case.users),
        evidence=tuple(finding.evidence for finding in telling),
        # Accepting must not bless what its reader was never told of.
        scope=tuple(phrase_of(f) for f in case.substance if not case.is_untold(f)),
        suppressed=case.suppressed,
    )


def _failed_logins(case: Case) -> int:
    """The first few are too ordinary to be findings, but they belong in the count."""
    return round(max((f.amount or 0 for f in case.findings if f.aspect == "login"), default=0))


def _most_telling(findings: list[Finding]) -> list[Finding]:
    """The strongest of each aspect first, and then the runners-up."""
    ranked = sorted(findings, key=lambda f: -f.strength * _PROMINENCE.get(f.aspect, 1.0))
    best = {finding.aspect: finding for finding in reversed(ranked)}
    ranked.sort(key=lambda finding: best[finding.aspect] is not finding)
    unique = {finding.reason: finding for finding in reversed(ranked)}
    return [finding for finding in ranked if unique[finding.reason] is finding][:MAX_REASONS]


def _title(case: Case, telling: list[Finding]) -> str:
    first = telling[0]
    same_subject = [finding for finding in telling[1:] if finding.subject == first.subject]
    # Where or when, and what: the two halves of a story.
    other_half = [f for f in same_subject if (f.aspect in CONTEXT) != (first.aspect in CONTEXT)]
    said = {first.aspect, "table"} if first.aspect == "effect" else {first.aspect}
    other_aspect = [f for f in same_subject if f.aspect not in said]
    parts = sorted(
        [first, *(other_half or other_aspect)[:1]], key=lambda f: f.aspect not in CONTEXT
    )
    subject = first.subject
    if case.lead.kind == "change" and subject == case.lead.user:
        subject = f"table {subject}"
    title = f"{subject} {' and '.join(part.headline for part in parts)}"
    others = {f.subject for f in case.findings if f.headline == first.headline} - {first.subject}
    if others and first.aspect != "login":
        title += f" (and so for {listing(sorted(others), 2)})"
    return f"In hindsight: {title}" if case.late else title


def _reasons(case: Case, telling: list[Finding]) -> tuple[str, ...]:
    lead = case.lead
    subject = telling[0].subject
    in_order = sorted(telling, key=lambda finding: finding.aspect not in CONTEXT)
    reasons = [
        f.reason if f.subject in f"{subject} {f.reason}" else f"{f.subject}: {f.reason}"
        for f in in_order
    ]
    more = len(case.substance) - len(telling)
    if more > 0:
        reasons.append(f"and {more:,} more of the kind")
    if lead.shape:
        reasons.append(_cut(lead.shape, LONGEST_SHAPE))
    where = [
        f"{word} {value}"
        for word, value in (
            ("session", lead.session),
            ("transaction", None if lead.session else lead.transaction),
            ("from", lead.client),
            ("with", lead.application),
        )
        if value
    ]
    if where:
        reasons.append(f"in the log at {utc(lead.time):%Y-%m-%d %H:%M:%S} UTC, {' '.join(where)}")
    return tuple(reasons)


def _cut(text: str, length: int) -> str:
    """The middle of a long statement is mostly column names."""
    if len(text) <= length:
        return text
    return f"{text[: length // 3]} … {text[-2 * length // 3 :]}"
