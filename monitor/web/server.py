"""The daemon's HTTP server: waitress on background threads, within a share of the processor."""

import logging
import socket
import sys
import threading
from contextlib import ExitStack, suppress
from typing import Any, Self

from msgspec.structs import replace
from prometheus_client import CollectorRegistry
from waitress import wasyncore
from waitress.server import BaseWSGIServer, create_server

from monitor.admin.audit_log import local_author
from monitor.records.errors import TxmonError
from monitor.web import tokens
from monitor.web.app import MIN_SHARE, Application
from monitor.web.auth import Authenticator
from monitor.web.backend import Backend
from monitor.web.settings import WebSettings, join_address, split_address
from monitor.web.throttle import MAX_QUEUED, CpuThrottle, Throttled

THREADS = 2 * MAX_QUEUED + 2  # full queues for pages and metrics still leave two for health checks
MAX_CONNECTIONS = 64
MAX_REQUEST_BYTES = 64 * 1024  # for the headers, and again for the body
IDLE_SECONDS = 10  # a silent client gives its connection back
POLL_SECONDS = 1.0
STOP_SECONDS = 0.4

log = logging.getLogger(__name__)


class WebServer:
    """Serves for the length of a `with` block."""

    def __init__(
        self, settings: WebSettings, backend: Backend, registry: CollectorRegistry
    ) -> None:
        self._settings = settings
        self._backend = backend
        self._registry = registry
        self._application: Application | None = None
        self._resources = ExitStack()
        self.address: str | None = None  # HOST:PORT as bound, which matters for port 0

    def __enter__(self) -> Self:
        if self._settings.listen is None:
            return self
        host, port = split_address(self._settings.listen)
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server(
                (host, port), family=family, dualstack_ipv6=host == "::"
            )
        except OSError as error:
            raise TxmonError(
                f"Cannot listen on {self._settings.listen}: {error.strerror}. "
                "Set web.listen to another address, or to null to serve nothing."
            ) from None
        self.address = join_address(host, listener.getsockname()[1])
        self._application = Application(self._backend, self._registry, self._save_access())
        self._start(listener, self._application)
        log.info("Serving on http://%s/. `txmon login` prints a link to the page.", self.address)
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def reconfigure(self, settings: WebSettings) -> None:
        """Take a new token or URL. A new address needs a new server."""
        self._settings = settings
        if self._application:
            self._application.authenticator = self._save_access()

    def _save_access(self) -> Authenticator:
        """Leave in the state directory what `txmon login` needs."""
        settings = replace(self._settings, listen=self.address)
        directory, token = self._backend.store.directory, settings.token
        try:
            if token:
                (directory / tokens.TOKEN_FILE).unlink(missing_ok=True)
            else:
                token = tokens.ensure_token(directory)
                if sys.stderr.isatty():  # a journal has more readers than the state has
                    link = tokens.login_link(settings.page_url or "", token, local_author())
                    log.info("Open the status page with %s", link)
            (directory / tokens.URL_FILE).touch(mode=0o600)
            (directory / tokens.URL_FILE).write_text(f"{settings.page_url}\n", encoding="utf-8")
        except OSError as error:  # a full disk must stop neither detection nor the metrics
            log.warning(
                "`txmon login` will not work, as %s cannot be written: %s. Mend that and reload.",
                directory,
                error.strerror,
            )
        return Authenticator(settings, token or tokens.new_token())

    def _start(self, listener: socket.socket, application: Application) -> None:
        sockets: dict[int, Any] = {}
        server = create_server(
            application,
            map=sockets,
            sockets=[listener],
            ident="txmon",
            threads=THREADS,
            connection_limit=MAX_CONNECTIONS,
            channel_timeout=IDLE_SECONDS,
            cleanup_interval=1,
            max_request_header_size=MAX_REQUEST_BYTES,
            max_request_body_size=MAX_REQUEST_BYTES,
        )
        assert isinstance(server, BaseWSGIServer)  # as there is one socket
        stopping = threading.Event()
        thread = threading.Thread(target=_poll, args=(sockets, stopping), name="web", daemon=True)
        thread.start()
        self._resources.callback(wasyncore.close_all, sockets)
        self._resources.callback(server.task_dispatcher.shutdown, timeout=1)
        self._resources.callback(thread.join, STOP_SECONDS)
        self._resources.callback(server.pull_trigger)
        self._resources.callback(stopping.set)


def _poll(sockets: dict[int, Any], stopping: threading.Event) -> None:
    """Waitress's own loop, one round at a time: refusing a flood costs processor time too."""
    throttle = CpuThrottle(lambda: MIN_SHARE)
    while not stopping.is_set():
        with suppress(Throttled), throttle.metered():
            wasyncore.loop(POLL_SECONDS, use_poll=True, map=sockets, count=1)
