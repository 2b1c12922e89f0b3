"""`txmon login`: print a link that logs a browser in to the status page."""

from pathlib import Path

import click

from monitor.admin.audit_log import local_author
from monitor.cli.options import config_option, state_directory, state_option
from monitor.records.errors import TxmonError
from monitor.web import tokens


@click.command("login")
@click.option("--url", help="Where your browser reaches the page, as through a tunnel.")
@config_option
@state_option
def command(url: str | None, config_path: Path | None, state: Path | None) -> None:
    """Print a link that logs a browser in to the status page. It works for an hour."""
    directory = state_directory(config_path, state).expanduser()
    try:
        served_at = (directory / tokens.URL_FILE).read_text(encoding="utf-8").strip()
        token = tokens.read_token(directory)
    except FileNotFoundError:
        raise TxmonError(
            f"No daemon has served a page from {directory}. Start `txmon run`, or give its "
            "--config or --state."
        ) from None
    except PermissionError:
        raise TxmonError(f"Run this as the user who owns {directory}.") from None
    page_url = (url or served_at).rstrip("/") + "/"
    if token:
        click.echo(tokens.login_link(page_url, token, local_author()))
    else:
        click.echo(page_url)
        click.echo("Give your name there, and web.token as the password.", err=True)
