"""The times of the text logs: ISO 8601, or with no zone "20240301 12:00:00", "240301  9:00:00"."""

from datetime import datetime

from monitor.formats.timestamps import TimestampParser

ZONE_ASSUMED = (
    "This log's times name no zone, so they are read in this machine's. If the server is in "
    "another, name it with --timezone, or with `timezone:` in the config."
)


def has_zone(stamp: str) -> bool:
    return stamp[10:11] == "T" or len(stamp) > len("2024-03-01 12:00:00")


def log_seconds(stamp: str, timestamps: TimestampParser, previous: float) -> float:
    """If no zone is named or set, the machine's is used. Raises ValueError for a bad time."""
    if stamp[4:5] == "-" and has_zone(stamp):
        return timestamps.seconds(stamp)
    day, time = stamp.replace("-", "").split()
    year = int(day[:-4]) + (2000 if len(day) == 6 else 0)
    if not 1970 < year < 3000 or len(time) > len("12:00:00"):
        raise ValueError("not a time")
    hour, minute, second = map(int, time.split(":"))
    moment = datetime(
        year, int(day[-4:-2]), int(day[-2:]), hour, minute, second, tzinfo=timestamps.zone
    )
    first = moment.timestamp()
    # When the clocks go back an hour is repeated, and only the order tells its passes apart.
    return moment.replace(fold=1).timestamp() if 60 < previous - first < 7200 else first
