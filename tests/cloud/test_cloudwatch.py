"""The CloudWatch source as its users meet it, against moto."""

import re
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from benchmarks.drills import cloudwatch
from monitor.formats.reader import Reader
from monitor.records.errors import TxmonError
from monitor.sources.sample import sample_source
from monitor.sources.settings import CloudWatchSource
from tests.formats.reading import read
from tests.servers.aws import rds_events
from tests.servers.support import free_port, wait_for
from tests.servers.txmon import daemon, txmon

ROOT = Path(__file__).parents[2]
RECIPE = (ROOT / "docs/managed.md").read_text().partition("## RDS")[2]
GROUP = "/aws/rds/instance/shop/postgresql"
SOURCE = {"type": "cloudwatch", "log_groups": "/aws/rds/*/postgresql"}


def statement(second, sql="SELECT 1"):
    stamp = f"{datetime.fromtimestamp(second, UTC):%F %T} UTC"
    return second, f"{stamp}:10.0.1.5(4000):app@shop:[77]:LOG:  duration: 0.1 ms  statement: {sql}"


def sampled(**keys):
    settings = CloudWatchSource(**keys)
    events = []
    for batches in sample_source(settings):
        reader = Reader(settings, settings.default_server)
        events += [event for batch in batches for event in reader.read(batch)] + reader.finish()
    return events


def await_events(running, count):
    wait_for(lambda: running.metric("txmon_events_total") == count, f"{count} events")


@pytest.fixture(scope="module")
def rds_log():
    parameters = dict(re.findall(r"ParameterName=(\w+),ParameterValue=(\w+)", RECIPE))
    return cloudwatch.rds_log(parameters)


def test_the_recipe_gives_an_explained_alert(tmp_path, account, receiver, rds_log):
    account.upload(GROUP, "shop.0", rds_events(rds_log))
    account.ahead = 20
    config = yaml.safe_load(re.search(r"```yaml\n(.*?)```", RECIPE, re.S)[1])
    with daemon(tmp_path, config, env={"WEBHOOK_URL": receiver.url}) as running:
        alert = receiver.wait()[0].json
        await_events(running, len(read(rds_log).events))
    assert (alert["server"], alert["user"], alert["severity"]) == ("shop", "intern", "critical")
    assert alert["reasons"]


def test_kills_throttling_and_shuffled_pages_change_no_alert(tmp_path, account, rds_log):
    verdict = cloudwatch.drill(account, tmp_path, rds_log, kills=2, seed=1)
    assert verdict.same, verdict


def test_each_database_is_a_server_and_other_groups_are_left_alone(account):
    for group in (GROUP, "/aws/rds/cluster/crm/postgresql", "/aws/rds/instance/old/upgrade"):
        account.upload(group, "one.0", [statement(time.time() - 7200)])
    events = sampled(log_groups="/aws/rds/*/postgresql")
    assert sorted(event.server for event in events) == ["crm", "shop"]
    assert {event.server for event in sampled(log_groups=GROUP, server="main")} == {"main"}


def test_the_instances_of_a_cluster_may_use_the_same_connection_ids(account):
    now, group = time.time() - 60, "/aws/rds/cluster/shop/general"
    for step, line in enumerate(["Connect\t{}@10.0.1.5 on shop using TCP/IP", "Query\tSELECT 1"]):
        for instance, user in (("shop-1", "app"), ("shop-2", "report")):
            stamp = f"{datetime.fromtimestamp(now + step, UTC):%FT%T.%fZ}"
            event = (now + step, f"{stamp}\t   12 {line.format(user)}")
            account.upload(group, f"{instance}.general.{step}", [event])
    users = [event.user for event in sampled(log_groups=group) if event.kind == "statement"]
    assert Counter(users) == {"app": 1, "report": 1}


def test_auroras_audit_log(account):
    now, group = time.time() - 60, "/aws/rds/cluster/shop/audit"
    line = f"{int(now * 1e6)},shop-1,app,10.0.1.5,8,8136,QUERY,shop,'DELETE FROM orders',0"
    account.upload(group, "shop-1.audit.log.0.2026-01-31-18-39.0.1", [(now, line)])
    [event] = sampled(log_groups=group)
    assert (event.server, event.user, event.tables) == ("shop", "app", ("orders",))


def test_a_restart_resumes_and_reports_what_expired_meanwhile(tmp_path, account, receiver):
    account.upload(GROUP, "shop.0", [statement(time.time() - 60)])
    account.logs.put_retention_policy(logGroupName=GROUP, retentionInDays=1)
    config = {"sources": [SOURCE], "channels": [{"type": "webhook", "url": receiver.url}]}
    with daemon(tmp_path, config) as running:
        await_events(running, 1)
        running.stop()
        assert not receiver.requests
        account.upload(GROUP, "shop.0", [statement(time.time() - 30)] * 2)
        account.ahead = 2 * 86_400
        running.start()
        alert = receiver.wait()[0].json
        await_events(running, 2)
    assert alert["server"] == "shop"
    assert GROUP in alert["reasons"][0]


def test_a_denied_group_is_named_and_the_others_are_read(tmp_path, account):
    denied = "/aws/rds/instance/payroll/postgresql"
    for group in (denied, GROUP):
        account.upload(group, "one.0", [statement(time.time() - 60)])
    account.errors[denied] = "AccessDeniedException"
    with daemon(tmp_path, {"sources": [SOURCE]}) as running:
        await_events(running, 1)
        wait_for(lambda: f"logs:FilterLogEvents on {denied}. Allow it" in running.output)


@pytest.mark.parametrize(
    ("errors", "env", "remedy"),
    [
        ({}, {}, "No log group in eu-west-1 matches .* exports its log"),
        ({"DescribeLogGroups": "AccessDeniedException"}, {}, "logs:DescribeLogGroups. Allow it"),
        ({"DescribeLogGroups": "ExpiredTokenException"}, {}, "expired. Renew them"),
        ({"DescribeLogGroups": "UnrecognizedClientException"}, {}, "Check the key"),
        ({}, {"AWS_CREDENTIAL_EXPIRATION": "2020-01-01T00:00:00Z"}, "expired. Renew them"),
        ({}, {"AWS_ACCESS_KEY_ID": ""}, "no AWS credentials. Give txmon an IAM role"),
        ({}, {"AWS_DEFAULT_REGION": None}, "Set AWS_DEFAULT_REGION"),
        ({}, {"AWS_PROFILE": "prod"}, r"profile \(prod\) could not be found"),
    ],
)
def test_a_failure_names_its_remedy(account, monkeypatch, errors, env, remedy):
    account.errors = errors
    for name, value in env.items():
        monkeypatch.delenv(name) if value is None else monkeypatch.setenv(name, value)
    with pytest.raises(TxmonError, match=remedy):
        sampled(log_groups=GROUP)


def test_a_missing_extra_is_named(tmp_path, account):
    (tmp_path / "boto3.py").write_text("raise ImportError")
    config = tmp_path / "monitor.yml"
    web = {"listen": f"127.0.0.1:{free_port()}"}
    config.write_text(yaml.safe_dump({"sources": [SOURCE], "web": web}))
    for command in ("check", "run"):
        result = txmon(command, "-c", config, env={"PYTHONPATH": str(tmp_path)}, check=False)
        assert result.returncode == 1
        assert "pip install 'txmon[aws]'" in result.stdout + result.stderr
