"""`txmon scan`: replay log files and print the alerts."""

import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import click

from monitor.cli.options import config_option, log_options, log_settings
from monitor.cli.output import check_report_path, print_json_lines, print_notes, write_report
from monitor.config import load_config
from monitor.history.gaps import describe_losses
from monitor.history.upkeep import maintain_history
from monitor.pipeline import MAX_SERVERS, Pipeline, summary
from monitor.pipeline.files import ReadResult
from monitor.pipeline.process import tune_process
from monitor.pipeline.scan import Scan, is_worth_parallel
from monitor.records.alert import Alert
from monitor.records.errors import TxmonError
from monitor.sources.logfile import GROWING_MINUTES
from monitor.sources.replay import clear_progress, expand
from monitor.store import Changes, Store
from monitor.text.terminal import print_alert
from monitor.text.words import plural

_UNFINISHED_RECORD = (
    "Left {} and on for the next scan: it lacks a line feed or a closing quote. If the file is "
    f"complete, scan it again in {GROWING_MINUTES} minutes."
)


@click.command("scan")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--json", "as_json", is_flag=True, help="One JSON line for each notification.")
@click.option(
    "--state",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Resume from this state directory and save to it, leaving incidents open.",
)
@click.option(
    "--html",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="Also write a report that opens in a browser.",
)
@log_options
@config_option
def command(
    files: tuple[str, ...],
    as_json: bool,
    state: Path | None,
    html: Path | None,
    config_path: Path | None,
    **flags: str | None,
) -> None:
    """Replay log files and print the alerts. Sends nothing.

    The files are one server's log, unless their records name a server, and may be given in any
    order. They may be compressed, and "-" is standard input. A summary follows on standard error.
    """
    files = expand(files)
    config = load_config(config_path, secrets=False)
    settings = log_settings(config, files, flags)
    if html:
        check_report_path(html)
    tune_process()

    with Store(state, owner=True) if state else nullcontext() as store:
        saved = store.state() if store else None
        history = store is not None and config.history.enabled
        pipeline = Pipeline(
            config.detection, saved or {}, policies=config.policies, history=history
        )
        pipeline.servers.apply_overrides(store.overrides() if store else [])
        pipeline.servers.forget(store.audit_log() if store else [])
        scan = Scan(pipeline, settings, saved)
        for alerts in scan.read(files, parallel=is_worth_parallel(files)):
            _print_alerts(alerts, as_json)
            if store and pipeline.recorder and pipeline.recorder.is_due:
                store.stage_history(pipeline.recorder.take_batch())
        clear_progress()
        if not store:
            _print_alerts(pipeline.finish(), as_json)
        _describe_reading(scan.result)
        incidents = pipeline.servers.take_updates()
        _summarise(pipeline, scan.result, list(incidents.values()))
        breaches = Counter(it.policy for it in incidents.values())
        print_notes(
            f"Policy {it.name}: {plural(breaches[it.name], 'incident')}." for it in config.policies
        )
        if store:
            snapshot = pipeline.snapshot(everything=True) | scan.snapshot()
            rejects = [reject for stats in scan.result.stats for reject in stats.rejects]
            store.write(Changes(snapshot, incidents, rejects, pipeline.take_history()))
            print_notes(describe_losses(store.history_lost))
            print_notes(maintain_history(store, config.history))
            print_notes([f"Saved what was learned in {store.directory}."])
        if html:
            # A state directory also holds the incidents of the lines that were passed over.
            reported = store.incidents() if store else list(incidents.values())
            _write_report(html, pipeline, scan.result, reported, files, store)


def _print_alerts(alerts: Sequence[Alert], as_json: bool) -> None:
    if not alerts:
        return
    clear_progress()
    if as_json:
        print_json_lines(alerts)
        return
    for alert in alerts:
        if alert.status != "resolved":
            print_alert(alert, sys.stdout)


def _describe_reading(read: ReadResult) -> None:
    if read.passed_over:
        print_notes([f"Passed over {read.passed_over:,} lines read before."])
    print_notes(_UNFINISHED_RECORD.format(place) for place in read.left)
    print_notes(summary.describe_reading(read.stats))
    if read.why_no_events:
        raise TxmonError(read.why_no_events)


def _notes(pipeline: Pipeline, read: ReadResult) -> list[str]:
    notes = list(read.notes)
    if pipeline.servers.evictions:
        notes.append(
            f"The records name more than {MAX_SERVERS:,} servers, so only the most recently active "
            "are listed. If that is unexpected, check server_from, or give --server."
        )
    return notes


def _summarise(pipeline: Pipeline, read: ReadResult, incidents: Sequence[Alert]) -> None:
    print_notes(f"  {line}" for note in _notes(pipeline, read) for line in note.splitlines())
    print_notes(
        summary.describe_servers([it.detector.summary() for it in pipeline.servers.values()])
    )
    print_notes(["", summary.describe_incidents(incidents)])


def _write_report(
    path: Path,
    pipeline: Pipeline,
    read: ReadResult,
    incidents: Sequence[Alert],
    files: Sequence[str],
    store: Store | None,
) -> None:
    from monitor.web.report import render_report  # Jinja2 is slow to import

    report = render_report(
        [server.detector.summary() for server in pipeline.servers.values()],
        incidents,
        sources=files,
        stats=read.stats,
        notes=_notes(pipeline, read),
        state=store.directory if store else None,
        overrides=store.overrides() if store else (),
    )
    write_report(path, report)
