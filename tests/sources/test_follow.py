import gzip
import os
import shutil
import time
from contextlib import contextmanager
from itertools import count
from queue import Queue

import pytest
from msgspec import msgpack

from monitor.sources.bookmarks import BOOKMARK_KEY
from monitor.sources.follow import FileFollower
from monitor.sources.settings import FileSource


class Log:
    """Writes numbered lines, and follows them as the daemon would, across restarts."""

    def __init__(self, directory):
        self.directory = directory
        self.path = directory / "db.log"
        self.written, self.read, self.gaps, self.saved = [], [], [], {}
        self.replayed = []
        self._numbers = count()

    def write(self, path=None, lines=3):
        new = [b"record %d" % next(self._numbers) for _ in range(lines)]
        self.written += new
        time.sleep(0.02)  # file times are coarse
        with (path or self.path).open("ab") as file:
            file.write(b"".join(line + b"\n" for line in new))

    @contextmanager
    def followed(self, pattern="db.log", **settings):
        source = FileSource(path=str(self.directory / pattern), **settings)
        self.follower, self._reports = FileFollower(source, self.saved), Queue()
        self.follower.start(self._reports)
        try:
            self.settle()
            yield
            self.settle()
        finally:
            self.follower.stopping.set()
            self.follower.join(10)

    def settle(self):
        """Until the follower has looked twice more and found nothing."""
        began, idle = time.monotonic(), 0
        while idle < 3:
            report = self._reports.get(timeout=30)
            assert report.failure is None
            self.gaps += filter(None, [report.gap])
            bookmarks = report.assigned or {}
            self.saved |= {BOOKMARK_KEY + former: b"" for former in report.renamed}
            for update in report.updates:
                self.read += update.batch.records if update.batch else []
                self.replayed += update.batch.records if update.replayed else []
                bookmarks[update.stream] = update.bookmark
            self.saved |= {BOOKMARK_KEY + k: msgpack.encode(v) for k, v in bookmarks.items()}
            idle = 0 if report.updates or report.at < began else idle + 1


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr("monitor.sources.follow.SEARCH_SECONDS", 0.01)
    monkeypatch.setattr("monitor.sources.follow.POLL_SECONDS", 0.01)
    return Log(tmp_path)


def rename(path, to):
    path.rename(to)


def copy_and_truncate(path, to):
    shutil.copy(path, to)
    os.truncate(path, 0)


def compress(path, to):
    to.with_name(f"{to.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


@pytest.mark.parametrize("lines", [3, 1000])
@pytest.mark.parametrize("rotate", [rename, copy_and_truncate, compress])
class TestRotation:
    def test_while_running(self, log, rotate, lines):
        log.write(lines=lines)
        with log.followed():
            for number in (1, 2):
                log.write(lines=lines)
                rotate(log.path, log.directory / f"db.log.{number}")
                log.write(lines=lines)
                log.settle()
        assert (log.read, log.gaps) == (log.written, [])

    def test_twice_while_down(self, log, rotate, lines):
        log.write(lines=lines)
        with log.followed():
            pass
        for date in ("20270101", "20270102"):
            log.write(lines=lines)
            rotate(log.path, log.directory / f"db.log-{date}")
        log.write(lines=lines)
        for _ in range(2):
            with log.followed():
                pass
        assert (log.read, log.gaps) == (log.written, [])


def test_a_writer_may_go_on_in_the_renamed_file(log):
    log.write()
    with log.followed():
        log.path.rename(rotated := log.directory / "db.log.1")
        log.write()
        log.settle()
        log.write(rotated)
    assert log.read == log.written


def test_dated_names_are_read_by_age_and_may_be_reused(log):
    for day in ("Sun", "Mon"):
        log.write(log.directory / f"db-{day}.log")
    with log.followed("db-*.log"):
        log.write(log.directory / "db-Tue.log")
        log.settle()
        os.truncate(log.directory / "db-Sun.log", 0)
        log.write(log.directory / "db-Sun.log")
    (log.directory / "db-Mon.log").unlink()
    with log.followed("db-*.log"):
        pass
    assert (log.read, log.gaps) == (log.written, [])


def test_a_half_written_line_waits_even_across_a_restart(log):
    log.path.write_bytes(b"whole\nha")
    with log.followed():
        assert log.read == [b"whole"]
    with log.followed(), log.path.open("ab") as file:
        file.write(b"lf\n")
    assert log.read == [b"whole", b"half"]


def test_a_file_replaced_by_a_longer_copy_is_not_read_twice(log):
    log.write()
    with log.followed():
        shutil.copy(log.path, copy := log.directory / "copy")
        log.write(copy)
        copy.rename(log.path)
    assert log.read == log.written


def test_a_file_lost_while_down_is_one_gap(log):
    log.write()
    with log.followed():
        pass
    log.path.unlink()
    log.write()
    for _ in range(2):
        with log.followed():
            pass
    assert log.read == log.written
    (gap,) = log.gaps
    assert "db.log was removed or overwritten" in gap.message and "after line 3 " in gap.message


def test_a_file_cut_short_in_place_is_read_again(log):
    log.write(lines=2000)
    with log.followed():
        os.truncate(log.path, log.path.read_bytes().index(b"record 1000"))
        log.settle()
        log.write()
    assert log.read[-4:] == [b"record 999", *log.written[-3:]]


def test_older_rotations_and_other_formats_are_left_alone(log):
    for name in ("db.log.1", "db.log.json"):
        (log.directory / name).write_bytes(b"other %s\n" % name.encode())
    log.write()
    with log.followed():
        (log.directory / "db.log.bak").write_bytes(b"backup\n")
    assert log.read == log.written


def test_starting_at_the_end_applies_only_the_first_time(log):
    log.write()
    with log.followed(start="end"):
        pass
    log.write()
    with log.followed(start="end"):
        pass
    assert log.read == log.written[3:]


@pytest.mark.parametrize("start", ["beginning", "end"])
def test_a_changed_path_goes_on_where_the_old_one_stopped(log, start):
    log.path.touch()
    with log.followed(start=start):
        log.write()
    for number in (1, 2):
        log.write()
        log.path.rename(log.directory / f"db.log.{number}")
    log.write()
    for pattern in ("*.log", "db.log"):
        with log.followed(pattern, start=start):
            pass
        log.write()
    assert (log.read, log.gaps) == (log.written[:-3], [])


def test_a_wider_path_that_starts_at_the_end_still_skips_history(log):
    log.write(log.directory / "old.log")
    log.write()
    with log.followed(start="end"):
        pass
    log.write()
    with log.followed("*.log", start="end"):
        pass
    assert log.read == log.written[6:]


@pytest.mark.parametrize("start", ["beginning", "end"])
def test_a_renamed_server_replays_what_was_read_under_its_old_name(log, start):
    log.write()
    with log.followed():
        log.path.rename(log.directory / "db.log.1")
        log.write()
    log.write()
    log.read.clear()
    with log.followed(server="shop", start=start):
        pass
    assert (log.read, log.replayed) == (log.written, log.written[:6])


@pytest.mark.parametrize("rotate", [rename, copy_and_truncate, compress])
def test_rotations_into_an_olddir_are_found(log, rotate):
    (log.directory / "old").mkdir()
    log.write(lines=100)
    with log.followed():
        pass
    for number in (1, 2):
        log.write(lines=100)
        rotate(log.path, log.directory / f"old/db.log.{number}")
    log.write()
    with log.followed():
        pass
    assert (log.read, log.gaps) == (log.written, [])


def test_a_copy_that_lacks_the_last_lines_read_is_not_read_again(log):
    log.write(lines=1000)
    with log.followed():
        copy = log.path.read_bytes()
        log.write()
        log.settle()
        (log.directory / "db.log.1").write_bytes(copy)
        os.truncate(log.path, 0)
        log.write()
    assert (log.read, log.gaps) == (log.written, [])


@pytest.mark.parametrize(("idle_seconds", "gaps"), [(0, 1), (600, 0)])
def test_a_truncation_with_no_copy_is_a_gap_unless_the_log_was_idle(log, idle_seconds, gaps):
    log.write()
    os.utime(log.path, (time.time() - idle_seconds,) * 2)
    with log.followed():
        os.truncate(log.path, 0)
        log.settle()
        log.write()
    assert (log.read, len(log.gaps)) == (log.written, gaps)


def test_a_missing_file_is_a_problem_until_it_appears(log):
    with log.followed():
        assert "No file matches" in log.follower.problem
        log.write()
    assert (log.follower.problem, log.read) == (None, log.written)


def test_a_damaged_archive_does_not_block_the_rest(log):
    (log.directory / "db.log.1.gz").write_bytes(
        gzip.compress(os.urandom(50_000).hex().encode())[:-99]
    )
    log.write()
    with log.followed("db.log*"):
        assert "damaged" in log.follower.problem
    assert log.read == log.written
