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
from monitor.sources.logfile import READ_ERRORS, LogFile, explain
from monitor.sources.marks import BOOKMARK_KEY, FileBookmark, Mark, Marks, digest, file_stream
from monitor.sources.settings import FileSource
from monitor.sources.source import Delivery, Gap, Source
from monitor.sources.survey import Sighting, Survey

POLL_SECONDS, LONGEST_POLL_SECONDS = 0.05, 0.25
POLLS_A_SECOND = 400  # by all followers together, or their threads do little but wake each other
SURVEY_SECONDS = 0.5
SURVEY_SHARE = 0.05  # of the time, at most, when there are thousands of files
HALF_LINE_SECONDS = 2.0  # how long an unfinished line may keep the next file waiting
RETRY_SECONDS = 60.0  # for a damaged file that has not changed

DATED_NAME = re.compile(r"\d{4}-\d\d-\d\d")

log = logging.getLogger(__name__)


class FileFollower(Source):
    """`among` is the number of the daemon's sources."""

    def __init__(self, settings: FileSource, saved: Mapping[str, bytes], among: int = 1) -> None:
        super().__init__(settings, saved)
        self._poll_seconds = min(max(POLL_SECONDS, among / POLLS_A_SECOND), LONGEST_POLL_SECONDS)
        self._stream = file_stream(settings.default_server, settings.path)
        self._survey = Survey(settings.path)
        self._survey_at = 0.0
        own = saved.get(BOOKMARK_KEY + self._stream)
        bookmark = (
            msgpack.decode(own, type=FileBookmark) if own else FileBookmark(since=time.time())
        )
        self._skips_history = own is None and settings.start == "end"
        self._since = bookmark.since
        self._marks = Marks.saved_for(settings.default_server, saved)
        # A scan may have gone further in the current file since.
        self._current = bookmark.current if bookmark.current in self._marks.all else None
        self._marks.remove(self._current)
        self._failures: dict[Sighting, tuple[float, str]] = {}  # when to retry, and what was wrong
        self._file: LogFile | None = None
        self._ended = 0.0  # the open file's time of modification, if it has been read to its end
        self._behind = True

    def read(self) -> None:
        if DATED_NAME.search(Path(self._survey.pattern).name):
            log.warning(
                "%s has a date in its name, so the log will go on in a file that txmon does not "
                "follow. Put * in place of the date, and the path in quotes.",
                self._survey.pattern,
            )
        try:
            if self._skips_history:
                self._go_to_end()
            self.report(assigned={self._stream: self._bookmark()})
            while True:
                if self._current and not self._file:
                    self._find_again(self._current)
                if not self._read_on() and not self._move_on():
                    self.rest(self._poll_seconds)
        finally:
            self._close()

    def _read_on(self) -> bool:
        """Whether the open file may have more to give at once."""
        if not (file := self._file):
            return False
        while self._stream in self.paused:
            self.rest(self._poll_seconds)
        try:
            modified = file.stat().st_mtime
            batch = file.read()
            # Checked after reading, as those bytes may already belong to the new content.
            if file.was_truncated():
                self._close()
                return True
        except READ_ERRORS as error:
            self._note_failure(self._sighting, error)
            self._leave()
            return False
        self._ended = 0.0 if batch else modified
        if batch:
            self._deliver(batch, file)
        return batch is not None

    def _move_on(self) -> bool:
        """Open the next file if one has something unread, or else report having caught up."""
        began = time.monotonic()
        if began < self._survey_at:
            if self._behind:
                self._behind = False
                self.report(lag={self._stream: 0})
            return False
        sightings = self._look()
        following = next(filter(self._is_unread, sightings), None)
        if following is None:
            took = time.monotonic() - began
            self._survey_at = began + max(SURVEY_SECONDS, took / SURVEY_SHARE)
            self._behind = False
            self.report(lag={self._stream: 0} if sightings or self._file else None)
            return False
        # The open file may have had its last lines while the survey was being made.
        return self._read_on() or self._open(following)

    def _look(self) -> list[Sighting]:
        sightings, now = self._survey.look(), time.monotonic()
        self._failures = {
            sighting: failure
            for sighting, failure in self._failures.items()
            if failure[0] > now and sighting in sightings
        }
        damage = (words for _, words in self._failures.values())
        self.trouble = self._survey.trouble or next(damage, None)
        plain = {sighting.head for sighting in sightings if not sighting.compressed}
        return [it for it in sightings if not (it.compressed and it.head in plain)]

    def _mark_of(self, head: bytes) -> Mark | None:
        mark, current = self._marks.find(head), self._current
        if current and current.fits(head) and not (mark and mark.head_bytes > current.head_bytes):
            return current
        return mark

    def _is_unread(self, sighting: Sighting) -> bool:
        if not sighting.head or sighting in self._failures:
            return False
        mark = self._mark_of(sighting.head)
        if mark is None:
            return sighting.named or sighting.modified >= self._since
        if mark is self._current and self._file:  # unless it has been replaced by a longer copy
            is_plain = not (sighting.compressed or self._file.compressed)
            return is_plain and sighting.size > self._file.stat().st_size
        if sighting.compressed:
            return sighting.modified > mark.modified
        return sighting.size > mark.offset

    def _open(self, sighting: Sighting) -> bool:
        mark = self._mark_of(sighting.head)
        continues = mark is not None and mark is self._current
        if self._file and not continues and self._awaits_line_end(self._file):
            return False
        try:
            file = _open_at(sighting, mark)
        except READ_ERRORS as error:
            self._note_failure(sighting, error)
            return False
        if file is None:  # rotated again since the survey
            return False
        if continues:
            self._close()
        else:
            if self._file and (last_line := self._file.read_last_line()):
                self._deliver(last_line, self._file)
            self._leave()
            self._marks.remove(mark)
            self._deliver(None, file)
        self._file, self._sighting, self._ended = file, sighting, 0.0
        log.debug("Reading %s from line %d.", file.path, file.lines + 1)
        return True

    def _awaits_line_end(self, file: LogFile) -> bool:
        return file.mid_line and 0 <= time.time() - self._ended < HALF_LINE_SECONDS

    def _find_again(self, mark: Mark) -> None:
        """After a restart or a truncation: go on in whichever file now holds these bytes."""
        if not (sightings := self._look()):
            return  # the disk may not be mounted yet
        same = [it for it in sightings if self._mark_of(it.head) is mark]
        whole = [it for it in same if it.compressed or it.size >= mark.offset]
        if any(self._open(sighting) for sighting in reversed(whole)):
            return
        if whole and not any(sighting in self._failures for sighting in whole):
            return
        if self._ended:
            log.warning("%s was truncated, and no copy of it was found.", mark.path)
        else:
            words = (
                f"{mark.path} was removed or overwritten after line {mark.lines:,} had been read, "
                "and no rotated copy is beside it. Anything after that line was not judged."
            )
            self.report(gap=Gap(self._stream, f"{mark.digest.hex()}:{mark.offset}", words))
        if same and not whole:
            self._current = None  # cut short in place: read what it now holds
        self._leave()
        self.report(deliveries=[Delivery(self._stream, None, self._bookmark())])

    def _go_to_end(self) -> None:
        sightings = [sighting for sighting in self._look() if sighting.head]
        marks = [
            Mark(it.path, digest(it.head), len(it.head), it.size, 0, it.modified)
            for it in sightings
        ]
        if marks and not sightings[-1].compressed:
            # Read through, to stop at the end of a line and to know its number.
            with suppress(*READ_ERRORS), LogFile(marks[-1].path) as file:
                while file.offset < sightings[-1].size and file.read():
                    self.rest(0)
                marks[-1] = file.mark()
        self._marks = Marks(marks)

    def _deliver(self, batch: Batch | None, file: LogFile) -> None:
        self._current, self._behind = file.mark(), True
        delivery = Delivery(self._stream, batch, self._bookmark())
        self.report(deliveries=[delivery], lag={self._stream: 1})

    def _leave(self) -> None:
        if self._current:
            self._marks.add(replace(self._current, modified=self._ended))
        self._current = None
        self._close()

    def _close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _bookmark(self) -> FileBookmark:
        return FileBookmark(self._marks.all, self._current, self._since)

    def _note_failure(self, sighting: Sighting, error: BaseException) -> None:
        self._failures[sighting] = (time.monotonic() + RETRY_SECONDS, explain(sighting.path, error))


def _open_at(sighting: Sighting, mark: Mark | None) -> LogFile | None:
    with ExitStack() as cleanup:
        file = cleanup.enter_context(LogFile(sighting.path))
        if not file.head.startswith(sighting.head):
            return None
        if mark:
            file.resume(mark)
        cleanup.pop_all()
        return file
