"""`txmon accept`: declare what an incident did to be normal."""

from collections.abc import Iterator
from pathlib import Path

import click

from monitor.admin.audit_log import local_author
from monitor.cli.connection import connect, connection_options
from monitor.cli.options import comment_option
from monitor.cli.output import print_lines, print_notes
from monitor.policies.overrides import Acceptance
from monitor.text.words import moment
from monitor.web.api import operations, records


@click.command("accept")
@click.argument("name", required=False, metavar="[ID]")
@comment_option
@click.option("--list", "listing", is_flag=True, help="List what has been accepted.")
@click.option("--undo", is_flag=True, help="Withdraw the acceptance of this incident.")
@connection_options
def command(
    name: str | None,
    comment: str,
    listing: bool,
    undo: bool,
    config_path: Path | None,
    state: Path | None,
    url: str | None,
) -> None:
    """Declare what was notified of an incident to be normal, for that account and server only.

    A running daemon follows within seconds, and announces it to the channels.
    """
    if listing == bool(name):
        raise click.UsageError("Give an incident's id, or --list.")
    change = records.ChangeById(id=name or "", author=local_author(), comment=comment)
    with connect(config_path, state, url) as api:
        if listing:
            accepted = api.call(operations.list_acceptances, records.Everything()).acceptances
            print_lines(line for it in accepted for line in _describe(it))
            if not accepted:
                print_notes(["Nothing has been accepted."])
        elif undo:
            withdrawn = api.call(operations.withdraw_acceptance, change)
            print_lines([f"Withdrew {withdrawn.id}: what it covered will alert again."])
        else:
            print_lines(_report(api.call(operations.accept, change)))


def _report(it: records.AcceptResult) -> Iterator[str]:
    yield from _describe(it.acceptance)
    if it.left_out:
        yield "Left out, as nobody was notified of it:"
        yield from (f"  {phrase}" for phrase in it.left_out)
    yield it.outcome
    yield f"To take it back: txmon accept --undo {it.acceptance.id}"


def _describe(it: Acceptance) -> Iterator[str]:
    author = f" by {it.author}" if it.author else ""
    yield f"{it.id}  accepted on {it.server} at {moment(it.created)}{author}  {it.comment}"
    yield from (f"  {phrase}" for phrase in it.scope)
