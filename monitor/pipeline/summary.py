"""What was read and what stood out, in words, for the end of a scan and for `check`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from textwrap import shorten

from monitor.formats.reader import Reader
from monitor.records.alert import SEVERITIES, Alert
from monitor.records.parse_stats import ParseStats, Reject, total_of
from monitor.records.summary import ModelSummary
from monitor.text.words import format_counts, moment, plural, utc

SERVERS_SHOWN = 10
ANOMALIES_SHOWN = 5
REJECTS_SHOWN = 3
SHAPE_WIDTH = 90
NO_CHANGES = "There are no changes to judge yet, only records such as a snapshot's or heartbeats."


def describe_reading(streams: Sequence[ParseStats]) -> Iterator[str]:
    total = total_of(streams)
    formats = " and ".join(sorted({stats.format for stats in streams if stats.format}))
    records = plural(total.records, "record")
    yield f"Read {records}{f' as {formats}' if formats else ''}: {describe_events(total)}."
    if total.skipped:
        yield f"  Nothing to judge in {_by_reason(total.skipped)}."
    if total.rejected:
        yield f"  Could not read {_by_reason(total.rejected)}, such as:"
        yield from describe_rejects([reject for stats in streams for reject in stats.rejects])


def describe_events(stats: ParseStats) -> str:
    counts = Counter(stats.events).most_common()
    found = (plural(count, "server event" if kind == "server" else kind) for kind, count in counts)
    return ", ".join(found) or "no events"


def why_no_events(readers: Sequence[Reader], *, whole_log: bool = False) -> str | None:
    """The cause and the remedy. None if a client's activity was read, or may be still to come."""
    if any(reader.stats.events.keys() - {"server"} for reader in readers):
        return None
    is_idle = whole_log and not any(reader.stats.events for reader in readers)
    causes = filter(None, (reader.diagnosis() for reader in readers))
    return next(causes, NO_CHANGES if is_idle else None)


def notes(readers: Sequence[Reader]) -> list[str]:
    """What is amiss with these logs, and what they do not show."""
    found = (note for it in readers for note in (it.diagnosis(), *it.blind_spots()) if note)
    return list(dict.fromkeys(found))


def describe_rejects(rejects: Sequence[Reject], limit: int = REJECTS_SHOWN) -> Iterator[str]:
    for reject in rejects[-limit:]:
        yield f"    {reject.origin}:{reject.position}  {reject.reason}"


def describe_servers(summaries: Sequence[ModelSummary]) -> Iterator[str]:
    busiest = sorted(summaries, key=lambda summary: -summary.progress.events)
    for summary in busiest[:SERVERS_SHOWN]:
        yield ""
        yield from _describe_server(summary)
    if len(busiest) > SERVERS_SHOWN:
        yield f"... and {plural(len(busiest) - SERVERS_SHOWN, 'quieter server')}."


def describe_incidents(incidents: Sequence[Alert]) -> str:
    sent = Counter(incident.severity for incident in incidents if not incident.suppressed)
    counts = format_counts((it, sent[it]) for it in reversed(SEVERITIES))
    words = f"{plural(sent.total(), 'alert')}: {counts}." if sent else "No alerts."
    if held := Counter(it.suppressed.partition(":")[0] for it in incidents if it.suppressed):
        words += f" Held back: {_by_reason(held)}."
    return words


def _describe_server(summary: ModelSummary) -> Iterator[str]:
    progress = summary.progress
    if progress.first_time is None or progress.last_time is None:
        return
    yield (
        f"Server {progress.server}: {plural(progress.events, 'event')} of "
        f"{plural(progress.accounts, 'account')}, "
        f"from {_when(progress.first_time)} to {_when(progress.last_time)}."
    )
    if progress.partial:
        yield "  The log seems to hold only slow statements, so a new one is not taken for unusual."
    if progress.wrong_times:
        yield f"  {plural(progress.wrong_times, 'event')} had a time too far off to believe."
    if learning := [aspect for aspect in progress.aspects if aspect.progress < 1]:
        yield "  Not judged yet:"
        yield from (f"    {aspect.name}: needs {aspect.needs}" for aspect in learning)
    if anomalies := sorted(summary.anomalies, key=lambda anomaly: -anomaly.score)[:ANOMALIES_SHOWN]:
        yield "  Most unusual, by score:"
        for anomaly in anomalies:
            yield f"    {anomaly.score:4.1f}  {_when(anomaly.time)}  {anomaly.account}"
            yield f"          {anomaly.reason}"
            if anomaly.shape:
                yield f"          {shorten(anomaly.shape, SHAPE_WIDTH, placeholder=' …')}"


def _by_reason(counts: Mapping[str, int]) -> str:
    reasons = format_counts(Counter(counts).most_common())
    return f"{sum(counts.values()):,} ({reasons})" if len(counts) > 1 else reasons


def _when(time: float) -> str:
    return moment(utc(time))
