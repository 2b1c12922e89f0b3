"""Strips the port from a client's address, as it changes with every connection."""

import re

_WITH_PORT = re.compile(r"\[([^\]]++)\]:\d++|([^:]++):\d++")


def without_port(client: str) -> str:
    """A bare IPv6 address is left whole."""
    match = _WITH_PORT.fullmatch(client) if ":" in client else None
    return (match[1] or match[2]) if match else client
