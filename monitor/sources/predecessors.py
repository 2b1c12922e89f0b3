"""What a file source takes over when its `path` or its `server` has changed in the config."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from monitor.sources.discovery import FoundFile
from monitor.sources.positions import (
    FileBookmark,
    FilePositions,
    file_stream,
    is_scan_stream,
    saved_file_bookmarks,
)
from monitor.sources.settings import FileSource, SourceSettings


def find_predecessors(
    settings: FileSource,
    files: Collection[FoundFile],
    saved: Mapping[str, bytes],
    configured: Collection[SourceSettings],
) -> dict[str, FileBookmark]:
    """The saved streams that followed any of these files, and that no source now opens."""
    taken = {
        file_stream(it.default_server, it.path)
        for it in (settings, *configured)
        if isinstance(it, FileSource)
    }
    found = {}
    for stream, bookmark in saved_file_bookmarks(saved, settings).items():
        if stream in taken or is_scan_stream(stream):
            continue
        pattern, positions = stream.split("/", 2)[2], FilePositions(bookmark.all_positions)
        if pattern == settings.path or any(
            fnmatchcase(file.path, pattern) or positions.find(file.head) for file in files
        ):
            found[stream] = bookmark
    return found
