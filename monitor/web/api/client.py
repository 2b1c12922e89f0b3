"""Calls the endpoints of a daemon that runs elsewhere."""

import ssl
import time
from collections.abc import Iterator
from http import HTTPStatus
from itertools import count
from urllib.parse import quote

import httpx
from msgspec import DecodeError, json, to_builtins
from msgspec.structs import replace

from monitor.history.rows import HistoryRow
from monitor.records.errors import TxmonError
from monitor.web.api.endpoint import PREFIX, Endpoint, In, Out
from monitor.web.api.operations import search_history
from monitor.web.api.records import MAX_LIMIT, ApiError, SearchQuery

TIMEOUT_SECONDS = 60
ATTEMPTS = 12  # while the daemon says that it is busy, which means that it has done nothing yet
RETRY_SECONDS = 5


class RemoteApi:
    max_limit = MAX_LIMIT

    def __init__(self, url: str, token: str) -> None:
        self._url = url.rstrip("/")
        self._token = token.strip().encode()

    def call(self, endpoint: Endpoint[In, Out], request: In) -> Out:
        """Raises TxmonError, in the daemon's words where it gives any."""
        answer = self._send(endpoint, request)
        for _ in range(1, ATTEMPTS):
            if answer.status_code == HTTPStatus.TOO_MANY_REQUESTS:
                time.sleep(RETRY_SECONDS)
                answer = self._send(endpoint, request)
        if answer.status_code == HTTPStatus.UNAUTHORIZED:
            raise TxmonError(
                "The daemon refused TXMON_TOKEN. It must be the daemon's web.token, or else the "
                "content of web-token in its state directory."
            )
        try:
            if answer.is_success:
                return json.decode(answer.content, type=endpoint.response_type)
            raise TxmonError(json.decode(answer.content, type=ApiError).error)
        except DecodeError:
            raise TxmonError(
                f"{answer.url.host} answered {answer.status_code}, but not as txmon's API does. "
                "Give --url the address of the status page of txmon 0.3 or later."
            ) from None

    def all_rows(self, query: SearchQuery) -> Iterator[HistoryRow]:
        for offset in count(0, self.max_limit):
            page = self.call(search_history, replace(query, limit=self.max_limit, offset=offset))
            yield from page.rows
            if not page.more:
                return

    def _send(self, endpoint: Endpoint[In, Out], request: In) -> httpx.Response:
        fields = to_builtins(request)
        path = endpoint.path
        if "{id}" in path:
            path = path.format(id=quote(fields.pop("id"), safe=""))
        has_body = endpoint.method == "POST"
        try:
            return httpx.request(
                endpoint.method,
                self._url + PREFIX + path,
                params=None if has_body else fields,
                json=fields if has_body else None,
                headers={b"Authorization": b"Bearer " + self._token},
                timeout=TIMEOUT_SECONDS,
                verify=ssl.create_default_context(),  # the system's authorities, or SSL_CERT_FILE
            )
        except httpx.LocalProtocolError:  # its message would quote the header
            raise TxmonError("TXMON_TOKEN is not one line of text.") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise TxmonError(
                f"Cannot reach the daemon: {str(error).rstrip('.')}. Check --url or TXMON_URL."
            ) from None
