"""The pipeline's counters as `DaemonStatus`, and what is worth a line in the log as they change."""

import logging
import re
import time

from monitor.pipeline import MAX_SERVERS, Pipeline
from monitor.records.parse_stats import ParseStats, total_of
from monitor.records.status import DaemonStatus

# A log may begin with a few lines that hold no statement. That is no reason to doubt it.
RECORDS_TO_JUDGE_BY = 50
SECONDS_TO_JUDGE_BY = 5.0
REMARK_SECONDS = 10.0
REJECT_WARNING_SECONDS = 60.0
REMARKS_KEPT = 1000

log = logging.getLogger(__name__)


def _gist(words: str) -> str:
    return re.sub(r"[\d,.]+", "", words)  # a count that goes up is no news


class StatusReporter:
    def __init__(self) -> None:
        self._retired = ParseStats()
        self._retired_late = 0
        self._remarks: set[str] = set()
        self._remark_at = 0.0
        self._rejects_told, self._rejects_due = 0, 0.0

    def retire(self, pipeline: Pipeline) -> None:
        """Keep the counts of a pipeline that is being replaced."""
        self._retired = self._parse_stats(pipeline)
        self._retired_late += pipeline.late_events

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
            late_events=self._retired_late + pipeline.late_events,
            refit_seconds=max((detector.refit_seconds for detector in detectors), default=0.0),
            servers=tuple(detector.progress() for detector in detectors),
        )

    def troubles(self, pipeline: Pipeline) -> list[str]:
        troubles = []
        for stream in pipeline.streams.values():
            stats = stream.reader.stats
            if stats.records >= RECORDS_TO_JUDGE_BY or (
                stats.records and stream.quiet > SECONDS_TO_JUDGE_BY and not stream.servers
            ):
                # Beside streams that work, one of heartbeats alone is no trouble.
                harmless = pipeline.servers and not stats.events and not stats.rejected
                if not (harmless and len(pipeline.streams) > 1):
                    troubles.append(stream.reader.diagnosis())
        if pipeline.unwatched_events:
            troubles.append(
                f"The records name more than {MAX_SERVERS} servers, and the rest are not judged. "
                "Check server_from, or add workers."
            )
        return list({_gist(words): words for words in troubles if words}.values())

    def log_changes(self, before: DaemonStatus, after: DaemonStatus, pipeline: Pipeline) -> None:
        known = set(map(_gist, before.trouble))
        for words in after.trouble:
            if _gist(words) not in known:
                log.warning("%s", words)
        if before.trouble and not after.trouble:
            log.info("All is well again.")

        now, rejected = time.monotonic(), sum(after.rejected.values())
        if rejected > self._rejects_told and now >= self._rejects_due:
            log.warning(
                "Records set aside as unreadable: %d. `txmon check` lists them.",
                rejected - self._rejects_told,
                extra={"fields": {"rejected": after.rejected}},
            )
            self._rejects_told, self._rejects_due = rejected, now + REJECT_WARNING_SECONDS
        if after.events and now >= self._remark_at:
            self._remark_at = now + REMARK_SECONDS
            self._remark(after, pipeline)

    def _remark(self, status: DaemonStatus, pipeline: Pipeline) -> None:
        remarks = []
        for stream in pipeline.streams.values():
            if (stats := stream.reader.stats).events:
                remarks.append(f"Reading {stats.format} records.")
            if stats.records >= 10 * RECORDS_TO_JUDGE_BY:
                remarks += stream.reader.blind_spots()
        for progress in status.servers:
            judged = [aspect.name for aspect in progress.aspects if aspect.progress >= 1]
            state = f"judging {', '.join(judged)}" if judged else "learning what is normal"
            remarks.append(f"Server {progress.server}: {state}.")
        for remark in remarks:
            if remark not in self._remarks and len(self._remarks) < REMARKS_KEPT:
                self._remarks.add(remark)
                log.info("%s", remark)

    def _parse_stats(self, pipeline: Pipeline) -> ParseStats:
        total = total_of([self._retired, *(it.reader.stats for it in pipeline.streams.values())])
        if pipeline.unwatched_events:
            total.skip("too_many_servers", pipeline.unwatched_events)
        return total
