"""Finds the daemon's stream for a file that a scan reads. It holds what that log has pending."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from monitor.sources.bookmarks import due_rewind_point
from monitor.sources.logfile import READ_ERRORS, LogFile
from monitor.sources.positions import (
    FilePosition,
    FilePositions,
    file_stream,
    is_scan_stream,
    saved_file_bookmarks,
)
from monitor.sources.settings import SourceSettings, covers_file


class FollowedLogs:
    """`paths` are the scan's, and `positions` those from which it goes on."""

    def __init__(
        self,
        saved: Mapping[str, bytes],
        settings: SourceSettings,
        positions: FilePositions,
        paths: Sequence[str],
    ) -> None:
        self._prefix = file_stream(settings.default_server, "")
        # Where the daemon stopped, by stream. One that is to be read again starts afresh.
        self.stops = {
            stream: bookmark.current
            for stream, bookmark in saved_file_bookmarks(saved, settings).items()
            if stream.startswith(self._prefix)
            and not (is_scan_stream(stream) or due_rewind_point(saved, stream, settings))
        }
        self._unfinished = {
            stream: path
            for stream, stop in self.stops.items()
            if stop and (path := _unfinished_file(stop, positions, [*paths, stop.path]))
        }

    def take_streams(self, path: str) -> list[str]:
        """The one that stopped within this file, or else those whose pattern it matches.

        No other file may come before the rest of the one that a stream stopped in.
        """
        for stream, unfinished in self._unfinished.items():
            if unfinished == path:
                del self._unfinished[stream]
                return [stream]
        return [
            stream
            for stream in self.stops
            if stream not in self._unfinished
            and covers_file(stream.removeprefix(self._prefix), path)
        ]


def _unfinished_file(stop: FilePosition, positions: FilePositions, paths: list[str]) -> str | None:
    """The first that is the file in which the daemon stopped, if it has unread lines."""
    for path in filter(lambda it: Path(it).is_file(), paths):
        with suppress(*READ_ERRORS), LogFile(path) as file:
            if stop.fits(file.head):
                file.resume(positions.find(file.head) or stop)
                if file.read():
                    return path
    return None
