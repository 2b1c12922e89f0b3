"""A scan that parses in a second process gives all that one process does, and ends cleanly."""

import gzip
import os
import random
import signal
import subprocess
from contextlib import closing
from itertools import islice
from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from benchmarks.drills.ledger import joined, log_lines
from benchmarks.drills.traffic import intrusion, routine
from benchmarks.logs import postgres
from benchmarks.speed.workloads import mostly_new
from monitor.cli import main
from monitor.pipeline import packing
from monitor.pipeline.child import has_second_core, iterate_in_child
from monitor.records.analysis import Analysis
from monitor.records.errors import TxmonError
from monitor.records.event import Event
from monitor.store import Store
from tests.servers.support import wait_for
from tests.servers.txmon import COMMAND

NOW = 1_780_000_000


def both_ways(tmp_path, monkeypatch, *scans, with_state=True):
    """Runs these scans in one process and in two, and returns the output that they agree on."""
    outcomes = []
    for parallel in (False, True):
        monkeypatch.setattr("monitor.cli.scan.is_worth_parallel", lambda _, it=parallel: it)
        state, outcome = tmp_path / "state", []
        options = ["--json", *(["--state", str(state)] * with_state)]
        for files in scans:
            result = CliRunner().invoke(main, ["scan", *options, *map(str, files)])
            outcome.append((result.exit_code, result.stdout, result.stderr))
            if with_state:
                with Store(state) as store:
                    outcome.append((store.state(), store.incidents()))
        if with_state:
            state.rename(tmp_path / f"state-{parallel}")
        outcomes.append(outcome)
    assert outcomes[0] == outcomes[1]
    return outcomes[0]


@pytest.mark.parametrize("with_state", [False, True])
def test_overlapping_and_compressed_files_give_the_same(tmp_path, monkeypatch, with_state):
    lines = log_lines()[-20_000:]
    (tmp_path / "old.gz").write_bytes(gzip.compress(joined(lines[:5000]), 1))
    (tmp_path / "new").write_bytes(joined([*lines[5000:], b"not a record"]))
    (tmp_path / "other").write_bytes(joined([*routine(NOW), intrusion(NOW)]))
    (tmp_path / "beside").write_bytes(joined(lines[7000:12_000:7]))
    files = [tmp_path / name for name in ("new", "other", "beside", "old.gz")]
    status, alerts, summary = both_ways(tmp_path, monkeypatch, files, with_state=with_state)[0]
    assert status == 0
    assert '"critical"' in alerts
    assert "Could not read 1 malformed" in summary


@pytest.mark.parametrize("write", [postgres.jsonlog, postgres.csvlog, postgres.stderr])
def test_a_scan_goes_on_from_a_half_written_record(tmp_path, monkeypatch, write):
    text = write(islice(mostly_new(), 500))
    (tmp_path / "first").write_bytes(text[: len(text) // 2])
    (tmp_path / "whole").write_bytes(text)
    outcome = both_ways(tmp_path, monkeypatch, [tmp_path / "first"], [tmp_path / "whole"])
    assert "Passed over" in outcome[2][2]


def test_a_damaged_file_fails_alike_after_the_alerts_before_it(tmp_path, monkeypatch):
    lines = [*routine(NOW), intrusion(NOW), *routine(NOW + 9000, 9000, 8999)]
    (tmp_path / "log.gz").write_bytes(gzip.compress(joined(lines))[:-100])
    (status, alerts, error), saved = both_ways(tmp_path, monkeypatch, [tmp_path / "log.gz"])
    assert (status, saved) == (1, ({}, []))
    assert '"critical"' in alerts
    assert "damaged or incomplete" in error


def test_packed_events_come_back_equal(monkeypatch):
    monkeypatch.setattr(packing, "MAX_TEMPLATES", 50)
    rng, samples = random.Random(0), list(islice(mostly_new(), 90))
    packer, unpacker = packing.EventPacker(), packing.EventUnpacker()
    for _ in range(100):
        events = [
            replace(it, rows=rng.randrange(9), labels={"n": str(n)}, blocker=rng.choice("ab"))
            for n, it in enumerate(rng.choices(samples, k=rng.randrange(30)))
        ]
        unpacked = unpacker.unpack(packer.pack(events))
        assert unpacked == events
        for event in unpacked:
            event.user = None  # as the detector may, which must not reach later events


@pytest.mark.parametrize("name", Event.__struct_fields__)
def test_events_that_differ_in_one_field_are_packed_apart(name):
    samples = {"time": 1.5, "kind": "login", "duration_ms": 1.5, "rows": 1, "error": "other"}
    samples |= {"tables": ("t",), "columns": ("c",), "labels": {"a": "b"}, "numbers": {"a": 1.5}}
    samples |= {"analysis": Analysis(statements=2), "outcome_logged": False}
    plain = Event(0.0, "statement", "db")
    events = [plain, replace(plain, **{name: samples.get(name, "x")}), plain]
    assert packing.EventUnpacker().unpack(packing.EventPacker().pack(events)) == events


def test_a_killed_child_is_an_error_and_no_early_end():
    def pids():
        while True:
            yield os.getpid()

    with closing(iterate_in_child(pids())) as items:
        os.kill(next(items), signal.SIGKILL)
        with pytest.raises(TxmonError, match="was killed"):
            list(items)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(not has_second_core(), reason="needs two cores")
@pytest.mark.parametrize("stop", ["Ctrl-C", "kill"])
def test_a_stopped_scan_leaves_no_process(tmp_path, stop):
    member = gzip.compress(joined(routine(NOW)))
    (tmp_path / "log.gz").write_bytes(member * 1000)
    command = [*COMMAND, "scan", "--state", tmp_path / "state", tmp_path / "log.gz"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as scan:
        children = Path(f"/proc/{scan.pid}/task/{scan.pid}/children")
        wait_for(children.read_text)
        child = int(children.read_text())
        if stop == "Ctrl-C":
            os.killpg(scan.pid, signal.SIGINT)
        else:
            scan.kill()
        assert b"Traceback" not in scan.communicate(timeout=60)[1]
    wait_for(lambda: not is_running(child))
    with Store(tmp_path / "state", owner=True) as store:
        assert not store.state()
