"""Numbers the origins and shapes of the history, so that each is stored once."""

import sqlite3
from collections import Counter
from collections.abc import Hashable
from hashlib import blake2b

from msgspec import json
from msgspec.structs import replace

from monitor.policies.actions import actions_of
from monitor.records.event import Event
from monitor.records.history import origin_key, shape_key
from monitor.records.units import DAY, HOUR

MAX_CACHED = 30_000
# In an hour. Past these, events are still counted, but under OVERFLOW.
MAX_NEW_SHAPES = 5000  # for each account, and as many again with a risk
MAX_NEW_ORIGINS = 5000  # for each server, and as many again for failed logins
OVERFLOW = "(too many to list)"


class Identifiers:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._database = connection
        self._cache: dict[Hashable, int] = {}
        self._added: Counter[Hashable] = Counter()  # by quota
        self._day = 0

    def clear_cache(self) -> None:
        self._cache.clear()

    def note_hour(self, hour: int) -> None:
        """Each day starts afresh, so that what has gone out of use does not fill memory."""
        if hour * HOUR // DAY > self._day:
            self._day = hour * HOUR // DAY
            self._cache.clear()
            self._added.clear()

    def of(self, event: Event) -> tuple[int, int, bool]:
        """Its origin, its shape, and whether both are its own rather than OVERFLOW."""
        origin, shape = self._cache.get(origin_key(event)), self._cache.get(shape_key(event))
        if origin and shape:
            return origin, shape, True
        for table in (self._cache, self._added):
            if len(table) > MAX_CACHED:
                table.clear()
        hour = (event.server, event.time // HOUR)
        failed_login = event.kind == "login" and event.error is not None
        origin = origin or self._origin(event, ("origins", hour, failed_login))
        user = event.user if origin else OVERFLOW
        shape = shape or self._shape(event, ("shapes", hour, user, bool(event.analysis.risks)))
        return (
            origin or self._overflow_origin(event),
            shape or self._overflow_shape(event, ("actions", hour)),
            bool(origin and shape),
        )

    def _origin(self, event: Event, quota: Hashable = None) -> int:
        """0 if it is new and the quota is spent."""
        values = origin_key(event)
        query = (
            "SELECT id FROM origins WHERE server = ?"
            " AND user IS ? AND client IS ? AND application IS ? AND database IS ?"
        )
        id = self._cache.get(values) or self._find(query, values)
        if id or self._spend(quota, MAX_NEW_ORIGINS):
            id = self._cache[values] = id or self._insert("origins", values)
        return id

    def _overflow_origin(self, event: Event) -> int:
        """An account that is known keeps its name."""
        query = "SELECT id FROM origins WHERE server = ? AND user IS ?"
        user = event.user if self._find(query, (event.server, event.user)) else OVERFLOW
        return self._origin(Event(0, event.kind, event.server, user=user, client=OVERFLOW))

    def _shape(self, event: Event, quota: Hashable = None) -> int:
        """0 if it is new and the quota is spent."""
        key = shape_key(event)
        if id := self._cache.get(key):
            return id
        tables = json.encode(event.tables).decode()
        actions = json.encode(actions_of(event)).decode()
        values = (event.kind, event.operation, event.shape, event.error, tables, actions)
        digest = blake2b(json.encode(values), digest_size=12).digest()
        id = self._find("SELECT id FROM shapes WHERE digest = ?", (digest,))
        if id or self._spend(quota, MAX_NEW_SHAPES):
            id = self._cache[key] = id or self._insert("shapes", (digest, *values))
        return id or 0

    def _overflow_shape(self, event: Event, quota: Hashable) -> int:
        """Without its text, a statement still says what it did to which tables."""
        bare = Event(0, event.kind, event.server, shape=OVERFLOW, error=event.error)
        textless = replace(event, shape=OVERFLOW, analysis=replace(event.analysis, stem=None))
        return self._shape(textless, quota) or self._shape(bare)

    def _spend(self, quota: Hashable, limit: int) -> bool:
        self._added[quota] += 1
        return quota is None or self._added[quota] <= limit

    def _find(self, query: str, values: tuple[object, ...]) -> int:
        row = self._database.execute(query, values).fetchone()
        return row[0] if row else 0

    def _insert(self, table: str, values: tuple[object, ...]) -> int:
        query = f"INSERT INTO {table} VALUES (NULL{', ?' * len(values)})"
        return self._database.execute(query, values).lastrowid or 0
