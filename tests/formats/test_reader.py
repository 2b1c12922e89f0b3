"""What holds for every layout: recognition, batching, restarts, privacy and bad input."""

import json
import random
from itertools import chain, zip_longest

import pytest

from monitor.formats.events import encode_events
from monitor.formats.reader import Reader
from monitor.formats.settings import FormatSettings
from monitor.records.batch import MAX_RECORD_BYTES
from monitor.records.errors import TxmonError
from tests.formats import samples
from tests.formats.reading import batch_of, read, read_with_restarts
from tests.formats.samples import SAMPLES, SECRET

STORY = [
    ('SELECT "a", b FROM cards WHERE number = ?', 0.5, 3, None),
    ("INSERT INTO cards VALUES (?)", None, None, "constraint"),
]


def lines_of(texts):
    return [text.encode() for text in texts]


def story_of(events):
    return [(event.shape, event.duration_ms, event.rows, event.error) for event in events]


@pytest.fixture(params=SAMPLES)
def sample(request):
    return lines_of(SAMPLES[request.param][2])


@pytest.mark.parametrize("name", SAMPLES)
def test_each_layout_is_recognised_and_tells_the_same_story(name):
    layout, server, texts = SAMPLES[name]
    result = read(lines_of(texts))
    assert (result.stats.format, result.stats.records) == (f"postgres-{layout}", len(texts))
    assert story_of(result.events) == STORY
    assert {(e.time, e.server, e.user, e.database, e.client) for e in result.events} == {
        (1709294400.25, server, "ann", "shop", "10.1.2.3")
    }
    assert (result.stats.rejected, result.diagnosis) == ({}, None)


def test_batch_sizes_and_restarts_change_nothing(sample):
    expected = read(sample).events
    assert all(read(sample, size).events == expected for size in (1, 2, 3))
    events, snapshots = read_with_restarts(sample)
    assert events == expected
    assert not any(SECRET.encode() in snapshot for snapshot in snapshots)


def test_a_file_saved_on_windows_reads_the_same(sample):
    saved = [line + b"\r" for line in [b"\xef\xbb\xbf" + sample[0], *sample[1:], b""]]
    assert read(saved).events == read(sample).events


def test_bad_records_are_counted_and_the_stream_goes_on(sample):
    bad = [b"", b"\xff\x00 junk", b"x" * (MAX_RECORD_BYTES + 1)]
    result = read([*bad, *sample, *bad])
    assert story_of(it for it in result.events if it.kind != "server") == STORY
    assert (result.stats.rejected["too_long"], result.stats.skipped["blank"]) == (2, 2)


def test_damaged_input_never_raises_and_reads_the_same_in_any_batches(sample):
    chance = random.Random(3)
    for _ in range(120):
        lines = [line for line in sample * 2 if chance.random() < 0.9]
        for _ in range(3):
            index = chance.randrange(len(lines))
            line, at = lines[index], chance.randrange(len(lines[index]) + 1)
            junk = chance.choice([b"", b'"', b"'", b",", b"\xff", b"9" * 30, b"\t", b"\\", b"-"])
            lines[index] = line[:at] + junk + line[at + chance.choice([0, 1, 9, 999]) :]
        events = read(lines).events
        assert read(lines, size=1).events == events
        assert encode_events(events).count(b"\n") == len(events)


@pytest.mark.timeout(60)  # each takes under a second, and would take hours if it were quadratic
@pytest.mark.parametrize("piece", [b"a", b" ", b'",', b"[", b"@", b"0:", b"\\n\\t"])
def test_a_huge_record_takes_linear_time(sample, piece):
    for index, at in ((0, 30), (1, -30), (len(sample) - 1, -3)):
        line = sample[index]
        lines = [*sample[:index], line[:at] + piece * 30_000 + line[at:]]
        assert read(lines).stats.records == len(lines)


def test_a_log_goes_on_across_files_even_in_another_layout():
    reader, events = Reader(FormatSettings(), "db"), []
    lines = lines_of(samples.stderr())
    for part in (lines[:7], lines[7:], lines_of(samples.jsonlog())):
        events += reader.read(batch_of(part)) + reader.end_origin()
        reader = Reader(FormatSettings(), "db", reader.snapshot())
    assert story_of(events + reader.finish()) == STORY * 2


def test_a_topic_whose_server_changes_its_layout_is_recognised_again():
    lines = lines_of(samples.jsonlog() + samples.stderr() * 30)
    result = read(lines, size=10)
    assert result.stats.format == "postgres-stderr"
    assert story_of(result.events[-2:]) == STORY


def test_the_last_entry_of_an_idle_log_comes_out_on_a_tick():
    reader = Reader(FormatSettings(), "db")
    assert reader.read(batch_of(lines_of(samples.stderr()[:6]))) == []
    assert (reader.held_from, reader.tick(reader.time + 0.1)) == (4, [])
    assert story_of(reader.tick(reader.time + 1)) == STORY[:1]
    assert reader.held_from is None


def two_hosts():
    pairs = zip_longest(*(samples.vector(samples.stderr(), host) for host in ("db1", "db2")))
    return lines_of(chain(*pairs))


@pytest.mark.parametrize(
    ("settings", "servers"),
    [
        ({}, {"db1", "db2"}),
        ({"server": "orders"}, {"orders"}),
        ({"server_from": "key"}, {"k0", "k1"}),
        ({"server_from": "topic"}, {"logs"}),
        ({"server_from": "source_type"}, {"file"}),
        ({"server_from": "no.such.field", "server": "other"}, {"other"}),
    ],
)
def test_hosts_that_share_a_partition_are_read_apart(settings, servers):
    lines = two_hosts()
    events = read(lines, keys=[b"k%d" % (i % 2) for i in range(len(lines))], **settings).events
    assert {event.server for event in events} == servers
    assert sorted(story_of(events), key=str) == sorted(STORY * 2, key=str)


def test_a_busy_neighbour_moves_a_quiet_logs_time_on():
    busy = [f"2024-03-01 12:{i // 60:02}:{i % 60:02} UTC [1] LOG:  checkpoint" for i in range(600)]
    lines = lines_of(samples.vector(samples.stderr()) + samples.vector(busy, "db2"))
    reader = Reader(FormatSettings(), "default")
    assert story_of(reader.read(batch_of(lines))) == STORY


def test_a_nested_field_can_name_the_server():
    records = [json.loads(line) | {"tags": {"cluster": "orders"}} for line in samples.jsonlog()]
    assert {event.server for event in read(records, server_from="tags.cluster").events} == {
        "orders"
    }


def test_a_bsd_syslog_runs_on_into_the_new_year():
    first, second = read("""
Dec 31 23:59:59 db1 postgres[7]: [1-1] LOG:  statement: SELECT 1
Jan  1 00:00:01 db1 postgres[7]: [2-1] LOG:  statement: SELECT 2
""").events
    assert second.time - first.time == 2


@pytest.mark.parametrize(
    ("log", "settings", "words"),
    [
        ([], {}, "no records"),
        ("hello\nworld", {}, "mapping"),
        ('{"t":{"$date":"2024-03-01"},"s":"I","ctx":"conn1"}', {}, "MongoDB"),
        ("\n".join(samples.stderr()), {"format": "postgres-jsonlog"}, "postgres-stderr"),
    ],
)
def test_a_log_that_gives_nothing_says_why(log, settings, words):
    assert words in read(log, **settings).diagnosis


def test_a_log_saved_as_utf16_is_not_taken_for_a_table():
    line = '{"user":"ann","dbname":"shop","pid":7}\n'
    assert "not UTF-8" in read((line * 9).encode("utf-16").split(b"\n")).diagnosis


@pytest.mark.parametrize(
    ("settings", "state", "words"),
    [
        (FormatSettings(format="jsonlg"), None, "postgres-jsonlog"),
        (FormatSettings(timezone="Mars/Olympus"), None, "Mars/Olympus"),
        (FormatSettings(), b"\x01", "damaged"),
        (FormatSettings(), b"\x81\xa7version\x63", "newer"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(settings, state, words):
    with pytest.raises(TxmonError, match=words):
        Reader(settings, "db", state)
