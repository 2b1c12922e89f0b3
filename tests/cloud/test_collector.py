"""The OpenTelemetry Collector, with the example configs, between real PostgreSQL and Kafka."""

import json
import os
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from tests.formats.reading import read
from tests.servers.postgres import postgres
from tests.servers.support import running, wait_for
from tests.servers.tools import find_tool
from tests.servers.txmon import txmon

EXAMPLES = Path(__file__).parents[2] / "config/shippers"
FEATURE_GATE = "--feature-gates=stanza.synchronousLogEmitter"
SAMPLES = Path(__file__).with_name("samples")


@contextmanager
def collector(config, directory, **variables):
    """Also writes what it sends to `exported.json`, and serves no metrics."""
    config["exporters"]["file"] = {"path": str(directory / "exported.json")}
    config["service"]["pipelines"]["logs"]["exporters"].append("file")
    config["service"]["telemetry"] = {"metrics": {"level": "none"}}
    path, log = directory / "collector.yaml", directory / "collector.txt"
    path.write_text(yaml.safe_dump(config))
    command = [find_tool("otelcol-contrib"), "--config", path, FEATURE_GATE]
    env = os.environ | {"SPOOL_DIRECTORY": str(directory)} | variables
    with running(command, log, lambda: "Everything is ready" in log.read_text(), env=env):
        yield


def example(name):
    return yaml.safe_load((EXAMPLES / name).read_text())


def shipped(broker, topic, lines):
    """The topic's messages, once they hold so many log records."""
    values = []
    while sum(value.count(b'"observedTimeUnixNano"') for value in values) < lines:
        values = [message.value() for message in broker.consume(topic, len(values) + 1)]
    return values


def events_of(path, *flags):
    return txmon("events", *flags, path).stdout.splitlines()


@pytest.fixture(scope="module")
def server():
    find_tool("otelcol-contrib")
    with postgres(pgaudit=True) as server:
        server.run("pgbench", "--initialize")
        server.run("pgbench", "--client=2", "--transactions=5", "--protocol=prepared")
        server.sql("SELECT 'é',\n   \"x\"\n\n  FROM no_such_table;", check=False)
        server.sql(f"SELECT '{'x' * 150_000}';\n" * 8)  # too much for one message
        server.stop()
        yield server


@pytest.mark.parametrize("format", ["stderr", "csvlog", "jsonlog"])
def test_it_gives_the_events_of_a_direct_scan(server, broker, topic, tmp_path, format):
    log = server.log(format)
    lines = log.read_bytes().splitlines()
    variables = {"KAFKA_BROKERS": broker.bootstrap, "KAFKA_TOPIC": topic, "SERVER_NAME": "shop"}
    with collector(example("otel-collector.yaml"), tmp_path, LOG_FILES=str(log), **variables):
        values = shipped(broker, topic, sum(map(bool, lines)))
        exported = tmp_path / "exported.json"
        wait_for(lambda: exported.read_bytes().count(b'"observedTime') >= sum(map(bool, lines)))
    direct = read(lines, server="shop").events
    assert len(direct) > 80
    assert read(values, keys=[None] * len(values)).events == direct
    assert events_of(exported) == events_of(log, "--server", "shop")


def test_the_cloud_sql_example_from_a_file_in_place_of_pub_sub(broker, topic, tmp_path):
    entry = {
        "textPayload": "2026-03-01 09:00:00.000 UTC [7]: [1-1] db=shop,user=app LOG:  "
        "duration: 0.2 ms  statement: SELECT * FROM orders",
        "resource": {"type": "cloudsql_database", "labels": {"database_id": "project:shop"}},
        "timestamp": "2026-03-01T09:00:00Z",
        "logName": "projects/project/logs/cloudsql.googleapis.com%2Fpostgres.log",
    }
    (tmp_path / "entries").write_text(json.dumps(entry) + "\n")
    config = example("otel-collector-cloudsql.yaml")
    del config["extensions"], config["service"]["extensions"]
    receiver = {"include": [str(tmp_path / "entries")], "start_at": "beginning"}
    config["receivers"] = {"file_log": receiver | {"include_file_name": False}}
    config["service"]["pipelines"]["logs"]["receivers"] = ["file_log"]
    with collector(config, tmp_path, KAFKA_BROKERS=broker.bootstrap, KAFKA_TOPIC=topic):
        [event] = read(shipped(broker, topic, 1), keys=[None]).events
    assert (event.server, event.user, event.tables) == ("project:shop", "app", ("orders",))


def test_recorded_output_of_the_collector():
    direct = read((SAMPLES / "postgresql.log").read_text(), server="shop").events
    assert len(direct) > 3
    assert read((SAMPLES / "collector.json").read_text()).events == direct
