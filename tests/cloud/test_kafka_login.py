"""OAUTHBEARER on a real broker, which takes unsigned tokens, and what MSK IAM needs."""

import base64
import json
import sys
import time

import pytest

from benchmarks.drills.traffic import intrusion, routine
from monitor.kafka.settings import Sasl
from monitor.records.errors import TxmonError
from monitor.sources.kafka.sample import sample_kafka
from monitor.sources.settings import KafkaSource
from tests.servers.support import free_port
from tests.servers.txmon import daemon
from tests.servers.webhook import Answer

CLIENT = {"mechanism": "OAUTHBEARER", "username": "txmon", "password": "client-secret-77"}


def token(seconds):
    parts = [{"alg": "none"}, {"sub": "txmon", "exp": time.time() + seconds}]
    encoded = [base64.urlsafe_b64encode(json.dumps(it).encode()).rstrip(b"=") for it in parts]
    return b".".join([*encoded, b""]).decode()


def sample(broker, topic, **sasl):
    address = broker.addresses["SASL_PLAINTEXT"]
    return sample_kafka(KafkaSource(brokers=address, topics=topic, sasl=Sasl(**sasl)))


@pytest.mark.parametrize("client", ["kafka-python", "confluent-kafka"])
def test_client_credentials_serve_a_source_and_a_channel(tmp_path, broker, topic, receiver, client):
    issued = token(600)
    receiver.usual = Answer(body=json.dumps({"access_token": issued, "expires_in": "600"}))
    alerts = broker.create_topic(f"{topic}-alerts")
    broker.produce(topic, [*routine(time.time()), intrusion(time.time())])
    kafka = {
        "type": "kafka",
        "brokers": broker.addresses["SASL_SSL"],
        "tls": {"ca_file": str(broker.certificates.authority)},
        "sasl": CLIENT | {"token_url": f"{receiver.url}/token", "scope": "kafka"},
    }
    config = {
        "sources": [kafka | {"topics": topic, "group": topic, "client": client}],
        "channels": [kafka | {"topic": alerts, "min_severity": "warning"}],
        "logging": {"level": "debug"},
    }
    with daemon(tmp_path, config) as running:
        assert json.loads(broker.consume(alerts, 1)[0].value())["client"] == "203.0.113.9"
    request = receiver.requests[0]
    assert request.body == b"grant_type=client_credentials&scope=kafka"
    assert base64.b64decode(request.headers["Authorization"][6:]) == b"txmon:client-secret-77"
    assert issued not in running.output and CLIENT["password"] not in running.output


def test_a_token_file_is_read_for_each_login(tmp_path, broker, topic, monkeypatch):
    monkeypatch.setattr("monitor.kafka.connection.CONNECT_SECONDS", 2)
    broker.produce(topic, [b"hello"])
    path = tmp_path / "token"
    sasl = {"mechanism": "OAUTHBEARER", "token_file": str(path)}
    with pytest.raises(TxmonError, match=r"Cannot read sasl\.token_file"):
        sample(broker, topic, **sasl)
    path.write_text(token(-600))
    with pytest.raises(TxmonError, match=r"refused the login.*token has not expired"):
        sample(broker, topic, **sasl)
    path.write_text(token(600) + "\n")
    assert sample(broker, topic, **sasl)[0][0].records == [b"hello"]


@pytest.mark.parametrize(
    ("answer", "remedy"),
    [(Answer(401), "answered 401.*secret"), (Answer(body="<html>"), "token endpoint")],
)
def test_a_provider_that_gives_no_token_is_named(receiver, answer, remedy):
    receiver.usual = answer
    sasl = Sasl(**CLIENT, token_url=f"{receiver.url}/token")
    with pytest.raises(TxmonError, match=remedy):
        sample_kafka(KafkaSource(brokers=f"127.0.0.1:{free_port()}", topics="logs", sasl=sasl))


@pytest.mark.parametrize(
    "keys",
    [
        {"username": "txmon"},
        {"mechanism": "AWS_MSK_IAM", "username": "txmon"},
        CLIENT,
        CLIENT | {"token_url": "http://login.example.com/token"},
        CLIENT | {"token_url": "https://login.example.com/token", "token_file": "token"},
    ],
)
def test_keys_that_do_not_fit_the_mechanism_are_refused(keys):
    with pytest.raises(ValueError, match=r"takes|https"):
        Sasl(**keys)


def test_msk_names_what_it_lacks(account, monkeypatch):
    sasl = Sasl(mechanism="AWS_MSK_IAM")
    source = KafkaSource(brokers=f"127.0.0.1:{free_port()}", topics="logs", tls=True, sasl=sasl)
    for name, remedy in (("ACCESS_KEY_ID", "no AWS credentials"), ("DEFAULT_REGION", "region")):
        monkeypatch.delenv(f"AWS_{name}")
        with pytest.raises(TxmonError, match=remedy):
            sample_kafka(source)
    monkeypatch.delitem(sys.modules, "monitor.aws.connection")
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(TxmonError, match=r"txmon\[aws\]"):
        sample_kafka(source)
