"""Translates the phrases with which format 1 named behaviours, in acceptances and quarantine."""

import re

RISK_NAMES = {
    "bulk read": "bulk_read",
    "export": "export",
    "unfiltered write": "unfiltered_write",
    "destruction": "destruction",
    "secret read": "secret_read",
    "schema change": "schema_change",
    "maintenance": "maintenance",
    "privilege change": "privilege_change",
    "full privileges": "full_privileges",
    "role switch": "role_switch",
    "setting change": "setting_change",
    "safeguard change": "safeguard_change",
    "code change": "code_change",
    "privileged code": "privileged_code",
    "outside access": "outside_access",
    "file listing": "file_listing",
    "credential read": "credential_read",
    "session kill": "session_kill",
    "table lock": "table_lock",
    "catalog read": "catalog_read",
    "tautology": "tautology",
    "constant condition": "tautology",
    "probe": "probe",
    "blind extraction": "blind_extraction",
    "sleep": "sleep",
    "union": "union",
    "splice": "extended",
}
_RISK = re.compile(rf"({'|'.join(RISK_NAMES)})(?: of (.+?)| in (.+?))?( out of place)?")
_LIMIT = re.compile(r"(.*?)(?:, up to ([\d,]+))?", re.DOTALL)
# The old matter, today's findings, and what its limit is multiplied by. 0 drops the limit.
_MATTERS: list[tuple[str, list[str], float]] = [
    (r"(insert|delete) (?:into|from) (.+)", [r"\1 \2"], 0),
    (r"verb write", ["first_write"], 0),
    (r"field (.+)", [r"label \1"], 0),
    (r"is active", ["account", "dormant"], 0),
    (r"hour (\d\d) UTC", [r"hour \1", "off_hours"], 0),
    (r"login from (.+)", [r"break_in \1"], 0),
    (r"pause at .+", ["idle", "overdue"], 0),
    (r"rows of (.+)", [r"largest_read \1", r"largest_write \1", "rows_read", "rows_written"], 1),
    (r"rows read", ["largest_read *", "rows_read"], 1),
    (r"rows written", ["largest_write *", "rows_written"], 1),
    (r"rows an hour", ["rows_read", "rows_written"], 1),
    (r"runs of (.+) a minute", [r"repeats \1", r"persistent \1", "statements"], 10),
    (r"runs of (.+) an hour", [r"repeats \1", r"persistent \1", "statements"], 1),
    (r"statements a minute", ["statements", "job_work"], 10),
    (r"statements an hour", ["statements", "job_work"], 1),
    (r"logins an? \w+", ["connections"], 10),
    (r"milliseconds for (.+)", [r"slow_for \1"], 0),
    (r"milliseconds once for (.+)", [r"longest \1"], 0.001),
    (r"(?:seconds in )?slow statements .+", ["waited"], 0),
    (r"permission error on .+", ["denied"], 0),
    (r"(?:syntax|undefined|data) error on .+", ["broken"], 0),
    (r"refusals in ten minutes", ["denied"], 1),
    (r"(?:syntax errors|data errors|errors for missing objects) in ten minutes", ["broken"], 1),
    (r"(?:constraint violations|errors) in ten minutes", ["failed"], 1),
    (r"(deadlock|timeout)s in ten minutes", [r"\1"], 1),
    (r"errors for lack of resources in ten minutes", ["resources"], 1),
    (r"oddness of (.+)", [r"numbers \1"], 1),
]


def upgraded(phrase: str) -> list[str]:
    """Today's phrases for the same behaviour, where they differ."""
    key, limit = _LIMIT.fullmatch(phrase).groups()  # type: ignore[union-attr]
    subject, _, matter = key.partition(": ")
    subject, names, factor = _translated("server" if subject == "the server" else subject, matter)
    suffix = f", up to {int(limit.replace(',', '')) * factor:,.0f}" if limit and factor else ""
    return [f"{subject}: {name}{suffix}" for name in names]


def risk_habits(effect: str) -> list[str]:
    """Today's names for what format 1 called an effect."""
    if not (risk := _RISK.fullmatch(effect)):
        return []
    name, tables, shape, place = risk.groups("")
    objects = tables.split(", ") if tables else [shape]
    return [f"{RISK_NAMES[name]} {object}".strip() + place for object in objects]


def _translated(subject: str, matter: str) -> tuple[str, list[str], float]:
    if matter == "failed logins an hour":
        source = subject.removeprefix("client ") if subject.startswith("client ") else "*"
        return "server", [f"failed_logins {source}", f"strange_logins {source}"], 1
    if matter == "roles tried":
        return "server", ["failing_roles"], 1
    if habits := risk_habits(matter):
        anywhere = [it.replace(" ", " *.", 1) for it in habits if " of " in matter]
        return subject, habits + anywhere, 0
    for pattern, templates, factor in _MATTERS:
        if match := re.fullmatch(pattern, matter, re.DOTALL):
            return subject, [match.expand(template) for template in templates], factor
    return subject, [f"number {matter}"], 1
