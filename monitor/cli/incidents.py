"""`txmon incidents`: list incidents, or show one."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click
from msgspec import json
from msgspec.structs import asdict, replace

from monitor.cli.history_options import period_options, print_lines
from monitor.cli.options import config_option, state_directory, state_option
from monitor.history.text import format_details
from monitor.history.triage import IncidentDetails, find_incident, incident_details
from monitor.policies.schedule import parse_zone
from monitor.records.alert import SEVERITIES, Alert, Severity
from monitor.store import IncidentFilter, Store
from monitor.text.terminal import print_alert
from monitor.text.times import parse_period
from monitor.text.words import moment


@click.command("incidents")
@click.argument("words", nargs=-1, metavar="[list | show ID]")
@click.option("--open", "only_open", is_flag=True, help="Only those not yet resolved.")
@click.option("--severity", type=click.Choice(SEVERITIES), help="At least this.")
@click.option("--server", metavar="NAME", help="Only this server's.")
@click.option("--user", metavar="PATTERN", help="Only those that involve this account.")
@click.option("--table", metavar="PATTERN", help="Only those that involve this table.")
@period_options
@click.option("--limit", type=click.IntRange(1, 10**9), default=50, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="One JSON line for each incident.")
@config_option
@state_option
def command(
    words: tuple[str, ...],
    only_open: bool,
    severity: Severity | None,
    server: str | None,
    user: str | None,
    table: str | None,
    since: str | None,
    until: str | None,
    timezone: str,
    limit: int,
    as_json: bool,
    config_path: Path | None,
    state: Path | None,
) -> None:
    """List incidents, newest first, or show one. Those that were not sent say why."""
    start, end = parse_period(since, until, parse_zone(timezone))
    filters = IncidentFilter(
        user=user, table=table, severity=severity, only_open=only_open, since=start, until=end
    )
    with Store(state_directory(config_path, state)) as store:
        match words:
            case () | ("list",):
                found = store.incidents(server, limit, **filters)
                _list(found, store.count_incidents(server, **filters), as_json)
            case ("show",):
                raise click.UsageError("Say which incident: txmon incidents show ID")
            case ("show", name) | (name,):
                incident = find_incident(store, name)
                _show(incident, incident_details(store, incident), as_json)
            case _:
                raise click.UsageError("Give 'list', or 'show' and one id.")


def _list(incidents: list[Alert], total: int, as_json: bool) -> None:
    if as_json:
        click.echo(json.Encoder().encode_lines(incidents), nl=False)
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
