"""The addresses of the page's views. All are relative, so that a proxy may add a path prefix."""

from dataclasses import dataclass
from typing import Self
from urllib.parse import urlencode

from flask import request

from monitor.web.backend import backend


@dataclass(frozen=True)
class PageLinks:
    root: str  # from the requested path back to the overview
    server: str | None  # the one that the visitor picked, which moving about keeps

    @classmethod
    def of_request(cls) -> Self:
        return cls("../" * (request.path.count("/") - 1), request.args.get("server"))

    def view(self, name: str, /, **query: object) -> str:
        given = {key: value for key, value in ({"server": self.server} | query).items() if value}
        path = (self.root or "./") if name == "overview" else self.root + name
        return f"{path}?{urlencode(given)}" if given else path

    def incident(self, incident_id: str) -> str:
        return self.view("incident", id=incident_id, server=None)

    def search(self, **exact: object) -> str:
        return self.view("search", **exact)

    def mentioned(self, word: str) -> str | None:
        return self.incident(word) if backend().store.incident(word) else None
