"""`txmon check`: would the daemon work?"""

import logging
import math
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click

from monitor.channels.catalogue import ChannelSettings
from monitor.channels.check import send_test_alert
from monitor.cli.options import config_option, live_config, log_options, state_option
from monitor.config import Config
from monitor.formats.reader import Reader
from monitor.history.seen import SeenValues
from monitor.pipeline import SERVER_KEY, summary
from monitor.policies.review import review_policy
from monitor.records.errors import TxmonError
from monitor.records.parse_stats import total_of
from monitor.sources.sample import sample_source
from monitor.sources.settings import (
    CloudWatchSource,
    FileSource,
    SourceSettings,
    StdinSource,
    check_together,
)
from monitor.store import Store
from monitor.store.file import FILE_NAME
from monitor.text.words import escape_unprintable, plural

REJECTS_SHOWN = 20
_COLOURS = {"ok": "green", "warning": "yellow", "FAILED": "red"}


@click.command("check")
@click.argument("files", nargs=-1, metavar="[FILE]")
@config_option
@state_option
@click.option("--send-test-alert", "send", is_flag=True, help="Send one to each channel.")
@click.option("--config-only", is_flag=True, help="Try neither the sources nor the state.")
@log_options
def command(
    files: tuple[str, ...],
    config_path: Path | None,
    state: Path | None,
    send: bool,
    config_only: bool,
    **flags: str | None,
) -> None:
    """Validate the config, read a sample from each source, and look at the state directory.

    It changes nothing, and may run beside the daemon. The exit status is 1 if anything failed.
    """
    logging.getLogger().addHandler(logging.NullHandler())
    config = live_config(config_path, files, state, flags)
    check_together(config.sources)
    seen = SeenValues()
    checks: list[tuple[str, Callable[[], Iterator[str]]]] = [
        (_title(source), partial(_try_source, source, config_only, seen))
        for source in config.sources
    ]
    checks += [(f"channel {it.name}", partial(_try_channel, it, send)) for it in config.channels]
    if not config_only:
        directory = Path(config.state_directory)
        checks.append((f"state {directory}", partial(_try_state, directory, seen)))

    if config_path:
        _show("ok", f"config {config_path}", [])
    failures = sum(not _run_check(title, check) for title, check in checks)
    _review_policies(config, seen)
    if failures:
        raise TxmonError(f"{plural(failures, 'check')} failed.")


def _run_check(title: str, check: Callable[[], Iterator[str]]) -> bool:
    lines, passed = list[str](), True
    try:
        lines.extend(check())
    except TxmonError as error:
        lines, passed = [*lines, str(error)], False
    _show("ok" if passed else "FAILED", title, lines)
    return passed


def _review_policies(config: Config, seen: SeenValues) -> None:
    if all(source.server and not source.server_from for source in config.sources):
        seen.values["server"] = {source.default_server for source in config.sources}
    for policy in config.policies:
        warnings = list(review_policy(policy, seen.values, has_rows=seen.has_rows))
        _show("warning" if warnings else "ok", f"policy {policy.name}", warnings)


def _show(verdict: str, title: str, lines: list[str]) -> None:
    click.echo(f"{click.style(f'{verdict:7}', fg=_COLOURS[verdict])} {escape_unprintable(title)}")
    for line in "\n".join(lines).splitlines():
        click.echo(f"        {escape_unprintable(line)}")


def _title(source: SourceSettings) -> str:
    if isinstance(source, StdinSource):
        return "standard input"
    if isinstance(source, FileSource):
        return f"file {source.path}"
    if isinstance(source, CloudWatchSource):
        return f"cloudwatch {', '.join(source.patterns)}"
    return f"kafka {source.topic_pattern or ', '.join(source.topic_names)}"


def _try_source(source: SourceSettings, config_only: bool, seen: SeenValues) -> Iterator[str]:
    Reader(source, source.default_server)  # refuses a wrong format, zone or prefix
    if config_only or isinstance(source, StdinSource):
        return
    samples = sample_source(source)
    if not samples:
        yield "It can be read, and is empty so far."
        return
    readers = [Reader(source, source.default_server) for _ in samples]
    servers: set[str] = set()
    for reader, batches in zip(readers, samples, strict=True):
        events = [event for batch in batches for event in reader.read(batch)] + reader.finish()
        servers.update(event.server for event in events)
        seen.add_events(events)
    stats = [reader.stats for reader in readers]
    yield from summary.describe_reading(stats)
    if cause := summary.why_no_events(readers):
        raise TxmonError(cause)
    understood = total_of(stats).share_understood
    yield f"Understood {math.floor(understood * 1000) / 1000:.1%} of the records."
    if understood < 0.5:
        diagnoses = filter(None, (reader.diagnosis() for reader in readers))
        raise TxmonError(next(diagnoses, "Most records cannot be read. Check the format."))
    names = ", ".join(sorted(servers)[: summary.SERVERS_SHOWN])
    yield f"{plural(len(servers), 'server')}: {names}" if servers else summary.NO_CHANGES
    yield from summary.notes([reader for reader in readers if reader.stats.events])


def _try_channel(channel: ChannelSettings, send: bool) -> Iterator[str]:
    if send:
        send_test_alert(channel)
        yield "It took a test alert."
    else:
        channel.open().close()


def _try_state(directory: Path, seen: SeenValues) -> Iterator[str]:
    nearest = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise TxmonError(f"{nearest} is not a directory that this user may write to.")
    if not (directory / FILE_NAME).exists():
        yield "There is no state yet, so learning will start afresh."
        return
    with Store(directory) as store:
        seen.add_history(store)
        servers = sum(key.startswith(SERVER_KEY) for key in store.state())
        incidents = plural(len(store.incidents(only_open=True)), "open incident")
        yield f"It holds {plural(servers, 'model')} and {incidents}."
        if rejects := store.rejects():
            yield "The latest records that could not be read:"
            yield from summary.describe_rejects(rejects, REJECTS_SHOWN)
