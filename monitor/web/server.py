"""The daemon's HTTP server: /metrics, /healthz, /readyz and the status page."""

import logging
import socket
import sys
import threading
import time
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self
from urllib.parse import parse_qsl

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from monitor.records.errors import TxmonError
from monitor.web.access import refusal
from monitor.web.allowance import Allowance, Busy
from monitor.web.feed import Feed, stall
from monitor.web.page import StatusPage
from monitor.web.settings import WebSettings, join_address, split_address
from monitor.web.views import POLICY

MAX_REQUESTS_A_SECOND = 50  # bounds what health checks and refusals can cost
MAX_CONNECTIONS = 64
CLIENT_TIMEOUT_SECONDS = 10  # a silent client gives its connection back
PAGE_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
}

log = logging.getLogger(__name__)


class WebServer:
    """Serves on background threads for the length of a `with` block.

    Assign to `settings` to change the token or the URL. A new address needs a new server.
    """

    def __init__(self, settings: WebSettings, feed: Feed, registry: CollectorRegistry) -> None:
        self.settings = settings
        self.feed = feed
        self.registry = registry
        self.page = StatusPage(feed)
        self.page_allowance = Allowance()
        self.metrics_allowance = Allowance()  # its own, so that no visitor can delay a scrape
        self.address: str | None = None  # HOST:PORT as bound, which matters for port 0
        self._listener: _Listener | None = None

    def __enter__(self) -> Self:
        if self.settings.listen is None:
            return self
        host, port = split_address(self.settings.listen)
        try:
            self._listener = _Listener(host, port, self)
        except OSError as error:
            raise TxmonError(
                f"Cannot listen on {self.settings.listen}: {error.strerror}. "
                "Set web.listen to another address, or to null to serve nothing."
            ) from None
        self.address = join_address(host, self._listener.server_address[1])
        serve = self._listener.serve_forever
        threading.Thread(target=serve, args=(0.2,), name="web", daemon=True).start()
        log.info("serving on http://%s/", self.address)
        return self

    def __exit__(self, *_: object) -> None:
        if self._listener is not None:
            self._listener.shutdown()
            self._listener.server_close()


class _Listener(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, host: str, port: int, web: WebServer) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.web = web
        self._vacancies = threading.Semaphore(MAX_CONNECTIONS)
        super().__init__((host, port), _Handler)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._vacancies.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        finally:
            self._vacancies.release()

    def service_actions(self) -> None:
        time.sleep(1 / MAX_REQUESTS_A_SECOND)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a closed tab is no fault
            log.exception("could not answer an HTTP request")


class _Handler(BaseHTTPRequestHandler):
    server: _Listener
    timeout = CLIENT_TIMEOUT_SECONDS

    def do_GET(self) -> None:
        web = self.server.web
        path, _, query = self.path.partition("?")
        try:
            if path == "/metrics":
                self._metrics(web)
            elif path == "/healthz":
                self._verdict(stall(web.feed.vitals(), time.time()))
            elif path == "/readyz":
                vitals = web.feed.vitals()
                # `vitals.trouble` names files and hosts, and this answer needs no token.
                self._verdict(stall(vitals, time.time()) or (None if vitals.ready else "not ready"))
            else:
                self._page(web, path, query)
        except Busy:
            self._say(HTTPStatus.SERVICE_UNAVAILABLE, "Too many requests: detection comes first.")

    do_HEAD = do_GET

    def _metrics(self, web: WebServer) -> None:
        encode, content_type = choose_encoder(self.headers.get("Accept", ""))
        with web.metrics_allowance.spend():
            body = encode(web.registry)
        self._send(HTTPStatus.OK, body, {"Content-Type": content_type})

    def _page(self, web: WebServer, path: str, query: str) -> None:
        host, authorization = self.headers.get("Host", ""), self.headers.get("Authorization", "")
        if refused := refusal(web.settings, host, authorization):
            self._say(*refused)
            return
        with web.page_allowance.spend():
            status, html = web.page.answer(path, dict(parse_qsl(query)))
        self._send(status, html.encode(), PAGE_HEADERS)

    def _verdict(self, problem: str | None) -> None:
        self._say(HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK, problem or "ok")

    def _say(self, status: HTTPStatus, text: str) -> None:
        headers = {"Content-Type": "text/plain; charset=utf-8"}
        if status == HTTPStatus.UNAUTHORIZED:
            headers["WWW-Authenticate"] = 'Basic realm="txmon", charset="UTF-8"'
        self._send(status, f"{text}\n".encode(), headers)

    def _send(self, status: HTTPStatus, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def version_string(self) -> str:
        return "txmon"

    def log_message(self, format: str, *args: Any) -> None:
        """Keep no access log: scrapes would drown the daemon's own messages."""
