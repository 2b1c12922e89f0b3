"""The audit report: a period's privileged activity, policy breaches and overrides."""

import csv
import heapq
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from typing import Literal, TextIO

from msgspec import Struct
from msgspec.structs import astuple

from monitor.history.gaps import describe_gaps
from monitor.history.query import Query
from monitor.history.rows import MAX_CACHED, HistoryRow
from monitor.history.search import search
from monitor.history.triage import incident_activity
from monitor.policies.audit_log import AuditEntry
from monitor.policies.overrides import Silence
from monitor.records.alert import Alert
from monitor.records.risks import RISKS
from monitor.store import Store
from monitor.text.words import escape_unprintable, moment

Category = Literal["override", "breach", "privileged"]

MAX_HTML_ROWS = 5000  # of each category; the CSV has no limit
# Applications read tables whole and consult the catalog all day. That is no use of privilege.
PRIVILEGED_RISKS = tuple(
    name
    for name, risk in RISKS.items()
    if risk.family != "injection" and name not in ("bulk_read", "secret_read")
)

# Also after a semicolon, where many spreadsheets start a new cell.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@])")


class AuditRow(Struct, kw_only=True):
    time: datetime
    last_time: datetime
    category: Category
    action: str  # the risks, the policy's name, or what the operator did
    server: str | None = None
    user: str | None = None  # for an override, its author
    client: str | None = None
    application: str | None = None
    database: str | None = None
    tables: tuple[str, ...] = ()
    count: int = 1
    rows: int | None = None
    error: str | None = None
    detail: str = ""  # the statement, or what the override covers
    comment: str = ""
    reference: str = ""  # the id of the incident or the override


_SHARED_FIELDS = set(AuditRow.__struct_fields__) & set(HistoryRow.__struct_fields__)


class AuditReport:
    """Each part is in order of time. Rows that lie partly in the period are included."""

    def __init__(
        self, store: Store, since: datetime | None, until: datetime | None, server: str | None
    ) -> None:
        self.since, self.until, self.server = since, until, server
        self._store = store
        servers = {"server": (server,)} if server else {}
        self._query = Query({"risk": PRIVILEGED_RISKS, **servers}, since, until)

    def gaps(self) -> list[str]:
        return describe_gaps(self._store, self._query)

    def rows(self) -> Iterator[AuditRow]:
        parts = (self.overrides(), self.breaches(), self.privileged())
        return heapq.merge(*parts, key=attrgetter("time"))

    def privileged(self) -> Iterator[AuditRow]:
        for row in search(self._store, self._query):
            risks = " ".join(it for it in row.risks if it in PRIVILEGED_RISKS)
            yield _activity_row(row, "privileged", risks)

    def breaches(self) -> Iterator[AuditRow]:
        incidents = self._store.incidents(
            self.server, only_breaches=True, since=self.since, until=self.until
        )
        activity = incident_activity(self._store, [it.id for it in incidents])
        rows = (row for it in incidents for row in _breach_rows(it, activity[it.id]))
        return iter(sorted(filter(self._in_period, rows), key=attrgetter("time")))

    def overrides(self) -> Iterator[AuditRow]:
        """Those given in the period, and earlier silences that were still in force in it."""
        entries = [it for it in self._store.audit_log() if self._concerns_server(it)]
        withdrawn = {
            it.override.id: it.time for it in entries if it.action == "withdraw" and it.override
        }
        for entry in entries:
            row = _override_row(entry)
            if entry.action == "silence" and isinstance(silence := entry.override, Silence):
                ends = [silence.ends, withdrawn.get(silence.id)]
                end = min(filter(None, ends), default=self.until or datetime.now(entry.time.tzinfo))
                row.last_time = max(entry.time, end)
            if self._in_period(row):
                yield row

    def _concerns_server(self, entry: AuditEntry) -> bool:
        return not (self.server and entry.server) or self.server in (entry.server, entry.new_name)

    def _in_period(self, row: AuditRow) -> bool:
        return not (self.since and row.last_time < self.since) and not (
            self.until and row.time >= self.until
        )


def write_csv(report: AuditReport, output: TextIO) -> None:
    writer = csv.writer(output)
    writer.writerow(AuditRow.__struct_fields__)
    writer.writerows(map(_cell, astuple(row)) for row in report.rows())


def render_html(report: AuditReport) -> str:
    from jinja2 import Environment, PackageLoader  # slow to import

    def first(rows: Iterable[AuditRow]) -> list[AuditRow]:
        return list(islice(rows, MAX_HTML_ROWS + 1))

    environment = Environment(
        loader=PackageLoader("monitor.history"), autoescape=True, finalize=_text, trim_blocks=True
    )
    sections = {
        "Policy breaches": first(report.breaches()),
        "Overrides": first(report.overrides()),
        "Privileged activity": first(report.privileged()),
    }
    template = environment.get_template("audit.html")
    return template.render(report=report, sections=sections, limit=MAX_HTML_ROWS)


def _activity_row(row: HistoryRow, category: Category, action: str) -> AuditRow:
    fields = {name: getattr(row, name) for name in _SHARED_FIELDS}
    return AuditRow(category=category, action=action, detail=row.text, **fields)


def _breach_rows(incident: Alert, activity: Iterable[HistoryRow]) -> list[AuditRow]:
    """One for each statement, or the alert alone where this worker lacks its history."""
    policy = incident.policy or ""
    rows = [_activity_row(it, "breach", policy) for it in activity] or [
        AuditRow(
            time=incident.started,
            last_time=incident.last_seen or incident.time,
            category="breach",
            action=policy,
            server=incident.server,
            user=incident.user,
            client=incident.client,
            application=incident.application,
            database=incident.database,
            tables=incident.tables,
            count=incident.count,
            detail=incident.shape or incident.title,
        )
    ]
    for row in rows:
        row.reference = incident.id
        row.comment = f"not sent: {incident.suppressed}" if incident.suppressed else ""
    return rows


def _override_row(entry: AuditEntry) -> AuditRow:
    return AuditRow(
        time=entry.time,
        last_time=entry.time,
        category="override",
        action=entry.action,
        server=entry.server,
        user=entry.author,
        detail="; ".join([entry.summary, *entry.details]),
        comment=entry.comment,
        reference=entry.override.id if entry.override else entry.id,
    )


def _text(value: object) -> str:
    if isinstance(value, datetime):
        return moment(value)
    if isinstance(value, tuple):
        value = " ".join(value)
    return "" if value is None else escape_unprintable(str(value))


@lru_cache(MAX_CACHED)  # most cells repeat
def _cell(value: object) -> str:
    """A quote before what a spreadsheet would run as a formula keeps it text."""
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds").replace("+00:00", "Z")
    return _FORMULA.sub(r"\1'", _text(value))
