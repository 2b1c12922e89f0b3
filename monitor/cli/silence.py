"""`txmon silence`: keep quiet about matching activity for a time."""

from pathlib import Path
from typing import Any

import click

from monitor.admin.audit_log import local_author
from monitor.admin.overrides import silence_matchers
from monitor.cli.connection import connect, connection_options
from monitor.cli.options import comment_option
from monitor.cli.output import print_lines, print_notes
from monitor.policies.overrides import Silence
from monitor.records.alert import SEVERITIES
from monitor.web.api import operations, records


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
@connection_options
def command(
    matchers: tuple[str, ...],
    comment: str,
    listing: bool,
    undo: str | None,
    config_path: Path | None,
    state: Path | None,
    url: str | None,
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
    signed: dict[str, Any] = {"author": local_author(), "comment": comment}
    given = {name: value for name, value in terms.items() if value}
    fields = records.Matchers(**silence_matchers(matchers)) if matchers else None
    with connect(config_path, state, url) as api:
        if fields:
            request = records.NewSilence(matchers=fields, **signed, **given)
            silence = api.call(operations.add_silence, request)
            print_lines([_describe(silence), f"To end it: txmon silence --undo {silence.id}"])
        elif undo:
            withdrawn = api.call(operations.withdraw_silence, records.ChangeById(id=undo, **signed))
            print_lines([f"Withdrew {withdrawn.id}."])
        else:
            silences = api.call(operations.list_silences, records.Everything()).silences
            print_lines(map(_describe, silences))
            if not silences:
                print_notes(["No silences."])


def _describe(it: Silence) -> str:
    return "  ".join(filter(None, [it.id, it.terms, it.author and f"by {it.author}", it.comment]))
