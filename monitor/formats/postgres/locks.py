"""The records of log_lock_waits, which name a lock's holder only by its process id."""

import re

from monitor.records.capped import put_capped

MAX_PROCESSES = 4000

WAITING = re.compile(r"process \d+ still waiting for .{1,200}? after (\d{1,15}\.\d+) ms")
_HOLDERS = re.compile(r"Process(?:es)? holding the lock: ([\d, ]++)")


class ProcessUsers:
    """Outlasts the table of sessions, as a holder may have logged nothing for hours."""

    def __init__(self, users: dict[str, str]) -> None:
        self.users = users  # by "server/pid", oldest first

    def add(self, server: str, pid: int, user: str) -> None:
        put_capped(self.users, f"{server}/{pid}", user, MAX_PROCESSES)

    def remove(self, server: str, pid: int) -> None:
        self.users.pop(f"{server}/{pid}", None)

    def has(self, server: str, pid: int) -> bool:
        return f"{server}/{pid}" in self.users

    def holder(self, server: str, detail: str) -> str | None:
        """The account of the first known process that a lock wait's detail names."""
        match = _HOLDERS.match(detail)
        pids = match[1].split(", ") if match else ()
        return next(filter(None, (self.users.get(f"{server}/{pid}") for pid in pids)), None)


def process_id(session_id: str) -> int:
    """A session id is the process id, or ends in it after a dot in hexadecimal. 0 if neither."""
    _, dot, digits = session_id.rpartition("/")[2].rpartition(".")
    try:
        return int(digits[:10], 16 if dot else 10)
    except ValueError:
        return 0
