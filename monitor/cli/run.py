"""`txmon run`: the daemon."""

from pathlib import Path

import click
from msgspec.structs import replace

from monitor.cli.options import config_option, live_config, log_options, state_option
from monitor.config import Config
from monitor.daemon import service
from monitor.records.errors import TxmonError
from monitor.sources.discovery import FileFinder


@click.command("run")
@click.argument("files", nargs=-1, metavar="[FILE]")
@config_option
@state_option
@click.option("--listen", metavar="HOST:PORT", help="Where to serve metrics and the status page.")
@log_options
def command(
    files: tuple[str, ...],
    config_path: Path | None,
    state: Path | None,
    listen: str | None,
    **flags: str | None,
) -> None:
    """Run the daemon: follow the config's sources, or else FILE.

    FILE may be a quoted pattern, which suits a log whose name changes, or "-" for standard input.
    With no config, alerts are printed. SIGHUP reloads the config; SIGTERM saves and stops.
    """

    def read() -> Config:
        config = live_config(config_path, files, state, flags)
        try:
            return replace(config, web=replace(config.web, listen=listen or config.web.listen))
        except ValueError as error:
            raise TxmonError(f"--listen: {error}") from None

    config = read()
    for file in files:
        # A service may start before its log exists. At a prompt, it is more likely a typo.
        finder = FileFinder(file)
        if file != "-" and not finder.find() and finder.problem:
            raise TxmonError(finder.problem)
    service.run(config, read)
