"""docs/configuration.md lists every key, and no other, with its true default."""

import re
from pathlib import Path

import msgspec
import pytest
import yaml

from monitor.config import Config

PAGE = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
SECTIONS = dict(re.findall(r"(?ms)^##+ ([^\n]+)\n(.*?)(?=^##|\Z)", PAGE))
HTTP = ["Every channel", "HTTP channels"]

# The headings that together describe each Struct.
HEADINGS = {
    "Config": ["Top level"],
    "FileSource": ["Every source", "File source"],
    "KafkaSource": ["Every source", "Kafka source", "Kafka connection"],
    "CloudWatchSource": ["Every source", "CloudWatch source"],
    "StdinSource": ["Every source"],
    "Tls": ["TLS"],
    "Sasl": ["SASL"],
    "Mapping": ["Mapping"],
    "RowValues": ["Row values"],
    "SchemaRegistry": ["Schema registry"],
    "DetectionSettings": ["Detection"],
    "SensitivityRule": ["Sensitivity rule"],
    "HistorySettings": ["History"],
    "HistoryTopic": ["History topic", "Kafka connection"],
    "Policy": ["Policy"],
    "SlackSettings": HTTP,
    "TeamsSettings": HTTP,
    "PagerDutySettings": [*HTTP, "PagerDuty channel"],
    "AlertmanagerSettings": [*HTTP, "Alertmanager channel"],
    "WebhookSettings": [*HTTP, "Webhook channel"],
    "AppriseSettings": ["Every channel", "Apprise channel"],
    "KafkaTopicSettings": ["Every channel", "Kafka channel", "Kafka connection"],
    "FileSettings": ["Every channel", "File channel"],
    "StdoutSettings": ["Every channel", "Stdout channel"],
    "WebSettings": ["Web"],
    "LoggingSettings": ["Logging"],
}
SCHEMAS = msgspec.json.schema(Config)["$defs"]
del SCHEMAS["Condition"]  # docs/policies.md has its keys


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_page_agrees_with_the_code(name):
    text = "".join(SECTIONS[heading] for heading in HEADINGS[name])
    rows = {key: rest for key, *rest in re.findall(r"(?m)^\| `(\w+)` \|(.*?)\|(.*)\|$", text)}
    keys = dict(SCHEMAS[name]["properties"])
    (tag,) = keys.pop("type", {"enum": [None]})["enum"]
    assert set(rows) == set(keys)
    for key, (stated, meaning) in rows.items():
        default, stated = keys[key].get("default"), stated.strip()
        if f"`{tag}`" in meaning and default is not None:  # this type has a default of its own
            assert f"`{str(default).lower()}`" in meaning, key
        elif key in SCHEMAS[name]["required"]:
            assert stated == "required", key
        elif re.fullmatch("`.*`", stated):
            assert yaml.safe_load(stated.strip("`")) == default, key
        else:
            assert stated != "required" and (not default or name == "Config"), key
