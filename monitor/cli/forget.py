"""`txmon forget`: drop what was learned of an account or a server."""

from pathlib import Path

import click

from monitor.admin.audit_log import local_author
from monitor.admin.forget import forget
from monitor.cli.options import comment_option, config_option, state_directory, state_option
from monitor.cli.output import print_lines, print_notes
from monitor.history.query import Query
from monitor.history.search import search
from monitor.store import Store, lock


@click.command("forget")
@click.option("--user", metavar="NAME", help="This account, on --server or on every server.")
@click.option("--server", metavar="NAME", help="Without --user, this whole server.")
@comment_option
@config_option
@state_option
def command(
    user: str | None, server: str | None, comment: str, config_path: Path | None, state: Path | None
) -> None:
    """Drop what was learned of a poisoned account or a retired server.

    Whatever it does next is learned afresh. Its incidents and history stay. This cannot be undone,
    so consider `txmon backup` first.
    """
    if not (user or server):
        raise click.UsageError("Give --user, --server or both.")
    with Store(state_directory(config_path, state)) as store:
        forget(store, server, user, author=local_author(), comment=comment)
        what = f"account {user} on {server or 'every server'}" if user else f"server {server}"
        when = "within seconds" if lock.is_held(store.directory) else "when it next runs"
        print_lines([f"txmon forgets {what} {when}."])
        if user and not any(search(store, Query({"user": (user,)}), newest_first=True)):
            print_notes([f"The history has nothing of {user}. Is it spelt right?"])
