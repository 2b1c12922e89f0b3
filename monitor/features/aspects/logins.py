"""Failed logins: many from one client, many for one role, or one client trying many roles."""

from math import ceil, log10

from msgspec import Struct

from monitor.features.aspects.look import Look
from monitor.features.finding import CRITICAL, Finding, tempered
from monitor.features.habits.calendar import HOUR, Calendar
from monitor.features.habits.gauges import Flow
from monitor.features.names import LONGEST_NAME, account_name
from monitor.records.alert import Evidence
from monitor.records.event import Event

WRONG_CREDENTIALS = ("authentication", "permission", "undefined")  # not the server's fault
MAX_WATCHED = 4_000
MAX_ROLES = 64
FUMBLES = 3.0  # anyone mistypes a password this often
BREAK_IN = 12.0  # failures after which a success is more than a fumble put right


class Attempts(Struct, array_like=True):
    failures: Flow
    roles: dict[str, float] = {}  # when each was last tried


class Logins(Struct):
    watched: dict[str, Attempts] = {}  # clients and roles, the latest to fail last

    def judge_failure(self, event: Event, calendar: Calendar) -> list[Finding]:
        subjects = _subjects(event)
        findings = []
        for subject in subjects:
            attempts = self.watched.pop(subject, None) or Attempts(Flow(HOUR))
            self.watched[subject] = attempts
            attempts.failures.add(1, event.time)
            findings.append(_guessing(subject, attempts, event, calendar))
            if event.user and subject.startswith("client"):
                findings.append(_spraying(subject, attempts, account_name(event.user), event.time))
        while len(self.watched) > MAX_WATCHED:
            del self.watched[next(iter(self.watched))]
        # When one client guesses at one role, the client's finding says all that the role's does.
        found: list[Finding] = []
        for finding in filter(None, findings):
            finding.causes = subjects
            is_role = finding.subject.startswith("role")
            if not (is_role and any(f.strength >= finding.strength - 0.2 for f in found)):
                found.append(finding)
        return found

    def learn_failure(self, event: Event, calendar: Calendar) -> None:
        for subject in _subjects(event):
            failures = self.watched[subject].failures
            failures.peak.note(failures.level, calendar)

    def forget(self, event: Event) -> None:
        for subject in _subjects(event):
            self.watched.pop(subject, None)

    def judge_success(self, look: Look) -> list[Finding]:
        """A success from an unfamiliar client, after many failures from it."""
        event, calendar = look.event, look.memory.calendar
        subject = f"client {event.client}"
        attempts = self.watched.get(subject)
        if attempts is None or not event.user or look.strangeness("host", event.client or "") < 1:
            return []
        failures = attempts.failures.add(0, event.time)
        if failures < BREAK_IN + 3 * attempts.failures.peak.usual(calendar):
            return []
        name = account_name(event.user)
        reason = f"logged in from {event.client} after {failures:,.0f} failures from there"
        evidence = Evidence("failed logins", failures, 0.0, "in the last hour")
        matter, headline = f"login from {event.client}", "logged in after a run of failed guesses"
        causes = (subject, f"account {name}")
        return [
            Finding("login", name, matter, CRITICAL + 1, headline, reason, evidence, None, causes)
        ]


def _subjects(event: Event) -> tuple[str, ...]:
    client = [f"client {event.client[:LONGEST_NAME]}"] if event.client else []
    role = [f"role {account_name(event.user)}"] if event.user else []
    return (*client, *role)


def _guessing(subject: str, attempts: Attempts, event: Event, calendar: Calendar) -> Finding | None:
    level, usual = attempts.failures.level, attempts.failures.peak.usual(calendar)
    ratio = level / max(usual, FUMBLES)
    if ratio < 2:
        return None
    is_client = subject.startswith("client")
    headline = (
        f"keeps failing to log in as {event.user}" if is_client else "keeps failing to log in"
    )
    expected = f"at most {ceil(usual):,}" if usual else "none"
    whose = "from" if is_client else "for"
    return Finding(
        "login",
        subject,
        "failed logins an hour",
        # Guesses that fail harm nobody, however many there are.
        min(tempered(5.5 * log10(ratio)), CRITICAL - 0.1),
        headline,
        f"{level:,.0f} failed logins {whose} {subject} in the last hour (usually {expected})",
        Evidence("failed logins", level, usual, "in the last hour"),
        level,
    )


def _spraying(subject: str, attempts: Attempts, role: str, now: float) -> Finding | None:
    recent = [(name, at) for name, at in attempts.roles.items() if abs(now - at) < 6 * HOUR]
    attempts.roles = dict(recent[-MAX_ROLES:]) | {role: now}
    count = len(attempts.roles)
    if count < 3:
        return None
    return Finding(
        "login",
        subject,
        "roles tried",
        tempered(5.2 * log10(count)),
        "is trying one role after another",
        f"failed logins for {count} different roles from {subject}",
        Evidence("roles tried", count, 1.0),
        count,
    )
