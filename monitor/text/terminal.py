"""An alert as text for a terminal."""

import os
from typing import TextIO

from monitor.records.alert import Alert
from monitor.text.words import harmless, moment, plural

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


def extent(alert: Alert) -> str:
    """How much, where and since when."""
    events = plural(alert.count, "statement" if alert.shape else "event")
    words = f"{events} on {alert.server} since {moment(alert.started)}"
    return f"{words}, now {alert.severity}" if alert.status == "escalated" else words


def advice(alert: Alert) -> str:
    """What the reader can do about it, if anything."""
    if alert.suppressed:
        return f"Not sent: {alert.suppressed}"
    return f"Expected? txmon accept {alert.id}" if alert.scope else ""


def render_alert(alert: Alert, colour: bool = False) -> str:
    """The lines of an alert, without a final line feed. A resolution leaves out the reasons."""

    def paint(text: str, style: str) -> str:
        return f"{style}{harmless(text)}{RESET}" if colour else harmless(text)

    lines = [f"{paint(label(alert), COLOURS[label(alert)])}  {paint(alert.title, BOLD)}"]
    if alert.status == "resolved":
        lines.append(paint(f"{extent(alert)}.  Incident {alert.id}", DIM))
    else:
        lines += map(harmless, alert.reasons)
        lines.append(paint(f"{extent(alert)}.  {advice(alert)}".rstrip(), DIM))
        if alert.url:
            lines.append(paint(alert.url, DIM))
    return "\n  ".join(lines)


def print_alert(alert: Alert, stream: TextIO) -> None:
    """Write an alert and an empty line, in colour if the stream is a terminal."""
    encoding = stream.encoding or "utf-8"
    text = render_alert(alert, wants_colour(stream)).encode(encoding, "backslashreplace")
    stream.write(f"{text.decode(encoding)}\n\n")
    stream.flush()
