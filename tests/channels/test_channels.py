"""One attempt at each kind of channel."""

import json
import logging
import re
import resource
import ssl
import subprocess
import sys
import time
from contextlib import closing
from email.utils import formatdate
from pathlib import Path

import pytest
import standardwebhooks
from apprise.plugins.jira import JIRA_API_LOOKUP
from apprise.plugins.opsgenie import OPSGENIE_API_LOOKUP

from monitor.channels.channel import DeliveryError
from monitor.channels.check import send_test_alert
from monitor.records.alert import Alert
from monitor.records.errors import TxmonError
from tests.servers.certificates import issue_certificates
from tests.servers.prometheus import alertmanager
from tests.servers.smtp import smtp
from tests.servers.support import free_port
from tests.servers.webhook import Answer, webhook

SECRET = "T0KEN0123456789abcdef0123456789a"
HOSTILE = "<!channel> <at>Al</at> @everyone [a](http://example.com) <b>\x1b[2J\r\nBcc: x"
HTTP = ["webhook", "slack", "teams", "pagerduty", "alertmanager"]


@pytest.fixture
def send(configure):
    def send(*alerts, **keys):
        with closing(configure(**keys).open()) as channel:
            for alert in alerts:
                channel.send(alert)

    return send


def http_keys(kind, url):
    keys = {"type": kind, "url": [url] if kind == "alertmanager" else url}
    return keys | ({"routing_key": SECRET} if kind == "pagerduty" else {})


def objects(value):
    """Every JSON object inside a value."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for member in value:
            yield from objects(member)


@pytest.fixture
def hostile(alert):
    return alert(title=HOSTILE, user=HOSTILE, server=HOSTILE, reasons=(HOSTILE,), tables=(HOSTILE,))


@pytest.fixture
def huge(alert):
    text = "<😀" * 5000
    return alert(title=text, user=text, server=text, reasons=(text,) * 99, tables=(text,) * 99)


@pytest.mark.parametrize("kind", HTTP)
@pytest.mark.parametrize(
    ("status", "refused"),
    [
        (400, True),
        (413, True),
        (302, False),
        (403, False),
        (429, False),
        (500, False),
        (None, False),
    ],
)
def test_only_a_fault_in_the_message_is_a_refusal_and_no_failure_tells_the_url(
    send, alert, receiver, caplog, kind, status, refused
):
    caplog.set_level(logging.DEBUG)
    receiver.usual = Answer(status, f"Cannot POST /{SECRET}", {"Location": f"/{SECRET}"})
    with pytest.raises(DeliveryError) as failure:
        send(alert(), **http_keys(kind, f"{receiver.url}/{SECRET}"))
    assert failure.value.refused == refused
    assert len(receiver.requests) == 1
    assert SECRET not in str(failure.value) + caplog.text


def test_a_refusal_is_explained(send, alert, receiver):
    receiver.usual = Answer(404, "channel_not_found")
    with pytest.raises(DeliveryError, match=r"404 Not Found \(channel_not_found\): check the url"):
        send(alert(), type="slack", url=receiver.url)


def test_silence_and_a_closed_port_are_worth_another_attempt(send, alert, receiver):
    receiver.usual = Answer(delay=60)
    with pytest.raises(DeliveryError, match="no answer in time") as silence:
        send(alert(), type="webhook", url=receiver.url, timeout_seconds=0.1)
    with pytest.raises(DeliveryError, match="cannot connect") as closed:
        send(alert(), type="webhook", url=f"http://127.0.0.1:{free_port()}")
    assert not silence.value.refused and not closed.value.refused


@pytest.mark.parametrize("form", ["seconds", "date", "nonsense"])
def test_retry_after_is_read_in_both_forms(send, alert, receiver, form):
    date = formatdate(time.time() + 900, usegmt=True)
    value = {"seconds": "900", "date": date, "nonsense": "soon"}[form]
    receiver.usual = Answer(429, headers={"Retry-After": value})
    with pytest.raises(DeliveryError) as failure:
        send(alert(), type="slack", url=receiver.url)
    assert failure.value.retry_after == pytest.approx(0 if form == "nonsense" else 900, abs=200)


def test_https_trusts_only_known_authorities(send, alert, tmp_path):
    certificates = issue_certificates(tmp_path)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificates.own, certificates.key)
    with webhook(tls=context) as receiver:
        with pytest.raises(DeliveryError, match="CERTIFICATE_VERIFY_FAILED"):
            send(alert(), type="webhook", url=receiver.url)
        send(alert(), type="webhook", url=receiver.url, ca_file=str(certificates.authority))
        assert len(receiver.accepted) == 1


def test_a_webhook_passes_the_reference_verifier(send, alert, receiver):
    secret = "whsec_c2l4dGVlbiBvciBtb3JlIGJ5dGVz"
    send(alert(), type="webhook", url=receiver.url, secret=secret, headers={"X-Team": "dba"})
    (request,) = receiver.requests
    record = standardwebhooks.Webhook(secret).verify(request.body, dict(request.headers))
    assert (record["id"], record["tables"]) == ("7f3a9c", ["payment_methods"])
    assert request.headers["webhook-id"] == "7f3a9c-open-critical"
    assert request.headers["X-Team"] == "dba"


def test_slack_gets_log_text_only_as_escaped_plain_text(send, hostile, receiver):
    send(hostile, type="slack", url=receiver.url)
    message = receiver.requests[0].json
    assert message["text"].startswith("CRITICAL: &lt;!channel&gt;") and not message["mrkdwn"]
    assert not re.search(r"<[!ab]|\\u001b", json.dumps(message))
    markup = [part["text"] for part in objects(message) if part.get("type") == "mrkdwn"]
    assert markup == [f"<{hostile.url}|Open in txmon>"]


def test_slack_messages_keep_to_its_limits(send, huge, receiver):
    send(huge, type="slack", url=receiver.url)
    header, *rest = blocks = receiver.requests[0].json["blocks"]
    assert len(blocks) <= 50
    assert len(header["text"]["text"]) <= 150
    assert all(0 < len(p["text"]) <= 3000 for p in objects(rest) if p["type"] == "plain_text")


def test_teams_gets_a_small_card_that_reads_no_markdown(send, hostile, huge, receiver):
    send(hostile, huge, type="teams", url=receiver.url)
    for request in receiver.requests:
        assert len(request.body) <= 20_000
        assert {part["type"] for part in objects(request.json) if "text" in part} == {"TextRun"}
    (attachment,) = receiver.requests[0].json["attachments"]
    assert attachment["content"]["actions"][0]["url"] == hostile.url


def test_pagerduty_is_triggered_and_resolved_under_one_key(send, alert, huge, receiver):
    url = f"{receiver.url}/v2/enqueue"
    send(alert(), alert(status="resolved"), huge, type="pagerduty", url=url, routing_key=SECRET)
    trigger, resolve, long = (request.json for request in receiver.requests)
    assert {request.path for request in receiver.requests} == {"/v2/enqueue"}
    assert (trigger["event_action"], trigger["payload"]["severity"]) == ("trigger", "critical")
    assert trigger["payload"]["source"] == "shop"
    key = trigger["dedup_key"]
    assert resolve == {"routing_key": SECRET, "event_action": "resolve", "dedup_key": key}
    assert len(long["payload"]["summary"]) <= 1024


@pytest.mark.parametrize("min_severity", ["warning", "critical"])
def test_pagerduty_pages_for_each_step_and_resolves_them_all(send, alert, receiver, min_severity):
    steps = [alert(severity="warning")] if min_severity == "warning" else []
    steps += [alert(status="escalated"), alert(status="escalated", step=1, title="and worse")]
    keys = {"url": receiver.url, "routing_key": SECRET, "min_severity": min_severity}
    send(*steps, alert(status="resolved", step=1), type="pagerduty", **keys)
    events = [(it.json["event_action"], it.json["dedup_key"]) for it in receiver.requests]
    paged = {key for action, key in events if action == "trigger"}
    assert len(paged) == len(steps) and "txmon-7f3a9c" in paged
    assert paged <= {key for action, key in events if action == "resolve"}


@pytest.mark.parametrize("kind", ["slack", "teams", "pagerduty", "alertmanager"])
def test_a_message_says_that_it_is_late_and_where_to_look(send, alert, receiver, kind):
    send(alert(late=True), **http_keys(kind, receiver.url))
    body = receiver.requests[0].body.decode()
    assert "[late] storefront" in body and 'txmon incidents show 7f3a9c"' in body


def test_pagerduty_gets_history_as_a_change_which_pages_nobody(send, alert, receiver):
    summary = alert(id="backlog-1", severity="info")
    send(summary, type="pagerduty", url=f"{receiver.url}/v2", routing_key=SECRET)
    assert receiver.requests[0].path == "/v2/change/enqueue"


def test_alertmanager_holds_one_alert_through_escalation_restart_and_resolution(
    configure, alert, hostile, receiver, tmp_path
):
    with alertmanager(tmp_path, receiver.url) as server:

        def active():
            return [entry["labels"]["severity"] for entry in server.get("/api/v2/alerts")]

        members = [f"http://127.0.0.1:{free_port()}", server.url]  # the first is down
        settings = configure("alertmanager", url=members, labels={"team": "dba"})
        channel = settings.open()
        channel.send(alert(severity="warning"))
        assert active() == ["warning"]
        channel.send(alert(status="escalated"))
        assert active() == ["critical"]
        channel.send(alert(status="escalated", step=1, title="and worse"))
        assert "and worse" in {it["annotations"]["summary"] for it in server.get("/api/v2/alerts")}
        assert active() == ["critical"] * 2  # the first may not have been notified yet

        restarted = settings.open()
        restarted.remind([alert(status="escalated")])
        assert server.get("/api/v2/alerts")[0]["labels"]["team"] == "dba"
        restarted.send(alert(status="resolved", user="somebody else"))
        assert [it["labels"]["step"] for it in server.get("/api/v2/alerts")] == ["1"]


def test_alertmanager_still_notifies_when_the_resolution_comes_at_once(
    send, alert, receiver, tmp_path
):
    with alertmanager(tmp_path, receiver.url) as server:
        send(alert(), alert(status="resolved"), type="alertmanager", url=[server.url])
        assert receiver.wait()[0].json["status"] == "firing"


def test_alertmanager_is_given_no_markup_to_pass_on(send, hostile, receiver):
    send(hostile, type="alertmanager", url=[receiver.url])
    assert not re.search(r"<[!ab]|@every|\]\(|\\u001b", json.dumps(receiver.requests[0].json))


def test_e_mail_is_readable_and_log_text_stays_text(send, alert, hostile):
    with smtp() as mailbox:
        send(alert(), hostile, type="apprise", url=mailbox.url)
    ordinary, odd = mailbox.messages
    assert ordinary["Subject"] == "CRITICAL: storefront read a table that it never reads"
    assert "WHERE id < ?: 41,200 rows" in ordinary.get_body(["plain"]).get_content()
    assert odd["Bcc"] is None
    assert not re.search("<b>|\x1b", odd.get_body(["html", "plain"]).get_content())


@pytest.mark.parametrize("scheme", ["opsgenie", "jira"])
def test_opsgenie_alerts_close_even_after_a_restart(send, alert, receiver, monkeypatch, scheme):
    for addresses in (JIRA_API_LOOKUP, OPSGENIE_API_LOOKUP):
        monkeypatch.setitem(addresses, "us", f"{receiver.url}/v2/alerts")
    monkeypatch.setattr("apprise.URLBase.throttle", lambda *_, **__: None)
    receiver.usual = Answer(202, '{"requestId": "1"}')
    keys = {"type": "apprise", "url": f"{scheme}://{SECRET}"}
    send(alert(), alert(status="escalated", step=1, title="and worse"), **keys)
    aliases = [request.json["alias"] for request in receiver.requests]
    send(alert(status="resolved", step=1), **keys)
    closes = {request.path for request in receiver.requests[2:]}
    assert len(set(aliases)) == 2
    assert closes >= {f"/v2/alerts/{alias}/close?identifierType=alias" for alias in aliases}


def test_discord_gets_no_more_than_it_takes(send, alert, huge, receiver, monkeypatch):
    monkeypatch.setattr("apprise.plugins.discord.NotifyDiscord.notify_url", receiver.url)
    long = alert(reasons=("x" * 400,) * 16)
    send(long, huge, type="apprise", url=f"discord://{'1' * 18}/{SECRET}")
    contents = [request.json["content"] for request in receiver.requests]
    assert len(contents) == 2 and all(len(content) <= 2000 for content in contents)
    assert "txmon incidents show 7f3a9c" in contents[0]


def test_apprise_tells_no_secret(send, alert, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    receiver.usual = Answer(500)
    with pytest.raises(DeliveryError) as failure:
        send(alert(), type="apprise", url=f"{receiver.url.replace('http', 'json')}/{SECRET}")
    with pytest.raises(TxmonError, match="must be one Apprise URL") as refusal:
        send(type="apprise", url=f"unknown://{SECRET}")
    assert len(receiver.requests) == 1
    assert SECRET not in f"{failure.value} {refusal.value} {caplog.text}"


def test_a_file_is_private_and_survives_rotation(configure, alert, tmp_path):
    path = tmp_path / "alerts.jsonl"
    channel = configure("file", path=str(path)).open()
    channel.send(alert())
    path.rename(tmp_path / "old")
    channel.send(alert(status="resolved"))
    assert json.loads(path.read_text())["status"] == "resolved"
    assert path.stat().st_mode & 0o007 == 0


def test_a_file_that_cannot_be_written_is_tried_again(send, alert, tmp_path):
    with pytest.raises(DeliveryError, match="No such file or directory") as failure:
        send(alert(), type="file", path=str(tmp_path / "missing" / "alerts.jsonl"))
    assert not failure.value.refused


def test_a_disk_that_fills_leaves_no_half_line(send, alert, tmp_path):
    path = tmp_path / "alerts.jsonl"
    send(alert(), type="file", path=str(path))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 10, limits[1]))
    try:
        with pytest.raises(DeliveryError, match="disk is full"):
            send(alert(id="second"), type="file", path=str(path))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    send(alert(id="second"), type="file", path=str(path))
    assert [json.loads(line)["id"] for line in path.read_text().splitlines()] == [
        "7f3a9c",
        "second",
    ]


def test_standard_output_takes_text_or_json(send, alert, capsys):
    send(alert(), type="stdout")
    assert capsys.readouterr().out.startswith("CRITICAL  storefront read")
    send(alert(), type="stdout", format="json")
    assert json.loads(capsys.readouterr().out)["id"] == "7f3a9c"


def test_a_kafka_topic_gets_alerts_keyed_by_incident(send, alert, broker, topic):
    send(
        alert(),
        alert(status="resolved"),
        type="kafka",
        brokers=broker.addresses["SASL_SSL"],
        topic=topic,
        tls={"ca_file": str(broker.certificates.authority)},
        sasl={"username": broker.user, "password": broker.password, "mechanism": "SCRAM-SHA-512"},
    )
    messages = [(m.key(), json.loads(m.value())["status"]) for m in broker.consume(topic, 2)]
    assert messages == [(b"7f3a9c", "open"), (b"7f3a9c", "resolved")]


def test_a_test_alert_says_what_it_is_or_why_it_failed(configure, receiver):
    settings = configure("webhook", url=receiver.url, name="siem")
    send_test_alert(settings)
    assert "test" in receiver.requests[0].json["title"]
    receiver.usual = Answer(401, "")
    with pytest.raises(TxmonError, match="siem: answered 401 Unauthorized: check the credentials"):
        send_test_alert(settings)


def test_the_docs_list_every_field_of_an_alert():
    page = (Path(__file__).parents[2] / "docs/channels.md").read_text()
    rows = re.findall(r"^\| (.*?) \|", page.partition("## The alert as JSON")[2], re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", " ".join(rows))) == set(Alert.__struct_fields__)


def test_the_catalogue_imports_no_slow_library():
    slow = {"apprise", "httpx", "kafka", "requests"}
    check = f"import sys, monitor.channels.catalogue; sys.exit({slow} & set(sys.modules) or 0)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
