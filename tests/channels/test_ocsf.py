"""Findings are checked against the published OCSF schema, as ocsf-json-schema packages it."""

import json
from functools import cache

import jsonschema
import pytest
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema

from monitor.channels.encoding import encode_alert
from monitor.records.alert import Measure
from monitor.records.risks import RISKS

BARE = dict.fromkeys(("database", "user", "client", "shape", "url")) | dict.fromkeys(
    ("tables", "reasons", "evidence"), ()
)


@cache
def validator(version):
    schema = OcsfJsonSchemaEmbedded(get_ocsf_schema(version=version))
    return jsonschema.Draft202012Validator(schema.get_class_schema("detection_finding", []))


def valid(encoded):
    finding = json.loads(encoded)
    for version in (finding["metadata"]["version"], "1.8.0"):
        validator(version).validate(finding)
    return finding


@pytest.mark.parametrize(
    "changes",
    [
        BARE,
        {"risks": tuple(RISKS), "signals": ("risk", "login"), "users": ("a", "b"), "score": 5.1},
        {"policy": "cards", "suppressed": "silenced", "session": "65a.1f", "application": "psql"},
        {"measures": (Measure("rows read", 9e6, 100, 400),), "statements": ("SELECT ?",)},
        *({"client": it} for it in ("[local]", "db.internal", "::1", "fe80::1%" + "e" * 40)),
    ],
)
def test_any_alert_is_a_valid_finding(alert, changes):
    assert valid(encode_alert(alert(**changes), "ocsf"))["finding_info"]["uid"] == "7f3a9c"


def test_the_schema_refuses_what_is_wrong(alert):
    finding = json.loads(encode_alert(alert(), "ocsf"))
    finding["evidences"][0]["src_endpoint"] = {"address": "10.0.0.1"}
    assert not validator("1.3.0").is_valid(finding)


@pytest.mark.parametrize(
    ("changes", "type_uid", "status"),
    [
        ({}, 200401, "New"),
        ({"status": "escalated"}, 200402, "New"),
        ({"step": 1}, 200402, "New"),
        ({"status": "resolved"}, 200403, "Resolved"),
    ],
)
def test_an_incident_is_created_updated_and_closed(alert, changes, type_uid, status):
    finding = valid(encode_alert(alert(**changes), "ocsf"))
    assert (finding["type_uid"], finding["status"]) == (type_uid, status)


def test_techniques_come_from_risks_and_signals(alert):
    risks = ("privileged_code", "export", "bulk_read", "schema_change")
    finding = valid(encode_alert(alert(risks=risks, signals=("risk", "connection")), "ocsf"))
    assert finding["finding_info"]["attacks"] == [
        {"technique": {"uid": "T1505"}, "sub_technique": {"uid": "T1505.001"}},
        {"technique": {"uid": "T1213"}},
        {"technique": {"uid": "T1078"}},
    ]
    assert (
        "attacks" not in valid(encode_alert(alert(signals=("activity",)), "ocsf"))["finding_info"]
    )


def test_three_channels_send_it(alert, configure, receiver, broker, topic, tmp_path):
    path = tmp_path / "findings.jsonl"
    for settings in (
        configure("webhook", url=receiver.url, format="ocsf"),
        configure("file", path=str(path), format="ocsf"),
        configure("kafka", brokers=broker.bootstrap, topic=topic, format="ocsf"),
    ):
        channel = settings.open()
        channel.send(alert())
        channel.close()
    for sent in (receiver.wait()[0].body, path.read_bytes(), broker.consume(topic, 1)[0].value()):
        [evidence] = valid(sent)["evidences"]
        assert evidence["actor"]["user"] == {"name": "storefront"}
        assert evidence["src_endpoint"] == {"ip": "127.30.1.14"}
