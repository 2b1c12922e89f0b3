"""What a file source takes over from a scan, or when its `path` or its `server` has changed."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from monitor.sources.discovery import FoundFile
from monitor.sources.positions import (
    FileBookmark,
    FilePositions,
    file_stream,
    is_scan_stream,
    saved_file_bookmarks,
    scan_stream,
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


def heirs_of_scans(
    saved: Collection[str], configured: Collection[SourceSettings]
) -> dict[str, str]:
    """For the saved stream of a scan, the new stream that goes on with its log.

    That needs the scan's sessions and unfinished statements, whose other records are yet to come.
    """
    files = [it for it in configured if isinstance(it, FileSource)]
    heirs = {}
    for source in files:
        server = source.default_server
        own = [stream for stream in saved if stream.startswith(file_stream(server, ""))]
        if (
            own == [scan_stream(server, 0)]
            and sum(it.default_server == server for it in files) == 1
        ):
            heirs[own[0]] = file_stream(server, source.path)
    return heirs
