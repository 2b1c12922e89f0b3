"""`txmon incidents`: list incidents, or show one."""

import sys
from pathlib import Path

import click
from msgspec import json
from msgspec.structs import replace

from monitor.cli.options import config_option, state_directory, state_option
from monitor.records.alert import SEVERITIES, Alert, Severity, rank
from monitor.records.errors import TxmonError
from monitor.store import Store
from monitor.text.terminal import print_alert
from monitor.text.words import harmless, moment


@click.command("incidents")
@click.argument("words", nargs=-1, metavar="[list | show ID]")
@click.option("--open", "only_open", is_flag=True, help="Only those not yet resolved.")
@click.option("--severity", type=click.Choice(SEVERITIES), default="info", help="At least this.")
@click.option("--server", metavar="NAME", help="Only this server's.")
@click.option("--limit", type=click.IntRange(min=1), default=50, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="One JSON line for each incident.")
@config_option
@state_option
def command(
    words: tuple[str, ...],
    only_open: bool,
    severity: Severity,
    server: str | None,
    limit: int,
    as_json: bool,
    config_path: Path | None,
    state: Path | None,
) -> None:
    """List incidents, newest first, or show one. Those that were not sent say why."""
    with Store(state_directory(config_path, state)) as store:
        match words:
            case () | ("list",):
                found = store.incidents(server, only_open=only_open)
                _list([it for it in found if rank(it.severity) >= rank(severity)], limit, as_json)
            case ("show",):
                raise click.UsageError("Say which incident: txmon incidents show ID")
            case ("show", name) | (name,):
                _show(find_incident(store, name), as_json)
            case _:
                raise click.UsageError("Give 'list', or 'show' and one id.")


def find_incident(store: Store, name: str) -> Alert:
    """By its id, or by enough of the id's beginning."""
    name = name.strip().lower()
    if incident := store.incident(name):
        return incident
    found = [it for it in store.incidents() if name and it.id.startswith(name)]
    if len(found) == 1:
        return found[0]
    problem = f"{len(found)} incidents begin with" if found else "There is no incident"
    raise TxmonError(f"{problem} {harmless(name)!r} in {store.directory}. See: txmon incidents")


def _list(incidents: list[Alert], limit: int, as_json: bool) -> None:
    if as_json:
        click.echo(json.Encoder().encode_lines(incidents[:limit]), nl=False)
        return
    for it in incidents[:limit]:
        status = "resolved" if it.status == "resolved" else "open"
        unsent = f"  (not sent; {it.suppressed})" if it.suppressed else ""
        columns = f"{it.id}  {moment(it.started)}  {it.severity:8}  {status:8}  {it.server}"
        click.echo(harmless(f"{columns}  {it.title}{unsent}"))
    if len(incidents) > limit:
        click.echo(f"and {len(incidents) - limit:,} older ones; raise --limit", err=True)
    if not incidents:
        click.echo("No incidents.", err=True)


def _show(incident: Alert, as_json: bool) -> None:
    if as_json:
        click.echo(json.encode(incident))
        return
    print_alert(replace(incident, status="open"), sys.stdout)
    ending = f"resolved {moment(incident.time)}" if incident.status == "resolved" else "open"
    facts = {
        "status": ending,
        "score": f"{incident.score:g}",
        "database": incident.database,
        "accounts": ", ".join(incident.users),
        "tables": ", ".join(incident.tables),
        "statement": incident.shape,
    }
    for name, value in facts.items():
        if value:
            click.echo(harmless(f"  {name:10}{value}"))
    if incident.scope:
        click.echo("\n  Accepting it would make this normal:")
    for phrase in incident.scope:
        click.echo(harmless(f"    {phrase}"))
