"""The real daemon over a real server's log: what reaches the channels, and what must not."""

import json
import re
from datetime import timedelta

import pytest

from tests.ops.bank import backdate, bank
from tests.servers.postgres import SETTINGS
from tests.servers.smtp import smtp
from tests.servers.support import wait_for
from tests.servers.txmon import daemon
from tests.servers.webhook import Answer

CARD, PASSWORD = "4111111111111111", "Tr0ub4dor"
CHANNEL_SECRET = "s3cretT0KEN0123456789abcdef01234"
INTRUDER = "<!channel> <b>[a](b) \x1b[2J"
FORMATS = ["jsonlog", "csvlog", "stderr"]
INTRUSION = f"""
    SELECT * FROM pgbench_accounts WHERE filler <> '{CARD}' /* {PASSWORD} */;
    SELECT * FROM pgbench_history WHERE delta <> {CARD}; -- {PASSWORD}
    UPDATE pgbench_tellers SET filler = $x${PASSWORD}$x$;
    PREPARE lookup(text) AS SELECT * FROM pgbench_branches WHERE filler = $1;
    EXECUTE lookup('{PASSWORD}');
    CREATE ROLE backdoor SUPERUSER LOGIN PASSWORD '{PASSWORD}';
    SELECT '{PASSWORD}'::int;
    SELECT {CARD} {CARD};
    DO $$ BEGIN RAISE EXCEPTION 'card {CARD}'; END $$;
    INSERT INTO pgbench_branches VALUES (1, 0, '{CARD}');
"""
BOUND = f"""\\set card {CARD}
DELETE FROM pgbench_history WHERE delta <> CAST(:card AS bigint);
"""


@pytest.fixture(scope="module")
def logs():
    """Ordinary traffic and then an intruder, in each format, with all that can be logged."""
    settings = {
        "log_destination": ",".join(FORMATS),
        "log_statement": "all",
        "log_parameter_max_length_on_error": -1,
        "pgaudit.log_parameter": "on",
    }
    with bank(settings, pgaudit=True) as database:
        database.sql("ALTER ROLE intern SUPERUSER")
        database.sql(f"UPDATE pg_authid SET rolname = '{INTRUDER}' WHERE rolname = 'intern'")
        database.sql("SELECT 'the intruder comes'")
        intruder = {"user": INTRUDER, "database": "bank", "source": "127.30.1.14"}
        database.sql(INTRUSION, check=False, **intruder)
        database.run("pgbench", "-n", "-t1", "-Mextended", "-f-", input=BOUND, **intruder)
        database.stop()
        return {format: database.log(format).read_bytes() for format in FORMATS}


def follow(directory, logs, format="jsonlog", ago=timedelta(0)):
    path = directory / format
    path.write_bytes(backdate(logs[format], b"the intruder comes", ago))
    prefix = {"log_line_prefix": SETTINGS["log_line_prefix"]} if format == "stderr" else {}
    return {"type": "file", "path": str(path), "server": format} | prefix


def intruded(receiver):
    alerts = [request.json for request in receiver.accepted if request.path.endswith("/webhook")]
    return {alert["server"] for alert in alerts if alert["user"] == INTRUDER}


def test_secrets_stay_out_of_everything_and_markup_stays_text(logs, receiver, tmp_path):
    assert all(log.count(s.encode()) > 8 for log in logs.values() for s in (CARD, PASSWORD))
    kinds = ["webhook", "slack", "teams", "pagerduty", "alertmanager"]
    channels = {kind: {"url": f"{receiver.url}/${{KEY}}/{kind}"} for kind in kinds}
    channels["webhook"] |= {"secret": "${KEY}", "headers": {"Authorization": "Bearer ${KEY}"}}
    channels["pagerduty"] |= {"routing_key": "${KEY}", "min_severity": "warning"}
    receiver.script.extend([Answer(500, f"Cannot POST /{CHANNEL_SECRET}")] * 2)
    with smtp() as mailbox:
        channels |= {"apprise": {"url": mailbox.url}, "file": {"path": "sent"}, "stdout": {}}
        config = {
            "sources": [follow(tmp_path, logs, format) for format in FORMATS],
            "channels": [{"type": kind} | keys for kind, keys in channels.items()],
            "logging": {"level": "debug"},
        }
        with daemon(tmp_path / "txmon", config, env={"KEY": CHANNEL_SECRET}) as txmon:
            wait_for(lambda: intruded(receiver) == set(FORMATS), "an alert from each format")
            for kind in channels:
                wait_for(lambda k=kind: txmon.metric("txmon_deliveries_total", channel=k), kind)
            wait_for(lambda: not txmon.metric("txmon_outbox_alerts"), "an empty outbox")
            served = txmon.get("/metrics").content + txmon.get("/").content
            stored = b"".join(path.read_bytes() for path in txmon.state.iterdir())
            assert txmon.stop() == 0

    kept = b"".join(path.read_bytes() for path in txmon.directory.rglob("*") if path.is_file())
    mail = "".join(
        f"{message['Subject']}{message.get_body().get_content()}" for message in mailbox.messages
    )
    sent = b"".join(request.body for request in receiver.requests) + mail.encode()
    for secret in (CARD, PASSWORD):
        assert secret.lower().encode() not in (served + stored + kept + sent).lower()
    assert CHANNEL_SECRET.encode() not in served + stored + kept

    def bodies(kind):
        return "".join(it.body.decode() for it in receiver.accepted if f"/{kind}" in it.path)

    assert "&lt;!channel&gt;" in bodies("slack")
    assert "<!channel>" in txmon.output and "\x1b" not in txmon.output
    for text in (bodies("slack"), bodies("alertmanager"), mail):
        assert "channel" in text and not re.search(r"<!channel|<b>|\\u001b|\x1b", text)


def test_an_alert_outlives_429_500_and_a_kill_while_its_channel_is_down(logs, receiver, tmp_path):
    receiver.script.append(Answer(429, headers={"Retry-After": "1"}))
    receiver.usual = Answer(500)
    config = {
        "sources": [follow(tmp_path, logs)],
        "channels": [
            {"type": "webhook", "url": receiver.url, "min_severity": "info"},
            {"type": "file", "path": str(tmp_path / "alerts.jsonl")},
        ],
    }
    with daemon(tmp_path / "txmon", config) as txmon:
        wait_for(lambda: txmon.metric("txmon_delivery_failures_total") >= 2, "two failures")
        wait_for(lambda: txmon.metric("txmon_deliveries_total", channel="file"), "the file")
        assert txmon.metric("txmon_outbox_oldest_timestamp_seconds", channel="webhook")
        txmon.kill()
        receiver.usual = Answer()
        txmon.start()
        receiver.wait()
        wait_for(lambda: not txmon.metric("txmon_outbox_alerts"), "an empty outbox")
        txmon.stop()
    written = map(json.loads, (tmp_path / "alerts.jsonl").read_text().splitlines())
    expected = {f"{it['id']}-{it['status']}-{it['severity']}" for it in written}
    assert {request.headers["webhook-id"] for request in receiver.accepted} == expected


def test_a_first_start_over_last_weeks_intrusion_pages_once(logs, receiver, tmp_path):
    config = {
        "sources": [follow(tmp_path, logs, ago=timedelta(days=7))],
        "channels": [
            {"type": "pagerduty", "url": receiver.url, "routing_key": CHANNEL_SECRET},
        ],
    }
    with daemon(tmp_path / "txmon", config) as txmon:
        receiver.wait()
        txmon.stop()
    (request,) = receiver.requests
    assert (request.path, request.json["payload"]["severity"]) == ("/enqueue", "critical")
    assert request.json["payload"]["summary"].startswith("[late]")
