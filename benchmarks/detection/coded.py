"""Detection from an event's own fields, with none of txmon's features but with its grouping."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from math import log1p
from operator import attrgetter

import numpy as np

from benchmarks.peers.detectors import Peer
from benchmarks.peers.random_cut_forest import Floats
from monitor.incidents.manager import RESOLVED_AFTER
from monitor.profiles.clock import DAY
from monitor.records.alert import Alert
from monitor.records.event import Event
from monitor.text.words import utc

CATEGORIES = ("user", "client", "application", "shape", "operation", "tables", "error")
BASELINE_ROWS = 20_000

Rule = Callable[[Event], Iterable[Hashable]]  # what must have been seen before


def _network(event: Event) -> str:
    return (event.client or "").rpartition(".")[0]


RULES: dict[str, Rule] = {
    "First-seen shape or client": lambda e: (e.shape, e.client),
    "The same, for each account": lambda e: ((e.user, e.shape), (e.user, e.client)),
    "First-seen table or /24, for each account": lambda e: (
        (e.user, value) for value in (*e.tables, _network(e))
    ),
}


def first_seen(events: Iterable[Event], rule: Rule) -> list[Event]:
    seen: set[Hashable] = set()
    flagged = []
    for event in events:
        known = len(seen)
        seen.update(rule(event))
        if len(seen) > known:
            flagged.append(event)
    return flagged


def encode(events: Sequence[Event]) -> Floats:
    """Each category as how rare its value has been so far; then time of day, duration and rows."""
    columns = [_rarity(map(attrgetter(name), events)) for name in CATEGORIES]
    columns.append(np.array([event.time % DAY for event in events]))
    for name in ("duration_ms", "rows"):
        columns.append(np.array([log1p(getattr(event, name) or 0) for event in events]))
    rows = np.column_stack(columns)
    return rows / np.maximum(rows.max(axis=0), 1)


def _rarity(values: Iterable[Hashable]) -> Floats:
    seen: Counter[Hashable] = Counter()
    counts = []
    for value in values:
        seen[value] += 1
        counts.append(seen[value])
    return np.log(np.arange(1, len(counts) + 1) / counts)


def strangeness(peer: Peer, rows: Floats, learning: int) -> Floats:
    """The peer's score for each row after the first `learning`."""
    if peer.stream:
        # It forgets within a few thousand rows, so it has no use for the earlier ones.
        warm_up = min(learning, BASELINE_ROWS)
        return peer.stream(rows[learning - warm_up :])[warm_up:]
    baseline = np.random.default_rng(0).permutation(rows[:learning])[:BASELINE_ROWS]
    with peer.fitted(baseline) as score:
        return score(rows[learning:])


def grouped(flagged: Iterable[Event]) -> list[Alert]:
    """One warning for each run of an account's flagged events, as txmon would group them."""
    alerts, last_seen = [], {}
    for event in flagged:
        if event.time - last_seen.get(event.user, 0.0) > RESOLVED_AFTER:
            time, who = utc(event.time), {"user": event.user, "client": event.client}
            fixed = {"status": "open", "severity": "warning", "title": "unusual", "server": "peer"}
            alerts.append(Alert(id=str(len(alerts)), time=time, started=time, **who, **fixed))
        last_seen[event.user] = event.time
    return alerts
