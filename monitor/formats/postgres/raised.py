"""Finds what RAISE wrote to a text log. Only a CONTEXT line after it tells it from the server's."""

from collections.abc import Iterable

from monitor.formats.postgres.layout import MAX_PREFIX
from monitor.formats.postgres.record import FAILURES, is_client_context
from monitor.formats.postgres.text import LEVEL, Text

CONTEXT = b"CONTEXT:  "

_BEFORE_CONTEXT = ("DETAIL", "HINT", "QUERY")


def client_messages(entries: Iterable[tuple[str, Text]]) -> set[int]:
    """Their indexes. Each entry comes with its process, where those of several are mixed."""
    found = set()
    latest: dict[tuple[str, bytes], tuple[int, str]] = {}  # by process and prefix, less numbers
    for index, (process, entry) in enumerate(entries):
        if not (match := LEVEL.search(entry, 0, MAX_PREFIX)):
            continue
        prefix = process, bytes(entry[: match.start()]).translate(None, b"0123456789")
        level = match[1].decode()
        if level == "CONTEXT" and prefix in latest:
            message, its_level = latest.pop(prefix)
            context = entry[match.end() :].decode(errors="replace")
            if its_level not in FAILURES and is_client_context(context):
                found.add(message)
        elif level not in _BEFORE_CONTEXT:
            latest[prefix] = index, level
    return found
