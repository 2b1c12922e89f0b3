"""Standard input as a live source. What it has given cannot be had again after a crash."""

import select
import sys

from monitor.sources.logfile import STDIN, LogFile
from monitor.sources.replay import explaining
from monitor.sources.source import Source, StreamUpdate

IDLE_SECONDS = 0.25


class StdinFollower(Source):
    def read(self) -> None:
        stream = f"stdin/{self.settings.default_server}"
        self.report(assigned={stream: None}, updates=[StreamUpdate(stream, None, None)])
        self._await_input(stream)
        with explaining("stdin"), LogFile(STDIN) as pipe:
            while batch := pipe.read() or pipe.read_last_line():
                self.report(updates=[StreamUpdate(stream, batch, None)], lag={stream: 1})
                if not pipe.compressed:
                    self._await_input(stream)
        self.report(updates=[StreamUpdate(stream, None, None)], lag={stream: 0})

    def _await_input(self, stream: str) -> None:
        timeout = 0.0
        while not select.select([sys.stdin], [], [], timeout)[0]:
            self.report(lag={stream: 0})
            timeout = IDLE_SECONDS
