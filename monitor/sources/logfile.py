"""One log file as batches of lines."""

import bz2
import gzip
import lzma
import os
import stat
import sys
import time
import zlib
from collections.abc import Callable
from functools import partial
from io import BufferedReader, BytesIO
from itertools import repeat
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from monitor.records.batch import MAX_RECORD_BYTES, Batch
from monitor.sources.positions import FilePosition, digest, head_size

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STDIN = "-"
CHUNK_BYTES = 512 * 1024
GROWING_MINUTES = 5  # no writer stays in the middle of a line for so long
READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError)


def _decompressor(file: BufferedReader) -> Callable[[], bytes] | None:
    magic = file.peek(6)
    if magic.startswith(b"\x28\xb5\x2f\xfd"):
        return partial(zstd.ZstdFile(file).read1, CHUNK_BYTES)
    if magic.startswith(b"\x1f\x8b"):
        return partial(gzip.GzipFile(fileobj=file).read1, CHUNK_BYTES)
    if magic.startswith(b"\xfd7zXZ"):
        return partial(lzma.LZMAFile(file).read1, CHUNK_BYTES)
    if magic.startswith(b"BZh") and magic[3:4].isdigit():
        return partial(bz2.BZ2File(file).read1, CHUNK_BYTES)
    return None


class LogFile:
    """A plain or compressed file, or a pipe. Its methods raise `READ_ERRORS`."""

    def __init__(self, path: str) -> None:
        self.path = os.fsencode(path).decode(errors="replace")  # a name may be any bytes
        self.origin = "stdin" if path == STDIN else self.path
        raw = os.dup(sys.stdin.fileno()) if path == STDIN else Path(path)
        self._file = open(raw, "rb")  # noqa: PTH123, SIM115
        self.regular = stat.S_ISREG(self.stat().st_mode)
        unpack = _decompressor(self._file)
        self.compressed = unpack is not None
        self._next_chunk = unpack or partial(self._file.read1, CHUNK_BYTES)
        self._ahead = b""  # read to learn the head, and not yet split
        self._unfinished = b""  # the last line so far, cut if it is overlong
        self._line_was_read = False  # before its line feed came, so its rest is no new line
        self._taken = 0
        self.head = b""
        self.offset = 0  # just past the last line handed out
        self.lines = 0
        try:
            while (
                self.regular
                and len(self._ahead) < head_size(self._ahead)
                and (chunk := self._next_chunk())
            ):
                self._ahead += chunk
        except READ_ERRORS:
            self.close()
            raise
        self.head = self._ahead[: head_size(self._ahead)]
        self._line_end = b"\n" if b"\n" in self.head else b"\r"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def stat(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    @property
    def disk_position(self) -> int:
        return self._file.tell() if self.regular else self._taken

    @property
    def may_grow(self) -> bool:
        is_recent = time.time() - self.stat().st_mtime < GROWING_MINUTES * 60
        return self.regular and not self.compressed and is_recent

    @property
    def mid_line(self) -> bool:
        return self._taken > self.offset

    def position(self, modified: float = 0.0) -> FilePosition:
        return FilePosition(
            self.path, digest(self.head), len(self.head), self.offset, self.lines, modified
        )

    def resume(self, position: FilePosition) -> None:
        """Go on from the position. For a file that has just been opened, or read to its end."""
        self._taken = self.offset = position.offset
        self.lines = position.lines
        if not position.offset:
            return
        left = position.offset - 1
        if not self.compressed:
            self._file.seek(left)
            self._ahead, left = self._next_chunk(), 0
        while left >= len(self._ahead) > 0:
            left -= len(self._ahead)
            self._ahead = self._next_chunk()
        self._line_was_read = self._ahead[left : left + 1] not in (b"", b"\n", self._line_end)
        self._ahead = self._ahead[left + 1 :]

    def read(self) -> Batch | None:
        """The next whole lines, or None if there are none for now."""
        while chunk := self._ahead or self._next_chunk():
            self._ahead = b""
            if self._taken <= len(self.head) < head_size(self.head):
                start = self.head[: self._taken] + chunk
                self.head = start[: head_size(start)]
            self._taken += len(chunk)
            lines = self._split(chunk)
            lines[0] = (self._unfinished + lines[0])[: MAX_RECORD_BYTES + 1]
            self._unfinished = lines.pop()
            if lines:
                self.offset = self._taken - len(self._unfinished)
                return self._batch(lines)
        return None

    def _split(self, chunk: bytes) -> list[bytes]:
        """A lone CR ends a line only in a file with no line feeds. Elsewhere a client sent it."""
        if self._line_end == b"\r" and b"\n" not in chunk:
            return chunk.split(b"\r")
        self._line_end = b"\n"
        if chunk.count(b"\n", 0, 4096) > 25:
            return chunk.split(b"\n")
        # The same, in half the time if the lines are long.
        lines = list(map(bytes.removesuffix, BytesIO(chunk), repeat(b"\n")))
        return [*lines, b""] if chunk.endswith(b"\n") else lines

    def read_last_line(self) -> Batch | None:
        """The line that no line feed ended, once nothing more will be written."""
        if not self.mid_line:
            return None
        line, self._unfinished, self.offset = self._unfinished, b"", self._taken
        return self._batch([line], unended=True)

    def position_before(self, line: int, start: FilePosition) -> FilePosition:
        """Reads a plain file again, from an earlier position up to this line."""
        self._file.seek(0)
        self.resume(start)
        while (batch := self.read()) and self.lines < line:
            pass
        beyond = batch.records[line - self.lines - 1 :] if batch else []
        offset = self.offset - sum(map(len, beyond)) - len(beyond)
        return replace(self.position(self.stat().st_mtime), offset=offset, lines=line - 1)

    def was_truncated(self) -> bool:
        """Whether the open file no longer holds what was read from it."""
        if self.compressed:
            return False
        head = os.pread(self._file.fileno(), len(self.head), 0)
        return head != self.head or self.stat().st_size < self._taken

    def _batch(self, lines: list[bytes], *, unended: bool = False) -> Batch:
        if self._line_was_read:
            lines, unended, self._line_was_read = lines[1:], False, False
        first, self.lines = self.lines + 1, self.lines + len(lines)
        written = self.stat().st_mtime if self.regular else time.time()
        numbers = range(first, self.lines + 1)
        return Batch(self.origin, lines, numbers, unended=unended, written_at=lambda _: written)


def explain(path: str, error: BaseException) -> str:
    """What one of `READ_ERRORS` means, and what to do about it."""
    if isinstance(error, FileNotFoundError):
        return f"There is no file {path}. Check the path."
    if isinstance(error, IsADirectoryError):
        return f"{path} is a directory. Name the log files in it, such as {Path(path, '*.log')}."
    if isinstance(error, PermissionError):
        return (
            f"No permission to read {path}. Run txmon in the group that owns the log; "
            "for PostgreSQL also set log_file_mode = 0640."
        )
    if isinstance(error, OSError) and error.strerror:
        return f"Cannot read {path}: {error.strerror}."
    return f"{path} is damaged or incomplete ({error}). Copy or compress it again."
