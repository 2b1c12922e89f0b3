"""The class of an error: from its SQLSTATE, or from its message when the log has none."""

import re

from monitor.records.event import ErrorClass

_BY_STATE: dict[str, ErrorClass] = {
    "28": "authentication",
    "42501": "permission",
    "25006": "read_only",
    "42601": "syntax",
    **dict.fromkeys(("42P01", "42P02", "42703", "42704", "42883"), "undefined"),
    **dict.fromkeys(("26", "34", "3D", "3F"), "undefined"),
    **dict.fromkeys(("42702", "42803", "42P10"), "syntax"),
    **dict.fromkeys(("21", "22", "42804", "42846"), "data"),
    "23": "constraint",
    "40": "deadlock",
    **dict.fromkeys(("57014", "55P03", "25P03", "25P04"), "timeout"),
    **dict.fromkeys(("53", "54"), "resources"),
    "25P02": "aborted",
}

# In order: a message may quote a value, so those known by their opening words come first.
_BY_MESSAGE: dict[ErrorClass, str] = {
    "aborted": r"current transaction is aborted",
    "syntax": r"syntax error|unterminated |zero-length delimited|trailing junk"
    r"|unrecognized role option|conflicting or redundant options|improper \w+ name"
    r"|column reference .* is ambiguous|column .* must appear in the GROUP BY"
    r"|each \w+ query must have the same|\w+ has more (?:expressions|target columns)",
    "permission": r"permission denied|must be (?:owner|superuser|member|able|a member)|must have "
    r"|only roles with|new row violates row-level",
    "read_only": r"cannot execute .* (?:in a read-only transaction|during recovery)"
    r"|cannot (?:acquire lock mode|set transaction read-write mode) .*recovery",
    "data": r"invalid (?:input|byte sequence|value|regular expression)|division by zero|value too"
    r"|malformed |numeric field overflow|more than one row|cannot cast|(?:extra|missing) data "
    r"|column .* is of type|\w+ types .* cannot be matched",
    "constraint": r"duplicate key|null value in column|conflicting key|could not create unique"
    r"|(?:new row for|insert or update on|update or delete on|value for domain) .* violates",
    "deadlock": r"deadlock detected|could not serialize|canceling statement due to conflict",
    "timeout": r"canceling statement|could not obtain lock|terminating connection due to .*timeout",
    "resources": r"out of (?:shared )?memory|sorry, too many|too many connections|stack depth"
    r"|remaining connection slots|temporary file size exceeds|could not .*No space left",
    "authentication": r"[\w ]+ authentication failed|authentication failed|no pg_hba.conf entry"
    r"|pg_hba.conf rejects|role .* is not permitted to log in|no PostgreSQL user name",
    "undefined": r".* does not exist|missing FROM-clause|unrecognized configuration"
    r"|there is no parameter",
}
_MESSAGE = re.compile("|".join(f"(?P<{name}>{words})" for name, words in _BY_MESSAGE.items()))
_REFUSES_LOGIN = re.compile(
    r"(?:database|role) .* (?:does not exist|is not currently accepting)|permission denied for data"
    r"|sorry, too many|too many connections|remaining connection slots|the database system is "
)
MESSAGE_READ = 400


def error_class(state: str, message: str) -> ErrorClass:
    if state and state != "00000":
        return _BY_STATE.get(state) or _BY_STATE.get(state[:2], "other")
    if match := _MESSAGE.match(message, 0, MESSAGE_READ):
        return next(name for name in _BY_MESSAGE if match[name])
    return "data" if "out of range" in message else "other"


def login_failure(state: str, message: str) -> ErrorClass | None:
    """The class of a FATAL record that turned a client away, or None if it did something else."""
    found = error_class(state, message)
    if found == "undefined" and message.startswith("role"):
        return "authentication"
    refused = state in ("3D000", "53300", "57P03") or _REFUSES_LOGIN.match(message, 0, MESSAGE_READ)
    return found if refused or found == "authentication" else None
