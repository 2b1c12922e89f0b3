"""The daemon's status as Prometheus metrics. No label names a user, table, address or query."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.metadata import version
from itertools import accumulate
from typing import get_args

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from monitor.policies.audit_log import AuditAction
from monitor.records.alert import SEVERITIES
from monitor.records.event import Kind
from monitor.records.history import GapReason
from monitor.records.status import ChannelStatus, DaemonStatus
from monitor.records.summary import SCORE_BOUNDS, Progress
from monitor.records.units import DAY, HOUR
from monitor.text.words import escape_unprintable

MAX_SERVERS = 100  # with series of their own; server names may come from the log


# A series that first appears at 1 shows no increase, so the likely ones start at 0.
COMMON_REJECTS = ("malformed", "too_long")

Series = Mapping[tuple[str, ...], float | None]


def build_registry(status: Callable[[], DaemonStatus]) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_StatusCollector(status))
    ProcessCollector(registry=registry)
    return registry


class _StatusCollector(Collector):
    def __init__(self, status: Callable[[], DaemonStatus]) -> None:
        self._status = status
        self._version = version("txmon")

    def collect(self) -> Iterator[Metric]:
        status = self._status()
        yield _family("build_info", "The running version.", {(self._version,): 1}, "version")
        yield from _process(status)
        yield from _input(status)
        yield from _servers(status.servers[:MAX_SERVERS])
        yield _silent_servers(status.servers)
        yield _scores(status.servers)
        yield from _incidents(status)
        yield from _audit_and_history(status)
        yield from _channels(status.channels)


def _process(status: DaemonStatus) -> Iterator[Metric]:
    yield _single("ready", "1 once state is loaded and the sources are attached.", status.ready)
    yield _single("troubles", "Things that are wrong now; the log says what.", len(status.problems))
    yield _single("cycle_timestamp_seconds", "When the main loop last ran.", status.cycled_at)
    yield _single(
        "checkpoint_timestamp_seconds", "When state was last saved.", status.checkpointed_at
    )
    yield _single(
        "checkpoint_duration_seconds", "How long the last save took.", status.checkpoint_seconds
    )
    yield _single("checkpoint_failures_total", "Saves that failed.", status.checkpoint_failures)
    yield _single("refit_duration_seconds", "How long the last refit took.", status.refit_seconds)


def _input(status: DaemonStatus) -> Iterator[Metric]:
    yield _single("records_total", "Lines and messages read.", status.records)
    events = _counts(status.events, get_args(Kind))
    yield _family("events_total", "Events parsed from the records.", events, "kind")
    skipped = _counts(status.skipped)
    yield _family("records_skipped_total", "Records with nothing to judge.", skipped, "reason")
    rejected = _counts(status.rejected, COMMON_REJECTS)
    yield _family("records_rejected_total", "Records that could not be read.", rejected, "reason")
    yield _single("late_events_total", "Events that came out of order.", status.late_events)
    wrong_times = sum(server.wrong_times for server in status.servers)
    yield _single("wrong_times_total", "Events whose time was too far off to believe.", wrong_times)
    yield _single("lag_seconds", "How far reading is behind; 0 if caught up.", status.lag_seconds)
    yield _single("lag_records", "Kafka messages not yet read.", status.lag_records)


def _servers(servers: tuple[Progress, ...]) -> Iterator[Metric]:
    def each(name: str, text: str, value: Callable[[Progress], float | None]) -> Metric:
        return _family(name, text, {(s.server,): value(s) for s in servers}, "server")

    yield each("server_events_total", "Events that the model has seen.", lambda s: s.events)
    yield each("last_event_timestamp_seconds", "The latest event's time.", lambda s: s.last_time)
    yield each("accounts", "Accounts that have a profile.", lambda s: s.accounts)
    yield each("grid_cells", "Occupied cells of the grid.", lambda s: s.cells)
    yield each("refits_total", "Refits of the model.", lambda s: s.refits)
    yield each("refit_timestamp_seconds", "Event time of the last refit.", lambda s: s.refitted_at)
    progress: Series = {(s.server, a.name): a.progress for s in servers for a in s.aspects}
    yield _family("learning_ratio", "1 once an aspect is judged.", progress, "server", "aspect")


def _silent_servers(servers: tuple[Progress, ...]) -> Metric:
    """Of all servers, so that a dead shipper shows also among those without series."""
    times = [server.last_time for server in servers if server.last_time]
    newest = min(max(times, default=0), time.time())
    count = sum(HOUR < newest - last < DAY for last in times)
    return _single("silent_servers", "Servers an hour to a day behind the newest event.", count)


def _scores(servers: tuple[Progress, ...]) -> Metric:
    bounds = [*map(str, SCORE_BOUNDS), "+Inf"]
    counts = map(sum, zip([0] * len(bounds), *(s.score_counts for s in servers), strict=True))
    return HistogramMetricFamily(
        "txmon_event_score",
        "Scores of judged events; higher is stranger.",
        buckets=list(zip(bounds, accumulate(counts), strict=True)),
        sum_value=sum(server.score_sum for server in servers),
    )


def _incidents(status: DaemonStatus) -> Iterator[Metric]:
    open_now: Series = {
        (server.server, severity): server.open_incidents.get(severity, 0)
        for server in status.servers[:MAX_SERVERS]
        for severity in SEVERITIES
    }
    yield _family("open_incidents", "Incidents not yet resolved.", open_now, "server", "severity")
    alerts = _counts(status.notifications, SEVERITIES)
    yield _family("alerts_total", "Incidents opened or escalated.", alerts, "severity")
    reasons = sum((Counter(server.suppressed) for server in status.servers), Counter[str]())
    yield _family("incidents_suppressed_total", "Incidents not sent.", _counts(reasons), "reason")


def _audit_and_history(status: DaemonStatus) -> Iterator[Metric]:
    overrides = _counts(status.overrides)
    yield _family("overrides", "Acceptances and silences in force.", overrides, "type")
    entries = _counts(status.audit_entries, get_args(AuditAction))
    yield _family("audit_entries_total", "Entries in the audit trail.", entries, "action")
    lost = _counts(status.history_lost, get_args(GapReason))
    yield _family("history_lost_events_total", "Events that the history lacks.", lost, "reason")


def _channels(channels: tuple[ChannelStatus, ...]) -> Iterator[Metric]:
    def each(name: str, text: str, value: Callable[[ChannelStatus], float | None]) -> Metric:
        return _family(name, text, {(c.name,): value(c) for c in channels}, "channel")

    yield each("outbox_alerts", "Alerts waiting for delivery.", lambda c: c.waiting)
    yield each(
        "outbox_oldest_timestamp_seconds",
        "When the oldest alert that is due was queued; 0 if none is.",
        lambda c: c.oldest_waiting_at or 0,
    )
    yield each("deliveries_total", "Alerts delivered.", lambda c: c.delivered)
    yield each("delivery_failures_total", "Attempts that will be repeated.", lambda c: c.failures)
    yield each("deliveries_abandoned_total", "Alerts given up.", lambda c: c.abandoned)


def _counts(counts: Mapping[str, int], expected: Iterable[str] = ()) -> Series:
    return {(key,): counts.get(key, 0) for key in (*expected, *counts)}


def _single(name: str, text: str, value: float | None) -> Metric:
    return _family(name, text, {(): value})


def _family(name: str, text: str, series: Series, *labels: str) -> Metric:
    """A counter if its name says so, else a gauge. An unknown value leaves its series out."""
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"txmon_{name}", text, labels=labels)
    for values, value in series.items():
        if value is not None:
            family.add_metric(list(map(escape_unprintable, values)), value)
    return family
