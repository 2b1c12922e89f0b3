"""The debezium* and wal2json* samples were captured from Debezium 3.3 and wal2json 2.5."""

import json
import os
from pathlib import Path

import pytest

from monitor.formats.cdc.settings import RowValues
from monitor.formats.reader import Reader
from monitor.formats.settings import FormatSettings
from monitor.records.analysis import Access
from monitor.records.batch import Batch
from monitor.sources.replay import read_batches
from tests.formats.reading import read
from tests.servers.txmon import txmon

NOON = 1772366400  # 2026-03-01 12:00 UTC
MYSQL = {"connector": "mysql", "name": "db1", "ts_ms": NOON * 1000, "db": "shop", "table": "orders"}


def sample(name):
    return (Path(__file__).parent / "samples" / name).read_bytes().splitlines()


def changes(events):
    return [(event.operation, *event.tables, *event.columns) for event in events]


@pytest.mark.parametrize("form", ["", "-schema", "-cloudevents"])
def test_debezium(form):
    result = read(sample(f"debezium{form}.jsonl")[:6])
    assert changes(result.events)[:3] == [
        ("INSERT", "public.orders"),
        ("UPDATE", "public.orders", "status"),
        ("DELETE", "public.orders"),
    ]
    first = result.events[0]
    assert (first.time, first.transaction, first.database) == (1798872552.16, "735", "postgres")
    assert (first.labels, first.numbers) == (None, None)
    assert result.stats.skipped["snapshot"] == 1


def test_debezium_transactions_span_tables_and_a_missing_old_row_is_named():
    result = read(sample("debezium.jsonl"))
    together = [event for event in result.events if event.transaction == "735"]
    assert [event.tables[0] for event in together] == ["public.orders", *["public.items"] * 2]
    assert {event.server for event in result.events} == {"bare"}
    assert ("TRUNCATE", "public.orders") in changes(result.events)
    assert result.stats.skipped == {"snapshot": 1, "tombstone": 3, "message": 1}
    assert ["REPLICA IDENTITY FULL" in spot for spot in result.blind_spots] == [True]
    assert "skipped.operations=none" in str(read(sample("debezium.jsonl")[:3]).blind_spots)


def test_debeziums_other_topics_are_counted():
    for line, reason in zip(
        sample("debezium-schema.jsonl")[-3:], ["heartbeat", *["transaction"] * 2], strict=True
    ):
        assert read([line]).stats.skipped == {reason: 1}
        assert read([json.loads(line)["payload"]]).stats.skipped == {reason: 1}


def test_flattened_rows():
    result = read(sample("debezium-flattened.jsonl"))
    assert changes(result.events) == [
        (op, "public.orders") for op in ("INSERT", "UPDATE", "DELETE")
    ]
    assert (result.events[0].time, result.events[0].server) == (1798872552.16, "flat")
    assert "ExtractNewRecordState" in str(result.blind_spots)


def test_a_flattened_stream_that_hides_its_deletes_is_noticed():
    rewritten = sample("debezium-flattened.jsonl")[:3]
    rows = [row.replace(b'"__deleted":"false",', b"") for row in rewritten]
    remedy = "delete.tombstone.handling.mode=rewrite"
    assert remedy in str(read(rows).blind_spots)
    assert remedy in read([*rows, b""], keys=[b"1"] * 4).diagnosis
    kept = read([*rewritten, b""], keys=[b"1"] * 4)
    assert (kept.diagnosis, remedy in str(kept.blind_spots)) == (None, False)


@pytest.mark.parametrize(
    "name", ["debezium.jsonl", "wal2json-2.json", "maxwell.jsonl", "canal.jsonl"]
)
def test_a_changed_row_is_an_access_to_its_table(name):
    rows = [
        it for it in read(sample(name)).events if it.operation in ("INSERT", "UPDATE", "DELETE")
    ]
    assert rows
    for event in rows:
        assert event.analysis.accesses == (Access(event.operation.lower(), event.tables[0]),)


def test_a_flattened_rows_own_columns_are_not_debeziums():
    row = {"source": "web", "op": 3, "status": "END", "__op": "c", "__source_ts_ms": NOON * 1000}
    assert changes(read([row | {"__table": "orders"}]).events) == [("INSERT", "orders")]


def test_flattened_rows_described_by_their_headers_and_topic():
    headers = [[("__op", op), ("__source_ts_ms", b"%d" % (NOON * 1000))] for op in (b"u", b"d")]
    schema = {"type": "struct", "fields": [], "name": "shop.public.orders.Value"}
    rows = [json.dumps({"schema": schema, "payload": row}).encode() for row in ({"id": 1}, None)]
    batch = Batch("shop.public.orders/2", rows, [5, 6], [None, None], headers)
    events = Reader(FormatSettings(), "default").read(batch)
    assert changes(events) == [("UPDATE", "public.orders"), ("DELETE", "public.orders")]
    assert {(event.server, event.time) for event in events} == {("shop", NOON)}


@pytest.mark.parametrize(
    ("record", "remedy"),
    [
        ({"id": 1, "__deleted": "false"}, "add.fields"),
        ({"action": "I", "table": "t"}, "include-timestamp"),
    ],
)
def test_changes_with_no_time_say_how_to_get_it(record, remedy):
    result = read([record])
    assert (result.events, result.stats.rejected) == ([], {"no_time": 1})
    assert remedy in result.diagnosis


def test_changes_with_no_time_are_dated_by_their_topic():
    row, stamps = b'{"action":"I","table":"t"}', {5: NOON, 7: NOON + 9}
    reader = Reader(FormatSettings(), "default")
    events = reader.read(Batch("t/0", [row, row], [5, 7], [None, None], written_at=stamps.get))
    assert [event.time for event in events] == [NOON, NOON + 9]
    assert "Kafka's timestamps" in reader.blind_spots()[0]


def test_changes_with_no_time_are_dated_by_their_file(tmp_path):
    (log := tmp_path / "changes").write_text('{"action":"I","table":"t"}\n')
    os.utime(log, (NOON, NOON))
    [batch] = read_batches(log)
    assert [event.time for event in Reader(FormatSettings(), "default").read(batch)] == [NOON]


def test_mysql_through_debezium():
    ddl = {"databaseName": "shop", "ddl": "ALTER TABLE orders ADD x INT DEFAULT 5"}
    records = [
        {"op": "c", "after": {"id": 1}, "source": MYSQL | {"snapshot": "true"}},
        ddl | {"source": MYSQL | {"snapshot": "true"}},
        {"op": "c", "after": {"id": 2}, "source": MYSQL | {"gtid": "0-1-9"}},
        {"op": "c", "after": {"id": 3}, "source": MYSQL, "transaction": {"id": "file=b.1,pos=4"}},
        ddl | {"source": MYSQL},
    ]
    result = read(records)
    assert [(event.operation, event.transaction, event.shape) for event in result.events] == [
        ("INSERT", "0-1-9", None),
        ("INSERT", "file=b.1,pos=4", None),
        ("ALTER TABLE", None, "ALTER TABLE orders ADD x INT DEFAULT ?"),
    ]
    assert result.stats.skipped == {"snapshot": 2}


def test_a_value_that_was_not_sent_has_not_changed():
    before, after = {"a": 1, "big": "text"}, {"a": 2, "big": "__debezium_unavailable_value"}
    record = {"op": "u", "before": before, "after": after, "source": MYSQL}
    assert read([record]).events[0].columns == ("a",)


def test_mongodb_updates_name_their_top_level_fields():
    update = {"updatedFields": '{"cart.ann@example.org": 1}', "removedFields": ["coupon"]}
    source = {"connector": "mongodb", "ts_ms": NOON * 1000, "db": "shop", "collection": "users"}
    record = {"op": "u", "after": '{"_id": 1}', "updateDescription": update, "source": source}
    assert changes(read([record]).events) == [("UPDATE", "shop.users", "cart", "coupon")]


@pytest.mark.parametrize(
    "key", [b'{"id":1}\t', b'{"id":1}   ', b"17:", b"Struct{id=1}-", b"null\t"]
)
def test_keys_printed_by_a_console_consumer(key):
    lines = sample("debezium.jsonl")
    keyed, plain = read([key + line for line in lines]), read(lines)
    assert (keyed.events, keyed.stats.skipped) == (plain.events, plain.stats.skipped)


@pytest.mark.parametrize(
    "name", ["debezium-schema.jsonl", "maxwell.jsonl", "canal.jsonl", "wal2json-2.json"]
)
def test_pretty_printed_and_in_an_array(name):
    records = [json.loads(line) for line in sample(name)]
    expected = read(sample(name)).events
    pretty = [json.dumps(record, indent=2) for record in records]
    for text in (
        "\n".join(pretty),
        f"[{', '.join(pretty)}]",
        json.dumps(records, indent=1),
        json.dumps(records),
    ):
        result = read(text)
        assert (result.events, result.stats.rejected) == (expected, {})
        assert result.stats.records >= sum(map(bool, records))


@pytest.mark.parametrize("indent", [None, 2])
def test_a_record_cut_anywhere_costs_no_other(indent):
    texts = [json.dumps(json.loads(line), indent=indent) for line in sample("maxwell.jsonl")[1:5]]
    expected = read("\n".join(texts[:1] + texts[2:])).events
    for cut in range(1, len(texts[1])):
        result = read("\n".join([texts[0], texts[1][:cut], *texts[2:]]))
        assert (result.events, result.stats.rejected) == (expected, {"malformed": 1}), cut


@pytest.mark.parametrize("version", [1, 2])
def test_wal2json(version):
    result = read(sample(f"wal2json-{version}.json"))
    assert changes(result.events) == [
        ("INSERT", "public.orders"),
        ("INSERT", "public.items"),
        ("UPDATE", "public.orders", "status"),
        ("UPDATE", "public.items"),
        ("DELETE", "public.orders"),
        *[("TRUNCATE", "public.orders")] * (version == 2),
    ]
    first, second, third = (event.transaction for event in result.events[:3])
    assert first == second != third
    assert ("format-version=2" in str(result.blind_spots)) == (version == 1)


def test_maxwell():
    events = read(sample("maxwell.jsonl")).events
    assert changes(events) == [
        ("INSERT", "shop.orders"),
        ("INSERT", "shop.items"),
        ("UPDATE", "shop.orders", "status"),
        ("DELETE", "shop.orders"),
        ("ALTER TABLE", "shop.orders"),
    ]
    assert [event.time - NOON for event in events] == [1, 1, 2, 3, 4]
    assert [event.transaction for event in events] == ["71", "71", "72", "73", None]


def test_canal():
    events = read(sample("canal.jsonl")).events
    assert changes(events) == [
        *[("INSERT", "shop.orders")] * 2,
        ("UPDATE", "shop.orders", "status"),
        ("UPDATE", "shop.orders", "note", "status"),
        ("TRUNCATE", "shop.orders"),
    ]
    assert events[0].transaction == events[1].transaction != events[2].transaction


@pytest.mark.parametrize(
    "name",
    ["debezium-schema.jsonl", "wal2json-1.json", "wal2json-2.json", "maxwell.jsonl", "canal.jsonl"],
)
def test_only_named_columns_give_their_values(name):
    wanted = RowValues(categorical=("Status", "users.note"), numeric=("orders.total",))
    first = read(sample(name), row_values=wanted).events[0]
    assert (first.labels, first.numbers) == ({"status": "new"}, {"total": 19.99})


def test_a_decimal_of_unknown_scale_is_not_guessed():
    result = read(sample("debezium.jsonl"), row_values=RowValues(numeric=("total",)))
    assert not any(event.numbers for event in result.events)
    assert "decimal.handling.mode" in str(result.blind_spots)


def test_a_snapshot_alone_is_a_healthy_source_but_nothing_to_scan(tmp_path):
    log = tmp_path / "snapshot.json"
    log.write_text(json.dumps({"op": "r", "after": {"id": 1}, "source": MYSQL}) + "\n")
    assert "no changes to judge" in txmon("check", log, cwd=tmp_path).stdout
    scan = txmon("scan", log, check=False)
    assert (scan.returncode, "no changes to judge" in scan.stderr) == (1, True)
    txmon("scan", log, "--state", tmp_path / "state")  # a piece of a longer log
