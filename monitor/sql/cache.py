"""A cache that is limited by the size of the SQL in it."""

from collections.abc import Hashable
from typing import TypeVar

CACHE_BYTES = 4_000_000
ENTRY_BYTES = 300  # what an entry costs beside its key

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class SqlCache(dict[K, V]):
    """Starts afresh when full, which costs a hit nothing."""

    def __init__(self, limit: int = CACHE_BYTES) -> None:
        self._room = self._limit = limit

    def keep(self, key: K, value: V, size: int) -> None:
        self._room -= size + ENTRY_BYTES
        if self._room < 0:
            self.clear()
            self._room = self._limit
        self[key] = value
