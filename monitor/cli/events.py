"""`txmon events`: shows what the parsers make of log files."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from monitor.cli.options import config_option, log_options, log_settings
from monitor.cli.output import print_notes
from monitor.config import load_config
from monitor.formats.events import encode_events
from monitor.formats.reader import Reader
from monitor.pipeline import summary
from monitor.records.errors import TxmonError
from monitor.records.event import Event
from monitor.records.parse_stats import ParseStats
from monitor.sources.replay import clear_progress, expand, read_batches
from monitor.text.words import format_counts

REJECTS_SHOWN = 5


@click.command("events")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@config_option
@log_options
def command(files: tuple[str, ...], config_path: Path | None, **flags: str | None) -> None:
    """Print the events parsed from log files as JSON Lines.

    The files are read in order, as one log. They may be compressed, and "-" is standard input.
    The output holds no SQL literal or error text, and is itself a format that txmon reads. The
    format, the match rate and what the log's settings hide go to standard error.
    """
    settings = log_settings(load_config(config_path, secrets=False), files, flags)
    files = expand(files)
    reader = Reader(settings, settings.default_server)
    for events in _read(reader, files):
        if events:
            clear_progress()
            sys.stdout.buffer.write(encode_events(events))
            sys.stdout.buffer.flush()

    print_notes(_summary(reader.stats))
    if cause := summary.why_no_events([reader]):
        raise TxmonError(cause)
    for note in summary.notes([reader]):
        click.echo(f"Note: {note}", err=True)


def _read(reader: Reader, files: Sequence[str]) -> Iterator[list[Event]]:
    for file in files:
        yield from map(reader.read, read_batches(file))
        yield reader.end_origin()
    yield reader.finish()


def _summary(stats: ParseStats) -> Iterator[str]:
    if not stats.records:
        return
    matched = max(0, stats.records - stats.unread)
    rate = matched * 1000 // stats.records / 10  # rounded down, so that 100% means all
    yield (
        f"Format {stats.format or 'unknown'}: matched {matched:,} of {stats.records:,} records "
        f"({rate:g}%), giving {summary.describe_events(stats)}."
    )
    for title, counts in (("Skipped", stats.skipped), ("Rejected", stats.rejected)):
        if counts:
            yield f"{title}: {format_counts(counts.items())}."
    for reject in stats.rejects[-REJECTS_SHOWN:]:
        yield f"  {reject.origin}:{reject.position}: {reject.reason}"
