"""The OpenAPI 3.1 document, made from the endpoints and their records."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from msgspec import json

from monitor.web.api.endpoint import PREFIX, Endpoint
from monitor.web.api.records import ApiError

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"
_ERRORS = {
    400: "The request does not fit the schema.",
    401: "The token is missing or wrong.",
    403: "Another site made a browser send this.",
    404: "No single incident, acceptance or silence has this id.",
    415: "The body is not application/json.",
    422: "The request fits the schema but cannot be carried out, as with an unknown time zone.",
    429: "Too many requests. Retry-After says when to try again.",
    503: "The state directory cannot be used.",
}


def document(endpoints: Sequence[Endpoint[Any, Any]], page_url: str | None) -> Json:
    types = [ApiError, *(it.request_type for it in endpoints)]
    types += [it.response_type for it in endpoints]
    _, schemas = json.schema_components(types, ref_template=_REFERENCE)
    paths: dict[str, Json] = {}
    for endpoint in endpoints:
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "txmon", "version": version("txmon")},
        "servers": [{"url": url.rstrip("/") + PREFIX} for url in (page_url, "/") if url],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(endpoint: Endpoint[Any, Any], schemas: Json) -> Json:
    answers = {endpoint.status.value: (endpoint.status.phrase, endpoint.response_type)}
    answers |= {status: (meaning, ApiError) for status, meaning in _ERRORS.items()}
    operation: Json = {
        "operationId": endpoint.function.__name__,
        "summary": endpoint.function.__doc__,
        "responses": {
            str(status): {"description": meaning, "content": _content(record)}
            for status, (meaning, record) in answers.items()
        },
    }
    if endpoint.method == "POST":
        operation["requestBody"] = {"required": True, "content": _content(endpoint.request_type)}
    else:
        request = schemas[endpoint.request_type.__name__]
        operation["parameters"] = [
            {
                "name": name,
                "in": "path" if f"{{{name}}}" in endpoint.path else "query",
                "required": name in request["required"],
                "schema": schema,
            }
            for name, schema in request["properties"].items()
        ]
    return operation


def _content(record: type) -> Json:
    return {"application/json": {"schema": {"$ref": _REFERENCE.format(name=record.__name__)}}}
