"""The token that guards the page and the API, and the login links and cookies signed with it."""

import hashlib
import secrets
from pathlib import Path

from itsdangerous import BadData, URLSafeTimedSerializer

from monitor.records.units import DAY
from monitor.web.settings import MIN_TOKEN_LENGTH

TOKEN_FILE = "web-token"  # in the state directory, unless the config has a token
URL_FILE = "web-url"  # beside it, so that `txmon login` needs none of the daemon's flags
LINK_SECONDS = 3600
SESSION_SECONDS = 30 * DAY


class Signer:
    """Signs a user's name, so that neither a browser's history nor its cookies hold the token."""

    def __init__(self, token: str, purpose: str, seconds: int) -> None:
        self._serializer = URLSafeTimedSerializer(
            token, salt=purpose, signer_kwargs={"digest_method": hashlib.sha256}
        )
        self._seconds = seconds

    def sign(self, user: str) -> str:
        return self._serializer.dumps(user)

    def verify(self, signed: str) -> str | None:
        """The user, or None if the signature is wrong or too old."""
        try:
            return str(self._serializer.loads(signed, max_age=self._seconds))
        except BadData:
            return None


def link_signer(token: str) -> Signer:
    return Signer(token, "link", LINK_SECONDS)


def session_signer(token: str) -> Signer:
    return Signer(token, "session", SESSION_SECONDS)


def login_link(page_url: str, token: str, user: str) -> str:
    return f"{page_url}login?ticket={link_signer(token).sign(user)}"


def new_token() -> str:
    return secrets.token_hex(24)


def read_token(directory: Path) -> str | None:
    """None also for a file that a crash or a full disk cut short."""
    try:
        token = (directory / TOKEN_FILE).read_text(encoding="utf-8-sig", errors="replace").strip()
    except FileNotFoundError:
        return None
    return token if len(token) >= MIN_TOKEN_LENGTH else None


def ensure_token(directory: Path) -> str:
    """The token in the state directory, which is created if there is none."""
    if token := read_token(directory):
        return token
    token, path = new_token(), directory / TOKEN_FILE
    path.unlink(missing_ok=True)
    path.touch(mode=0o600, exist_ok=False)
    path.write_text(f"{token}\n", encoding="utf-8")
    return token
