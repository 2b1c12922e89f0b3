"""`txmon audit`: a period's privileged activity, policy breaches and overrides."""

import sys
from pathlib import Path

import click
from msgspec import json

from monitor.cli.history_options import period_options, print_lines
from monitor.cli.options import config_option, state_directory, state_option
from monitor.history.audit import AuditReport, render_html, write_csv
from monitor.policies.schedule import parse_zone
from monitor.records.errors import TxmonError
from monitor.store import Store
from monitor.text.times import parse_period


@click.command("audit")
@period_options
@click.option("--server", metavar="NAME", help="Only this server's.")
@click.option(
    "--html",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="Write a page that opens in a browser, instead of CSV.",
)
@click.option("--json", "as_json", is_flag=True, help="JSON lines, instead of CSV.")
@config_option
@state_option
def command(
    since: str | None,
    until: str | None,
    timezone: str,
    server: str | None,
    html: Path | None,
    as_json: bool,
    config_path: Path | None,
    state: Path | None,
) -> None:
    """Print privileged activity, policy breaches and overrides as CSV, in order of time.

    \b
      txmon audit --since 2026-01-01 --until 2026-04-01 > q1.csv
      txmon audit --since 7d --html week.html
    """
    if html and as_json:
        raise click.UsageError("Give --html or --json, not both.")
    if html and html.is_file() and html.suffix.lower() not in (".html", ".htm"):
        raise TxmonError(f"--html would replace {html}. Give it a name such as audit.html.")
    start, end = parse_period(since, until, parse_zone(timezone))
    with Store(state_directory(config_path, state)) as store:
        report = AuditReport(store, start, end, server)
        if html:
            page = render_html(report)
            html.touch(mode=0o600)
            html.write_text(page, encoding="utf-8")
            print_lines([f"Wrote the report to {html}."], err=True)
        elif as_json:
            sys.stdout.buffer.writelines(json.encode(row) + b"\n" for row in report.rows())
        else:
            write_csv(report, sys.stdout)
        sys.stdout.flush()
        print_lines(report.gaps(), err=True)
