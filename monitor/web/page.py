"""The status page: one address for each view, each asking the daemon only for what it shows."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from http import HTTPStatus
from urllib.parse import urlencode

from monitor.records.alert import Alert
from monitor.records.summary import ModelSummary
from monitor.web.feed import Feed, stall
from monitor.web.views import MAX_INCIDENTS, Panel, render, urgency

PATHS = {
    "/": "overview",
    "/incidents": "incidents",
    "/incident": "incident",
    "/accounts": "accounts",
}
PORTRAIT_SECONDS = 5  # taking one interrupts detection, so it is reused for this long


@dataclass(frozen=True)
class Addresses:
    """Relative, so that the page also works under a proxy's path prefix."""

    chosen: str | None  # the server that the visitor picked, which moving about keeps

    def view(self, name: str, server: str | None = None) -> str:
        path = "./" if name == "overview" else name
        server = server or self.chosen
        return f"{path}?{urlencode({'server': server})}" if server else path

    def incident(self, incident_id: str) -> str:
        return f"incident?{urlencode({'id': incident_id})}"


class StatusPage:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._recent_portrait = lru_cache(maxsize=2)(lambda server, _: feed.portrait(server))

    def answer(self, path: str, query: Mapping[str, str]) -> tuple[HTTPStatus, str]:
        vitals, now = self._feed.vitals(), time.time()
        servers = sorted(vitals.servers, key=lambda s: (urgency(s.open_incidents), s.server))
        chosen = query.get("server")
        server = chosen or (servers[0].server if servers else None)

        view = PATHS.get(path)
        incidents: list[Alert] = []
        if view == "incident":
            incident = self._feed.incident(query.get("id", ""))
            incidents = [incident] if incident else []
        elif view in ("overview", "incidents"):
            incidents = list(self._feed.incidents(chosen, MAX_INCIDENTS))

        panels = []
        known = any(progress.server == server for progress in servers)
        if known and view in ("overview", "accounts") and (portrait := self._portrait(server)):
            marked = self._feed.incidents(server, MAX_INCIDENTS) if view == "overview" else ()
            panels = [Panel(portrait, marked)]

        found = view and (incidents or view != "incident") and (known or incidents or not chosen)
        return HTTPStatus.OK if found else HTTPStatus.NOT_FOUND, render(
            "page.html",
            links=Addresses(chosen if found else None),
            view=view if found else "missing",
            now=now,
            vitals=vitals,
            stall=stall(vitals, now),
            servers=servers,
            server=server,
            chosen=chosen,
            severities={progress.server: progress.open_incidents for progress in servers},
            panels=panels,
            incidents=incidents,
            truncated=len(incidents) == MAX_INCIDENTS,
        )

    def _portrait(self, server: str | None) -> ModelSummary | None:
        return self._recent_portrait(server, time.monotonic() // PORTRAIT_SECONDS)
