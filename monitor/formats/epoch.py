"""Times written as a count since 1970."""

_LATEST = 1e11  # seconds, in the year 5138
_LATEST_MS = _LATEST * 1e3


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
