"""Files whose last line has no line feed: half written, or only saved so."""

import gzip
import json
import os
import time
from itertools import islice

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from benchmarks.logs import changes, mysql, postgres
from benchmarks.speed.workloads import repetitive
from monitor.cli import main
from monitor.formats.mapped.settings import Mapping
from monitor.formats.reader import Reader
from monitor.formats.settings import FormatSettings
from monitor.pipeline import Pipeline
from monitor.pipeline.scan import Scan
from monitor.policies.settings import DetectionSettings
from monitor.sources.replay import read_batches
from monitor.sources.settings import StdinSource

*BEFORE, LAST = islice(repetitive(), 30, 36)
FILTERED = "UPDATE t SET x = (SELECT a FROM u WHERE b = ?) WHERE ? = ? AND id = ?"
ENDED = (postgres.jsonlog, postgres.csvlog, mysql.slow, mysql.mariadb_audit, postgres.shipped)
OPEN = (postgres.stderr, postgres.syslog, mysql.general)
MULTILINE = (postgres.csvlog, postgres.stderr, mysql.slow, mysql.general)


def log(write, shape=FILTERED, **fields):
    return write([*BEFORE, replace(LAST, shape=shape, **fields)])


def events_in(path, text, **settings):
    path.write_bytes(text)
    reader = Reader(FormatSettings(**settings), "default")
    return [event for batch in read_batches(path) for event in reader.read(batch)] + reader.finish()


def is_unfiltered(event):
    return any(risk.name == "unfiltered_write" for risk in event.analysis.risks)


@pytest.mark.parametrize("rows", [None, 3])
@pytest.mark.parametrize("write", ENDED + OPEN)
def test_no_cut_makes_an_unfiltered_write_or_spoils_an_earlier_statement(tmp_path, write, rows):
    text = log(write, rows=rows)
    before = write(BEFORE)
    earlier = events_in(tmp_path / "log", before)
    for cut in range(len(before) + 1, len(text), 3):
        if text[cut - 1] != ord("\n"):
            events = events_in(tmp_path / "log", text[:cut])
            assert not any(map(is_unfiltered, events)), text[:cut][-80:]
            assert all(event in events for event in earlier), text[:cut][-80:]


@pytest.mark.parametrize(
    ("write", "shape", "rows"),
    [
        *((write, shape, None) for write in ENDED + OPEN for shape in (FILTERED, "COMMIT")),
        *((write, "DELETE FROM t", None) for write in ENDED),
        *((write, "DELETE FROM t;", None) for write in OPEN),
        (postgres.stderr, "DELETE FROM t", 3),
    ],
)
def test_a_file_that_only_lacks_its_line_feed_reads_the_same(tmp_path, write, shape, rows):
    text = log(write, shape, rows=rows)
    assert events_in(tmp_path / "log", text[:-1]) == events_in(tmp_path / "log", text)


def test_the_last_cell_of_a_csv_may_be_cut(tmp_path):
    text, mapping = b"at,q\n2026-03-01,UPDATE t SET x = 1 WH", Mapping(time="at", sql="q")
    [event] = events_in(tmp_path / "log", text, mapping=mapping)
    assert event.shape == "UPDATE t SET x = ? WH …"


def scanned(path, texts, monkeypatch):
    """The events of scans that each resume from the one before, while the file grows."""
    seen, saved = [], {}
    monkeypatch.setattr(Pipeline, "_observe", lambda _, name, events: seen.extend(events))
    for text in texts:
        path.write_bytes(text)
        pipeline = Pipeline(DetectionSettings(), saved)
        scan = Scan(pipeline, StdinSource(), saved)
        list(scan.read([str(path)]))
        assert not any(it.reader.stats.rejected for it in pipeline.streams.values())
        saved = pipeline.snapshot(everything=True) | scan.snapshot()
    pipeline.finish()
    return seen


@pytest.mark.parametrize("write", [*ENDED, *OPEN, changes.pretty_wal2json])
def test_the_next_scan_reads_the_rest_of_a_record(tmp_path, write, monkeypatch):
    text = log(write, FILTERED.replace(" WHERE", "\n\tWHERE") if write in MULTILINE else FILTERED)
    whole = scanned(tmp_path / "log", [text], monkeypatch)
    for cut in range(len(text) - 1, len(text) - 200, -23):
        if text[cut - 1] != ord("\n"):
            texts = [text[:cut], text[:cut], text]
            assert scanned(tmp_path / "log", texts, monkeypatch) == whole, text[:cut][-80:]


@pytest.mark.parametrize("write", ENDED + OPEN)
def test_a_scan_with_state_says_what_it_leaves(tmp_path, write):
    (tmp_path / "log").write_bytes(log(write)[:-1])
    result = CliRunner().invoke(main, ["scan", "--state", f"{tmp_path}/state", f"{tmp_path}/log"])
    assert result.exit_code == 0
    assert ("for the next scan" in result.stderr) == (write in OPEN)


@pytest.mark.parametrize("write", [postgres.jsonlog, postgres.stderr])
def test_a_scan_that_leaves_only_a_pending_event_does_not_double_it(tmp_path, write, monkeypatch):
    text = log(write)
    whole = scanned(tmp_path / "log", [text], monkeypatch)
    assert scanned(tmp_path / "log", [text[: text.index(b"\n") + 1], text], monkeypatch) == whole


def test_a_quiet_host_does_not_make_the_next_scan_repeat_a_busy_one(tmp_path, monkeypatch):
    lines = log(postgres.stderr).decode().splitlines()
    text = b"".join(
        json.dumps({"message": line, "host": {"name": host}}).encode() + b"\n"
        for host, its_lines in (("quiet", lines[:2]), ("busy", lines))
        for line in its_lines
    )
    whole = scanned(tmp_path / "log", [text], monkeypatch)
    resumed = scanned(tmp_path / "log", [text[:-9], text], monkeypatch)
    assert sorted(map(repr, resumed)) == sorted(map(repr, whole))


@pytest.mark.parametrize(("pack", "age"), [(gzip.compress, 0), (bytes, 3600)])
def test_nothing_is_left_of_a_file_that_will_not_grow(tmp_path, pack, age):
    path = tmp_path / "log"
    path.write_bytes(pack(log(postgres.stderr, "DELETE FROM t")[:-1]))
    os.utime(path, (time.time() - age,) * 2)
    said = CliRunner().invoke(main, ["scan", "--state", f"{tmp_path}/state", str(path)]).stderr
    assert "for the next scan" not in said
    assert "may have lost a WHERE" in said


def test_the_rest_of_a_line_that_comes_during_a_scan_is_no_new_line(tmp_path):
    path = tmp_path / "log"
    path.write_bytes(b"half")
    batches = read_batches(path)
    assert next(batches).records == [b"half"]
    path.write_bytes(b"half and half\n")
    assert not list(batches)
