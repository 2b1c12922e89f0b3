"""The WSGI application: metrics and health checks for anybody, the rest behind the token."""

import time
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from http import HTTPStatus
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, g, redirect, request
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder
from werkzeug import Response
from werkzeug.exceptions import Forbidden

from monitor.web import errors, forms, pages
from monitor.web.api import routes
from monitor.web.auth import Authenticator
from monitor.web.backend import Backend, why_stalled
from monitor.web.rendering import CONTENT_SECURITY_POLICY
from monitor.web.throttle import CpuThrottle, RateLimit

# Of one core. Pages and the API get the larger share only while detection has nothing waiting.
MIN_SHARE, MAX_SHARE = 0.03, 0.25
MAX_UNMETERED_A_SECOND = 50  # refusals and health checks: cheap, but not by the thousand
SUMMARY_SECONDS = 5  # taking one interrupts detection, so it is reused for this long
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": f"{CONTENT_SECURITY_POLICY}; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",  # "no-referrer" would blank the Origin of our own forms
    "X-Content-Type-Options": "nosniff",
}


class Application:
    """Assign to `authenticator` to change the token."""

    def __init__(
        self, backend: Backend, registry: CollectorRegistry, authenticator: Authenticator
    ) -> None:
        self.authenticator = authenticator
        self._status = backend.status
        self._registry = registry
        self._throttle = CpuThrottle(self._share)
        self._metrics_throttle = CpuThrottle(lambda: MIN_SHARE)  # no visitor can delay a scrape
        self._unmetered = RateLimit(MAX_UNMETERED_A_SECOND)
        self._public = {
            "metrics": self._metrics,
            "healthz": self._health,
            "readyz": self._readiness,
            "login": self._log_in,
        }

        app = self._flask = Flask(__name__, static_folder=None)
        app.url_map.merge_slashes = False  # its redirect would drop a proxy's path prefix
        app.extensions["txmon"] = _reusing_summaries(backend)
        for name, view in self._public.items():
            app.get(f"/{name}", endpoint=name)(view)
        for blueprint in (pages.blueprint, forms.blueprint, routes.blueprint):
            app.register_blueprint(blueprint)
        app.before_request(self._admit)
        app.after_request(self._finish)
        app.teardown_request(lambda _: g.pop("turn", ExitStack()).close())
        errors.register_handlers(app)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        return self._flask(environ, start_response)

    def _admit(self) -> Response | None:
        """Every path is private unless listed. Strangers are refused before they spend a turn."""
        if request.endpoint in self._public:
            return None
        user = self.authenticator.user(request)
        if user is None:
            return self._ask_to_log_in()
        if request.method not in ("GET", "HEAD") and self.authenticator.is_cross_origin(request):
            raise Forbidden("Another site sent this request. Behind a proxy, set web.url.")
        g.turn = ExitStack()
        g.turn.enter_context(self._throttle.metered())
        g.user, g.web_url = user, self.authenticator.settings.url
        return None

    def _finish(self, response: Response) -> Response:
        if "user" not in g:
            self._unmetered.wait()
        response.headers.update(HEADERS)
        return response

    def _share(self) -> float:
        status = self._status()
        return MIN_SHARE if status.lag_seconds or status.lag_records else MAX_SHARE

    def _metrics(self) -> Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        with self._metrics_throttle.metered():
            return Response(encode(self._registry), content_type=content_type)

    def _health(self) -> Response:
        return _verdict(why_stalled(self._status()))

    def _readiness(self) -> Response:
        status = self._status()  # its problems name files and hosts, and this answer is public
        return _verdict(why_stalled(status) or (None if status.ready else "not ready"))

    def _log_in(self) -> Response:
        response = redirect("./", HTTPStatus.SEE_OTHER)
        if self.authenticator.start_session(request.args.get("ticket", ""), response):
            return response
        return response if self.authenticator.user(request) else self._ask_to_log_in()

    def _ask_to_log_in(self) -> Response:
        configured = self.authenticator.settings.token is not None
        return errors.ask_to_log_in(token_is_configured=configured)


def _reusing_summaries(backend: Backend) -> Backend:
    recent = lru_cache(maxsize=2)(lambda server, _: backend.summary(server))
    return replace(backend, summary=lambda name: recent(name, time.monotonic() // SUMMARY_SECONDS))


def _verdict(problem: str | None) -> Response:
    status = HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK
    return Response(f"{problem or 'ok'}\n", status, mimetype="text/plain")
