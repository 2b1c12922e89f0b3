"""Whole files, read once from start to end."""

import glob
import sys
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike, fspath

from monitor.records.batch import Batch
from monitor.records.errors import TxmonError
from monitor.sources.discovery import has_wildcards
from monitor.sources.logfile import READ_ERRORS, LogFile, explain

PROGRESS_SECONDS = 0.5


@contextmanager
def explaining(path: str) -> Iterator[None]:
    try:
        yield
    except READ_ERRORS as error:
        raise TxmonError(explain(path, error)) from None


def expand(paths: Iterable[str]) -> tuple[str, ...]:
    """Quoted patterns as the files that they match. One that matches none fails when opened."""
    return tuple(
        found
        for path in paths
        for found in (has_wildcards(path) and sorted(glob.glob(path))) or [path]  # noqa: PTH207
    )


def open_log(path: str | PathLike[str]) -> LogFile:
    with explaining(fspath(path)):
        return LogFile(fspath(path))


def read_batches(path: str | PathLike[str]) -> Generator[Batch]:
    """The lines of a plain or compressed file, or of standard input for "-"."""
    with open_log(path) as file:
        yield from read_to_end(file)


def read_to_end(file: LogFile) -> Iterator[Batch]:
    """The rest of an open file, with progress on a terminal once it takes a while."""
    show_at = time.monotonic() + PROGRESS_SECONDS if sys.stderr.isatty() else float("inf")
    try:
        while True:
            with explaining(file.origin):
                batch = file.read() or file.read_last_line()
            if batch is None:
                return
            if time.monotonic() >= show_at:
                show_at = time.monotonic() + PROGRESS_SECONDS
                _show_progress(file)
            yield batch
            if batch.unended:  # what is written from now on would pass for a line of its own
                return
    finally:
        clear_progress()


def _show_progress(file: LogFile) -> None:
    size = file.stat().st_size
    share = f"{min(1, file.disk_position / size):.0%}, " if file.regular and size else ""
    sys.stderr.write(f"\x1b[2KReading: {share}{file.lines:,} lines\r")
    sys.stderr.flush()


def clear_progress() -> None:
    """Call before printing while a file is being read."""
    if sys.stderr.isatty():
        sys.stderr.write("\x1b[2K")
        sys.stderr.flush()
