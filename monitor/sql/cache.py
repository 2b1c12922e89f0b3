"""A cache that is limited by the size of the SQL in it."""

from collections.abc import Hashable
from typing import TypeVar

CACHE_BYTES = 4_000_000
ENTRY_BYTES = 300  # what an entry costs beside its key

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class SqlCache(dict[K, V]):
    """Starts afresh when full, which costs a hit nothing."""

    room = CACHE_BYTES

    def keep(self, key: K, value: V, size: int) -> None:
        self.room -= size + ENTRY_BYTES
        if self.room < 0:
            self.clear()
            self.room = CACHE_BYTES
        self[key] = value
