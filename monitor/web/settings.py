"""The `web` section of the config."""

import socket
from typing import Annotated
from urllib.parse import urlencode, urlsplit

from msgspec import Meta, Struct

MIN_TOKEN_LENGTH = 16


class WebSettings(Struct, frozen=True, forbid_unknown_fields=True):
    listen: str | None = "127.0.0.1:9464"  # null serves nothing
    token: Annotated[str, Meta(min_length=MIN_TOKEN_LENGTH)] | None = None  # else one is generated
    url: str | None = None  # where people reach the page, if not at `listen`

    def __post_init__(self) -> None:
        if self.listen is not None:
            split_address(self.listen)
        if self.url is not None:
            url = urlsplit(self.url)
            if url.scheme not in ("http", "https") or not url.hostname:
                raise ValueError("url must look like https://txmon.example.com/")
            if url.username or url.password or url.query or url.fragment:
                raise ValueError("url goes into every alert: leave out any login, '?' and '#'")

    @property
    def page_url(self) -> str | None:
        """Where to send people, ending in a slash. None when there is no page or no fixed port."""
        if self.listen is None:
            return None
        if self.url is not None:
            return self.url.rstrip("/") + "/"
        host, port = split_address(self.listen)
        if host in ("0.0.0.0", "::"):
            host = socket.gethostname()
        return f"http://{join_address(host, port)}/" if port else None

    def incident_url(self, incident_id: str) -> str | None:
        """The value for `Alert.url`. It never holds the token."""
        page = self.page_url
        return page and f"{page}incident?{urlencode({'id': incident_id})}"


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise ValueError(
            f"listen must be HOST:PORT, such as 127.0.0.1:9464 or [::1]:9464, not {address!r}"
        )
    return host.strip("[]"), int(port)


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
