"""The examples that are not run must at least be YAML, with the documented variables."""

import re
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
import yaml

EXAMPLES = Path(__file__).parents[2] / "config/shippers"


@pytest.mark.parametrize("name", ["vector.yaml", "fluent-bit.yaml", "filebeat.yml"])
def test_each_takes_the_same_settings(name):
    used = re.findall(r"\$\{(\w+)\}", str(yaml.safe_load((EXAMPLES / name).read_text())))
    assert set(used) == {"LOG_FILES", "KAFKA_BROKERS", "KAFKA_TOPIC", "SERVER_NAME"}


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("vector.yaml", ["sources", "database_log", "oldest_first"], True),
        ("vector.yaml", ["sinks", "kafka", "message_timeout_ms"], 0),
        ("fluent-bit.yaml", ["pipeline", "outputs", 0, "rdkafka.message.timeout.ms"], 0),
        ("filebeat.yml", ["output.kafka", "version"], "2.1.0"),
    ],
)
def test_defaults_that_lose_or_reorder_lines_are_overridden(name, path, value):
    assert reduce(getitem, path, yaml.safe_load((EXAMPLES / name).read_text())) == value
