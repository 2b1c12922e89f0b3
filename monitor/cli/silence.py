"""`txmon silence`: keep quiet about matching activity for a time."""

from pathlib import Path
from typing import Any

import click

from monitor.admin.overrides import add_silence, build_silence, in_force, withdraw
from monitor.cli.history_options import comment_option, local_author, print_lines
from monitor.cli.options import config_option, state_directory, state_option
from monitor.policies.overrides import Silence
from monitor.records.alert import SEVERITIES
from monitor.store import Store


@click.command("silence")
@click.argument("matchers", nargs=-1, metavar="[FIELD=PATTERN]...")
@click.option("--for", "length", metavar="LENGTH", help="Such as 90m, 2h or 7d.  [default: 2h]")
@click.option("--from", "starts", metavar="TIME", help="Such as 2026-03-01T22:00.  [default: now]")
@click.option("--until", metavar="TIME", help="When it ends, instead of --for.")
@click.option("--every", metavar="DAYS", help="Recur: day, weekday, weekend, sun, mon-wed,fri.")
@click.option("--between", metavar="HH:MM-HH:MM", help="Recur in these hours.")
@click.option("--timezone", default="UTC", show_default=True, help="Of the times given.")
@click.option(
    "--max-severity",
    type=click.Choice(SEVERITIES),
    default="critical",
    show_default=True,
    help="Anything worse still alerts.",
)
@comment_option
@click.option("--list", "listing", is_flag=True, help="List the silences that have not ended.")
@click.option("--undo", metavar="ID", help="Withdraw a silence.")
@config_option
@state_option
def command(
    matchers: tuple[str, ...],
    comment: str,
    listing: bool,
    undo: str | None,
    config_path: Path | None,
    state: Path | None,
    **terms: Any,
) -> None:
    """Keep quiet about matching activity, and learn nothing from it.

    The fields are server, database, user, client, application and table. A pattern may hold * and
    ?, or for a client be a CIDR block. A recurring silence lasts until it is withdrawn, unless it
    is given an end. The daemon announces each silence to the channels.

    \b
      txmon silence user=migrator --for 90m --max-severity warning
      txmon silence server=orders --every sun --between 02:00-04:00
    """
    if sum(map(bool, (matchers, listing, undo))) != 1:
        raise click.UsageError(
            "Give matchers such as user=etl (server='*' is all), --list or --undo."
        )
    author = local_author()
    silence = build_silence(matchers, author=author, comment=comment, **terms) if matchers else None
    with Store(state_directory(config_path, state)) as store:
        if silence:
            add_silence(store, silence)
            print_lines([_describe(silence), f"To end it: txmon silence --undo {silence.id}"])
        elif undo:
            withdrawn = withdraw(store, Silence, undo, author=author, comment=comment)
            click.echo(f"Withdrew {withdrawn.id}.")
        else:
            silences = in_force(store, Silence)
            print_lines(list(map(_describe, silences)) or ["No silences."], err=not silences)


def _describe(it: Silence) -> str:
    return "  ".join(filter(None, [it.id, it.terms, it.author and f"by {it.author}", it.comment]))
