"""An alert as text for a terminal."""

import os
from textwrap import shorten
from typing import TextIO

from monitor.records.alert import ANNOUNCEMENT, Alert
from monitor.text.words import escape_unprintable, moment, plural, span

MAX_SHAPE = 300
SHAPE_PREFIX = 40  # a reason may quote a statement in part
UNRECORDED = ("backlog-", "test-")  # how the ids of alerts that are no incident begin

RESET, BOLD, DIM = "\x1b[0m", "\x1b[1m", "\x1b[2m"
COLOURS = {
    "CRITICAL": "\x1b[1;31m",
    "WARNING": "\x1b[1;33m",
    "INFO": "\x1b[1;36m",
    "RESOLVED": "\x1b[1;32m",
}


def wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def label(alert: Alert) -> str:
    return "RESOLVED" if alert.status == "resolved" else alert.severity.upper()


def marked_title(alert: Alert) -> str:
    return f"[late] {alert.title}" if alert.late else alert.title


def explanation(alert: Alert) -> list[str]:
    """The reasons and the statement. Empty for a resolution, whose readers have had them."""
    if alert.status == "resolved":
        return []
    lines = list(alert.reasons)
    if alert.shape and not any(alert.shape[:SHAPE_PREFIX] in line for line in lines):
        lines.append(shorten(alert.shape, MAX_SHAPE, placeholder=" …"))
    return lines


def extent(alert: Alert) -> str:
    """How much, from where and when."""
    if alert.id.startswith(ANNOUNCEMENT):
        return f"For {alert.server}, at {moment(alert.time)}"
    parts = [plural(alert.count, "statement" if alert.shape else "event"), f"on {alert.server}"]
    parts += [f"from {alert.client}"] if alert.client else []
    parts += [f"with {alert.application}"] if alert.application else []
    words = f"{' '.join(parts)} since {moment(alert.started)}"
    if alert.last_seen and (seconds := (alert.last_seen - alert.started).total_seconds()) >= 2:
        words += f", last seen {span(seconds)} later"
    return words


def advice(alert: Alert) -> str:
    """What the reader can do about it."""
    if alert.id.startswith(ANNOUNCEMENT):
        return "See: txmon audit"
    if alert.id.startswith(UNRECORDED):
        return "See: txmon incidents"
    see = f"See: txmon incidents show {alert.id}"
    if alert.suppressed:
        return f"Not sent: {alert.suppressed}.  {see}"
    if alert.scope and alert.status != "resolved":
        return f"Expected? txmon accept {alert.id}  {see}"
    return see


def render_alert(alert: Alert, colour: bool = False) -> str:
    """The lines of an alert, without a final line feed. A resolution leaves out the reasons."""

    def paint(text: str, style: str) -> str:
        return f"{style}{escape_unprintable(text)}{RESET}" if colour else escape_unprintable(text)

    lines = [f"{paint(label(alert), COLOURS[label(alert)])}  {paint(marked_title(alert), BOLD)}"]
    lines += map(escape_unprintable, explanation(alert))
    lines.append(paint(f"{extent(alert)}.", DIM))
    if alert.url and alert.status != "resolved":
        lines.append(paint(alert.url, DIM))
    lines.append(paint(advice(alert), DIM))
    return "\n  ".join(lines)


def print_alert(alert: Alert, stream: TextIO) -> None:
    """Write an alert and an empty line, in colour if the stream is a terminal."""
    encoding = stream.encoding or "utf-8"
    text = render_alert(alert, wants_colour(stream)).encode(encoding, "backslashreplace")
    stream.write(f"{text.decode(encoding)}\n\n")
    stream.flush()
