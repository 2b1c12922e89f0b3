"""Timestamps as logs write them, to seconds since the epoch."""

import re
import time
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from monitor.records.errors import TxmonError

_HOURS_EAST = {
    **dict.fromkeys(("Z", "UTC", "UCT", "GMT", "WET"), 0),
    **dict.fromkeys(("BST", "CET", "MET", "WEST", "WAT"), 1),
    **dict.fromkeys(("CEST", "MEST", "EET", "CAT", "SAST"), 2),
    **dict.fromkeys(("EEST", "MSK", "EAT", "IDT"), 3),
    "PKT": 5,
    "WIB": 7,
    "WITA": 8,
    "HKT": 8,
    "SGT": 8,
    "AWST": 8,
    "JST": 9,
    "KST": 9,
    "WIT": 9,
    "ACST": 9.5,
    "ACDT": 10.5,
    "AEST": 10,
    "ChST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
    "NDT": -2.5,
    "NST": -3.5,
    "ADT": -3,
    "AST": -4,
    "EDT": -4,
    "EST": -5,
    "CDT": -5,
    "MDT": -6,
    "MST": -7,
    "PDT": -7,
    "PST": -8,
    "AKDT": -8,
    "AKST": -9,
    "HDT": -9,
    "HST": -10,
    "SST": -11,
}
_AMBIGUOUS = {
    "CST": "America/Chicago or Asia/Shanghai",
    "IST": "Asia/Kolkata, Asia/Jerusalem or Europe/Dublin",
}
# Ambiguous zone names, resolved by the name that the same log uses in the other season.
_OTHER_SEASON = {"CDT": ("CST", -6.0), "IDT": ("IST", 2.0)}

_STAMP = re.compile(
    r"(\d{4}-\d\d-\d\d[ T]\d\d:)([0-5]\d):([0-6]\d)(\.\d{1,9})?"
    r"( ?(?:[A-Za-z]{1,5}|[-+]\d\d(?::?\d\d)?)?)",
    re.ASCII,
)
_EPOCH_STAMP = re.compile(r"\d{10}(?:\.\d{1,9})?", re.ASCII)
_INTO_HOUR = {f"{second // 60:02}:{second % 60:02}": second for second in range(3600)}
_EPOCH = datetime(1970, 1, 1)
_LATEST = 1e11  # seconds, in the year 5138
_LATEST_MS = _LATEST * 1e3


class UnknownZoneError(ValueError):
    """The time is well formed, but only the user can say which zone it is in."""


def epoch_seconds(count: float) -> float:
    """Reads seconds, milliseconds, microseconds or nanoseconds, which differ plainly in size."""
    if _LATEST <= count < _LATEST_MS:
        return count / 1e3
    if 0 <= count < _LATEST:
        return float(count)
    for unit in (1e6, 1e9):
        if 0 <= count < _LATEST * unit:
            return count / unit
    raise ValueError("not a time")


def zone_named(name: str) -> tzinfo:
    """A zone from the tz database, or a fixed offset such as "+05:30"."""
    try:
        if name.upper() == "UTC":
            return UTC
        if name.startswith(("+", "-")):
            return timezone(
                datetime.fromisoformat(f"2000-01-01T00:00{name}").utcoffset() or timedelta()
            )
        return ZoneInfo(name)
    except (ValueError, KeyError, OSError):
        raise TxmonError(
            f"There is no time zone {name!r}. Give a name such as Europe/Berlin, or an offset "
            "such as +05:30."
        ) from None


class TimestampParser:
    """Reads one stream's times. Those with no zone are in the configured one, else in UTC."""

    def __init__(self, zone: str | None = None) -> None:
        self.zone = zone_named(zone) if zone else None
        # Ambiguous names that the log itself has explained.
        self.inferred_zones: dict[str, float] = {}
        # Neighbouring stamps share their hour, and mostly their second.
        self._hour = self._second = self._suffix = ""
        self._hour_start = self._second_start = 0.0
        self._fractions: dict[str, float] = {}  # by what follows the seconds: ".123 UTC"

    def seconds(self, stamp: str) -> float:
        """Reads "2024-03-01 12:00:00.123 CET", ISO 8601 and epoch seconds, or raises ValueError."""
        fraction = self._fractions.get(stamp[19:])
        if fraction is not None:
            if stamp[:19] == self._second:
                return self._second_start + fraction
            if stamp[:14] == self._hour and (second := _INTO_HOUR.get(stamp[14:19])):
                self._second, self._second_start = stamp[:19], self._hour_start + second
                return self._second_start + fraction
        return self._read(stamp)

    def local(self, moment: datetime) -> float:
        """For layouts that `seconds` does not read."""
        return (moment if moment.tzinfo else moment.replace(tzinfo=self.zone or UTC)).timestamp()

    def _read(self, stamp: str) -> float:
        match = _STAMP.fullmatch(stamp)
        if not match:
            if _EPOCH_STAMP.fullmatch(stamp):
                return float(stamp)
            raise ValueError("not a time")
        hour, minute, second, digits, suffix = match.groups("0")
        if hour != self._hour or suffix != self._suffix:
            moment = datetime.fromisoformat(hour + "00")
            self._hour_start = (moment - _EPOCH).total_seconds() - self._utc_offset(
                moment, suffix.strip()
            )
        if suffix != self._suffix or len(self._fractions) > 1000:
            self._fractions.clear()
        self._hour, self._second, self._suffix = hour, stamp[:19], suffix
        self._second_start = self._hour_start + int(minute) * 60 + int(second)
        self._fractions[stamp[19:]] = fraction = float(digits)
        return self._second_start + fraction

    def _utc_offset(self, moment: datetime, name: str) -> float:
        """How many seconds the named zone is ahead of UTC."""
        if name == "UTC":
            return 0.0
        if name.startswith(("+", "-")):
            digits = name[1:].replace(":", "")
            return int(f"{name[0]}1") * (int(digits[:2]) * 3600 + int(digits[2:] or 0) * 60)
        if self.zone:
            for fold in (0, 1):  # the name tells the two passes through a repeated hour apart
                zoned = moment.replace(tzinfo=self.zone, fold=fold)
                if not name or zoned.tzname() == name:
                    return _offset(zoned)
        if not name:
            return 0.0
        if (name in time.tzname and name not in _HOURS_EAST) or name == time.tzname[0] == "PST":
            return -(time.timezone if name == time.tzname[0] else time.altzone)
        if name in _OTHER_SEASON:
            self.inferred_zones.update([_OTHER_SEASON[name]])
        if name in _HOURS_EAST:
            return _HOURS_EAST[name] * 3600
        if self.zone:
            return _offset(moment.replace(tzinfo=self.zone))
        if name in self.inferred_zones:
            return self.inferred_zones[name] * 3600
        raise UnknownZoneError(
            f"The log's times are in {name}, which could be {_AMBIGUOUS.get(name, 'any zone')}. "
            "Name the server's log_timezone with --timezone, or with `timezone:` in the config."
        )


def _offset(moment: datetime) -> float:
    return (moment.utcoffset() or timedelta()).total_seconds()
