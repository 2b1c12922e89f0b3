"""Tokens for SASL/OAUTHBEARER: from a file, or by the client credentials grant."""

import time
from pathlib import Path
from urllib.parse import quote_plus

import httpx
import msgspec
from kafka.net.sasl.oauth import AbstractTokenProvider

from monitor.kafka.settings import Sasl
from monitor.records.errors import TxmonError

TIMEOUT_SECONDS = 5
FILE_SECONDS = 60  # for how long a token from a file is taken to be valid


class _TokenResponse(msgspec.Struct):
    access_token: str
    expires_in: float = 300


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """Raises TxmonError, which never quotes a token or the secret."""

    def __init__(self, sasl: Sasl) -> None:
        self._sasl = sasl
        self._token = ""
        self._renew_at = self._expires_at = 0.0

    def token(self) -> str:
        return self.token_and_expiry()[0]

    def token_and_expiry(self) -> tuple[str, float]:
        now = time.time()
        if self._sasl.token_file:
            return _read_token(Path(self._sasl.token_file)), now + FILE_SECONDS
        if now >= self._renew_at:
            response = _request_token(self._sasl)
            self._token, self._expires_at = response.access_token, now + response.expires_in
            self._renew_at = now + response.expires_in / 2
        return self._token, self._expires_at


def _read_token(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise TxmonError(f"Cannot read sasl.token_file {path}: {error.strerror}.") from None


def _request_token(sasl: Sasl) -> _TokenResponse:
    """RFC 6749, sections 4.4 and 2.3.1."""
    try:
        response = httpx.post(
            sasl.token_url or "",
            data={"grant_type": "client_credentials"}
            | ({"scope": sasl.scope} if sasl.scope else {}),
            auth=(quote_plus(sasl.username or ""), quote_plus(sasl.password or "")),
            timeout=TIMEOUT_SECONDS,
        )
        response.raise_for_status()
        return msgspec.json.decode(response.content, type=_TokenResponse, strict=False)
    except httpx.HTTPStatusError as error:
        raise TxmonError(
            f"sasl.token_url answered {error.response.status_code}. Check the client's id "
            "(username), its secret (password), that the secret has not expired, and the scope."
        ) from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise TxmonError(f"Cannot reach sasl.token_url ({error}). Check the address.") from None
    except msgspec.DecodeError:
        raise TxmonError(
            "sasl.token_url gave no access_token. It must be the provider's token endpoint."
        ) from None
