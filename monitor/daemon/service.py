"""The daemon's life cycle: start, signals, reload and shutdown."""

import logging
import secrets
import signal
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

from msgspec.structs import replace

from monitor.config import Config
from monitor.daemon import logs, systemd
from monitor.daemon.checkpoint import CheckpointWriter
from monitor.daemon.history import HistoryService
from monitor.daemon.loop import MainLoop
from monitor.daemon.metrics import build_registry
from monitor.daemon.state import LocalState
from monitor.pipeline.process import tune_process
from monitor.records.errors import TxmonError
from monitor.sources.follow import FileFollower
from monitor.sources.settings import (
    CloudWatchSource,
    FileSource,
    KafkaSource,
    SourceSettings,
    check_together,
)
from monitor.sources.source import Source
from monitor.sources.stdin import StdinFollower
from monitor.store import Changes, Store
from monitor.web.backend import Backend
from monitor.web.server import WebServer

WORKER_KEY = "worker"
WATCHDOG_SECONDS = 1.0
# With the dispatcher's 3 s, these keep a stop within 10 s.
SAVE_SECONDS = 2.0  # twice
SOURCE_SECONDS = 1.5

log = logging.getLogger(__name__)


def run(config: Config, reread: Callable[[], Config] | None = None) -> None:
    """Run until SIGTERM, SIGINT or the end of all sources. `reread` gives the config on SIGHUP."""
    check_together(config.sources)
    logs.configure(config.logging)
    tune_process()
    with ExitStack() as stack:
        signals = stack.enter_context(_catch_signals())
        store = stack.enter_context(Store(config.state_directory, owner=True))
        worker = _worker_name(store)
        writer, saved, sources = _build_writer_and_sources(config, store, worker)
        history = HistoryService(store, config.history, worker)
        view = stack.enter_context(Store(config.state_directory))
        loop = MainLoop(config, saved, view, writer, sources, history)
        backend = Backend(
            store=stack.enter_context(Store(config.state_directory)),
            status=lambda: loop.status,
            summary=loop.summary,
            policies=lambda: loop.config.policies,
        )
        web = stack.enter_context(WebServer(config.web, backend, build_registry(backend.status)))
        stack.callback(_stop, sources)
        stack.callback(writer.close)
        stack.callback(history.stop)
        with loop.dispatcher:
            history.start()
            writer.start(loop.dispatcher.wake)
            for source in sources:
                source.start(loop.reports)
            log.info("Started, with the state in %s.", store.directory)
            systemd.notify("READY=1")
            _serve(loop, web, signals, reread)
            systemd.notify("STOPPING=1")
            loop.drain()
            writer.flush(SAVE_SECONDS)
        loop.save()  # what the dispatcher has delivered in its last moments
        if not writer.flush(SAVE_SECONDS):
            raise TxmonError(
                "The latest state could not be saved; the next start will read those records "
                f"again. {' '.join(problem.message for problem in writer.problems())}"
            )
    if not loop.sources and (cause := loop.why_no_events()):
        raise TxmonError(cause)
    log.info("Stopped, with everything saved.")


def _serve(
    loop: MainLoop, web: WebServer, signals: set[int], reread: Callable[[], Config] | None
) -> None:
    watchdog_at = 0.0
    while loop.sources and not signals & {signal.SIGTERM, signal.SIGINT}:
        if signal.SIGHUP in signals:
            signals.remove(signal.SIGHUP)
            if reread:
                _reload(loop, web, reread)
        loop.cycle()
        if time.monotonic() >= watchdog_at:
            watchdog_at = time.monotonic() + WATCHDOG_SECONDS
            problems = (problem.message for problem in loop.status.problems)
            status = next(problems, f"{loop.status.records:,} records read")
            systemd.notify("WATCHDOG=1", f"STATUS={' '.join(status.split())}")


def _worker_name(store: Store) -> str:
    if not (name := store.saved(WORKER_KEY)):
        name = f"txmon-{secrets.token_hex(6)}".encode()
        store.write(Changes({WORKER_KEY: name}))
    return name.decode()


def _build_writer_and_sources(
    config: Config, store: Store, worker: str
) -> tuple[CheckpointWriter, dict[str, bytes], list[Source]]:
    saved, first = store.state(), config.sources[0]
    if isinstance(first, KafkaSource) and first.state_topic:
        from monitor.daemon.group import TopicState

        state = TopicState(store, first, saved, worker)
        return CheckpointWriter(state), {}, [state.source]
    sources = [_open_source(it, saved, worker, config) for it in config.sources]
    return CheckpointWriter(LocalState(store)), saved, sources


def _open_source(
    settings: SourceSettings, saved: Mapping[str, bytes], worker: str, config: Config
) -> Source:
    if isinstance(settings, FileSource):
        return FileFollower(settings, saved, config.sources)
    if isinstance(settings, KafkaSource):
        from monitor.sources.kafka.follower import KafkaFollower  # slow to import

        return KafkaFollower(settings, saved, worker)
    if isinstance(settings, CloudWatchSource):
        from monitor.sources.cloudwatch.follower import CloudWatchFollower  # needs an extra

        return CloudWatchFollower(settings, saved)
    return StdinFollower(settings, saved)


def _stop(sources: list[Source]) -> None:
    deadline = time.monotonic() + SOURCE_SECONDS
    for source in sources:
        source.stopping.set()
    for source in sources:
        source.join(max(0, deadline - time.monotonic()))


def _reload(loop: MainLoop, web: WebServer, reread: Callable[[], Config]) -> None:
    systemd.notify_reloading()
    old = loop.config
    try:
        new = reread()
        kept = replace(
            new,
            sources=old.sources,
            state_directory=old.state_directory,
            history=replace(new.history, enabled=old.history.enabled, kafka=old.history.kafka),
            web=replace(new.web, listen=old.web.listen),
        )
        loop.reconfigure(kept)
    except (TxmonError, ValueError) as error:
        log.error("The new config is refused, and the old one stays. %s", error)
    else:
        web.reconfigure(kept.web)
        logs.configure(kept.logging)
        log.info("Reloaded the config.")
        if kept != new:
            log.warning(
                "Changes to sources, state_directory, web.listen, history.enabled and "
                "history.kafka need a restart."
            )
    systemd.notify("READY=1")


@contextmanager
def _catch_signals() -> Iterator[set[int]]:
    """A handler only records its signal, and the loop acts on it between two cycles."""
    received: set[int] = set()
    handlers = {
        number: signal.signal(number, lambda number, _: received.add(number))
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    }
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
