"""What the API can do."""

from collections.abc import Generator
from contextlib import closing
from itertools import islice

from msgspec import to_builtins
from msgspec.structs import asdict

from monitor.admin import overrides
from monitor.history.gaps import describe_gaps
from monitor.history.query import SEARCH_FIELDS, Query, parse_query
from monitor.history.rows import HistoryRow
from monitor.history.search import search, search_events, search_totals
from monitor.history.triage import find_incident, incident_details
from monitor.policies.overrides import Acceptance, Silence
from monitor.store import IncidentFilter, Store
from monitor.text.times import parse_period
from monitor.web.api import records
from monitor.web.api.endpoint import endpoint


@endpoint("GET", "/incidents")
def list_incidents(store: Store, query: records.IncidentQuery) -> records.IncidentList:
    """List incidents, the latest to start first. Those that were not sent are included."""
    since, until = parse_period(query.since, query.until)
    filters = IncidentFilter(
        user=query.user,
        table=query.table,
        severity=None if query.severity == "info" else query.severity,
        only_open=query.open,
        since=since,
        until=until,
    )
    return records.IncidentList(
        store.incidents(query.server, query.limit, offset=query.offset, **filters),
        store.count_incidents(query.server, **filters),
    )


@endpoint("GET", "/incidents/{id}")
def show_incident(store: Store, request: records.ById) -> records.IncidentReport:
    """Show an incident, its statements, and what its connections did around it."""
    incident = find_incident(store, request.id)
    accepted = {it.id: it for it in overrides.in_force(store, Acceptance)}
    details = incident_details(store, incident)
    return records.IncidentReport(incident, accepted.get(incident.id), details)


@endpoint("GET", "/search")
def search_history(store: Store, request: records.SearchQuery) -> records.SearchResult:
    """Search the history: a row for each hour, origin and shape, or for each single event."""
    with closing(find_rows(store, request)) as found:
        rows = list(islice(found, request.offset, request.offset + request.limit))
        more = next(found, None) is not None
    return records.SearchResult(rows, more, describe_gaps(store, _query(request)))


@endpoint("GET", "/search/totals")
def total_history(store: Store, request: records.TotalsQuery) -> records.TotalsResult:
    """Total the history by some fields, the largest total first."""
    query = _query(request)
    totals = search_totals(store, query, list(dict.fromkeys(request.by)))[request.offset :]
    more = len(totals) > request.limit
    return records.TotalsResult(totals[: request.limit], more, describe_gaps(store, query))


@endpoint("GET", "/acceptances")
def list_acceptances(store: Store, _: records.Everything) -> records.AcceptanceList:
    """List the acceptances in force."""
    return records.AcceptanceList(overrides.in_force(store, Acceptance))


@endpoint("POST", "/acceptances")
def accept(store: Store, change: records.ChangeById) -> records.AcceptResult:
    """Declare what an incident did, as its `scope` lists it, to be normal."""
    incident = find_incident(store, change.id)
    acceptance = overrides.accept(store, incident, author=change.author, comment=change.comment)
    outcome = overrides.acceptance_outcome(store, incident)
    return records.AcceptResult(acceptance, incident.unnotified, outcome)


@endpoint("DELETE", "/acceptances/{id}")
def withdraw_acceptance(store: Store, change: records.ChangeById) -> Acceptance:
    """Withdraw an acceptance, so that what it covered alerts again."""
    return overrides.withdraw(
        store, Acceptance, change.id, author=change.author, comment=change.comment
    )


@endpoint("GET", "/silences")
def list_silences(store: Store, _: records.Everything) -> records.SilenceList:
    """List the silences that have not ended."""
    return records.SilenceList(overrides.in_force(store, Silence))


@endpoint("POST", "/silences")
def add_silence(store: Store, request: records.NewSilence) -> Silence:
    """Keep quiet about matching activity for a time, and learn nothing from it."""
    terms = asdict(request)
    given = to_builtins(terms.pop("matchers"))
    silence = overrides.build_silence([f"{name}={it}" for name, it in given.items()], **terms)
    overrides.add_silence(store, silence)
    return silence


@endpoint("DELETE", "/silences/{id}")
def withdraw_silence(store: Store, change: records.ChangeById) -> Silence:
    """End a silence now."""
    return overrides.withdraw(
        store, Silence, change.id, author=change.author, comment=change.comment
    )


def find_rows(store: Store, request: records.SearchQuery) -> Generator[HistoryRow]:
    """All of them: the limit and the offset are the caller's to apply."""
    find = search_events if request.events or request.session else search
    return find(store, _query(request), newest_first=request.order == "newest")


def _query(terms: records.SearchTerms) -> Query:
    pairs = (f"{field}={pattern}" for field in SEARCH_FIELDS for pattern in getattr(terms, field))
    return parse_query(pairs, *parse_period(terms.since, terms.until))
