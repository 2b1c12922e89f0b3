"""What the formats spell alike."""

import time
from functools import lru_cache

import msgspec

from benchmarks.literals import fill
from monitor.records.event import Event

json_lines = msgspec.json.Encoder().encode_lines


@lru_cache(maxsize=1024)
def clock(second: int, layout: str = "%Y-%m-%d %H:%M:%S") -> str:
    return time.strftime(layout, time.gmtime(second))


def iso(moment: float) -> str:
    second, micro = divmod(round(moment * 1e6), 10**6)
    return f"{clock(second, '%Y-%m-%dT%H:%M:%S')}.{micro:06}Z"


def session_parts(event: Event) -> tuple[int, int]:
    """When the session began, and its process id."""
    opened, pid = (event.session or "0.0").split(".")
    return int(opened, 16), int(pid, 16)


def sql_of(event: Event) -> str:
    return fill(event.shape or "", round(event.time * 1000))
