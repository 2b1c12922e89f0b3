"""The docs list every config key, and no other, with its true default."""

import re
from pathlib import Path

import msgspec
import pytest
import yaml

from monitor.config import Config

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "configuration.md").read_text()
SECTIONS = dict(re.findall(r"(?ms)^##+ ([^\n]+)\n(.*?)(?=^##|\Z)", PAGE))
SECTIONS["Conditions"] = (DOCS / "policies.md").read_text().partition("\n## Accept")[0]
HTTP = ["Channels", "HTTP channels"]

# The headings that together describe each Struct. After a colon: what its keys begin with there.
HEADINGS = {
    "Config": ["Top level"],
    "FileSource": ["Sources", "File source"],
    "KafkaSource": ["Sources", "Kafka source", "Kafka connection"],
    "CloudWatchSource": ["Sources", "CloudWatch source"],
    "StdinSource": ["Sources"],
    "Tls": ["Kafka connection:tls"],
    "Sasl": ["SASL"],
    "Mapping": ["Mapping"],
    "RowValues": ["Change streams:row_values"],
    "SchemaRegistry": ["Change streams:schema_registry"],
    "DetectionSettings": ["Detection"],
    "SensitivityRule": ["Detection:sensitivity_rules"],
    "Policy": ["Policies"],
    "Condition": ["Conditions"],
    "HistorySettings": ["History"],
    "HistoryTopic": ["History:kafka", "Kafka connection"],
    "SlackSettings": HTTP,
    "TeamsSettings": HTTP,
    "PagerDutySettings": [*HTTP, "By type:pagerduty"],
    "AlertmanagerSettings": [*HTTP, "By type:alertmanager"],
    "WebhookSettings": [*HTTP, "By type:webhook"],
    "AppriseSettings": ["Channels", "By type:apprise"],
    "KafkaTopicSettings": ["Channels", "By type:kafka", "Kafka connection"],
    "FileSettings": ["Channels", "By type:file"],
    "StdoutSettings": ["Channels", "By type:stdout"],
    "WebSettings": ["Web"],
    "LoggingSettings": ["Logging"],
}
SCHEMAS = msgspec.json.schema(Config)["$defs"]


def documented(place):
    """Each key, with whether it is bold, its stated default, and its meaning."""
    heading, _, wanted = place.partition(":")
    for keys, meaning in re.findall(r"(?m)^\| ([*`].*?) \|(.*)\|$", SECTIONS[heading]):
        for bold, path, default in re.findall(r"(\*\*)?`([\w.]+)(?:: (.*?))?`", keys):
            prefix, _, key = path.rpartition(".")
            if prefix == wanted:
                yield key, (bool(bold), default, meaning)


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_page_agrees_with_the_code(name):
    rows = dict(row for place in HEADINGS[name] for row in documented(place))
    keys = dict(SCHEMAS[name]["properties"])
    (tag,) = keys.pop("type", {"enum": [None]})["enum"]
    assert set(rows) == set(keys)
    for key, (required, stated, meaning) in rows.items():
        default = keys[key].get("default")
        if f"`{tag}`" in meaning and default is not None:  # this type has a default of its own
            assert f"`{str(default).lower()}`" in meaning, key
            continue
        assert required == (key in SCHEMAS[name]["required"]), key
        if stated:
            assert yaml.safe_load(stated) == default, key
        else:
            assert not default or name == "Config", key
