import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from monitor.cli import main
from monitor.history.query import SEARCH_FIELDS
from monitor.policies.matchers import FIELDS
from monitor.web.api import records
from monitor.web.api.client import RemoteApi
from tests.servers.support import free_port
from tests.web.samples import USUAL_SHAPE, incident, summary

ALERT = incident(3, unnotified=("user-3 reading salaries",))


@pytest.fixture
def daemon(serve):
    daemon = serve([summary()], [ALERT, incident(4), incident(5, policy="cards", scope=())])
    daemon.record(ALERT)
    return daemon


@pytest.fixture
def api(daemon):
    return lambda method, path, **options: daemon.call(method, f"api/v1/{path}", **options)


@pytest.fixture
def txmon(daemon):
    """Run a command against the daemon's URL, or with `local` on its state directory."""

    def txmon(*arguments, local=False, **environment):
        place = ["--state", str(daemon.store.directory)] * local
        environment = {"TXMON_URL": daemon.url, "TXMON_TOKEN": daemon.token} | environment
        return CliRunner().invoke(main, [*arguments, *place], env=environment | {"NO_PROXY": "*"})

    return txmon


def test_the_api_offers_every_field_that_the_commands_do():
    assert set(SEARCH_FIELDS) < set(records.SearchTerms.__struct_fields__)
    assert records.Matchers.__struct_fields__ == FIELDS


def test_incidents_are_filtered_and_paged(api):
    found = api("GET", "incidents?severity=warning&limit=1&offset=1").json()
    assert ([it["id"] for it in found["incidents"]], found["total"]) == ([incident(4).id], 2)


def test_an_incident_comes_with_its_connection(api):
    report = api("GET", f"incidents/{ALERT.id[:6]}").json()
    (connection,) = report["details"]["connections"]
    assert [it["shape"] for it in connection["events"]] == ["SELECT version()", ALERT.shape]


def test_search_counts_and_totals(api):
    found = api("GET", "search?user=billing&user=nobody&limit=20").json()
    assert ({it["shape"] for it in found["rows"]}, found["more"]) == ({USUAL_SHAPE}, True)
    totals = api("GET", "search/totals?table=cards&by=user").json()["totals"]
    assert {it["values"]["user"]: it["count"] for it in totals} == {"user-3": 26, "billing": 24}


def test_one_request_opens_a_deploy_window_and_another_ends_it(api, daemon):
    window = {"matchers": {"user": "migrator"}, "for": "30m", "author": "ci", "comment": "v42"}
    silence = api("POST", "silences", json=window).json()
    assert api("GET", "silences").json() == {"silences": [silence]}
    assert api("DELETE", f"silences/{silence['id']}").is_success
    assert api("GET", "silences").json() == {"silences": []}
    trail = [(it.action, it.author) for it in daemon.store.audit_log()]
    assert trail == [("silence", "ci"), ("withdraw", "token")]


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("GET", "search?usr=ann", None, 400, "usr"),
        ("GET", "search?since=soon", None, 422, "soon"),
        ("GET", "incidents/ffff", None, 404, "ffff"),
        ("POST", "acceptances", {"id": incident(5).id}, 422, "policy"),
        ("POST", "silences", {"matchers": {}}, 422, "what to silence"),
        ("POST", "silences", {"matchers": {"server": "db-0", "usr": "etl"}}, 400, "usr"),
        ("POST", "silences", {"matchers": {"server": "db-0", "user": ""}}, 422, "user="),
        ("POST", "silences", None, 415, "application/json"),
    ],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(
    api, daemon, method, path, body, status, cause
):
    answer = api(method, path, json=body)
    assert (answer.status_code, cause in answer.json()["error"]) == (status, True)
    assert not daemon.store.audit_log()


def test_schemathesis_finds_nothing(daemon, tmp_path, monkeypatch):
    monkeypatch.setattr("monitor.web.app.MAX_SHARE", 1)
    monkeypatch.setattr("monitor.web.server.MIN_SHARE", 1)
    config = Path(__file__).with_name("schemathesis.toml")
    command = [sys.executable, "-m", "schemathesis.cli", "--config-file", config, "run"]
    command += [f"{daemon.url}api/v1/openapi.json", "-H", f"Authorization: Bearer {daemon.token}"]
    monkeypatch.setenv("NO_PROXY", "*")
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "incidents --severity warning --user user-*",
        "incidents --json --since 2026-03-08T18:00 --timezone America/Chicago",
        "incidents show 000003",
        "search table=cards --json",
        "search user=user-3 --limit 5",
        "search --events",
        "search --by user,table",
        "search --by colour",
        "incidents show ffff",
    ],
)
def test_a_command_prints_the_same_through_the_api(txmon, arguments, monkeypatch):
    monkeypatch.setattr(RemoteApi, "max_limit", 7)
    remote, local = txmon(*arguments.split()), txmon(*arguments.split(), local=True)
    assert local.output
    assert (remote.exit_code, remote.output) == (local.exit_code, local.output)


def test_commands_accept_silence_and_withdraw_through_the_api(txmon, daemon):
    assert ALERT.unnotified[0] in txmon("accept", "000003", "--comment", "planned").stdout
    assert "planned" in txmon("accept", "--list").stdout
    silence = txmon("silence", "user=etl", "--every", "sun", "--max-severity", "warning").stdout
    assert silence.splitlines()[0] == txmon("silence", "--list", local=True).stdout.strip()
    txmon("silence", "--undo", silence.split()[0])
    txmon("accept", "--undo", "000003")
    assert (len(daemon.store.audit_log()), daemon.store.overrides()) == (4, [])


def test_a_command_says_why_it_cannot_use_the_daemon(txmon, daemon):
    assert "Set TXMON_TOKEN" in txmon("incidents", TXMON_TOKEN="").stderr
    assert "refused TXMON_TOKEN" in txmon("incidents", TXMON_TOKEN="wrong").stderr
    assert "Cannot reach" in txmon("incidents", TXMON_URL=f"http://127.0.0.1:{free_port()}").stderr
    assert "Cannot reach" in txmon("incidents", TXMON_URL="no-scheme").stderr
    assert "not as txmon" in txmon("incidents", TXMON_URL=f"{daemon.url}metrics").stderr
    assert json.loads(txmon("incidents", "--json", "--limit=1", local=True, TXMON_URL="x").stdout)
