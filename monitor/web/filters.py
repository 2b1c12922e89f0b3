"""Numbers, times and lists as the templates print them. All times are UTC, as in alerts."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime

from markupsafe import Markup, escape
from msgspec.structs import fields

from monitor.policies.settings import Condition
from monitor.records.alert import Alert
from monitor.records.summary import Progress
from monitor.text.words import utc

_ID = re.compile(r"\b([0-9a-f]{6,16})\b")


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


def iso(time: float | datetime) -> str:
    """As a URL or a `datetime-local` field holds it."""
    return moment(time, "%Y-%m-%dT%H:%M:%S")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].replace("_", " ")


def link_ids(text: str, address_of: Callable[[str], str | None]) -> Markup:
    """Escape the text, and make a link of each id in it that has an address."""
    parts = [escape(part) for part in _ID.split(text)]
    for index in range(1, len(parts), 2):
        if address := address_of(str(parts[index])):
            parts[index] = Markup('<a href="{}">{}</a>').format(address, parts[index])
    return Markup().join(parts)


def condition_terms(condition: Condition) -> list[str]:
    """Such as "table: cards, iban", for each field that the config sets."""
    values = {it.name: getattr(condition, it.name) for it in fields(condition)}
    return [
        f"{name}: {', '.join(value) if isinstance(value, tuple) else value}"
        for name, value in values.items()
        if value != getattr(Condition(), name)
    ]


def learned(progress: Progress) -> float:
    """From 0 to 1, over all that is learned of a server."""
    return sum(aspect.progress for aspect in progress.aspects) / max(len(progress.aspects), 1)


def involved(alert: Alert) -> Sequence[str]:
    return alert.users or ((alert.user,) if alert.user else ())


def total(counts: Iterable[Mapping[str, int]]) -> Counter[str]:
    return sum(map(Counter, counts), Counter())
