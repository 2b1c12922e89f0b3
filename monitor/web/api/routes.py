"""Serves the endpoints under /api/v1."""

from functools import partial
from http import HTTPStatus
from typing import Any

from flask import Blueprint, abort, g, request
from msgspec import DecodeError, json
from msgspec.structs import replace
from werkzeug import Response

from monitor.web.api import openapi, operations  # noqa: F401 (fills ENDPOINTS)
from monitor.web.api.endpoint import ENDPOINTS, PREFIX, Endpoint, In
from monitor.web.api.records import Change
from monitor.web.backend import backend
from monitor.web.parameters import convert_parameters

blueprint = Blueprint("api", __name__, url_prefix=PREFIX)


def json_response(body: object, status: int = HTTPStatus.OK) -> Response:
    return Response(json.encode(body) + b"\n", status, mimetype="application/json")


@blueprint.get("/openapi.json")
def describe() -> Response:
    return json_response(openapi.document(ENDPOINTS, g.web_url))


def _serve(endpoint: Endpoint[Any, Any], **path: str) -> Response:
    if endpoint.method == "POST":
        asked = _decode_body(endpoint.request_type)
    else:
        asked = convert_parameters(request.args, endpoint.request_type, **path)
    if isinstance(asked, Change) and not asked.author:
        asked = replace(asked, author=g.user)
    return json_response(endpoint(backend().store, asked), endpoint.status)


def _decode_body(record: type[In]) -> In:
    if not request.is_json:
        abort(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send JSON, with Content-Type: application/json.")
    try:
        return json.decode(request.get_data(), type=record)
    except (DecodeError, UnicodeDecodeError) as error:
        abort(HTTPStatus.BAD_REQUEST, f"{error}.")


for _endpoint in ENDPOINTS:
    blueprint.add_url_rule(
        _endpoint.path.format(id="<id>"),
        _endpoint.function.__name__,
        partial(_serve, _endpoint),
        methods=[_endpoint.method],
    )
