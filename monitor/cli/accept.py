"""`txmon accept`: declare what an incident did to be normal."""

from collections.abc import Iterator
from pathlib import Path

import click

from monitor.admin.overrides import accept, acceptance_outcome, in_force, withdraw
from monitor.cli.history_options import comment_option, local_author, print_lines
from monitor.cli.options import config_option, state_directory, state_option
from monitor.history.triage import find_incident
from monitor.policies.overrides import Acceptance
from monitor.store import Store
from monitor.text.words import moment


@click.command("accept")
@click.argument("name", required=False, metavar="[ID]")
@comment_option
@click.option("--list", "listing", is_flag=True, help="List what has been accepted.")
@click.option("--undo", is_flag=True, help="Withdraw the acceptance of this incident.")
@config_option
@state_option
def command(
    name: str | None,
    comment: str,
    listing: bool,
    undo: bool,
    config_path: Path | None,
    state: Path | None,
) -> None:
    """Declare what was notified of an incident to be normal, for that account and server only.

    A running daemon follows within seconds, and announces it to the channels.
    """
    if listing == bool(name):
        raise click.UsageError("Give an incident's id, or --list.")
    with Store(state_directory(config_path, state)) as store:
        if name is None:
            accepted = in_force(store, Acceptance)
            print_lines(line for it in accepted for line in _describe(it))
            print_lines(["Nothing has been accepted."] * (not accepted), err=True)
        elif undo:
            withdrawn = withdraw(store, Acceptance, name, author=local_author(), comment=comment)
            click.echo(f"Withdrew {withdrawn.id}: what it covered will alert again.")
        else:
            incident = find_incident(store, name)
            print_lines(_describe(accept(store, incident, author=local_author(), comment=comment)))
            if incident.unnotified:
                click.echo("Left out, as nobody was notified of it:")
                print_lines(f"  {phrase}" for phrase in incident.unnotified)
            click.echo(acceptance_outcome(store, incident))
            click.echo(f"To take it back: txmon accept --undo {incident.id}")


def _describe(it: Acceptance) -> Iterator[str]:
    author = f" by {it.author}" * bool(it.author)
    yield f"{it.id}  accepted on {it.server} at {moment(it.created)}{author}  {it.comment}"
    yield from (f"  {phrase}" for phrase in it.scope)
