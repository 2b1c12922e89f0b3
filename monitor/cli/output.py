"""What the commands print and write. Log text is escaped before it reaches a terminal."""

import sys
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import click
from msgspec import json

from monitor.records.errors import TxmonError
from monitor.text.words import escape_unprintable

LINES_A_WRITE = 1000


def print_lines(lines: Iterable[str], *, err: bool = False) -> None:
    for line in lines:
        click.echo(escape_unprintable(line).rstrip(), err=err)


def print_notes(lines: Iterable[str]) -> None:
    """On standard error, so that they stay out of a pipe."""
    print_lines(lines, err=True)


def print_json_lines(records: Iterable[object]) -> None:
    records, encode = iter(records), json.Encoder().encode_lines
    while lines := encode(islice(records, LINES_A_WRITE)):
        sys.stdout.buffer.write(lines)
    sys.stdout.buffer.flush()


def check_report_path(path: Path) -> None:
    if not path.parent.is_dir():
        raise TxmonError(f"Cannot write {path}: there is no directory {path.parent}.")
    # In `scan --html *.log` the first log stands where the report's name belongs.
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in (".html", ".htm"):
        raise TxmonError(f"--html would replace {path}. Give it a name such as report.html.")


def write_report(path: Path, html: str) -> None:
    try:
        path.touch(mode=0o600)
        path.write_text(html, encoding="utf-8")
    except OSError as error:
        raise TxmonError(f"Cannot write {path}: {error.strerror}.") from None
    print_notes([f"Wrote the report to {path}."])
