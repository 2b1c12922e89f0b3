"""Counts every event, and picks out those worth keeping one by one. Runs on event time alone."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, lru_cache, partial
from math import inf

from monitor.policies.matchers import names_table
from monitor.records.event import Event
from monitor.records.history import CountKey, HistoryBatch, HourlyCount, Span, count_key
from monitor.records.units import DAY, HOUR

BATCH_ROWS = 20_000  # a batch of more is due to be taken
MAX_KEPT_AN_HOUR = 500  # single events, for each account and reason; the counts have no limit
MAX_RECENT = 10_000  # events that an incident can reach back to
CONTEXT_SECONDS = 300  # of a connection, before and after its part in an incident
CONTEXT_BEFORE = 20  # events
MAX_CONNECTIONS = 20  # followed for each incident
MAX_INCIDENTS = 1000  # whose connections are remembered
MAX_ENTRIES = 20_000  # in each table of quotas, evidence and sensitive names
# Monitoring and logins do these all day. They are kept singly only from a person or in an incident.
_ROUTINE = ("catalog_read", "secret_read", "union")
_LAST_HOUR = 70_000_000  # in the year 9955


class Recorder:
    """One serves all servers. It saves nothing: a restart costs only an incident's context."""

    def __init__(self, sensitive_tables: Sequence[str] = ()) -> None:
        self.configure(sensitive_tables)
        self._batch = HistoryBatch()
        self._recent: deque[Event] = deque(maxlen=MAX_RECENT)  # counted, but not kept
        self._kept: Counter[tuple[float, Hashable]] = Counter()  # by hour and quota
        self._joined: dict[tuple[str, int], tuple[str, Event]] = {}
        self._connections: dict[str, set[Hashable]] = {}  # by incident
        self._followed: dict[str, dict[Hashable, float]] = {}  # until when, by server
        self._day = 0  # the latest that any server has reached

    def configure(self, sensitive_tables: Sequence[str]) -> None:
        self._is_sensitive = lru_cache(MAX_ENTRIES)(partial(_names_any, sensitive_tables))

    @property
    def is_due(self) -> bool:
        return len(self._batch) >= BATCH_ROWS

    def take_batch(self) -> HistoryBatch:
        batch, self._batch = self._batch, HistoryBatch()
        return batch

    def record(
        self, events: Sequence[Event], number: int, is_person: Callable[[str], bool]
    ) -> None:
        """Some events of one server, which had `number` before them."""
        server, is_person = events[0].server, cache(is_person)
        remember, keep = self._recent.append, self._keep
        followed = self._followed.get(server)
        counts: dict[CountKey, HourlyCount] = {}
        hours, start, end = [], inf, -inf
        for event in events:
            time = event.time
            if not start <= time < end:
                hour = int(min(max(time, 0), _LAST_HOUR * HOUR) // HOUR)
                hours.append(hour)
                start, end = hour * HOUR, (hour + 1) * HOUR
                counts = self._batch.counts.setdefault(hour, {})
                if start // DAY > self._day:
                    self._begin_day(hour)
            key = count_key(event)
            it = counts.get(key)
            if it is None:
                notable = self._why_notable(event, is_person)
                it = counts[key] = HourlyCount(event, 1, event.rows, time, time, notable)
            else:
                it.count += 1
                if event.rows is not None:
                    it.rows = (it.rows or 0) + event.rows
                if time > it.last:
                    it.last = time
                elif time < it.first:
                    it.first = time
            if it.notable and keep(event, it.notable):
                continue
            if followed and time <= followed.get(_connection(event), -inf):
                self._keep_context([event])
            else:
                remember(event)

        span = self._batch.spans.setdefault(server, Span(number, number, hours[0], hours[0]))
        span.stop = number + len(events)
        span.first_hour, span.last_hour = min(span.first_hour, *hours), max(span.last_hour, *hours)
        if followed:
            self._followed[server] = {it: to for it, to in followed.items() if to >= time}

    def add_evidence(self, evidence: Sequence[tuple[str, Event]]) -> None:
        """Events of one server that have joined incidents, after `record` has had them."""
        server = evidence[0][1].server
        followed = self._followed.setdefault(server, {})
        times: dict[Hashable, list[float]] = {}
        for incident, event in self._without_repeats(evidence):
            connection = _connection(event)
            is_followed = self._follows(incident, connection)
            session = event.session if is_followed else None
            self._batch.evidence.append((incident, session or "", event))
            if is_followed:
                times.setdefault(connection, []).append(event.time)
                followed[connection] = event.time + CONTEXT_SECONDS
        if times:
            self._keep_recent(server, times)

    def _begin_day(self, hour: int) -> None:
        """Drops the quotas and the evidence of past hours, which would only fill memory."""
        self._day, since = hour * HOUR // DAY, hour - 1
        self._kept = Counter({key: n for key, n in self._kept.items() if key[0] >= since})
        self._joined = {key: it for key, it in self._joined.items() if it[1].time >= since * HOUR}

    def _without_repeats(self, evidence: Sequence[tuple[str, Event]]) -> list[tuple[str, Event]]:
        """An event may join twice: for what it did, and later as part of a busy window."""
        if len(self._joined) > MAX_ENTRIES:
            self._joined.clear()
        fresh = {(incident, id(event)): (incident, event) for incident, event in evidence}
        new = [it for key, it in fresh.items() if key not in self._joined]
        self._joined |= fresh  # which also keeps the ids from being used again
        return new

    def _why_notable(self, event: Event, is_person: Callable[[str], bool]) -> str | None:
        risks = event.analysis.risks
        if event.kind == "server" or (risks and any(it.name not in _ROUTINE for it in risks)):
            return "risk"
        if event.error in ("authentication", "permission") or (
            event.error and event.kind == "login"
        ):
            return "refused"
        if event.user and is_person(event.user):
            return "person"
        return "sensitive" if self._is_sensitive(event.tables) else None

    def _keep(self, event: Event, reason: Hashable) -> bool:
        """False if the hour's quota is spent."""
        if len(self._kept) >= MAX_ENTRIES:
            self._kept.clear()
        quota = (event.time // HOUR, (event.server, event.user, reason))
        self._kept[quota] = kept = self._kept.get(quota, 0) + 1
        if kept <= MAX_KEPT_AN_HOUR:
            self._batch.events.append(event)
        return kept <= MAX_KEPT_AN_HOUR

    def _keep_context(self, events: Iterable[Event]) -> None:
        for event in events:
            self._keep(event, ("context", event.session))

    def _follows(self, incident: str, connection: Hashable) -> bool:
        if incident not in self._connections and len(self._connections) >= MAX_INCIDENTS:
            del self._connections[next(iter(self._connections))]
        connections = self._connections.setdefault(incident, set())
        if len(connections) < MAX_CONNECTIONS:
            connections.add(connection)
        return connection in connections

    def _keep_recent(self, server: str, times: dict[Hashable, list[float]]) -> None:
        """Keep what these connections did around these times, which was only counted so far."""
        horizon = min(map(min, times.values())) - CONTEXT_SECONDS
        recent, others = self._recent, list[Event]()
        found: dict[Hashable, list[Event]] = {connection: [] for connection in times}
        while recent and (recent[-1].server != server or recent[-1].time >= horizon):
            event = recent.pop()
            connection = _connection(event) if event.server == server else None
            found.get(connection, others).append(event)
        for connection, events in found.items():
            events.reverse()
            first, last = min(times[connection]), max(times[connection])
            before = [it for it in events if first - CONTEXT_SECONDS <= it.time < first]
            self._keep_context(before[-CONTEXT_BEFORE:])
            self._keep_context(it for it in events if first <= it.time <= last + CONTEXT_SECONDS)
        recent.extend(reversed(others))


def _connection(event: Event) -> Hashable:
    return event.session or (event.user, event.client)


def _names_any(patterns: Sequence[str], tables: tuple[str, ...]) -> bool:
    return any(names_table(patterns, table) for table in tables)
