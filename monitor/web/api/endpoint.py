"""Gives an operation its place in the API, for the routes, the OpenAPI document and the client."""

from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Generic, TypeVar, get_type_hints

from monitor.store import Store
from monitor.web.api.records import Request

PREFIX = "/api/v1"

In = TypeVar("In", bound=Request)
Out = TypeVar("Out")


@dataclass(frozen=True)
class Endpoint(Generic[In, Out]):
    """A POST carries its request as JSON. Other methods carry it in the path and the query."""

    method: str
    path: str  # may hold "{id}"
    function: Callable[[Store, In], Out]
    request_type: type[In]
    response_type: type[Out]

    def __call__(self, store: Store, request: In) -> Out:
        return self.function(store, request)

    @property
    def status(self) -> HTTPStatus:
        return HTTPStatus.CREATED if self.method == "POST" else HTTPStatus.OK


ENDPOINTS: list[Endpoint[Any, Any]] = []


def endpoint(method: str, path: str) -> Callable[[Callable[[Store, In], Out]], Endpoint[In, Out]]:
    """The function's annotations are the schema, and its docstring the summary."""

    def register(function: Callable[[Store, In], Out]) -> Endpoint[In, Out]:
        _, request_type, response_type = get_type_hints(function).values()
        ENDPOINTS.append(Endpoint(method, path, function, request_type, response_type))
        return ENDPOINTS[-1]

    return register
