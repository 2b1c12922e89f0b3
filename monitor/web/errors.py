"""Turns each failure into an answer: JSON for the API, a page for a browser."""

from http import HTTPStatus

from flask import Flask, g, request
from werkzeug import Response
from werkzeug.exceptions import (
    HTTPException,
    NotFound,
    ServiceUnavailable,
    TooManyRequests,
    UnprocessableEntity,
)

from monitor.records.errors import NotFoundError, StoreError, TxmonError
from monitor.web.api.endpoint import PREFIX
from monitor.web.api.records import ApiError
from monitor.web.api.routes import json_response
from monitor.web.frame import Frame
from monitor.web.links import PageLinks
from monitor.web.rendering import render
from monitor.web.throttle import MAX_WAIT_SECONDS, Throttled

_BUSY = "Too many requests: detection comes first. Try again in a few seconds."
_NO_TOKEN = "Send the token as Authorization: Bearer TOKEN."


def register_handlers(app: Flask) -> None:
    app.register_error_handler(HTTPException, _explain)
    app.register_error_handler(TxmonError, lambda it: _explain(UnprocessableEntity(str(it))))
    app.register_error_handler(NotFoundError, lambda it: _explain(NotFound(str(it))))
    app.register_error_handler(StoreError, lambda it: _explain(ServiceUnavailable(str(it))))
    app.register_error_handler(
        Throttled, lambda _: _explain(TooManyRequests(_BUSY, retry_after=round(MAX_WAIT_SECONDS)))
    )


def ask_to_log_in(*, token_is_configured: bool) -> Response:
    if request.path.startswith(PREFIX):
        response = json_response(ApiError(_NO_TOKEN), HTTPStatus.UNAUTHORIZED)
    else:
        html = render(
            "pages/login.html",
            links=PageLinks.of_request(),
            expired=request.endpoint == "login",
            token_is_configured=token_is_configured,
        )
        response = Response(html, HTTPStatus.UNAUTHORIZED, mimetype="text/html")
    # A browser's dialog would hide the page that says how to get in with a generated token.
    scheme = 'Basic realm="txmon", charset="UTF-8"' if token_is_configured else "Bearer"
    response.headers["WWW-Authenticate"] = scheme
    return response


def _explain(error: HTTPException) -> Response:
    status, words = error.code or HTTPStatus.INTERNAL_SERVER_ERROR, error.description or ""
    if request.path.startswith(PREFIX):
        response = json_response(ApiError(words), status)
    elif "user" in g and status < HTTPStatus.INTERNAL_SERVER_ERROR:  # it has a turn, and a store
        html = Frame().render("message", title=error.name, text=words)
        response = Response(html, status, mimetype="text/html")
    else:
        response = Response(f"{words}\n", status, mimetype="text/plain")
    response.headers.extend(it for it in error.get_headers() if it[0] != "Content-Type")
    return response
