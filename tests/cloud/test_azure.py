"""The Azure recipe, with a real broker standing in for Event Hubs."""

import json
import re
from pathlib import Path

import yaml

from tests.servers.postgres import postgres
from tests.servers.txmon import txmon

RECIPE = (Path(__file__).parents[2] / "docs/managed.md").read_text().partition("## Azure")[2]


def diagnostic_record(line):
    return {
        "time": f"{line[:10]}T{line[11:19]}Z",
        "resourceId": "/SUBSCRIPTIONS/1/PROVIDERS/MICROSOFT.DBFORPOSTGRESQL/FLEXIBLESERVERS/SHOP",
        "category": "PostgreSQLLogs",
        "operationName": "LogEvent",
        "properties": {"errorLevel": "LOG", "message": line},
    }


def test_txmon_check_reads_the_hub(broker, topic, tmp_path):
    with postgres({"log_line_prefix": "%t-%c-"}) as server:
        server.sql("CREATE TABLE orders (id int);\nSELECT * FROM orders")
        server.stop()
        lines = server.log("stderr").read_text().splitlines()
    broker.produce(topic, [json.dumps({"records": list(map(diagnostic_record, lines))})])
    config = yaml.safe_load(re.search(r"```yaml\n(.*?)```", RECIPE, re.S)[1])
    [source] = config["sources"]
    source["sasl"]["username"] = broker.user
    source |= {"brokers": broker.addresses["SASL_SSL"], "topics": topic}
    path = tmp_path / "monitor.yml"
    path.write_text(yaml.safe_dump(config))
    env = {
        "EVENT_HUBS_CONNECTION_STRING": broker.password,
        "SSL_CERT_FILE": str(broker.certificates.authority),
    }
    output = txmon("check", "-c", path, env=env).stdout
    assert "2 statements" in output and "1 server: shop" in output
