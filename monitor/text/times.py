"""Times, zones and lengths of time as people type them."""

import re
from datetime import UTC, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from monitor.records.errors import TxmonError
from monitor.records.units import DAY, HOUR, MINUTE

_SECONDS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_LENGTH = re.compile(r"(?:\d{1,5}[smhdw]){1,3}", re.IGNORECASE)
_DAYS_AGO = {"today": 0, "yesterday": 1}


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise TxmonError(f"{name!r} is no time zone. Name one such as Europe/Paris.") from None


def parse_length(text: str) -> timedelta:
    if not _LENGTH.fullmatch(text):
        raise TxmonError(f"{text!r} is no length of time. Give one such as 90m, 2h, 1h30m or 7d.")
    parts = re.findall(r"(\d+)(\D)", text.lower())
    return timedelta(seconds=sum(int(count) * _SECONDS[unit] for count, unit in parts))


def parse_time(text: str, zone: tzinfo = UTC) -> datetime:
    """ISO 8601, or as txmon prints it. `zone` is that of a time which names none."""
    try:
        given = datetime.fromisoformat(text.strip().replace(" UTC", "Z"))
        return given.replace(tzinfo=given.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise TxmonError(f"{text!r} is no date and time. Write it as 2026-03-01T22:00.") from None


def parse_past_time(text: str, zone: tzinfo = UTC) -> datetime:
    """Also "now", the start of "today" or "yesterday", and a length of time ago."""
    now, word = datetime.now(UTC), text.strip().lower()
    if word == "now":
        return now
    if word in _DAYS_AGO:
        day = now.astimezone(zone).date() - timedelta(days=_DAYS_AGO[word])
        return datetime.combine(day, time(), zone).astimezone(UTC)
    if _LENGTH.fullmatch(word):
        return now - min(parse_length(word), timedelta(seconds=now.timestamp()))
    try:
        return parse_time(text, zone)
    except TxmonError:
        raise TxmonError(
            f"{text!r} is no time. Give one such as 2026-03-01, 2026-03-01T22:00, yesterday or 7d."
        ) from None


def parse_period(
    since: str | None, until: str | None, zone: tzinfo = UTC
) -> tuple[datetime | None, datetime | None]:
    """An end that is not given stays open."""
    start, end = (parse_past_time(it, zone) if it else None for it in (since, until))
    if start and end and end <= start:
        raise TxmonError(f"The period is empty: {until!r} is not after {since!r}.")
    return start, end
