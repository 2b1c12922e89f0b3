"""Finds the mapping's names among a record's, however each is spelled."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any

from monitor.spreadsheet.cells import normalise

MAX_DEPTH = 6
MAX_NAMES = 1000

_GAPS = re.compile(r"[\s_-]+")


def normalise_name(name: str) -> str:
    """`User ID`, `user_id` and `userId` are one name."""
    return _GAPS.sub("", normalise(name[:500])).lstrip("#")


def flatten(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each plain value in an object with its dotted path. Of an array, only the first element."""
    if not isinstance(value, dict | list):
        yield path, value
    elif depth < MAX_DEPTH:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value[:1]):
            yield from flatten(inner, f"{path}.{key}" if path else str(key), depth + 1)


def value_at(value: Any, path: list[str]) -> Any:
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def no_such_field(name: str, known: Iterable[str]) -> str:
    nearest = get_close_matches(name, list(known)[:MAX_NAMES], 1)
    hint = f"Did you mean {nearest[0][:100]!r}?" if nearest else "Correct the mapping."
    return f"The records have no field {name!r}. {hint}"
