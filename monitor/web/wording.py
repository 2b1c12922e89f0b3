"""Numbers and times as the templates print them. All times are UTC, as in alerts."""

from datetime import datetime

from monitor.text.words import plural, span, utc


def number(value: float) -> str:
    """Three significant digits, or every whole one."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def compact(value: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= 10 * size:
            return number(value / size) + suffix
    return number(value)


def moment(time: float | datetime, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    if isinstance(time, datetime):
        time = time.timestamp()
    return utc(time).strftime(pattern)


def brief(time: float | datetime) -> str:
    return moment(time, "%b %d, %H:%M")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].replace("_", " ")


FILTERS = {f.__name__: f for f in (number, compact, plural, span, moment, brief, sentence)}
