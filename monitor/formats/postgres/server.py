"""What the server says of itself: crashes, starts, stops, promotions and changed settings."""

import re

from monitor.formats.parser import MAX_NAME
from monitor.records.analysis import Analysis
from monitor.records.event import CRASH, PROMOTION, SETTING_CHANGE, SHUTDOWN, STARTUP, Event
from monitor.sql import setting_risk

MAX_SERVERS = 1000

# A new standby "was interrupted" too, and a background worker exits with code 1 at each shutdown.
_LIFE_CYCLE = {
    CRASH: re.compile(
        r"terminating any other active server processes|.{1,80} \(PID \d+\) was terminated by "
        r"|database system was (?:not properly shut down|interrupted while in recovery)"
    ),
    STARTUP: re.compile(r"database system is ready to accept "),
    SHUTDOWN: re.compile(r"received \w+ shutdown request|database system is shut down"),
    PROMOTION: re.compile(r"received promote request|promote trigger file|selected new timeline"),
}
_SETTING = re.compile(r'parameter "([^"]++)" (?:changed(?: to "(.*)")?|removed from configuration)')
_READY_AFTER_PROMOTION = "database system is ready to accept connections"


class ServerEvents:
    def __init__(self, latest: dict[str, str]) -> None:
        self.latest = latest  # each server's last operation, as one crash leaves several records

    def read(self, server: str, time: float, level: str, message: str) -> Event | None:
        """The event in a record that no client caused, if there is one."""
        if match := _SETTING.match(message):
            analysis = Analysis(risks=(setting_risk(match[1][:MAX_NAME], match[2]),))
            return Event(time, "server", server, operation=SETTING_CHANGE, analysis=analysis)
        found = (name for name, words in _LIFE_CYCLE.items() if words.match(message))
        operation = CRASH if level == "PANIC" else next(found, None)
        if operation is None:
            return None
        previous = self.latest.get(server)
        if len(self.latest) >= MAX_SERVERS:
            self.latest.clear()
        self.latest[server] = operation
        if operation == previous != STARTUP or (
            previous == PROMOTION and message == _READY_AFTER_PROMOTION
        ):
            return None
        return Event(time, "server", server, operation=operation)
