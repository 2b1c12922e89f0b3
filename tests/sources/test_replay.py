import bz2
import gzip
import lzma
from contextlib import closing

import pytest
import zstandard

from monitor.records.batch import MAX_RECORD_BYTES
from monitor.records.errors import TxmonError
from monitor.sources.logfile import CHUNK_BYTES
from monitor.sources.replay import read_batches

LINES = [b"line %d %s" % (n, b"x" * (n % 90)) for n in range(30_000)]
TEXT = b"\n".join(LINES)
PACKERS = [
    gzip.compress,
    zstandard.compress,
    bz2.compress,
    lambda text: bz2.compress(text, 1),
    lambda text: lzma.compress(text, preset=0),
]


def numbered(path):
    return [
        pair for it in read_batches(path) for pair in zip(it.positions, it.records, strict=True)
    ]


@pytest.mark.parametrize("pack", [bytes, *PACKERS])
def test_lines_are_numbered_whatever_the_compression_and_its_members(tmp_path, pack):
    (tmp_path / "log").write_bytes(pack(TEXT[:1001]) + pack(TEXT[1001:]))
    assert numbered(tmp_path / "log") == list(enumerate(LINES, 1))


@pytest.mark.parametrize("pack", PACKERS)
def test_a_cut_off_archive_is_refused(tmp_path, pack):
    (tmp_path / "log").write_bytes(pack(TEXT)[:-100])
    with pytest.raises(TxmonError, match="damaged or incomplete"):
        numbered(tmp_path / "log")


@pytest.mark.parametrize("pack", PACKERS[:2])
def test_a_highly_compressed_file_is_unpacked_a_little_at_a_time(tmp_path, pack):
    (tmp_path / "log").write_bytes(pack(b"\n" * 20_000_000))
    with closing(read_batches(tmp_path / "log")) as batches:
        assert len(next(batches).records) <= CHUNK_BYTES


def test_an_overlong_line_is_cut_and_its_neighbours_are_whole(tmp_path):
    (tmp_path / "log").write_bytes(b"a\n" + b"x" * 10_000_000 + b"\nb\n")
    sizes = [len(line) for _, line in numbered(tmp_path / "log")]
    assert sizes == [1, MAX_RECORD_BYTES + 1, 1]


@pytest.mark.parametrize(("name", "words"), [("absent", "no file"), ("", "is a directory")])
def test_a_wrong_path_is_explained(tmp_path, name, words):
    with pytest.raises(TxmonError, match=words):
        numbered(tmp_path / name)


def test_a_lone_cr_ends_a_line_only_in_a_file_with_no_line_feeds(tmp_path):
    (tmp_path / "mac").write_bytes(b"\r".join(LINES))
    assert numbered(tmp_path / "mac") == list(enumerate(LINES, 1))
    (tmp_path / "log").write_bytes(b"a\rb\nc\n")
    assert numbered(tmp_path / "log") == [(1, b"a\rb"), (2, b"c")]
