"""`txmon incidents`: list incidents, or show one."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click
from msgspec import json
from msgspec.structs import asdict, replace

from monitor.cli.connection import connect, connection_options, iso_period
from monitor.cli.options import period_options
from monitor.cli.output import print_json_lines, print_lines
from monitor.history.text import format_details
from monitor.history.triage import IncidentDetails
from monitor.records.alert import SEVERITIES, Alert, Severity
from monitor.text.terminal import print_alert
from monitor.text.words import moment
from monitor.web.api import operations, records


@click.command("incidents")
@click.argument("words", nargs=-1, metavar="[list | show ID]")
@click.option("--open", "only_open", is_flag=True, help="Only those not yet resolved.")
@click.option("--severity", type=click.Choice(SEVERITIES), default="info", help="At least this.")
@click.option("--server", metavar="NAME", default="", help="Only this server's.")
@click.option("--user", metavar="PATTERN", default="", help="Only those that involve this account.")
@click.option("--table", metavar="PATTERN", default="", help="Only those that involve this table.")
@period_options
@click.option("--limit", type=click.IntRange(1, 10**9), default=50, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="One JSON line for each incident.")
@connection_options
def command(
    words: tuple[str, ...],
    only_open: bool,
    severity: Severity,
    server: str,
    user: str,
    table: str,
    since: str | None,
    until: str | None,
    timezone: str,
    limit: int,
    as_json: bool,
    config_path: Path | None,
    state: Path | None,
    url: str | None,
) -> None:
    """List incidents, newest first, or show one. Those that were not sent say why."""
    start, end = iso_period(since, until, timezone)
    query = records.IncidentQuery(
        server=server,
        user=user,
        table=table,
        severity=severity,
        open=only_open,
        since=start,
        until=end,
        limit=limit,
    )
    with connect(config_path, state, url) as api:
        match words:
            case () | ("list",):
                found = api.call(operations.list_incidents, query)
                _list(found.incidents, found.total, as_json)
            case ("show",):
                raise click.UsageError("Say which incident: txmon incidents show ID")
            case ("show", name) | (name,):
                report = api.call(operations.show_incident, records.ById(id=name))
                _show(report.incident, report.details, as_json)
            case _:
                raise click.UsageError("Give 'list', or 'show' and one id.")


def _list(incidents: list[Alert], total: int, as_json: bool) -> None:
    if as_json:
        print_json_lines(incidents)
        return
    for it in incidents:
        status = "resolved" if it.status == "resolved" else "open"
        unsent = f"  (not sent; {it.suppressed})" if it.suppressed else ""
        columns = f"{it.id}  {moment(it.started)}  {it.severity:8}  {status:8}  {it.server}"
        print_lines([f"{columns}  {it.title}{unsent}"])
    if total > len(incidents):
        click.echo(f"and {total - len(incidents):,} older ones; raise --limit", err=True)
    if not incidents:
        click.echo("No incidents.", err=True)


def _show(incident: Alert, details: IncidentDetails, as_json: bool) -> None:
    shapes = (incident.shape, *incident.statements, *(row.shape for row in details.activity))
    statements = tuple(dict.fromkeys(filter(None, shapes)))
    if as_json:
        click.echo(json.encode(asdict(incident) | asdict(details) | {"statements": statements}))
        return
    print_alert(replace(incident, status="open"), sys.stdout)
    print_lines(_facts(incident))
    print_lines(format_details(details, statements))
    for heading, phrases in (
        ("Accepting it would make this normal:", incident.scope),
        ("It would leave out what nobody was notified of:", incident.unnotified),
    ):
        if phrases:
            print_lines(["", heading, *(f"  {phrase}" for phrase in phrases)])


def _facts(incident: Alert) -> Iterator[str]:
    resolved = incident.status == "resolved"
    facts = {
        "status": f"resolved {moment(incident.time)}" if resolved else "open: it may still go on",
        "last seen": incident.last_seen and moment(incident.last_seen),
        "policy": incident.policy,
        "score": f"{incident.score:g}",
        "database": incident.database,
        "accounts": ", ".join(incident.users),
        "tables": ", ".join(incident.tables),
    }
    return (f"  {name:11}{value}" for name, value in facts.items() if value)
