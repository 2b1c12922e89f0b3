"""`txmon audit`: a period's privileged activity, policy breaches and overrides."""

import sys
from pathlib import Path

import click

from monitor.cli.options import config_option, period_options, state_directory, state_option
from monitor.cli.output import check_report_path, print_json_lines, print_notes, write_report
from monitor.history.audit import AuditReport, render_html, write_csv
from monitor.store import Store
from monitor.text.times import parse_period, parse_zone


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
    if html:
        check_report_path(html)
    start, end = parse_period(since, until, parse_zone(timezone))
    with Store(state_directory(config_path, state)) as store:
        report = AuditReport(store, start, end, server)
        if html:
            write_report(html, render_html(report))
        elif as_json:
            print_json_lines(report.rows())
        else:
            write_csv(report, sys.stdout)
        sys.stdout.flush()
        print_notes(report.gaps())
