"""Options of the commands that read the history or write to the audit trail."""

from collections.abc import Iterable

import click

from monitor.cli.options import Command
from monitor.text.words import harmless

_PERIOD_OPTIONS = (
    click.option("--since", metavar="TIME", help="Such as 2026-03-01T22:00, yesterday or 7d."),
    click.option("--until", metavar="TIME", help="Up to this time, but not including it."),
    click.option("--timezone", default="UTC", show_default=True, help="Of the times given."),
)

comment_option = click.option("--comment", default="", help="Why, for the audit trail.")


def period_options(command: Command) -> Command:
    for option in reversed(_PERIOD_OPTIONS):
        command = option(command)
    return command


def print_lines(lines: Iterable[str], *, err: bool = False) -> None:
    for line in lines:
        click.echo(harmless(line).rstrip(), err=err)
