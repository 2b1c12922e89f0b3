"""The `txmon` command. Each subcommand is one module, imported only when it is called."""

import importlib

import click

from monitor.records.errors import TxmonError

COMMANDS = {
    "demo": "Watch txmon learn a simulated shop and explain its incidents.",
    "scan": "Replay log files and print the alerts. Sends nothing.",
    "run": "Run the daemon.",
    "check": "Validate the config and try its sources and channels.",
    "login": "Print a link that logs you in to the status page.",
    "incidents": "List incidents, or show one.",
    "search": "Search the history: who did what, and when.",
    "accept": "Declare what an incident did to be normal.",
    "silence": "Keep quiet about matching activity for a time.",
    "audit": "Report privileged activity, policy breaches and overrides.",
    "forget": "Drop what was learned of an account or a server.",
    "rename": "Give a server another name, and keep its model.",
    "backup": "Copy the state while the daemon runs.",
    "events": "Print the events parsed from log files as JSON Lines.",
    "outliers": "Find the odd rows of a CSV or .npz table.",
}


class LazyGroup(click.Group):
    """Lists commands without importing them, which keeps `--help` quick."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except TxmonError as error:
            raise click.ClickException(str(error)) from None
        except UnicodeEncodeError as error:  # such as an argument typed in another encoding
            raise click.ClickException(f"Some text is not valid {error.encoding}.") from None
        except BrokenPipeError:
            raise  # click ends quietly, as it should for `txmon events | head`
        except OSError as error:  # such as a full disk behind standard output
            raise click.ClickException(str(error)) from None


@click.group("txmon", cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="txmon")
def main() -> None:
    """Learn what is normal in a database's log, and explain what is not."""
