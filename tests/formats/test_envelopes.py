"""Logs as cloud services export them, and as container runtimes cut them."""

import gzip
import json
import random
from base64 import b64encode, urlsafe_b64encode

import pytest

from monitor.formats.reader import Reader
from monitor.formats.settings import FormatSettings
from monitor.records.batch import MAX_RECORD_BYTES
from monitor.records.event import OVERSIZE_RECORD
from tests.formats import samples
from tests.formats.reading import batch_of, read, read_with_restarts
from tests.formats.samples import SECRET

ENTRIES = list(samples.entries())
STAMP = "2024-03-01T12:00:00.250Z"


def pretty(document, indent=4):
    return json.dumps(document, indent=indent).encode().split(b"\n")


def compact(*documents):
    return [json.dumps(document).encode() for document in documents]


def subscription(entries=ENTRIES):
    return {
        "messageType": "DATA_MESSAGE",
        "logGroup": "/aws/rds/instance/shop/postgresql",
        "logStream": "shop.0",
        "logEvents": [{"id": "1", "timestamp": 1, "message": entry} for entry in entries],
    }


CONTROL = subscription(["CWL CONTROL MESSAGE"]) | {"messageType": "CONTROL_MESSAGE"}
FILTERED = {
    "events": [{"logStreamName": "shop.0", "timestamp": 1, "message": it} for it in ENTRIES],
    "searchedLogStreams": [{"logStreamName": "shop.0", "searchedCompletely": True}],
}
GOT = {
    "events": [{"timestamp": 1, "message": it, "ingestionTime": 2} for it in ENTRIES],
    "nextForwardToken": "f/1",
}
INSIGHTS = [
    {"@timestamp": f"2024-03-01 12:00:0{second}.000", "@message": entry, "@logStream": "shop.0"}
    for second, entry in enumerate(ENTRIES)
][::-1]
RESULTS = [[{"field": key, "value": value} for key, value in row.items()] for row in INSIGHTS]


def azure():
    prefix, records = f"{samples.TIME} [7]: user=ann,db=shop,client=10.1.2.3", []
    for level, _, message, sql in samples.STORY:
        properties = {"errorLevel": level, "message": f"{prefix} {level}:  {message}"}
        records.append(
            {"time": STAMP, "resourceId": "/SUBSCRIPTIONS/1/FLEXIBLESERVERS/SHOP"}
            | {"category": "PostgreSQLLogs", "operationName": "LogEvent"}
            | {"properties": properties | ({"statement": sql} if sql else {})}
        )
    return records


def log_entries():
    entries = map(json.loads, samples.cloudsql())
    return [it | {"timestamp": f"2024-03-01T12:00:00.25{n:03}Z"} for n, it in enumerate(entries)]


def pulled(entry):
    return {"ackId": "1", "message": {"data": urlsafe_b64encode(compact(entry)[0]).decode()}}


def otlp(bodies, **resource):
    def attributes(pairs):
        return [{"key": key, "value": {"stringValue": value}} for key, value in pairs.items()]

    records = [
        {"body": {"stringValue": body}, "attributes": attributes({"log.file.name": "pg.log"})}
        if isinstance(body, str)
        else {"body": {"kvlistValue": {"values": attributes(body)}}}
        for body in bodies
    ]
    logs = {"resource": {"attributes": attributes(resource)}}
    return {"resourceLogs": [logs | {"scopeLogs": [{"scope": {}, "logRecords": records}]}]}


ZIPPED = gzip.compress(compact(subscription())[0])
METRIC = {"time": STAMP, "metricName": "cpu_percent", "average": 3}
EXPORTS = {
    "filter-log-events": ("shop", pretty(FILTERED)),
    "filter-log-events | jq -c": ("shop", compact(*FILTERED["events"])),
    "filter-log-events --query events": ("shop", pretty(FILTERED["events"])),
    "get-log-events": ("default", pretty(GOT)),
    "get-log-events, one line": ("default", compact(GOT)),
    "get-query-results": ("shop", pretty({"results": RESULTS, "status": "Complete"})),
    "Logs Insights download": ("shop", pretty(INSIGHTS)),
    "download-db-log-file-portion": ("default", pretty({"LogFileData": "\n".join(ENTRIES)})),
    "subscription": (
        "shop",
        compact(subscription(ENTRIES[:3]), CONTROL, subscription(ENTRIES[3:])),
    ),
    "subscription, pretty": ("shop", pretty(subscription(), 2)),
    "subscription, gzip": ("shop", [ZIPPED]),
    "subscription, Lambda": ("shop", compact({"awslogs": {"data": b64encode(ZIPPED).decode()}})),
    "subscription, Firehose": ("shop", [b"".join(compact(CONTROL, subscription()))]),
    "subscription of Fluent Bit": ("shop", compact(subscription(samples.fluent_bit(ENTRIES)))),
    "S3 export": ("default", "\n".join(f"{STAMP} {it}" for it in ENTRIES).encode().split(b"\n")),
    "aws logs tail": (
        "shop",
        "\n".join(f"{STAMP[:-1]}+00:00 shop.0 {it}" for it in ENTRIES).encode().split(b"\n"),
    ),
    "kubectl --timestamps": ("default", [f"{STAMP} {it}".encode() for it in samples.stderr()]),
    "JSON behind a syslog header": (
        "default",
        [f"Mar  1 12:00:00 db1 crn:v1:a:: {it}".encode() for it in samples.fluent_bit(ENTRIES)],
    ),
    "Azure storage": ("shop", compact(*azure())),
    "Event Hubs": ("shop", compact({"records": [METRIC, *azure()]})),
    "Event Hubs, pretty": ("shop", pretty({"records": azure()})),
    "gcloud logging read": ("p:orders", pretty(log_entries()[::-1], 2)),
    "gcloud logging read --order=asc": ("p:orders", pretty(log_entries(), 2)),
    "gcloud pubsub pull": ("p:orders", pretty([*map(pulled, log_entries())], 2)),
    "OTLP": ("db1", compact(*(otlp([it], **{"host.name": "db1"}) for it in samples.stderr()))),
    "OTLP, named": ("shop", compact(otlp(samples.jsonlog(), server="shop", **{"host.name": "a"}))),
    "OTLP, parsed": ("default", compact(otlp(map(json.loads, samples.jsonlog())))),
}

each_export = pytest.mark.parametrize("name", EXPORTS)


def story_of(events):
    return [(it.shape, it.user, it.client, it.duration_ms, it.rows, it.error) for it in events]


@each_export
def test_an_export_gives_the_events_of_the_log_itself(name):
    server, records = EXPORTS[name]
    result = read(records)
    assert story_of(result.events) == story_of(read("\n".join(samples.stderr())).events)
    assert {event.server for event in result.events} == {server}
    assert (result.stats.rejected, result.diagnosis) == ({}, None)


@each_export
def test_batches_restarts_and_line_endings_change_nothing(name):
    records = EXPORTS[name][1]
    expected = read(records).events
    assert all(read(records, size).events == expected for size in (1, 2, 5))
    events, snapshots = read_with_restarts(records)
    assert events == expected
    assert SECRET.encode() not in b"".join(snapshots)
    if records != [ZIPPED]:
        saved = [line + b"\r" for line in [b"\xef\xbb\xbf" + records[0], *records[1:]]]
        assert read(saved).events == expected


@each_export
def test_a_replay_may_begin_anywhere_before_what_is_held(name):
    records = EXPORTS[name][1]
    for stop in range(1, len(records), 3):
        reader = Reader(FormatSettings(), "default")
        events = reader.read(batch_of(records, 0, stop))
        start = max(0, (reader.held_from or stop) - 4)
        reader = Reader(FormatSettings(), "default", reader.snapshot())
        events += reader.read(batch_of(records, start)) + reader.finish()
        assert events == read(records).events


@each_export
def test_damage_never_raises(name):
    chance, original = random.Random(name), b"\n".join(EXPORTS[name][1])
    for _ in range(25):
        text, at = bytearray(original), chance.randrange(len(original))
        text[at : at + chance.choice((0, 1, 40))] = chance.choice(
            (b'"', b"}", b"\n", b"\xff", b"7")
        )
        lines = bytes(text).split(b"\n")
        assert read(lines, 3).events == read(lines).events


def test_the_records_of_an_export_are_the_entries_in_it():
    noise = [{"logStreamName": "shop.0", "timestamp": 1, "message": "noise"}] * 15
    stats = read(pretty({"events": FILTERED["events"] + noise})).stats
    assert (stats.records, sum(stats.rejected.values())) == (len(ENTRIES) + 15, 15)


@pytest.mark.parametrize(
    ("records", "advice"),
    [
        (compact(*({"at": 1, "line": entry} for entry in ENTRIES)), "mapping"),
        (pretty([{"line": entry} for entry in ENTRIES]), "mapping"),
        (pretty(ENTRIES), "mapping"),
        ([b"Mar  1 12:00:00 db1 app: " + compact({"line": ENTRIES[3]})[0]], "mapping"),
        ([f"EVENTS\t1\tshop.0\t{ENTRIES[3]}\t1".encode()], "--output json"),
        ([f"textPayload: '{ENTRIES[3]}'".encode()], "--format=json"),
    ],
)
def test_a_quoted_log_line_is_not_taken_for_a_text_log(records, advice):
    result = read(records)
    assert (result.events, result.stats.format) == ([], None)
    assert advice in result.diagnosis


def test_a_small_message_cannot_inflate_without_limit():
    bomb = gzip.compress(b'{"logEvents":[' + b" " * 40_000_000, 1)
    result = read([ZIPPED, bomb, ZIPPED])
    assert (len(result.events), sum(result.stats.rejected.values())) == (4, 1)


PREFIX = f"{samples.TIME} [7] ann@shop LOG:  statement: "
LONG = PREFIX + "UPDATE t SET a = 1" + " /* note */" * 3500 + " WHERE id = 7"


def parts(line):
    cuts = range(0, len(line) + 1, 16384)
    return [(line[at : at + 16384], at != cuts[-1]) for at in cuts]


RUNTIMES = {
    "CRI": lambda text, more, stream: f"{STAMP} {stream} {'P' if more else 'F'} {text}",
    "Docker": lambda text, more, stream: {"log": text + "\n" * (not more), "stream": stream},
    "Fluent Bit": lambda text, more, stream: {"log": text, "stream": stream, "_p": "FP"[more]},
}


def contained(runtime, *lines):
    """With a line of standard output after each part."""
    records = [
        RUNTIMES[runtime](*record)
        for line in lines
        for text, more in parts(line)
        for record in ((text, more, "stderr"), ("listening", False, "stdout"))
    ]
    return [it.encode() if isinstance(it, str) else compact(it)[0] for it in records]


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("line", [LONG, LONG.ljust(3 * 16384)], ids=["long", "whole parts"])
def test_the_parts_of_a_long_line_are_joined(runtime, line):
    lines = [PREFIX + "SELECT 1", line, PREFIX + "SELECT 2", line]
    expected, records = read("\n".join(lines)).events, contained(runtime, *lines)
    assert expected[1].shape.endswith("WHERE id = ?")
    assert read(records).events == read(records, 1).events == expected
    assert read_with_restarts(records)[0] == expected


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_line_whose_last_part_never_comes_is_marked_as_cut(runtime):
    [event] = read(contained(runtime, LONG)[:-2]).events
    assert event.shape.endswith("…")


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("split", [True, False])
def test_an_oversize_record_is_an_event(first, split):
    lines = [PREFIX + "SELECT 1", PREFIX + "SELECT 2"]
    lines.insert(0 if first else 1, PREFIX + "x" * MAX_RECORD_BYTES)
    result = read(contained("CRI", *lines) if split else "\n".join(lines), server="db")
    [event] = [event for event in result.events if event.kind == "server"]
    assert (event.operation, event.server, event.time) == (OVERSIZE_RECORD, "db", 1709294400.25)
    assert (len(result.events), result.stats.rejected["too_long"]) == (3, 1)
