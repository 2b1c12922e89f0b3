"""The pipeline's counters as `DaemonStatus`, and what is worth a line in the log as they change."""

import logging
import re
import time

from monitor.daemon.gaps import GAP_SECONDS
from monitor.pipeline import MAX_SERVERS, Pipeline
from monitor.records.parse_stats import ParseStats, total_of
from monitor.records.status import DaemonStatus, Problem
from monitor.sources.source import Gap
from monitor.text.words import span

# A log may begin with a few lines that hold no statement. Its format is not reported before these.
MIN_RECORDS = 50
MIN_QUIET_SECONDS = 5.0
LAG_SECONDS = 300.0
LAG_GRACE_SECONDS = 60.0  # most backlogs are read sooner
EVICTION_SECONDS = 3600.0  # more evictions in this time than there are servers are a problem
PROGRESS_SECONDS = 10.0
REJECT_WARNING_SECONDS = 60.0
MAX_LOGGED_LINES = 1000

log = logging.getLogger(__name__)


def _without_numbers(message: str) -> str:
    return re.sub(r"[\d,.]+", "", message)  # so a rising count is logged once


class StatusReporter:
    def __init__(self) -> None:
        self._earlier = ParseStats()
        self._earlier_late = 0
        self._logged: set[str] = set()
        self._progress_due = 0.0
        self._gaps: dict[str, tuple[str, float]] = {}  # by stream, with the time it is shown until
        self._lag_is_due = time.monotonic() + LAG_GRACE_SECONDS
        self._evictions, self._evictions_due = 0, 0.0
        self._rejects_logged, self._rejects_due = 0, 0.0

    def carry_over(self, pipeline: Pipeline) -> None:
        """Keep the counts of a pipeline that is being replaced."""
        self._earlier = self._parse_stats(pipeline)
        self._earlier_late += pipeline.servers.late_events

    def status(self, pipeline: Pipeline, started_at: float) -> DaemonStatus:
        stats = self._parse_stats(pipeline)
        detectors = [server.detector for server in pipeline.servers.values()]
        return DaemonStatus(
            started_at=started_at,
            cycled_at=time.time(),
            records=stats.records,
            events=dict(stats.events),
            skipped=dict(stats.skipped),
            rejected=dict(stats.rejected),
            late_events=self._earlier_late + pipeline.servers.late_events,
            refit_seconds=max((detector.refit_seconds for detector in detectors), default=0.0),
            servers=tuple(detector.progress() for detector in detectors),
        )

    def note_gap(self, gap: Gap) -> None:
        self._gaps[gap.stream] = gap.message, time.monotonic() + GAP_SECONDS

    def problems(self, pipeline: Pipeline, status: DaemonStatus) -> list[Problem]:
        now = time.monotonic()
        problems = [
            Problem("gap", message, stream)
            for stream, (message, until) in self._gaps.items()
            if now < until
        ]
        problems += _format_problems(pipeline)
        for channel in status.channels:
            if channel.last_error:
                message = (
                    f"Cannot deliver to {channel.name}: {channel.last_error}. Its alerts are kept "
                    "and retried; after a change to the config, reload txmon."
                )
                problems.append(Problem("channel", message, channel.name))
        if status.lag_seconds < LAG_SECONDS:
            self._lag_is_due = now + LAG_GRACE_SECONDS
        elif now > self._lag_is_due:
            message = (
                f"Reading is {span(status.lag_seconds)} behind the log, so alerts are late. Unless "
                "this is a backlog, check the source, give txmon more CPU, or add workers."
            )
            problems.append(Problem("lag", message))
        if pipeline.servers.evictions > self._evictions + MAX_SERVERS:
            message = (
                f"Far more servers are active than the {MAX_SERVERS:,} that stay in memory, which "
                "slows txmon down. Check server_from, or add workers."
            )
            problems.append(Problem("servers", message))
        if now > self._evictions_due:
            self._evictions = pipeline.servers.evictions
            self._evictions_due = now + EVICTION_SECONDS
        return problems

    def log_changes(self, before: DaemonStatus, after: DaemonStatus, pipeline: Pipeline) -> None:
        known = {_without_numbers(problem.message) for problem in before.problems}
        for problem in after.problems:
            if _without_numbers(problem.message) not in known:
                log.warning("%s", problem.message)
        if before.problems and not after.problems:
            log.info("All is well again.")

        now, rejected = time.monotonic(), sum(after.rejected.values())
        if rejected > self._rejects_logged and now >= self._rejects_due:
            log.warning(
                "Records set aside as unreadable: %d. `txmon check` lists them.",
                rejected - self._rejects_logged,
                extra={"fields": {"rejected": after.rejected}},
            )
            self._rejects_logged, self._rejects_due = rejected, now + REJECT_WARNING_SECONDS
        if after.events and now >= self._progress_due:
            self._progress_due = now + PROGRESS_SECONDS
            self._log_progress(after, pipeline)

    def _log_progress(self, status: DaemonStatus, pipeline: Pipeline) -> None:
        lines = []
        for stream in pipeline.streams.values():
            if (stats := stream.reader.stats).events:
                lines.append(f"Reading {stats.format} records.")
            if stats.records >= 10 * MIN_RECORDS:
                lines += stream.reader.blind_spots()
        for progress in status.servers:
            judged = [aspect.name for aspect in progress.aspects if aspect.progress >= 1]
            state = f"judging {', '.join(judged)}" if judged else "learning what is normal"
            lines.append(f"Server {progress.server}: {state}.")
        for line in lines:
            if line not in self._logged and len(self._logged) < MAX_LOGGED_LINES:
                self._logged.add(line)
                log.info("%s", line)

    def _parse_stats(self, pipeline: Pipeline) -> ParseStats:
        return total_of([self._earlier, *(it.reader.stats for it in pipeline.streams.values())])


def _format_problems(pipeline: Pipeline) -> list[Problem]:
    problems = {}
    for name, stream in pipeline.streams.items():
        stats = stream.reader.stats
        has_had_time = stats.records and stream.quiet > MIN_QUIET_SECONDS and not stream.servers
        # Beside streams that work, one of heartbeats alone is no problem.
        is_idle = pipeline.servers and not stats.events and not stats.rejected
        if (
            (stats.records >= MIN_RECORDS or has_had_time)
            and not (is_idle and len(pipeline.streams) > 1)
            and (message := stream.reader.diagnosis())
        ):
            problems[_without_numbers(message)] = Problem("format", message, name)
    return list(problems.values())
