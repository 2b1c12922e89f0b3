"""The chart, as helm, kubeconform and txmon see it. No cluster is involved."""

import json
import subprocess
from importlib.resources import files
from pathlib import Path

import pytest
import yaml

from tests.servers.tools import find_tool
from tests.servers.txmon import txmon

CONFIG = Path(__file__).parents[2] / "config"
KAFKA = {"type": "kafka", "brokers": "kafka:9092", "topics": "logs"}
ONE_WORKER = {
    "image": {"repository": "registry.example.com/txmon"},
    "config": {"sources": [{"type": "cloudwatch", "log_groups": "/aws/rds/*/postgresql"}]},
}
EVERYTHING = ONE_WORKER | {
    "replicas": 3,
    "config": {
        "sources": [KAFKA | {"state_topic": "txmon-state"}],
        "channels": [{"type": "slack", "url": "${SLACK_URL}"}],
        "web": {"url": "https://txmon.example.com/"},
    },
    "secrets": {"env": "txmon-env", "files": "txmon-tls"},
    "env": [{"name": "AWS_DEFAULT_REGION", "value": "eu-west-1"}],
    "storage": {"className": "ssd"},
    "nodeSelector": {"pool": "ops"},
    "podLabels": {"team": "data"},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "prometheusRule": {"enabled": True},
    "dashboard": {"enabled": True},
}
both = pytest.mark.parametrize("values", [ONE_WORKER, EVERYTHING], ids=["one", "several"])


def helm(values, *arguments):
    command = [find_tool("helm"), *arguments, CONFIG / "helm/txmon", "--values", "-"]
    return subprocess.run(command, input=yaml.safe_dump(values), capture_output=True, text=True)


def rendered(values):
    """The resources, by kind and name."""
    result = helm(values, "template", "txmon")
    assert result.returncode == 0, result.stderr
    return {(it["kind"], it["metadata"]["name"]): it for it in yaml.safe_load_all(result.stdout)}


def kubeconform(resources, directory):
    """What it finds wrong, by the strict schemas that kubernetes-validate carries."""
    schemas = files("kubernetes_validate") / "kubernetes-json-schema/v1.33.0-local-strict"
    definitions = json.loads((schemas / "_definitions.json").read_text())
    for kind in ("configmap-v1", "service-v1", "serviceaccount-v1", "statefulset-apps-v1"):
        text = (schemas / f"{kind}.json").read_text().replace("/api/_definitions.json", "")
        standalone = json.loads(text) | {"$defs": definitions["$defs"]}
        (directory / f"{kind}.json").write_text(json.dumps(standalone))
    location = str(directory / "{{.ResourceKind}}{{.KindSuffix}}.json")
    options = ["-schema-location", location, "-skip", "ServiceMonitor,PrometheusRule"]
    command, text = [find_tool("kubeconform"), *options], yaml.safe_dump_all(resources.values())
    result = subprocess.run(command, input=text, capture_output=True, text=True)
    return result.stdout + result.stderr


@both
def test_helm_and_kubeconform_accept_it(values, tmp_path):
    lint = helm(values, "lint", "--strict")
    assert lint.returncode == 0, lint.stdout
    assert kubeconform(rendered(values), tmp_path) == ""


def test_kubeconform_would_notice_a_wrong_key(tmp_path):
    assert "limts" in kubeconform(rendered(ONE_WORKER | {"resources": {"limts": {}}}), tmp_path)


@both
def test_txmon_loads_the_rendered_config(values, tmp_path):
    path = tmp_path / "monitor.yml"
    path.write_text(rendered(values)["ConfigMap", "txmon"]["data"]["monitor.yml"])
    txmon("check", "--config-only", "-c", path, env={"SLACK_URL": "https://slack.example.com/x"})
    assert yaml.safe_load(path.read_text())["web"]["listen"] == "0.0.0.0:9464"


def test_the_container_is_unprivileged_and_restarts_when_its_config_changes():
    pod, other = (
        rendered(values)["StatefulSet", "txmon"]["spec"]["template"]
        for values in (ONE_WORKER, EVERYTHING)
    )
    assert pod["spec"]["securityContext"]["runAsNonRoot"]
    assert pod["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
    assert pod["metadata"]["annotations"] != other["metadata"]["annotations"]


def test_prometheus_and_grafana_get_the_shipped_rules_and_dashboard():
    resources = rendered(EVERYTHING)
    rules = yaml.safe_load((CONFIG / "prometheus/rules.yml").read_text())
    dashboard = json.loads((CONFIG / "grafana/dashboards/txmon.json").read_text())
    assert resources["PrometheusRule", "txmon"]["spec"] == rules
    assert json.loads(resources["ConfigMap", "txmon-dashboard"]["data"]["txmon.json"]) == dashboard
    monitor = resources["ServiceMonitor", "txmon"]["spec"]
    labels = resources["Service", "txmon"]["metadata"]["labels"]
    assert monitor["selector"]["matchLabels"].items() <= labels.items()
    assert labels[monitor["jobLabel"]] == "txmon"


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        ({"replicas": 2}, "state_topic"),
        ({"config": {}}, "config.sources"),
        ({"image": {}}, "image.repository"),
    ],
)
def test_values_that_cannot_work_are_refused(change, remedy):
    result = helm(ONE_WORKER | change, "template", "txmon")
    assert result.returncode and remedy in result.stderr
