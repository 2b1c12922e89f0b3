"""The templates that the status page and the report share, and what both hand to them."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from itertools import chain
from typing import Protocol

import jinja2
from markupsafe import Markup

from monitor.records.alert import SEVERITIES, Alert, rank
from monitor.records.summary import AccountSummary, ModelSummary, Progress
from monitor.text.words import harmless
from monitor.web.timeline import Timeline, bars
from monitor.web.wording import FILTERS

VIEWS = ("overview", "incidents", "accounts")
MAX_INCIDENTS = 1000

# Control characters, lone surrogates, and the marks that make text read backwards or hide.
DECEPTIVE = re.compile("[\0-\b\v-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "assets" / name).read_text(encoding="utf-8"))


def _source_hash(asset: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(asset.encode()).digest()).decode()}'"


STYLE, SCRIPT = _asset("style.css"), _asset("page.js")
POLICY = (
    f"default-src 'none'; style-src {_source_hash(STYLE)}; script-src {_source_hash(SCRIPT)}; "
    "img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'"
)


class Links(Protocol):
    """The page has an address for each view; the report has an anchor."""

    def view(self, name: str, server: str | None = None) -> str: ...

    def incident(self, incident_id: str) -> str: ...


@dataclass(frozen=True)
class Panel:
    """One server's part of a document. The more servers share it, the less each one shows."""

    portrait: ModelSummary
    incidents: Sequence[Alert]
    shared_by: int = 1

    @property
    def server(self) -> str:
        return self.portrait.progress.server

    @cached_property
    def timeline(self) -> Timeline | None:
        periods = self.portrait.timeline
        return Timeline(periods, self.incidents, self._room(48, 240)) if periods else None

    @cached_property
    def accounts(self) -> list[AccountSummary]:
        return sorted(self.portrait.habits, key=lambda habits: -habits.events)[: self._room(3, 200)]

    def _room(self, least: int, most: int) -> int:
        return min(most, max(least, 4 * most // self.shared_by))


def learned(progress: Progress) -> float:
    """From 0 to 1, over all of a server's aspects."""
    return sum(aspect.progress for aspect in progress.aspects) / max(len(progress.aspects), 1)


def urgency(severities: Mapping[str, int]) -> list[int]:
    """A sort key that puts the server with the gravest incidents first."""
    return [-severities.get(severity, 0) for severity in reversed(SEVERITIES)]


def pressing(incidents: Sequence[Alert]) -> list[Alert]:
    """Open before resolved, and those that somebody was told of before the rest."""
    return sorted(
        incidents,
        key=lambda a: (a.status == "resolved", a.suppressed is not None, not rank(a.severity)),
    )


def involved(alert: Alert) -> Sequence[str]:
    return alert.users or ((alert.user,) if alert.user else ())


def total(counts: Sequence[dict[str, int]]) -> Counter[str]:
    return sum(map(Counter, counts), Counter())


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= FILTERS | {"chained": chain.from_iterable}
_templates.filters |= {f.__name__: f for f in (bars, involved, learned, pressing, total)}
_templates.globals |= {"VIEWS": VIEWS, "SEVERITIES": SEVERITIES[::-1]}
_templates.globals |= {"STYLE": STYLE, "SCRIPT": SCRIPT, "POLICY": POLICY}


def render(template: str, *, links: Links, **context: object) -> str:
    html = _templates.get_template(template).render(links=links, **context)
    return DECEPTIVE.sub(lambda found: harmless(found[0]), html)
