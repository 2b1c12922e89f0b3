"""The status page: one address for each view, each asking the daemon only for what it shows."""

import time
from collections import Counter, defaultdict
from http import HTTPStatus

from flask import Blueprint, abort, redirect, request
from werkzeug import Response

from monitor.policies.overrides import Acceptance
from monitor.records.alert import SEVERITIES, rank
from monitor.web.backend import backend, stall
from monitor.web.filters import involved, iso
from monitor.web.links import PageLinks
from monitor.web.rendering import MAX_INCIDENTS, Panel, render, worst_first, worst_servers_first

PAGE_SIZE = 50
OPEN_SHOWN, RESOLVED_SHOWN = 10, 5
RESOLVED_SECONDS = 7 * 86_400

blueprint = Blueprint("pages", __name__)


@blueprint.get("/")
def overview() -> str:
    frame = Frame()
    incidents = worst_first(backend().store.incidents(frame.chosen))
    latest = max((it.last_time or 0 for it in frame.servers), default=0)
    still_open = [it for it in incidents if it.status != "resolved"]
    resolved = [
        it
        for it in incidents
        if it.status == "resolved" and it.started.timestamp() >= latest - RESOLVED_SECONDS
    ]
    marked = [it for it in incidents if it.server == frame.server][:MAX_INCIDENTS]
    summary = backend().summary(frame.server) if frame.server else None
    return frame.render(
        "overview",
        panels=[Panel(summary, marked)] if summary else [],
        open_incidents=still_open[:OPEN_SHOWN],
        open_total=len(still_open),
        resolved=resolved[:RESOLVED_SHOWN],
    )


@blueprint.get("/incidents")
def incidents() -> str:
    wanted = {name: value for name, value in request.args.items() if value}
    everything = sorted(backend().store.incidents(), key=lambda it: it.started, reverse=True)
    least = next((rank(it) for it in SEVERITIES if it == wanted.get("severity")), 0)
    found = [
        it
        for it in everything
        if wanted.get("server", it.server) == it.server
        and ("user" not in wanted or wanted["user"] in involved(it))
        and rank(it.severity) >= least
        and ("open" not in wanted or it.status != "resolved")
        and wanted.get("since", "") <= iso(it.started) < wanted.get("until", "x")
    ]
    offset = max(request.args.get("offset", 0, int), 0)
    return Frame().render(
        "incidents",
        incidents=found[offset : offset + PAGE_SIZE],
        total=len(found),
        offset=offset,
        page_size=PAGE_SIZE,
        users={user for it in everything for user in involved(it)},
        values=wanted,
    )


@blueprint.get("/incidents/")
@blueprint.get("/incidents/<name>")
def incidents_as_typed(name: str = "") -> Response:
    links = PageLinks.of_request()
    return redirect(links.incident(name) if name else links.view("incidents", **request.args))


@blueprint.get("/incident")
def incident() -> str:
    name = request.args.get("id", "").strip().lower()
    found = [it for it in backend().store.incidents() if name and it.id.startswith(name)]
    if len(found) != 1:
        abort(HTTPStatus.NOT_FOUND, "There is no such incident.")
    return Frame().render("incident", alert=found[0])


@blueprint.get("/accounts")
def accounts() -> str:
    frame = Frame()
    summary = backend().summary(frame.server) if frame.server else None
    return frame.render("accounts", panels=[Panel(summary)] if summary else [])


@blueprint.get("/status")
def status() -> str:
    """The frame alone, which the views that hold a form refresh."""
    return message("Status", "The other views show the rest.")


def message(title: str, text: str) -> str:
    return Frame().render("message", title=title, text=text)


def login(*, token_is_configured: bool) -> Response:
    html = render(
        "pages/login.html",
        links=PageLinks.of_request(),
        expired=request.endpoint == "login",
        token_is_configured=token_is_configured,
    )
    return Response(html, HTTPStatus.UNAUTHORIZED, mimetype="text/html")


class Frame:
    """What surrounds every view: txmon's own health, the open incidents and the chosen server."""

    def __init__(self) -> None:
        self._status = backend().status()
        # From the store, as the detectors know nothing of gaps and count only what was sent.
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)
        for alert in backend().store.incidents(only_open=True):
            self._counts[alert.server][alert.severity] += 1
        self.servers = worst_servers_first(self._status.servers, self._counts)
        self.chosen = request.args.get("server") or None
        self.server = self.chosen or next((it.server for it in self.servers), None)

    def render(self, view: str, **context: object) -> str:
        problems = [problem.message for problem in self._status.problems]
        if stalled := stall(self._status):
            problems.insert(0, f"Nothing is being watched: {stalled}. Restart txmon.")
        return render(
            f"pages/{view}.html",
            links=PageLinks.of_request(),
            now=time.time(),
            status=self._status,
            stalled=stalled,
            problems=problems,
            counts=self._counts,
            servers=self.servers,
            server=self.server,
            chosen=self.chosen,
            accepted={
                it.id: it for it in backend().store.overrides() if isinstance(it, Acceptance)
            },
            **context,
        )
