"""What the API takes and gives. The OpenAPI document is made from these."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

from monitor.admin.audit_log import MAX_TEXT
from monitor.history.rows import HistoryRow
from monitor.history.search import Total
from monitor.history.triage import IncidentDetails
from monitor.policies.overrides import Acceptance, Silence
from monitor.records.alert import Alert, Severity

MAX_LIMIT = 10_000
MAX_OFFSET = 1_000_000

Limit = Annotated[int, Meta(ge=1, le=MAX_LIMIT)]
Offset = Annotated[int, Meta(ge=0, le=MAX_OFFSET)]
Id = Annotated[str, Meta(min_length=1, description="The id, or enough of its beginning.")]
Text = Annotated[str, Meta(max_length=MAX_TEXT)]
Author = Annotated[Text, Meta(description="For the audit trail. By default, the login name.")]
Pattern = Annotated[Text, Meta(description="May hold * and ?, or for a client be a CIDR block.")]
Patterns = Annotated[tuple[str, ...], Meta(description="Repeat it to allow several patterns.")]
PastTime = Annotated[
    str,
    Meta(
        description="ISO 8601, by default in UTC, or today, yesterday or an age such as 7d.",
        examples=["7d", "2026-03-01T22:00:00Z"],
    ),
]
Time = Annotated[str, Meta(description="ISO 8601.", examples=["2036-03-01T22:00:00Z"])]


class Request(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A misspelt filter must not quietly widen a search or a silence."""


class Everything(Request, frozen=True):
    pass


class ById(Request, frozen=True):
    id: Id


class IncidentQuery(Request, frozen=True, kw_only=True):
    server: str = ""
    user: Pattern = ""
    table: Pattern = ""
    severity: Annotated[Severity, Meta(description="At least this.")] = "info"
    open: Annotated[bool, Meta(description="Only those not yet resolved.")] = False
    since: PastTime = ""
    until: PastTime = ""
    limit: Limit = 50
    offset: Offset = 0


class SearchTerms(Request, frozen=True, kw_only=True):
    server: Patterns = ()
    database: Patterns = ()
    user: Patterns = ()
    client: Patterns = ()
    application: Patterns = ()
    table: Patterns = ()
    operation: Patterns = ()
    risk: Patterns = ()
    shape: Patterns = ()
    kind: Patterns = ()
    error: Patterns = ()
    session: Patterns = ()
    since: PastTime = ""
    until: PastTime = ""
    limit: Limit = 1000
    offset: Offset = 0


class SearchQuery(SearchTerms, frozen=True, kw_only=True):
    events: Annotated[bool, Meta(description="Single events, not hourly counts.")] = False
    order: Literal["oldest", "newest"] = "oldest"


class TotalsQuery(SearchTerms, frozen=True, kw_only=True):
    by: Annotated[
        tuple[str, ...],
        Meta(min_length=1, description="The fields to total by.", examples=[["user"]]),
    ]


class Change(Request, frozen=True, kw_only=True):
    comment: Text = ""
    author: Author = ""


class ChangeById(Change, frozen=True, kw_only=True):
    """Names an incident to accept, or an acceptance or silence to withdraw."""

    id: Id


class Matchers(Request, frozen=True, kw_only=True):
    """All that are given must hold. An empty one, as from an unset variable, is refused."""

    server: Pattern | UnsetType = UNSET
    database: Pattern | UnsetType = UNSET
    user: Pattern | UnsetType = UNSET
    client: Pattern | UnsetType = UNSET
    application: Pattern | UnsetType = UNSET
    table: Pattern | UnsetType = UNSET


class NewSilence(Change, frozen=True, kw_only=True):
    """The terms of `txmon silence`. With no end and no recurrence it lasts two hours."""

    matchers: Annotated[Matchers, Meta(examples=[{"user": "migrator"}])]
    length: Annotated[str, Meta(examples=["90m"])] = field(default="", name="for")
    starts: Time = field(default="", name="from")
    until: Time = ""
    every: Annotated[str, Meta(examples=["mon-wed,fri"])] = ""
    between: Annotated[str, Meta(examples=["02:00-04:00"])] = ""
    timezone: Annotated[str, Meta(examples=["Europe/Paris"])] = "UTC"
    max_severity: Annotated[Severity, Meta(description="Worse ones still alert.")] = "critical"


class IncidentList(Struct, frozen=True):
    incidents: list[Alert]
    total: int


class IncidentReport(Struct, frozen=True):
    incident: Alert
    acceptance: Acceptance | None
    details: IncidentDetails


class SearchResult(Struct, frozen=True):
    rows: list[HistoryRow]
    more: bool
    gaps: Annotated[list[str], Meta(description="What the history lacks of this period.")]


class TotalsResult(Struct, frozen=True):
    totals: list[Total]
    more: bool
    gaps: list[str]


class AcceptResult(Struct, frozen=True):
    acceptance: Acceptance
    left_out: Annotated[tuple[str, ...], Meta(description="What nobody was notified of.")]
    outcome: Annotated[str, Meta(description="Whether the incident has closed.")]


class AcceptanceList(Struct, frozen=True):
    acceptances: list[Acceptance]


class SilenceList(Struct, frozen=True):
    silences: list[Silence]


class ApiError(Struct, frozen=True):
    error: str
