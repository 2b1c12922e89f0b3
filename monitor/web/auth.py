"""Who a request comes from, and whether another site made the browser send it."""

import base64
import hashlib
import hmac
from urllib.parse import urlsplit

from flask import Request
from werkzeug import Response

from monitor.web.settings import WebSettings
from monitor.web.tokens import SESSION_SECONDS, link_signer, session_signer

ANONYMOUS = "token"  # the author of what is done with the token and no name


class Authenticator:
    def __init__(self, settings: WebSettings, token: str) -> None:
        self.settings = settings
        self._token = token
        self._links, self._sessions = link_signer(token), session_signer(token)
        # Cookies ignore the port, so each daemon on a host needs a name of its own.
        self._cookie = f"txmon-{hashlib.sha256(token.encode()).hexdigest()[:6]}"

    def user(self, request: Request) -> str | None:
        """The name that comes with the token or the session. None for anybody else."""
        name, offered = _credentials(request.headers.get("Authorization", ""))
        if hmac.compare_digest(offered, self._token.encode()):
            return name or ANONYMOUS
        return self._sessions.verify(request.cookies.get(self._cookie, ""))

    def start_session(self, ticket: str, response: Response) -> bool:
        """Set the session cookie, if the ticket is that of a current login link."""
        user = self._links.verify(ticket)
        if user is not None:
            response.set_cookie(
                self._cookie,
                self._sessions.sign(user),
                max_age=SESSION_SECONDS,
                path=None,  # the directory of the link, which includes a proxy's prefix
                secure=(self.settings.url or "").startswith("https:"),
                httponly=True,
                samesite="Lax",  # so that an alert's link opens from a chat or an email
            )
        return user is not None

    def is_cross_origin(self, request: Request) -> bool:
        """Browsers set these headers themselves. SameSite would let in another port of our host."""
        if site := request.headers.get("Sec-Fetch-Site"):  # sent over HTTPS and to loopback
            return site != "same-origin"
        ours = (request.host, urlsplit(self.settings.url or "").netloc or request.host)
        return request.origin is not None and request.origin.partition("://")[2] not in ours


def _credentials(header: str) -> tuple[str, bytes]:
    """The name and the secret. Werkzeug would lose a bearer token with a "=" in the middle."""
    scheme, _, value = header.partition(" ")
    if scheme.lower() == "bearer":
        return "", value.strip().encode("latin-1")
    try:
        name, _, password = base64.b64decode(value).partition(b":")
    except ValueError:
        return "", b""
    return name.decode(errors="replace"), password
