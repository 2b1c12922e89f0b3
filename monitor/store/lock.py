"""One writer for each state directory."""

import fcntl
import os
from pathlib import Path

from monitor.records.errors import StoreError


def acquire(directory: Path) -> int:
    """Hold the directory until the returned descriptor is closed or the process ends."""
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise StoreError(
            f"Another txmon is using the state directory {directory}. "
            "Stop it first, or give this one a directory of its own with --state."
        ) from None
    return descriptor


def is_held(directory: Path) -> bool:
    """Whether a daemon or a scan is at work in it."""
    try:
        os.close(acquire(directory))
    except StoreError:
        return True
    return False
