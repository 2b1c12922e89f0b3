"""`txmon backup`: copy the state while the daemon runs."""

from pathlib import Path

import click

from monitor.admin.backup import back_up
from monitor.cli.options import config_option, state_directory, state_option
from monitor.cli.output import print_lines
from monitor.store import Store


@click.command("backup")
@click.argument("directory", type=click.Path(path_type=Path, file_okay=False))
@config_option
@state_option
def command(directory: Path, config_path: Path | None, state: Path | None) -> None:
    """Copy the models, positions, incidents and history to a new DIRECTORY.

    The daemon may keep running. The copy is a state directory: read it with --state, or restore
    it by putting it in the old one's place while the daemon is stopped.
    """
    with Store(state_directory(config_path, state)) as store:
        copy = back_up(store, directory.expanduser())
    print_lines([f"Copied {copy.stat().st_size / 1e6:,.1f} MB of state to {directory}."])
