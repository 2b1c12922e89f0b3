"""How far each file of a log has been read, whatever it is called by now."""

import hashlib
import re
from collections.abc import Iterable, Mapping

from msgspec import Struct, field, msgpack

from monitor.formats.settings import FormatSettings
from monitor.records.capped import put_capped
from monitor.sources.bookmarks import BOOKMARK_KEY, saved_bookmark
from monitor.sources.settings import SourceSettings

HEAD_BYTES = 4096
LONG_HEAD_BYTES = 65536
MAX_POSITIONS = 10_000


class FilePosition(Struct, frozen=True, array_like=True):
    """A file is known by a digest of its first bytes.

    Unlike its name and its inode, these survive renaming, copying and compression.
    """

    path: str
    digest: bytes
    head_bytes: int
    offset: int = 0
    lines: int = 0
    modified: float = 0.0  # the file's time when its end was reached

    def fits(self, head: bytes) -> bool:
        return self.digest == digest(head[: self.head_bytes])


class FileBookmark(Struct, frozen=True):
    positions: tuple[FilePosition, ...] = field(default=(), name="marks")
    current: FilePosition | None = None  # the file that the reader is in the middle of
    since: float = 0.0  # when following began; files rotated away before then are history

    @property
    def all_positions(self) -> tuple[FilePosition, ...]:
        return (*self.positions, self.current) if self.current else self.positions


def head_size(start: bytes) -> int:
    """A long first line may be a header that many files share, so their heads reach past it."""
    return HEAD_BYTES if b"\n" in start[: HEAD_BYTES // 2] else LONG_HEAD_BYTES


def digest(head: bytes) -> bytes:
    return hashlib.blake2b(head, digest_size=16).digest()


def file_stream(server: str, name: str) -> str:
    return f"file/{server}/{name}"


def scan_stream(server: str, number: int) -> str:
    return file_stream(server, f"scan-{number}")


def is_scan_stream(name: str) -> bool:
    return re.fullmatch(r"file/[^/]*/scan-\d+", name) is not None


def saved_file_bookmarks(
    saved: Mapping[str, bytes], settings: FormatSettings
) -> dict[str, FileBookmark]:
    """Those of all scans and file sources, by stream."""
    keys = [key for key in saved if key.startswith(f"{BOOKMARK_KEY}file/") and saved[key]]
    return {
        stream: msgpack.decode(saved_bookmark(saved, stream, settings), type=FileBookmark)
        for stream in (key.removeprefix(BOOKMARK_KEY) for key in keys)
    }


class FilePositions:
    """The furthest position of each file. The least recently added are forgotten first."""

    def __init__(self, positions: Iterable[FilePosition] = ()) -> None:
        self._by_digest: dict[bytes, FilePosition] = {}
        self._head_sizes: set[int] = set()
        self._all: tuple[FilePosition, ...] | None = None
        self._found: dict[bytes, FilePosition | None] = {}
        for position in positions:
            self.add(position)

    @classmethod
    def saved_for(cls, settings: SourceSettings, saved: Mapping[str, bytes]) -> "FilePositions":
        """What any scan or file source has read of this server, so that none reads it again."""
        prefix = file_stream(settings.default_server, "")
        bookmarks = saved_file_bookmarks(saved, settings).items()
        return cls(
            it for name, own in bookmarks if name.startswith(prefix) for it in own.all_positions
        )

    @property
    def all(self) -> tuple[FilePosition, ...]:
        if self._all is None:
            self._all = tuple(self._by_digest.values())
        return self._all

    def find(self, head: bytes) -> FilePosition | None:
        """The position of the file that begins so. A longer match beats a mere common header."""
        if head not in self._found:
            if len(self._found) >= MAX_POSITIONS:
                self._found.clear()
            sizes = sorted((size for size in self._head_sizes if size <= len(head)), reverse=True)
            matches = (self._by_digest.get(digest(head[:size])) for size in sizes)
            self._found[head] = next(filter(None, matches), None)
        return self._found[head]

    def add(self, position: FilePosition) -> None:
        other = self._by_digest.get(position.digest, position)
        self.remove(position)
        furthest = other if other.offset > position.offset else position
        put_capped(self._by_digest, position.digest, furthest, MAX_POSITIONS)
        self._head_sizes.add(position.head_bytes)

    def remove(self, position: FilePosition | None) -> None:
        if position:
            self._by_digest.pop(position.digest, None)
        self._all = None
        self._found.clear()
