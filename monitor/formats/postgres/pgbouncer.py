"""PgBouncer's own log, for the logins that it answers without asking the server."""

import math
import re
from collections import OrderedDict
from functools import lru_cache

import msgspec
from msgspec import Struct

from monitor.formats.parser import Context, Parser
from monitor.records.batch import Batch
from monitor.records.event import ErrorClass, Event

WAIT = 2.0  # seconds after which an attempt that has not been refused counts as a login
MAX_ATTEMPTS = 10_000
MAX_REASON = 80  # characters that tell why a connection was closed

_HEAD = r"(\d{4}-\d\d-\d\d [\d:.]++(?: [A-Za-z+\d-]++)??) \[?\d++\]? (?:LOG|WARNING|ERROR) "
_RECOGNISED = re.compile(
    (_HEAD + "(?:[CS]-0x|[Ss]tats: |process up|listening on|kernel file)").encode()
)
_CLIENT = re.compile(
    _HEAD + r"C-0x[\da-f]++: "
    r"(?>([^/]{0,128})/(.{0,128}?)@\[?(unix|[\da-f.:]+)\]?(?:\(\d*\))?:(\d+) )"
    r"(?:login attempt: db=(.{0,128}?) user=(.{0,128}?) tls="
    r"|(?:closing because|pooler error): (?P<reason>.*))",
    re.ASCII,
)
_REFUSALS: dict[ErrorClass, re.Pattern[str]] = {
    "authentication": re.compile(
        r".{0,40}auth(?:entication)? failed|no such user|login rejected|no authentication method"
        r"|not allowed|SSL required|empty password|unix socket login rejected"
    ),
    "undefined": re.compile("no such database"),
    "resources": re.compile("no more connections allowed|client connections exceeded"),
}


class _Attempt(Struct):
    event: Event
    reported: bool = msgspec.field(default=False, name="told")  # a refusal is logged twice


class PgBouncer(Parser):
    by_line = True

    def __init__(self, context: Context, state: bytes | None = None) -> None:
        self._context = context
        saved = msgspec.msgpack.decode(state, type=dict[str, _Attempt]) if state else {}
        self._attempts = OrderedDict(saved)  # by client address and port, oldest first

    @staticmethod
    def recognises(record: bytes) -> bool:
        return _RECOGNISED.match(record) is not None

    def read(self, batch: Batch) -> list[Event]:
        context, events = self._context, []
        for position, line in zip(batch.positions, batch.records, strict=True):
            match = _CLIENT.match(line.decode("utf-8", "replace"))
            if not match:
                context.stats.skip("message")
                continue
            try:
                context.time = now = context.timestamps.seconds(match[1])
            except ValueError as error:
                context.reject_time(position, error)
                continue
            events += self.tick(now)
            if match["reason"] is None:
                events += self._record_attempt(now, match)
            elif error_class := _refusal(match["reason"][:MAX_REASON]):
                events += self._record_refusal(now, match, error_class)
        return events

    def _record_attempt(self, now: float, match: re.Match[str]) -> list[Event]:
        key, login = self._login(now, match)
        earlier = self._attempts.pop(key, None)
        self._attempts[key] = _Attempt(login)
        return [earlier.event] if earlier and not earlier.reported else []

    def _record_refusal(self, now: float, match: re.Match[str], error: ErrorClass) -> list[Event]:
        key, login = self._login(now, match)
        attempt = self._attempts.setdefault(key, _Attempt(login))
        if attempt.reported:
            return []
        refusal = msgspec.structs.replace(attempt.event, time=now, error=error)
        attempt.reported = True
        attempt.event.user = attempt.event.database = None  # it is saved, and may be a password
        return [refusal]

    def _login(self, now: float, match: re.Match[str]) -> tuple[str, Event]:
        _, database, user, host, port, tried_database, tried_user, _ = match.groups()
        key, client = (f"{host}:{user}", "[local]") if host == "unix" else (f"{host}:{port}", host)
        login = Event(now, "login", self._context.server, key, None, None, client)
        login.user, login.database = tried_user or _known(user), tried_database or _known(database)
        return key, login

    def tick(self, now: float) -> list[Event]:
        attempts, events = self._attempts, []
        while attempts:
            key = next(iter(attempts))
            if abs(now - attempts[key].event.time) < WAIT and len(attempts) <= MAX_ATTEMPTS:
                break
            if not (attempt := attempts.pop(key)).reported:
                events.append(attempt.event)
        return events

    def finish(self) -> list[Event]:
        return self.tick(math.inf)

    def snapshot(self) -> bytes:
        return msgspec.msgpack.encode(self._attempts)


@lru_cache(maxsize=1024)
def _refusal(reason: str) -> ErrorClass | None:
    return next((name for name, words in _REFUSALS.items() if words.match(reason)), None)


def _known(name: str) -> str | None:
    return None if name in ("(nodb)", "(nouser)") else name
