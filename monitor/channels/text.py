"""The parts of an alert as plain text, for channels to arrange."""

import re

from monitor.records.alert import Alert
from monitor.text.terminal import advice, explanation, extent, label, marked_title
from monitor.text.words import escape_unprintable

MAX_LINE = 500
MAX_REASONS = 16
# Where a tag, a Slack mention, a Markdown link or an @mention begins. An e-mail address is none.
MARKUP = re.compile(r"<(?=[!@#/a-zA-Z])|\](?=\()|(?<!\w)@(?=\w)")


def clip(text: str, limit: int = MAX_LINE) -> str:
    """One printable line of at most `limit` characters."""
    text = escape_unprintable(text[: limit + 1])
    return text if len(text) <= limit else text[: limit - 1] + "…"


def defuse_markup(text: str) -> str:
    """For text that is passed on to services unknown: a zero-width space breaks any markup."""
    return MARKUP.sub("\\g<0>\u200b", text)


def title(alert: Alert) -> str:
    return clip(marked_title(alert))


def headline(alert: Alert) -> str:
    return clip(f"{label(alert)}: {marked_title(alert)}")


def reasons(alert: Alert) -> list[str]:
    return list(map(clip, explanation(alert)[:MAX_REASONS]))


def facts(alert: Alert) -> dict[str, str]:
    known = {
        "Server": alert.server,
        "Database": alert.database,
        "User": ", ".join(alert.users) or alert.user,
        "Client": alert.client,
        "Application": alert.application,
        "Tables": ", ".join(alert.tables),
        "Policy": alert.policy,
    }
    return {name: clip(value, 200) for name, value in known.items() if value}


def footer(alert: Alert) -> str:
    return f"{clip(extent(alert))}. {clip(advice(alert))}".rstrip()
