"""PostgreSQL, Debezium in Kafka Connect, Kafka and `txmon run`, all real and at their defaults."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

from tests.formats.reading import read
from tests.servers.debezium import kafka_connect
from tests.servers.postgres import postgres
from tests.servers.support import wait_for
from tests.servers.txmon import daemon

TABLES = ("customers", "orders", "carts")
SCHEMA = """
CREATE TABLE customers (id int PRIMARY KEY, email text, seen_at timestamptz);
CREATE TABLE orders (id serial PRIMARY KEY, customer int, total numeric(8, 2), status text);
CREATE TABLE carts (id serial PRIMARY KEY, customer int, sku int);
ALTER TABLE customers REPLICA IDENTITY FULL;
ALTER TABLE orders REPLICA IDENTITY FULL;
ALTER TABLE carts REPLICA IDENTITY FULL;
INSERT INTO customers SELECT n, n || '@private.example', now() FROM generate_series(1, 2000) n;
INSERT INTO carts (customer, sku) SELECT 0, n FROM generate_series(1, 3000) n;
"""
VISIT = r"""
\set customer random(1, 2000)
\set items random(1, 4)
UPDATE customers SET seen_at = now() WHERE id = :customer;
INSERT INTO carts (customer, sku) SELECT :customer, n FROM generate_series(1, :items) n;
BEGIN;
INSERT INTO orders VALUES (DEFAULT, :customer, :items * 9.99, 'new') RETURNING id \gset
DELETE FROM carts WHERE customer = :customer;
COMMIT;
UPDATE orders SET status = 'paid' WHERE id = :id;
"""
INCIDENTS = {
    "carts": "DELETE FROM carts WHERE customer = 0",
    "orders": "TRUNCATE orders",
    "customers": "UPDATE customers SET email = 'thief@private.example' WHERE id = 7",
}


def test_a_shop_is_quiet_until_its_tables_are_harmed(broker, receiver, tmp_path):
    for table in TABLES:
        broker.create_topic(f"shop.public.{table}", partitions=3)
    source = {"type": "kafka", "brokers": [broker.bootstrap], "topic_pattern": r"shop\..*"}
    config = {"sources": [source], "channels": [{"type": "webhook", "url": receiver.url}]}
    with (
        postgres({"wal_level": "logical", "log_min_duration_statement": -1}) as database,
        kafka_connect(broker) as connect,
        daemon(tmp_path, config) as txmon,
        ThreadPoolExecutor() as background,
    ):

        def shop(seconds):
            options = ["-n", "-f", "-", "-R", 20, "-T", seconds]
            return background.submit(database.run, "pgbench", *options, input=VISIT)

        def alerts():
            found = [request.json for request in receiver.accepted]
            return [a for a in found if a["status"] == "open" and a["severity"] != "info"]

        database.sql(SCHEMA)
        connect.capture(database, "shop")
        shop(35).result()
        load = shop(10)
        time.sleep(2)
        connect.restart(database, "shop")
        load.result()
        assert alerts() == []
        assert txmon.metric("txmon_records_skipped_total", reason="snapshot") == 5000
        assert txmon.metric("txmon_records_rejected_total") == 0

        load = shop(8)
        for statement in INCIDENTS.values():
            time.sleep(1.5)
            database.sql(statement)
        load.result()
        wait_for(lambda: len(alerts()) >= len(INCIDENTS), "an alert for each incident", 30)
        txmon.stop()

    assert [alert["server"] for alert in alerts()] == ["shop"] * 3
    told = {
        alert["tables"][0].removeprefix("public."): f"{alert['title']} {alert['reasons']}"
        for alert in alerts()
    }
    # The alert may go out while the last of the rows are still on their way.
    assert re.search(r"[\d,]{3,} rows written by one statement", told["carts"])
    assert "had a TRUNCATE" in told["orders"]
    assert "email" in told["customers"]
    assert not any(b"private.example" in request.body for request in receiver.requests)


def test_flattened_rows_keep_their_deletes_only_when_rewritten(broker):
    flatten = {
        "transforms": "flat",
        "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState",
        "transforms.flat.add.fields": "op,name,db,schema,table,txId,source.ts_ms",
    }
    rewrite = flatten | {"transforms.flat.delete.tombstone.handling.mode": "rewrite"}
    with postgres({"wal_level": "logical"}) as database, kafka_connect(broker) as connect:
        database.sql("CREATE TABLE t (id int PRIMARY KEY)")
        for name, settings in (("hidden", flatten), ("kept", rewrite)):
            broker.create_topic(f"{name}.public.t")
            connect.capture(database, name, settings)
        database.sql("INSERT INTO t VALUES (1); DELETE FROM t")
        hidden, kept = (
            read(
                [it.value() or b"" for it in broker.consume(f"{name}.public.t", 2)], keys=[b""] * 2
            )
            for name in ("hidden", "kept")
        )
    assert "delete.tombstone.handling.mode=rewrite" in hidden.diagnosis
    assert ([event.operation for event in kept.events], kept.diagnosis) == (
        ["INSERT", "DELETE"],
        None,
    )
