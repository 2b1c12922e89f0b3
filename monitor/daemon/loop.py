"""The daemon's main loop. Only its thread touches the pipeline."""

import logging
import time
from collections import Counter
from collections.abc import Callable, MutableMapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, Queue, SimpleQueue

from msgspec.structs import replace

from monitor.channels.dispatcher import Dispatcher
from monitor.config import Config
from monitor.daemon import gaps
from monitor.daemon.announcements import announcement, channels_to_notify
from monitor.daemon.checkpoint import CheckpointWriter
from monitor.daemon.history import HistoryService
from monitor.daemon.status import StatusReporter
from monitor.daemon.streams import StreamTracker
from monitor.pipeline import SERVER_KEY, STREAM_KEY, Pipeline
from monitor.pipeline.summary import why_no_events
from monitor.policies.audit_log import AuditEntry
from monitor.policies.overrides import count_in_force
from monitor.records.alert import Alert
from monitor.records.errors import TxmonError
from monitor.records.status import DaemonStatus, Problem
from monitor.records.summary import ModelSummary
from monitor.records.units import DAY, HOUR, MINUTE
from monitor.sources.positions import is_scan_stream
from monitor.sources.predecessors import heirs_of_scans
from monitor.sources.source import Source, SourceReport
from monitor.store import Changes, Store
from monitor.text.words import escape_unprintable, utc

MAX_QUEUED_REPORTS = 8
GATHER_SECONDS = 0.05  # a cycle visits every stream, so there is not one for each report
MERGE_WAIT_SECONDS = 0.3
TICK_SECONDS = 0.1
CHECKPOINT_SECONDS = 10.0
CHECKPOINT_AFTER_ALERT_SECONDS = 1.0  # a replay might not repeat an alert that a tick raised
CHECKPOINT_SHARE = 0.05  # of the time, at most, however large the state
SUMMARY_SECONDS = 2.0

log = logging.getLogger(__name__)


class MainLoop:
    """`store` is only read. It is not the writer's, so no read waits for a write."""

    def __init__(
        self,
        config: Config,
        saved: MutableMapping[str, bytes],
        store: Store,
        writer: CheckpointWriter,
        sources: Sequence[Source],
        history: HistoryService,
    ) -> None:
        self.config = config
        self.sources = list(sources)  # those that have not ended
        self.reports: Queue[SourceReport] = Queue(MAX_QUEUED_REPORTS)
        self.dispatcher = Dispatcher(config.channels, writer.outbox, lambda: self._caught_up)
        self.status = DaemonStatus(started_at=time.time(), cycled_at=time.time())
        self._store = store
        self._writer = writer
        self._history = history
        self._reporter = StatusReporter()
        self._notified: Counter[str] = Counter()
        self._incidents: dict[str, Alert] = {}  # the daemon's own, until they are saved
        self._summary_requests: SimpleQueue[tuple[str, Future[ModelSummary | None]]] = SimpleQueue()
        self._checkpoint_seconds = 0.0
        self._checkpointed = time.monotonic()
        self._alerted = False  # since the last checkpoint
        self._just_restored = True  # no checkpoint has followed the last restore
        self._restore(saved)
        self._intervals: dict[Callable[[], None], float] = {
            self._pass_time: TICK_SECONDS,
            self._load_overrides: 0.5,
            self._follow_audit_log: 0.5,
            self.save: 1.0,
            self._publish_status: 0.5,
            self._resolve_overdue: MINUTE,
            self._age_out: HOUR,
        }
        self._due = dict.fromkeys(self._intervals, 0.0)

    def cycle(self) -> None:
        """Gather reports for a moment, take them through the pipeline, and do what is due."""
        self._gather()
        self._notify(self._pipeline.advance())
        paused = self._pipeline.merge.streams_to_pause()
        for source in self.sources:
            source.paused = paused

        now = time.monotonic()
        for task, interval in self._intervals.items():
            if now >= self._due[task]:
                self._due[task] = now + interval
                task()
        self._notify(self._pipeline.servers.take_alerts())
        if self._writer.outbox.changed:  # until a delivery is saved, a crash would repeat it
            self.save()
        interval = CHECKPOINT_AFTER_ALERT_SECONDS if self._alerted else CHECKPOINT_SECONDS
        if self._pipeline.recorder and self._pipeline.recorder.is_due:
            interval = 0.0
        interval = max(interval, self._checkpoint_seconds / CHECKPOINT_SHARE)
        if now - self._checkpointed >= interval or self._pipeline.servers.needs_snapshot:
            self.checkpoint()
        while not self._summary_requests.empty():
            name, summary = self._summary_requests.get()
            server = self._pipeline.servers.get(name)
            summary.set_result(server.detector.summary() if server else None)

    def drain(self) -> None:
        """Take in what the sources have already read, and save everything."""
        for _ in range(self.reports.qsize()):
            self._take(self.reports.get())
            self._notify(self._pipeline.advance())
        self._notify(self._pipeline.advance() if self.sources else self._pipeline.finish())
        self.checkpoint(everything=True)

    def why_no_events(self) -> str | None:
        return why_no_events([stream.reader for stream in self._pipeline.streams.values()])

    def checkpoint(self, *, everything: bool = False) -> None:
        began = time.monotonic()
        everything, self._just_restored = everything or self._just_restored, False
        self._notify(self._pipeline.servers.take_alerts())
        changes = self._take_changes(everything)
        changes.state |= self._pipeline.snapshot(everything=everything) | self._tracker.snapshot()
        changes.rejects = self._pipeline.take_rejects()
        changes.history = self._pipeline.take_history()
        self._writer.save(changes, self._tracker.bookmarks())
        self._checkpointed, self._alerted = time.monotonic(), False
        self._checkpoint_seconds = self._checkpointed - began

    def save(self) -> None:
        """Save the outbox and the incidents, which is far less work than a checkpoint."""
        self._writer.save(self._take_changes())

    def reconfigure(self, config: Config) -> None:
        """Raises TxmonError, and changes nothing, if a channel cannot be opened."""
        self.dispatcher.reconfigure(config.channels)
        self._pipeline.servers.configure(config.detection, config.policies)
        self.config, self._history.settings = config, config.history

    def summary(self, server: str) -> ModelSummary | None:
        """For other threads: asks the loop, and gives up if it is busy for long."""
        summary: Future[ModelSummary | None] = Future()
        self._summary_requests.put((server, summary))
        with suppress(TimeoutError):
            return summary.result(SUMMARY_SECONDS)
        return None

    @property
    def _all_attached(self) -> bool:
        return self._tracker.attached.issuperset(self.sources)

    def _restore(self, saved: MutableMapping[str, bytes]) -> None:
        self._pipeline = pipeline = Pipeline(
            self.config.detection,
            saved,
            MERGE_WAIT_SECONDS,
            policies=self.config.policies,
            history=self.config.history.enabled,
            load_server=self._load_server,
        )
        pipeline.now = time.monotonic()
        self._tracker = StreamTracker(pipeline)
        self._writer.outbox.restore(saved)
        self._overrides = self._store.overrides()
        pipeline.servers.apply_overrides(self._overrides)
        self._audit_log = self._store.audit_log()
        self._announcing: list[str] = []  # audit entries, until the outbox is saved
        self._announced: set[str] = set()
        pipeline.servers.forget(self._audit_log)
        pipeline.servers.watch_saved()
        for scan, heir in heirs_of_scans(pipeline.unopened_streams(), self.config.sources).items():
            pipeline.rename_stream(scan, heir)
        for stream in filter(is_scan_stream, pipeline.unopened_streams()):
            pipeline.close_stream(stream)
        for key in [key for key in saved if key.startswith((SERVER_KEY, STREAM_KEY))]:
            del saved[key]  # the sources hold on to `saved`, for its bookmarks
        self._caught_up, self._just_restored = False, True

    def _load_server(self, name: str) -> bytes | None:
        state = self._writer.load_server(name)
        self._writer.outbox.load(state)
        return state.get(SERVER_KEY + name)

    def _close_removed_streams(self) -> None:
        """Those that were saved, and that no source has opened again."""
        pipeline = self._pipeline
        servers = {it for name in pipeline.unopened_streams() for it in pipeline.close_stream(name)}
        pipeline.servers.evict_orphans(
            sorted(servers - {it.default_server for it in self.config.sources})
        )

    def _gather(self) -> None:
        deadline = time.monotonic() + GATHER_SECONDS
        try:
            while (left := deadline - time.monotonic()) > 0:
                self._take(self.reports.get(timeout=left))
        except Empty:
            self._pipeline.now = time.monotonic()

    def _take(self, report: SourceReport) -> None:
        if report.failure:
            raise report.failure
        if report.handover is not None:
            self._reporter.carry_over(self._pipeline)
            self._writer.restart_from(report.handover)
            self._restore(report.handover.state)
            self.dispatcher.wake()
        self._tracker.take(report)
        if report.assigned is not None:
            if self._all_attached:
                self._close_removed_streams()
            self.checkpoint()  # or a source that starts at the end would do so again after a crash
        if gap := report.gap:
            servers = self._pipeline.streams[gap.stream].servers
            server = min(servers, default=report.source.settings.default_server)
            if not self._writer.outbox.holds(server):
                self._load_server(server)
            self._reporter.note_gap(gap)
            self._raise_daemon_alerts([gaps.gap_alert(gap, server, time.time())])
        if report.ended:
            self.sources.remove(report.source)

    def _raise_daemon_alerts(self, alerts: Sequence[Alert]) -> None:
        self._incidents |= {alert.id: alert for alert in alerts}
        self._notify(alerts)

    def _notify(self, alerts: Sequence[Alert]) -> None:
        """An alert does not wait for a checkpoint: its id keeps a replay from repeating it."""
        for alert in alerts:
            alert = replace(alert, url=self.config.web.incident_url(alert.id))
            if self._writer.outbox.add(alert, self.dispatcher.route(alert), time.time()):
                self._notified[alert.severity] += alert.status != "resolved"
                fields = {"incident": alert.id, "status": alert.status, "severity": alert.severity}
                log.debug("Incident %s: %s.", alert.id, alert.status, extra={"fields": fields})
        if alerts:
            self._alerted = True
            self.save()

    def _take_changes(self, everything: bool = False) -> Changes:
        incidents, self._incidents = self._pipeline.servers.take_updates() | self._incidents, {}
        announced, self._announcing = self._announcing, []
        outbox = self._writer.outbox.snapshot(everything=everything)
        return Changes(outbox, incidents, announced=announced)

    def _pass_time(self) -> None:
        self._tracker.pass_time(time.monotonic(), self._all_attached)

    def _load_overrides(self) -> None:
        with suppress(TxmonError):  # the writer reports a store that fails
            if (overrides := self._store.overrides()) != self._overrides:
                self._overrides = overrides
                self._pipeline.servers.apply_overrides(overrides)
                log.info("Acceptances and silences in force: %d.", len(overrides))

    def _follow_audit_log(self) -> None:
        with suppress(TxmonError):
            if self._store.audit_log_length() != len(self._audit_log):
                self._audit_log = self._store.audit_log()
                self._pipeline.servers.forget(self._audit_log)
            self._announce(self._store.audit_log(only_unannounced=True))
            if self.status.ready:
                self._pipeline.servers.delete_retired()

    def _announce(self, entries: Sequence[AuditEntry]) -> None:
        """In a group, one worker does so for all, and saves the notice with one of its servers."""
        state = self._writer.state
        saved_with = state.leading_server()
        if state.shared and saved_with not in self._pipeline.servers:
            return
        for entry in (it for it in entries if it.id not in self._announced):
            self._load_overrides()  # so that an accepted incident resolves first
            self._notify(self._pipeline.servers.take_alerts())
            if entry.action == "forget" and entry.server and not state.shared:
                self._pipeline.servers.watch(entry.server)  # which may have been evicted
            alert = announcement(entry)
            channels = channels_to_notify(self.config.channels, alert)
            self._writer.outbox.add(alert, channels, time.time(), saved_with)
            log.info("%s.", escape_unprintable(alert.title))
            self._announced.add(entry.id)
            self._announcing.append(entry.id)
            self._alerted = True

    def _resolve_overdue(self) -> None:
        with suppress(TxmonError):
            if self._caught_up:
                incidents = self._store.incidents(only_open=True)
                if self._writer.state.shared:  # the rest are for other workers to resolve
                    incidents = [it for it in incidents if self._writer.outbox.holds(it.server)]
                resolved = gaps.overdue_resolutions(incidents, self._pipeline.servers, time.time())
                self._raise_daemon_alerts(list(resolved))

    def _age_out(self) -> None:
        self._writer.outbox.age_out([channel.name for channel in self.config.channels], time.time())
        with suppress(TxmonError):
            self._writer.state.age_out(time.time() - self.config.history.incident_days * DAY)

    def _publish_status(self) -> None:
        now, writer, tracker = time.monotonic(), self._writer, self._tracker
        self._caught_up = self._all_attached and not tracker.behind(now)
        status = replace(
            self._reporter.status(self._pipeline, self.status.started_at),
            ready=self._all_attached,
            lag_seconds=tracker.lag_seconds(now),
            lag_records=tracker.lag_records(),
            notifications=dict(self._notified),
            checkpointed_at=writer.checkpointed_at,
            checkpoint_seconds=self._checkpoint_seconds,
            checkpoint_failures=writer.failures,
            channels=self.dispatcher.status(),
            overrides=count_in_force(self._overrides, utc(time.time())),
            audit_entries=Counter(entry.action for entry in self._audit_log),
            history_lost={str(reason): n for reason, n in self._history.lost.items()},
        )
        problems = [Problem("source", it.problem) for it in self.sources if it.problem]
        problems += writer.problems() + self._reporter.problems(self._pipeline, status)
        problems += self._history.problems()
        status = replace(status, problems=tuple(dict.fromkeys(problems)))
        self._reporter.log_changes(self.status, status, self._pipeline)
        self.status = status
