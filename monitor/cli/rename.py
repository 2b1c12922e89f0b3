"""`txmon rename`: give a server another name, and keep what is known of it."""

from pathlib import Path

import click

from monitor.admin.audit_log import local_author
from monitor.admin.rename import rename_server
from monitor.cli.options import comment_option, config_option, state_directory, state_option
from monitor.cli.output import print_lines
from monitor.store import Store
from monitor.store.file import require_state


@click.command("rename")
@click.argument("old")
@click.argument("new")
@comment_option
@config_option
@state_option
def command(old: str, new: str, comment: str, config_path: Path | None, state: Path | None) -> None:
    """Move a server's model, positions, incidents and history to a NEW name.

    Stop the daemon first, and change the name in its config before starting it again.
    """
    require_state(directory := state_directory(config_path, state))
    with Store(directory, owner=True) as store:
        rename_server(store, old, new, author=local_author(), comment=comment)
    print_lines([f"Renamed {old} to {new}. Wherever the config says {old}, write {new}."])
