"""`txmon accept`: declare what an incident did to be normal."""

from datetime import UTC, datetime
from pathlib import Path

import click

from monitor.cli.incidents import find_incident
from monitor.cli.options import config_option, state_directory, state_option
from monitor.policies.overrides import Acceptance
from monitor.records.errors import TxmonError
from monitor.store import Store
from monitor.text.words import harmless, moment


@click.command("accept")
@click.argument("name", required=False, metavar="[ID]")
@click.option("--comment", default="", help="Why, for whoever reads the list later.")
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
    """Declare what an incident did to be normal, for that account on that server only.

    A running daemon follows within seconds, and resolves the incident.
    """
    if listing == bool(name):
        raise click.UsageError("Give an incident's id, or --list.")
    with Store(state_directory(config_path, state)) as store:
        accepted = [order for order in store.orders() if isinstance(order, Acceptance)]
        if name is None:
            for acceptance in accepted:
                _describe(acceptance)
            if not accepted:
                click.echo("Nothing has been accepted.", err=True)
        elif undo:
            found = [it for it in accepted if it.id.startswith(name.lower())]
            if len(found) != 1:
                raise TxmonError(f"{name!r} is not one accepted incident. See: txmon accept --list")
            store.withdraw_order(found[0].id)
            click.echo(f"Withdrew {found[0].id}: what it covered will alert again.")
        else:
            _accept(store, name, comment, accepted)


def _accept(store: Store, name: str, comment: str, accepted: list[Acceptance]) -> None:
    incident = find_incident(store, name)
    if not incident.scope:
        raise TxmonError(f"{incident.id} is about txmon's own work, so there is nothing to accept.")
    earlier = next((it.comment for it in accepted if it.id == incident.id), "")
    acceptance = Acceptance(
        id=incident.id,
        server=incident.server,
        scope=incident.scope,
        created=datetime.now(UTC),
        comment=earlier if comment in earlier else "; ".join(filter(None, [earlier, comment])),
    )
    store.add_order(acceptance)
    _describe(acceptance)
    click.echo(f"To take it back: txmon accept --undo {incident.id}")


def _describe(it: Acceptance) -> None:
    heading = f"{it.id}  accepted on {it.server} at {moment(it.created)}  {it.comment}"
    click.echo(harmless(heading.rstrip()))
    for phrase in it.scope:
        click.echo(harmless(f"  {phrase}"))
