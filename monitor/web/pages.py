"""The views of the status page. Each asks the daemon and the store only for what it shows."""

import glob
from datetime import timedelta
from functools import partial
from http import HTTPStatus
from urllib.parse import quote

from flask import Blueprint, redirect, request
from msgspec.structs import replace
from werkzeug import Response

from monitor.admin.overrides import in_force
from monitor.history.query import SEARCH_FIELDS
from monitor.history.search import GROUP_FIELDS
from monitor.policies.overrides import Silence
from monitor.records.alert import ANNOUNCEMENT
from monitor.records.errors import TxmonError
from monitor.text.words import utc
from monitor.web.api import operations, records
from monitor.web.backend import backend
from monitor.web.frame import Frame
from monitor.web.links import PageLinks
from monitor.web.parameters import convert_parameters, filled_in
from monitor.web.rendering import MAX_INCIDENTS, Panel, worst_first

INCIDENTS_A_PAGE, ROWS_A_PAGE = 50, 100
OPEN_SHOWN, RESOLVED_SHOWN, AUDIT_ENTRIES_SHOWN = 10, 5, 100
RESOLVED_WITHIN = timedelta(days=7)

blueprint = Blueprint("pages", __name__)


@blueprint.get("/")
def overview() -> str:
    frame, store = Frame(), backend().store
    still_open = [it for it in frame.open_incidents if frame.chosen in (None, it.server)]
    latest = utc(max((it.last_time or 0 for it in frame.servers), default=0))
    resolved = store.incidents(
        frame.chosen,
        RESOLVED_SHOWN,
        only_resolved=True,
        since=latest - RESOLVED_WITHIN,
        worst_first=True,
    )
    panels = []
    if summary := frame.summary():
        since = utc(min((period.start for period in summary.timeline), default=0))
        marked = store.incidents(frame.server, MAX_INCIDENTS, since=since, worst_first=True)
        panels = [Panel(summary, marked)]
    return frame.render(
        "overview",
        panels=panels,
        open_incidents=worst_first(still_open)[:OPEN_SHOWN],
        open_total=len(still_open),
        resolved=resolved,
        silences=in_force(store, Silence),
    )


@blueprint.get("/incidents")
def incidents() -> tuple[str, HTTPStatus]:
    store, values = backend().store, filled_in(request.args, records.IncidentQuery)
    query = convert_parameters(values, records.IncidentQuery, limit=INCIDENTS_A_PAGE)
    latest = store.incidents(query.server, MAX_INCIDENTS)  # the menus offer what these name
    show = partial(Frame().render, "incidents", query=query, values=values, latest=latest)
    try:
        found = operations.list_incidents(store, replace(query, user=glob.escape(query.user)))
    except TxmonError as error:
        return show(error=error), HTTPStatus.UNPROCESSABLE_ENTITY
    return show(found=found), HTTPStatus.OK


@blueprint.get("/incidents/")
@blueprint.get("/incidents/<name>")
def incidents_as_typed(name: str = "") -> Response:
    links = PageLinks.of_request()
    return redirect(links.incident(name) if name else links.view("incidents", **request.args))


@blueprint.get("/incident")
def incident() -> str | Response:
    name = request.args.get("id", "")
    if name.startswith(ANNOUNCEMENT):  # its notification links here, like any other
        entry = quote(name.removeprefix(ANNOUNCEMENT))
        return redirect(f"{PageLinks.of_request().view('rules')}#entry-{entry}")
    report = operations.show_incident(backend().store, records.ById(id=name))
    return Frame().render("incident", alert=report.incident, story=report.details)


@blueprint.get("/search")
def search() -> tuple[str, HTTPStatus]:
    store, show = backend().store, request.args.get("show", "")
    values = filled_in(request.args, records.SearchTerms)
    context = {"values": values, "show": show, "fields": SEARCH_FIELDS, "groups": GROUP_FIELDS}
    query: records.SearchTerms
    found: records.SearchResult | records.TotalsResult
    try:
        if show in ("", "events"):
            fixed = {"limit": ROWS_A_PAGE, "events": bool(show), "order": "newest"}
            query = convert_parameters(values, records.SearchQuery, **fixed)
            found = operations.search_history(store, query)
        else:
            fixed = {"limit": ROWS_A_PAGE, "by": show.split(",")}
            query = convert_parameters(values, records.TotalsQuery, **fixed)
            found = operations.total_history(store, query)
    except TxmonError as error:
        return Frame().render("search", error=error, **context), HTTPStatus.UNPROCESSABLE_ENTITY
    return Frame().render("search", found=found, query=query, **context), HTTPStatus.OK


@blueprint.get("/accounts")
def accounts() -> str:
    frame = Frame()
    summary = frame.summary()
    return frame.render("accounts", panels=[Panel(summary)] if summary else [])


@blueprint.get("/rules")
def rules() -> str:
    store = backend().store
    entries = store.audit_log()[::-1]
    return Frame().render(
        "rules",
        policies=backend().policies(),
        silences=in_force(store, Silence),
        entries=entries[:AUDIT_ENTRIES_SHOWN],
        entry_count=len(entries),
    )


@blueprint.get("/status")
def status() -> str:
    """The frame alone, which is all that a view with a form refreshes."""
    return Frame().render("message", title="Status", text="The other views show the rest.")
