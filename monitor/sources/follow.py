"""Follows a log through its files, however they are rotated, and also while txmon is down.

There is one rule: read the oldest file that holds something unread. As files are known by their
first bytes, a renamed, copied or compressed file is simply the same file in another place.
"""

import logging
import re
import time
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from fnmatch import fnmatchcase
from math import inf
from pathlib import Path

from msgspec import msgpack
from msgspec.structs import replace

from monitor.records.batch import Batch
from monitor.sources.bookmarks import saved_bookmark
from monitor.sources.discovery import FileFinder, FoundFile
from monitor.sources.logfile import READ_ERRORS, LogFile, explain
from monitor.sources.positions import FileBookmark, FilePosition, FilePositions, digest, file_stream
from monitor.sources.predecessors import find_predecessors
from monitor.sources.settings import FileSource, SourceSettings
from monitor.sources.source import Gap, Source, StreamUpdate, split_replay

POLL_SECONDS, MAX_POLL_SECONDS = 0.05, 0.25
POLLS_A_SECOND = 400  # by all followers together, or their threads do little but wake each other
SEARCH_SECONDS = 0.5
SEARCH_SHARE = 0.05  # of the time, at most, when there are thousands of files
HALF_LINE_SECONDS = 2.0  # how long an unfinished line may keep the next file waiting
IDLE_SECONDS = 2.0  # a file that was seen unchanged for so long lost nothing to a truncation
RETRY_SECONDS = 60.0  # for a damaged file that has not changed

DATED_NAME = re.compile(r"\d{4}-\d\d-\d\d")

log = logging.getLogger(__name__)


class FileFollower(Source):
    """`configured` are all of the daemon's sources."""

    settings: FileSource

    def __init__(
        self,
        settings: FileSource,
        saved: Mapping[str, bytes],
        configured: Collection[SourceSettings] = (),
    ) -> None:
        super().__init__(settings, saved)
        self._configured = configured
        share = len(configured) / POLLS_A_SECOND
        self._poll_seconds = min(max(POLL_SECONDS, share), MAX_POLL_SECONDS)
        self._stream = file_stream(settings.default_server, settings.path)
        self._finder = FileFinder(settings.path)
        self._search_at = 0.0
        self._since = time.time()
        self._positions = FilePositions.saved_for(settings, saved)
        self._current: FilePosition | None = None
        self._alerted = FilePositions()  # how far files were read under another server's name
        self._failures: dict[FoundFile, tuple[float, str]] = {}  # when to retry, and what was wrong
        self._file: LogFile | None = None
        self._ended = 0.0  # the open file's time of modification, if it has been read to its end
        self._size_seen = 0  # the open file's, at the last look
        self._looked_at = 0.0
        self._behind = True

    def read(self) -> None:
        if DATED_NAME.search(Path(self._finder.pattern).name):
            log.warning(
                "%s has a date in its name, so the log will go on in a file that txmon does not "
                "follow. Put * in place of the date, and the path in quotes.",
                self._finder.pattern,
            )
        try:
            self._resume()
            while True:
                if self._current and not self._file:
                    self._reopen(self._current)
                if not self._read_current() and not self._open_next():
                    self.sleep(self._poll_seconds)
        finally:
            self._close()

    def _resume(self) -> None:
        """From this stream's bookmark, or else from that of the source that it replaces."""
        files = [found for found in self._find_files() if found.head]
        former = find_predecessors(self.settings, files, self.saved, self._configured)
        prefix = file_stream(self.settings.default_server, "")
        others = [bookmark for name, bookmark in former.items() if not name.startswith(prefix)]
        self._alerted = FilePositions(it for old in others for it in old.all_positions if it.lines)

        bookmark, renamed = FileBookmark(since=self._since), {}
        if own := saved_bookmark(self.saved, self._stream, self.settings):
            bookmark = msgpack.decode(own, type=FileBookmark)
        elif name := next((name for name in former if name.startswith(prefix)), None):
            bookmark, renamed = former[name], {name: self._stream}
            if (current := bookmark.current) and not (
                fnmatchcase(current.path, self.settings.path)
                or any(current.fits(found.head) for found in files)
            ):
                bookmark = replace(bookmark, current=None)  # the new path leaves that file out
        elif others:
            bookmark = FileBookmark(since=min(old.since for old in others))
        self._since = bookmark.since
        if bookmark.current in self._positions.all:  # unless a scan has gone further since
            self._current = bookmark.current
            self._positions.remove(self._current)
        if not own and self.settings.start == "end":
            self._skip_history(files, continues=bool(former))
        self.report(assigned={self._stream: self._bookmark()}, renamed=renamed)

    def _read_current(self) -> bool:
        """Whether the open file may have more to give at once."""
        if not (file := self._file):
            return False
        while self._stream in self.paused:
            self.sleep(self._poll_seconds)
        try:
            status = file.stat()
            self._size_seen = max(self._size_seen, 0 if file.compressed else status.st_size)
            batch = file.read()
            # Checked after reading, as those bytes may already belong to the new content.
            if file.was_truncated():
                self._close()
                return True
        except READ_ERRORS as error:
            self._record_failure(self._found, error)
            self._finish_file()
            return False
        self._ended, self._looked_at = 0.0 if batch else status.st_mtime, time.time()
        if batch:
            self._report_batch(batch, file)
        return batch is not None

    def _open_next(self) -> bool:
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
        return self._read_current() or self._open(following)

    def _find_files(self) -> list[FoundFile]:
        files, now = self._finder.find(), time.monotonic()
        self._failures = {
            found: failure
            for found, failure in self._failures.items()
            if failure[0] > now and found in files
        }
        damage = (message for _, message in self._failures.values())
        self.problem = self._finder.problem or next(damage, None)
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
            is_history = found.modified < self._since and not self._alerted.find(found.head)
            return found.named or not is_history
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
            self._record_failure(found, error)
            return False
        if file is None:  # rotated again since the search
            return False
        if continues:
            self._close()
        else:
            if self._file and (last_line := self._file.read_last_line()):
                self._report_batch(last_line, self._file)
            self._finish_file()
            self._positions.remove(position)
            self._report_batch(None, file)
        self._file, self._found, self._ended, self._size_seen = file, found, 0.0, 0
        log.debug("Reading %s from line %d.", file.path, file.lines + 1)
        return True

    def _awaits_line_end(self, file: LogFile) -> bool:
        return file.mid_line and 0 <= time.time() - self._ended < HALF_LINE_SECONDS

    def _reopen(self, position: FilePosition) -> None:
        """After a restart or a truncation: go on in whichever file now holds these bytes."""
        files = self._find_files()
        if not any(position.fits(it.head) for it in files) and self._finder.add_olddir(position):
            files = self._find_files()
        if not files:
            return  # the disk may not be mounted yet
        same = [it for it in files if self._position_of(it.head) is position]
        whole = [it for it in same if it.compressed or it.size >= position.offset]
        size_seen = self._size_seen
        for found in reversed(whole):
            if self._open(found):
                if not found.compressed and found.size < size_seen:
                    self._report_gap(position, "was truncated after its copy had been made")
                return
        if whole and not any(found in self._failures for found in whole):
            return
        if not self._ended or size_seen > position.offset:
            self._report_gap(position, "was removed or overwritten, and no whole copy was found")
        elif not same and not self._was_idle():
            self._report_gap(position, "was truncated while in use, and no copy was found")
        if not whole and any(found.path == position.path for found in same):
            self._current = None  # cut short in place: read what it now holds
        self._finish_file()
        self.report(updates=[StreamUpdate(self._stream, None, self._bookmark())])

    def _was_idle(self) -> bool:
        """Whether the file had not been written for a while, and was being watched just now."""
        return time.time() - self._looked_at < IDLE_SECONDS < self._looked_at - self._ended

    def _report_gap(self, position: FilePosition, what_happened: str) -> None:
        message = (
            f"{position.path} {what_happened}. Lines after line {position.lines:,} may not have "
            "been judged. Rotate it by renaming, and keep the rotated files beside it."
        )
        self.report(gap=Gap(self._stream, f"{position.digest.hex()}:{position.offset}", message))

    def _skip_history(self, files: list[FoundFile], *, continues: bool) -> None:
        """For `start: end`: pass over the files from before anything of this log was read."""
        known = [it for it in files if self._position_of(it.head) or self._alerted.find(it.head)]
        began = self._since if continues else min((it.modified for it in known), default=inf)
        for found in files:
            if found in known or found.modified >= began:
                continue
            head = found.head
            position = FilePosition(
                found.path, digest(head), len(head), found.size, 0, found.modified
            )
            if found is files[-1] and not found.compressed:
                # Read through, to stop at the end of a line and to know its number.
                with suppress(*READ_ERRORS), LogFile(found.path) as file:
                    while file.offset < found.size and file.read():
                        self.sleep(0)
                    position = file.position()
            self._positions.add(position)

    def _report_batch(self, batch: Batch | None, file: LogFile) -> None:
        earlier = self._bookmark()
        self._current, self._behind = file.position(), True
        updates = [StreamUpdate(self._stream, batch, self._bookmark())]
        if batch and (alerted := self._alerted.find(file.head)):
            updates = split_replay(updates[0], alerted.lines + 1, earlier)
        self.report(updates=updates, lag={self._stream: 1})

    def _finish_file(self) -> None:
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

    def _record_failure(self, found: FoundFile, error: BaseException) -> None:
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
