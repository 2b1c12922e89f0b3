"""Which files make up a followed log, rotated ones included."""

import glob
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from monitor.sources.logfile import READ_ERRORS, LogFile, explain
from monitor.sources.positions import MAX_POSITIONS, FilePosition

MAX_FILES = MAX_POSITIONS // 2  # so that no file in view loses its position
MIN_HEAD_BYTES = 512  # fewer may be a header that another server's log has too


class FoundFile(NamedTuple):
    """Sorts oldest first."""

    modified: float
    named: bool  # by the pattern, as opposed to found beside it under a rotated name
    path: str
    size: int
    head: bytes
    compressed: bool


def has_wildcards(pattern: str) -> bool:
    return glob.escape(pattern) != pattern and not Path(pattern).exists()


class FileFinder:
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.problem: str | None = None
        self._seen: dict[tuple[str, int, int, int], FoundFile] = {}
        self._olddir: str | None = None

    def add_olddir(self, position: FilePosition) -> bool:
        """Look for a lost file in the directories below and beside the log's, where logrotate's
        `olddir` usually is. If it is there, so are the later rotations."""
        if position.head_bytes < MIN_HEAD_BYTES:
            return False
        lost = Path(position.path).absolute()
        for root in (lost.parent, lost.parent.parent):
            for path in root.glob(f"*/{glob.escape(lost.name)}[._-]*"):
                with suppress(*READ_ERRORS):
                    if path.is_file() and position.fits(
                        _inspect(str(path), False, path.stat()).head
                    ):
                        self._olddir = str(path.parent)
                        return True
        return False

    def find(self) -> list[FoundFile]:
        """The files as they are now, oldest first. Only those that have changed are opened."""
        seen, problems = {}, []
        for path, named in dict(self._paths()).items():
            try:
                status = Path(path).stat()
                if stat.S_ISREG(status.st_mode):
                    key = (path, status.st_ino, status.st_size, status.st_mtime_ns)
                    seen[key] = self._seen.get(key) or _inspect(path, named, status)
                elif path == self.pattern:
                    problems.append(self._not_a_file(status))
            except FileNotFoundError:
                continue
            except READ_ERRORS as error:
                if named:
                    problems.append(explain(path, error))
        if not any(found.named for found in seen.values()):
            problems.append(self._why_none())
        self._seen, self.problem = seen, next(iter(problems), None)
        return sorted(seen.values())[-MAX_FILES:]

    def _paths(self) -> Iterator[tuple[str, bool]]:
        wild = has_wildcards(self.pattern)
        pattern = self.pattern if wild else glob.escape(self.pattern)
        moved = [f"{glob.escape(self._olddir)}/{Path(pattern).name}"] if self._olddir else []
        for stem in (pattern, *moved):
            for path in glob.iglob(f"{stem}[._-]*"):  # noqa: PTH207
                if _is_rotated(path):
                    yield path, False
        for path in glob.iglob(pattern) if wild else [self.pattern]:  # noqa: PTH207
            yield path, True

    def _not_a_file(self, status: os.stat_result) -> str:
        if stat.S_ISDIR(status.st_mode):
            return explain(self.pattern, IsADirectoryError())
        return f"{self.pattern} is not a regular file. Read a pipe with: txmon run - < PIPE"

    def _why_none(self) -> str:
        directory = Path(self.pattern).parent
        with suppress(FileNotFoundError, NotADirectoryError):
            try:
                next(directory.iterdir(), None)
            except PermissionError as error:
                return explain(str(directory), error)
        return f"No file matches {self.pattern}. Check the path."


def _is_rotated(path: str) -> bool:
    """Such as log.1, log-20270102.gz and log.old, but not log.json or log.bak."""
    suffix = Path(path).suffix.lower()
    return suffix in (".gz", ".zst", ".xz", ".bz2", ".old") or suffix[-1:].isdigit()


def _inspect(path: str, named: bool, status: os.stat_result) -> FoundFile:
    with LogFile(path) as file:
        return FoundFile(status.st_mtime, named, path, status.st_size, file.head, file.compressed)
