"""Amounts, times and untrusted text, as people are shown them."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from math import ceil, floor, log10

from monitor.records.units import DAY, HOUR, MINUTE

# The last moment that a datetime can hold in every zone.
_LAST_TIME = datetime(9999, 12, 30, tzinfo=UTC).timestamp()


def utc(time: float) -> datetime:
    """A log may claim any time, so one beyond the calendar becomes the nearest within it."""
    return datetime.fromtimestamp(min(max(time, 0.0), _LAST_TIME), UTC)


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def escape_unprintable(text: str) -> str:
    """Spell out whatever could move the cursor, start a line or turn the text around."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_counts(counts: Iterable[tuple[str, int]]) -> str:
    """Such as "1,200 blank, 3 malformed". Zeros are left out."""
    return ", ".join(f"{count:,} {name}" for name, count in counts if count)


def span(seconds: float) -> str:
    """A duration in its most fitting unit, such as "90 s" or "2.5 hours"."""
    for unit, size in (("days", DAY), ("hours", HOUR), ("min", MINUTE), ("s", 1)):
        if seconds >= 2 * size:
            return f"{figure(seconds / size)} {unit}"
    return f"{figure(seconds * 1000)} ms"


def figure(amount: float) -> str:
    return f"{amount:,.0f}" if abs(amount) >= 10 else f"{amount:.2g}"


def round_up(amount: float) -> float:
    """The next of 1, 2, 5, 10, 20, ... at or above a positive amount."""
    amount = max(amount, 1e-300)  # below this, floats are too coarse for decades
    decade = 10.0 ** floor(log10(amount))
    return decade * next(step for step in (1, 2, 5, 10) if step >= ceil(amount / decade - 1e-9))


def listing(names: Sequence[str], most: int = 3) -> str:
    """Such as "a, b and c", or "a, b, c and 2 more"."""
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
