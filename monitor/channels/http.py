"""One HTTP attempt, and what its answer means."""

import logging
import re
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from monitor.channels.channel import Channel, DeliveryError
from monitor.channels.settings import HttpSettings
from monitor.records.errors import TxmonError

if TYPE_CHECKING:
    import httpx

# These may fault the one message. Any other answer would meet the next message too.
REFUSALS = {400, 413, 422}
REMEDIES = {
    400: "check the key, and that the integration is enabled",
    401: "check the credentials",
    403: "check the credentials",
    404: "check the url",
    410: "the url has been withdrawn",
}
# An answer is shown only if it is a few plain words, since error pages repeat the secret URL.
PLAIN_WORDS = re.compile(rb"[A-Za-z]{2,12}([_ ][a-z]{2,12}){1,4}")

# Both log each request's URL.
logging.getLogger("httpx").setLevel(logging.WARNING)
logging.getLogger("httpcore").setLevel(logging.WARNING)


class HttpChannel(Channel):
    def __init__(self, settings: HttpSettings) -> None:
        import ssl  # these are slow to import
        from importlib.metadata import version

        import httpx

        try:
            trust = ssl.create_default_context(cafile=settings.ca_file)
        except OSError as error:
            raise TxmonError(
                f"Channel {settings.name}: cannot use ca_file {settings.ca_file}: "
                f"{error.strerror}. It must hold certificates in PEM form."
            ) from None
        own = {"User-Agent": f"txmon/{version('txmon')}", "Content-Type": "application/json"}
        self._client = httpx.Client(
            headers=own,
            timeout=settings.timeout_seconds,
            verify=trust,
            limits=httpx.Limits(max_keepalive_connections=0),  # alerts are far apart
            mounts={"all://127.0.0.1": None, "all://localhost": None},  # never through a proxy
        )
        self._client.headers.update(settings.headers)

    def post(self, url: str, body: bytes, headers: Mapping[str, str] | None = None) -> None:
        import httpx

        try:
            with self._client.stream("POST", url, content=body, headers=headers) as response:
                if not response.is_success:
                    raise _failure(response)
        except httpx.TimeoutException:
            raise DeliveryError("no answer in time") from None
        except httpx.ConnectError as error:
            raise DeliveryError(f"cannot connect: {error}") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise DeliveryError(f"the request failed: {type(error).__name__}") from None

    def close(self) -> None:
        self._client.close()


def _failure(response: "httpx.Response") -> DeliveryError:
    from httpx import codes

    status = response.status_code
    reason = f"answered {status} {codes.get_reason_phrase(status)}".rstrip()
    if words := PLAIN_WORDS.fullmatch(next(response.iter_raw(), b"").strip()):
        reason += f" ({words[0].decode()})"
    if remedy := "give the final url" if response.is_redirect else REMEDIES.get(status):
        reason += f": {remedy}"
    wait = _seconds_to_wait(response.headers.get("Retry-After", ""))
    return DeliveryError(reason, refused=status in REFUSALS, retry_after=wait)


def _seconds_to_wait(retry_after: str) -> float:
    from email.utils import parsedate_to_datetime

    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except ValueError:
        return 0
