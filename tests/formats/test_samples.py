"""What must hold for every sample of the MySQL, change-stream and mapped formats."""

import json
import random
import time
from pathlib import Path

import msgspec
import pytest

from monitor.formats.cdc.settings import RowValues
from monitor.formats.events import encode_events
from monitor.formats.mapped.settings import Mapping
from tests.formats.reading import read, read_with_restarts

TESTS = Path(__file__).parents[1]
SAMPLES = sorted(p for area in ("mysql", "cdc", "mapped") for p in TESTS.glob(f"{area}/samples/*"))
MAPPING = Mapping(
    time="created_at", actor="user_id", categorical=("merchant",), numeric=("amount",)
)
ROW_VALUES = RowValues(categorical=("status",), numeric=("total",))
DAMAGE = [b'"', b"'", b"{", b"}", b"[", b",", b"\\", b"\xff", b"\0", b"null", b"-", b"9" * 30]
DAMAGE += [b"\t", b" ", b"\r", b"1e999", b'""', b"[]", b"{}", b"\n", b"# ", b"99", b"9" * 5000]

each_sample = pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)


def settings_for(path):
    return {"mapping": MAPPING} if path.parts[-3] == "mapped" else {"row_values": ROW_VALUES}


@each_sample
def test_batches_restarts_and_line_endings_change_nothing(path):
    lines, settings = path.read_bytes().splitlines(), settings_for(path)
    whole = read(lines, **settings)
    assert whole.events
    assert not whole.stats.rejected
    for size in (1, 2, 7):
        assert read(lines, size, **settings).events == whole.events
    assert read([line + b"\r" for line in lines], **settings).events == whole.events
    events, snapshots = read_with_restarts(lines, **settings)
    assert events == whole.events
    assert b"SECRET" not in b"".join(snapshots) + encode_events(events)


@pytest.mark.parametrize("path", [p for p in SAMPLES if p.suffix == ".jsonl"], ids=lambda p: p.name)
def test_a_shipper_may_sort_the_keys(path):
    lines, settings = path.read_bytes().splitlines(), settings_for(path)
    resorted = [json.dumps(json.loads(line), sort_keys=True).encode() for line in lines]
    assert read(resorted, **settings).events == read(lines, **settings).events


@each_sample
def test_damage_never_raises_and_batches_still_agree(path):
    original, settings = path.read_bytes(), settings_for(path)
    settings["format"] = read(original.splitlines(), **settings).stats.format
    chance = random.Random(path.name)
    for _ in range(150):
        text = bytearray(original)
        for _ in range(chance.randint(1, 8)):
            at = chance.randrange(len(text))
            text[at : at + chance.choice((0, 1, 3, 40))] = chance.choice(DAMAGE)
        lines = bytes(text).split(b"\n")
        events = read(lines, **settings).events
        assert read(lines, 3, **settings).events == events
        encode_events(events), msgspec.msgpack.encode(events)
        read(lines[chance.randrange(len(lines)) :])  # unrecognised, it leads to advice


@each_sample
def test_time_grows_no_faster_than_the_input(path):
    lines, settings = path.read_bytes().splitlines(), settings_for(path)
    settings["format"] = read(lines, **settings).stats.format
    chance = random.Random(path.name)

    def cpu_seconds(line, start, stop, times):
        piece = line[start:stop]
        long_line = line[:start] + piece * times + line[stop:]
        began = time.process_time()
        read([*lines, long_line, line[:stop], *[piece] * (times // 8), *lines], 50, **settings)
        read([long_line])
        return time.process_time() - began

    for _ in range(6):
        line = chance.choice(lines)
        start = chance.randrange(len(line))
        cut = line, start, start + chance.choice((1, 2, 9, 30))
        # Sixteen times the input would take 256 times as long if anything were quadratic.
        assert cpu_seconds(*cut, 16_000) < 64 * cpu_seconds(*cut, 1000) + 0.2, cut
