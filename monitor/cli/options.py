"""Options that several commands share, and the settings that they add up to."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec
from msgspec.structs import asdict, replace

from monitor.config import Config, load_config
from monitor.formats.settings import FormatSettings
from monitor.records.errors import TxmonError
from monitor.sources.settings import FileSource, SourceSettings, StdinSource, covers_file

Command = TypeVar("Command", bound=Callable[..., Any])


def option_group(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """One decorator that adds these options, in this order."""

    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


config_option = click.option(
    "--config",
    "-c",
    "config_path",
    type=click.Path(path_type=Path),
    metavar="FILE",
    envvar="TXMON_CONFIG",
    help="The YAML config.  [env: TXMON_CONFIG]",
)
state_option = click.option(
    "--state",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The state directory, instead of the config's.",
)
comment_option = click.option("--comment", default="", help="Why, for the audit trail.")
period_options = option_group(
    click.option("--since", metavar="TIME", help="Such as 2026-03-01T22:00, yesterday or 7d."),
    click.option("--until", metavar="TIME", help="Up to this time, but not including it."),
    click.option("--timezone", default="UTC", show_default=True, help="Of the times given."),
)
# How to read a log. A command takes these as `**flags`.
log_options = option_group(
    click.option("--format", metavar="NAME", help="The log's format.  [default: recognised]"),
    click.option("--timezone", metavar="ZONE", help="The log's zone, such as America/Chicago."),
    click.option("--log-line-prefix", metavar="TEXT", help="PostgreSQL's log_line_prefix."),
    click.option("--server", metavar="NAME", help="The server's name.  [default: as in the log]"),
)


def with_flags(source: SourceSettings, flags: dict[str, str | None]) -> SourceSettings:
    given = {key: value for key, value in flags.items() if value is not None}
    try:
        return msgspec.convert(asdict(source) | given, type(source))
    except msgspec.ValidationError as error:
        raise TxmonError(str(error).replace("at `$.", "at `--")) from None


def log_settings(
    config: Config, files: Sequence[str], flags: dict[str, str | None]
) -> SourceSettings:
    """How to read these files: as the source that follows them would, else as the first one."""
    following = (
        source
        for source in config.sources
        if isinstance(source, FileSource) and any(covers_file(source.path, file) for file in files)
    )
    first = config.sources[0] if config.sources else StdinSource()
    return with_flags(next(following, first), flags)


def state_directory(config_path: Path | None, state: Path | None) -> Path:
    """For commands that only look into the daemon's store."""
    return state or Path(load_config(config_path, secrets=False).state_directory)


def live_config(
    config_path: Path | None, files: Sequence[str], state: Path | None, flags: dict[str, str | None]
) -> Config:
    """The daemon's config, with what the command line says put over it."""
    if len(files) > 1:
        raise TxmonError(
            "Give one FILE. For a log of many files put the pattern in quotes, as in "
            "'postgresql-*.json', so that new ones are found too. Several logs need a --config."
        )
    config = load_config(config_path)
    sources = [_following(file, log_settings(config, [file], flags)) for file in files]
    return replace(
        config,
        sources=tuple(sources or (with_flags(source, flags) for source in config.sources)),
        state_directory=str(state or config.state_directory),
    )


def _following(file: str, like: SourceSettings) -> SourceSettings:
    keys = {key: getattr(like, key) for key in FormatSettings.__struct_fields__}
    return (
        StdinSource(**keys) if file == "-" else FileSource(path=str(Path(file).absolute()), **keys)
    )
