"""The templates that the status page and the report share, and what both hand to them."""

import base64
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from itertools import chain
from typing import Protocol

import jinja2
from markupsafe import Markup

from monitor.records.alert import SEVERITIES, Alert, rank
from monitor.records.summary import AccountSummary, ModelSummary, Progress
from monitor.text.words import escape_unprintable, plural, span
from monitor.web import filters
from monitor.web.timeline import Timeline, bars

MAX_INCIDENTS = 1000  # in a report, or on a timeline

# Control characters, lone surrogates, and the marks that make text read backwards or hide.
DECEPTIVE = re.compile("[\0-\b\v-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "assets" / name).read_text(encoding="utf-8"))


def _source_hash(asset: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(asset.encode()).digest()).decode()}'"


STYLE, SCRIPT = _asset("style.css"), _asset("page.js")
CONTENT_SECURITY_POLICY = (
    f"default-src 'none'; style-src {_source_hash(STYLE)}; script-src {_source_hash(SCRIPT)}; "
    "img-src data:; connect-src 'self'; base-uri 'none'; form-action 'self'"
)


class Links(Protocol):
    """The page has an address for each view; the report has an anchor."""

    def view(self, name: str, /, **query: object) -> str: ...

    def incident(self, incident_id: str) -> str: ...

    def mentioned(self, word: str) -> str | None:
        """The address of the incident or silence that has this id, if there is one."""


@dataclass(frozen=True)
class Panel:
    """One server's part of a document. The more servers share it, the less each one shows."""

    summary: ModelSummary
    incidents: Sequence[Alert] = ()
    shared_by: int = 1

    @property
    def server(self) -> str:
        return self.summary.progress.server

    @cached_property
    def timeline(self) -> Timeline | None:
        periods = self.summary.timeline
        return Timeline(periods, self.incidents, self._limit(48, 240)) if periods else None

    @cached_property
    def accounts(self) -> list[AccountSummary]:
        busiest = sorted(self.summary.accounts, key=lambda account: -account.events)
        return busiest[: self._limit(3, 200)]

    def _limit(self, least: int, most: int) -> int:
        return min(most, max(least, 4 * most // self.shared_by))


def worst_first(incidents: Iterable[Alert]) -> list[Alert]:
    return sorted(incidents, key=lambda it: (rank(it.severity), it.started), reverse=True)


def count_by_server(incidents: Iterable[Alert]) -> dict[str, Counter[str]]:
    """Each server's number of incidents by severity."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for alert in incidents:
        counts[alert.server][alert.severity] += 1
    return counts


def worst_servers_first(
    servers: Iterable[Progress], counts: Mapping[str, Mapping[str, int]]
) -> list[Progress]:
    def order(progress: Progress) -> tuple[list[int], str]:
        of_server = counts.get(progress.server, {})
        return [-of_server.get(severity, 0) for severity in reversed(SEVERITIES)], progress.server

    return sorted(servers, key=order)


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    function.__name__: function
    for function in (
        *(filters.number, filters.compact, filters.moment, filters.brief, filters.iso),
        *(filters.sentence, filters.link_ids, filters.learned, filters.involved, filters.total),
        *(filters.condition_terms, plural, span, bars, worst_first, chain.from_iterable),
    )
}
_templates.globals |= {"SEVERITIES": SEVERITIES[::-1], "STYLE": STYLE, "SCRIPT": SCRIPT}
_templates.globals |= {"CONTENT_SECURITY_POLICY": CONTENT_SECURITY_POLICY}


def render(template: str, *, links: Links, **context: object) -> str:
    html = _templates.get_template(template).render(links=links, **context)
    return DECEPTIVE.sub(lambda found: escape_unprintable(found[0]), html)
