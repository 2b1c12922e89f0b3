"""The addresses of the page's views. All are relative, so that a proxy may add a path prefix."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlencode

from flask import request

from monitor.history.triage import NextStep
from monitor.web.backend import backend
from monitor.web.filters import iso

_NOT_GLOBS = ("shape", "since", "until", "show")


@dataclass(frozen=True)
class PageLinks:
    root: str  # from the requested path back to the overview
    server: str | None  # the one that the visitor picked, which moving about keeps

    @classmethod
    def of_request(cls, server: str | None = None) -> Self:
        return cls("../" * (request.path.count("/") - 1), server)

    def view(self, name: str, /, **query: object) -> str:
        given = {key: value for key, value in ({"server": self.server} | query).items() if value}
        path = (self.root or "./") if name == "overview" else self.root + name
        return f"{path}?{urlencode(given, doseq=True)}" if given else path

    def incident(self, incident_id: str) -> str:
        return self.view("incident", id=incident_id, server=None)

    def matching(self, view: str, /, **values: str | None) -> str:
        """A search or a new silence, whose patterns fit these values alone."""
        return self.view(view, **_exact_patterns(values))

    def narrowed(self, terms: Mapping[str, object], values: Mapping[str, str | None]) -> str:
        """The hourly counts behind one total of a search."""
        return self.view("search", **{**terms, **_exact_patterns(values), "offset": None})

    def next_step(self, step: NextStep) -> str:
        terms = dict(term.split("=", 1) for term in step.terms)
        return self.view("search", **terms, since=step.since and iso(step.since), show=step.by)

    def mentioned(self, word: str) -> str | None:
        store = backend().store
        if store.incident(word):
            return self.incident(word)
        is_override = any(record.id == word for record in store.override_records())
        return f"{self.view('rules')}#override-{word}" if is_override else None


def _exact_patterns(values: Mapping[str, str | None]) -> dict[str, str]:
    return {
        name: it if name in _NOT_GLOBS else glob.escape(it) for name, it in values.items() if it
    }
