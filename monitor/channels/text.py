"""The parts of an alert as plain text, for channels to arrange."""

import re

from monitor.records.alert import Alert
from monitor.text.terminal import advice, extent, label
from monitor.text.words import harmless

MAX_LINE = 500
MAX_REASONS = 16
# Where a tag, a Slack mention, a Markdown link or an @mention begins. An e-mail address is none.
MARKUP = re.compile(r"<(?=[!@#/a-zA-Z])|\](?=\()|(?<!\w)@(?=\w)")


def clip(text: str, limit: int = MAX_LINE) -> str:
    """One printable line of at most `limit` characters."""
    text = harmless(text[: limit + 1])
    return text if len(text) <= limit else text[: limit - 1] + "…"


def inert(text: str) -> str:
    """For text that is passed on to services unknown: a zero-width space breaks any markup."""
    return MARKUP.sub("\\g<0>\u200b", text)


def headline(alert: Alert) -> str:
    return clip(f"{label(alert)}: {alert.title}")


def reasons(alert: Alert) -> list[str]:
    """Empty for a resolution, whose readers have had them."""
    return [] if alert.status == "resolved" else list(map(clip, alert.reasons[:MAX_REASONS]))


def facts(alert: Alert) -> dict[str, str]:
    known = {
        "Server": alert.server,
        "Database": alert.database,
        "User": ", ".join(alert.users) or alert.user,
        "Client": alert.client,
        "Application": alert.application,
        "Tables": ", ".join(alert.tables),
    }
    return {name: clip(value, 200) for name, value in known.items() if value}


def footer(alert: Alert) -> str:
    ending = f"Incident {alert.id}" if alert.status == "resolved" else advice(alert)
    return clip(f"{extent(alert)}. {ending}".rstrip())
