"""Follows a log through its files, however they are rotated, and also while txmon is down.

There is one rule: read the oldest file that holds something unread. As files are known by their
first bytes, a renamed, copied or compressed file is simply the same file in another place.
"""

import logging
import re
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec import msgpack
from msgspec.structs import replace

from monitor.records.batch import Batch
from monitor.sources.discovery import FileFinder, FoundFile
from monitor.sources.logfile import READ_ERRORS, LogFile, explain
from monitor.sources.positions import (
    BOOKMARK_KEY,
    FileBookmark,
    FilePosition,
    FilePositions,
    digest,
    file_stream,
)
from monitor.sources.settings import FileSource
from monitor.sources.source import Gap, Source, StreamUpdate

POLL_SECONDS, MAX_POLL_SECONDS = 0.05, 0.25
POLLS_A_SECOND = 400  # by all followers together, or their threads do little but wake each other
SEARCH_SECONDS = 0.5
SEARCH_SHARE = 0.05  # of the time, at most, when there are thousands of files
HALF_LINE_SECONDS = 2.0  # how long an unfinished line may keep the next file waiting
RETRY_SECONDS = 60.0  # for a damaged file that has not changed

DATED_NAME = re.compile(r"\d{4}-\d\d-\d\d")

log = logging.getLogger(__name__)


class FileFollower(Source):
    """`among` is the number of the daemon's sources."""

    def __init__(self, settings: FileSource, saved: Mapping[str, bytes], among: int = 1) -> None:
        super().__init__(settings, saved)
        self._poll_seconds = min(max(POLL_SECONDS, among / POLLS_A_SECOND), MAX_POLL_SECONDS)
        self._stream = file_stream(settings.default_server, settings.path)
        self._finder = FileFinder(settings.path)
        self._search_at = 0.0
        own = saved.get(BOOKMARK_KEY + self._stream)
        bookmark = (
            msgpack.decode(own, type=FileBookmark) if own else FileBookmark(since=time.time())
        )
        self._skips_history = own is None and settings.start == "end"
        self._since = bookmark.since
        self._positions = FilePositions.saved_for(settings.default_server, saved)
        # A scan may have gone further in the current file since.
        self._current = bookmark.current if bookmark.current in self._positions.all else None
        self._positions.remove(self._current)
        self._failures: dict[FoundFile, tuple[float, str]] = {}  # when to retry, and what was wrong
        self._file: LogFile | None = None
        self._ended = 0.0  # the open file's time of modification, if it has been read to its end
        self._behind = True

    def read(self) -> None:
        if DATED_NAME.search(Path(self._finder.pattern).name):
            log.warning(
                "%s has a date in its name, so the log will go on in a file that txmon does not "
                "follow. Put * in place of the date, and the path in quotes.",
                self._finder.pattern,
            )
        try:
            if self._skips_history:
                self._go_to_end()
            self.report(assigned={self._stream: self._bookmark()})
            while True:
                if self._current and not self._file:
                    self._find_again(self._current)
                if not self._read_on() and not self._move_on():
                    self.sleep(self._poll_seconds)
        finally:
            self._close()

    def _read_on(self) -> bool:
        """Whether the open file may have more to give at once."""
        if not (file := self._file):
            return False
        while self._stream in self.paused:
            self.sleep(self._poll_seconds)
        try:
            modified = file.stat().st_mtime
            batch = file.read()
            # Checked after reading, as those bytes may already belong to the new content.
            if file.was_truncated():
                self._close()
                return True
        except READ_ERRORS as error:
            self._note_failure(self._found, error)
            self._leave()
            return False
        self._ended = 0.0 if batch else modified
        if batch:
            self._deliver(batch, file)
        return batch is not None

    def _move_on(self) -> bool:
        """Open the next file if one has something unread, or else report having caught up."""
        began = time.monotonic()
        if began < self._search_at:
            if self._behind:
                self._behind = False
                self.report(lag={self._stream: 0})
            return False
        files = self._find_files()
        following = next(filter(self._is_unread, files), None)
        if following is None:
            took = time.monotonic() - began
            self._search_at = began + max(SEARCH_SECONDS, took / SEARCH_SHARE)
            self._behind = False
            self.report(lag={self._stream: 0} if files or self._file else None)
            return False
        # The open file may have had its last lines during the search.
        return self._read_on() or self._open(following)

    def _find_files(self) -> list[FoundFile]:
        files, now = self._finder.find(), time.monotonic()
        self._failures = {
            found: failure
            for found, failure in self._failures.items()
            if failure[0] > now and found in files
        }
        damage = (words for _, words in self._failures.values())
        self.trouble = self._finder.trouble or next(damage, None)
        plain = {found.head for found in files if not found.compressed}
        return [it for it in files if not (it.compressed and it.head in plain)]

    def _position_of(self, head: bytes) -> FilePosition | None:
        position, current = self._positions.find(head), self._current
        if (
            current
            and current.fits(head)
            and not (position and position.head_bytes > current.head_bytes)
        ):
            return current
        return position

    def _is_unread(self, found: FoundFile) -> bool:
        if not found.head or found in self._failures:
            return False
        position = self._position_of(found.head)
        if position is None:
            return found.named or found.modified >= self._since
        if position is self._current and self._file:  # unless it has been replaced by a longer copy
            is_plain = not (found.compressed or self._file.compressed)
            return is_plain and found.size > self._file.stat().st_size
        if found.compressed:
            return found.modified > position.modified
        return found.size > position.offset

    def _open(self, found: FoundFile) -> bool:
        position = self._position_of(found.head)
        continues = position is not None and position is self._current
        if self._file and not continues and self._awaits_line_end(self._file):
            return False
        try:
            file = _open_at(found, position)
        except READ_ERRORS as error:
            self._note_failure(found, error)
            return False
        if file is None:  # rotated again since the search
            return False
        if continues:
            self._close()
        else:
            if self._file and (last_line := self._file.read_last_line()):
                self._deliver(last_line, self._file)
            self._leave()
            self._positions.remove(position)
            self._deliver(None, file)
        self._file, self._found, self._ended = file, found, 0.0
        log.debug("Reading %s from line %d.", file.path, file.lines + 1)
        return True

    def _awaits_line_end(self, file: LogFile) -> bool:
        return file.mid_line and 0 <= time.time() - self._ended < HALF_LINE_SECONDS

    def _find_again(self, position: FilePosition) -> None:
        """After a restart or a truncation: go on in whichever file now holds these bytes."""
        if not (files := self._find_files()):
            return  # the disk may not be mounted yet
        same = [it for it in files if self._position_of(it.head) is position]
        whole = [it for it in same if it.compressed or it.size >= position.offset]
        if any(self._open(found) for found in reversed(whole)):
            return
        if whole and not any(found in self._failures for found in whole):
            return
        if self._ended:
            log.warning("%s was truncated, and no copy of it was found.", position.path)
        else:
            words = (
                f"{position.path} was removed or overwritten after line {position.lines:,} had "
                "been read, and no rotated copy is beside it. Later lines were not judged."
            )
            self.report(gap=Gap(self._stream, f"{position.digest.hex()}:{position.offset}", words))
        if same and not whole:
            self._current = None  # cut short in place: read what it now holds
        self._leave()
        self.report(updates=[StreamUpdate(self._stream, None, self._bookmark())])

    def _go_to_end(self) -> None:
        files = [found for found in self._find_files() if found.head]
        positions = [
            FilePosition(it.path, digest(it.head), len(it.head), it.size, 0, it.modified)
            for it in files
        ]
        if positions and not files[-1].compressed:
            # Read through, to stop at the end of a line and to know its number.
            with suppress(*READ_ERRORS), LogFile(positions[-1].path) as file:
                while file.offset < files[-1].size and file.read():
                    self.sleep(0)
                positions[-1] = file.position()
        self._positions = FilePositions(positions)

    def _deliver(self, batch: Batch | None, file: LogFile) -> None:
        self._current, self._behind = file.position(), True
        update = StreamUpdate(self._stream, batch, self._bookmark())
        self.report(updates=[update], lag={self._stream: 1})

    def _leave(self) -> None:
        if self._current:
            self._positions.add(replace(self._current, modified=self._ended))
        self._current = None
        self._close()

    def _close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _bookmark(self) -> FileBookmark:
        return FileBookmark(self._positions.all, self._current, self._since)

    def _note_failure(self, found: FoundFile, error: BaseException) -> None:
        self._failures[found] = (time.monotonic() + RETRY_SECONDS, explain(found.path, error))


def _open_at(found: FoundFile, position: FilePosition | None) -> LogFile | None:
    with ExitStack() as cleanup:
        file = cleanup.enter_context(LogFile(found.path))
        if not file.head.startswith(found.head):
            return None
        if position:
            file.resume(position)
        cleanup.pop_all()
        return file
