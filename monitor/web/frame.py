"""What surrounds every view: txmon's own health, the open incidents and the chosen server."""

import time

from flask import request

from monitor.admin.overrides import in_force
from monitor.policies.overrides import Acceptance
from monitor.records.summary import ModelSummary
from monitor.web.backend import backend, why_stalled
from monitor.web.links import PageLinks
from monitor.web.rendering import count_by_server, render, worst_servers_first


class Frame:
    def __init__(self) -> None:
        self._status = backend().status()
        # From the store, as the detectors know nothing of gaps and count only what was sent.
        self.open_incidents = backend().store.incidents(only_open=True)
        self._counts = count_by_server(self.open_incidents)
        self.servers = worst_servers_first(self._status.servers, self._counts)
        self.chosen = request.args.get("server") or None
        self.server = self.chosen or next((it.server for it in self.servers), None)
        self._is_watched = any(it.server == self.server for it in self.servers)

    def summary(self) -> ModelSummary | None:
        """Of the chosen server, or else of the one with the worst incidents."""
        return backend().summary(self.server) if self.server and self._is_watched else None

    def render(self, view: str, **context: object) -> str:
        problems = [problem.message for problem in self._status.problems]
        if stalled := why_stalled(self._status):
            problems.insert(0, f"Nothing is being watched: {stalled}. Restart txmon.")
        return render(
            f"pages/{view}.html",
            links=PageLinks.of_request(self.chosen if self._is_watched else None),
            now=time.time(),
            status=self._status,
            stalled=stalled,
            problems=problems,
            counts=self._counts,
            servers=self.servers,
            server=self.server,
            chosen=self.chosen,
            accepted={it.id: it for it in in_force(backend().store, Acceptance)},
            **context,
        )
