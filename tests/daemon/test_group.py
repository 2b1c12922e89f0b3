import gzip
import random
import time
from pathlib import Path

import pytest
from kafka import KafkaConsumer, TopicPartition, errors
from msgspec import msgpack

from benchmarks.drills import workers
from benchmarks.drills.traffic import intrusion, routine
from monitor.daemon.state_topic import CHUNK_BYTES, COMPACTED, SMALL_SEGMENTS, StateTopic
from monitor.records.errors import TxmonError
from monitor.sources.settings import KafkaSource
from monitor.store import Store
from tests.servers.support import wait_for
from tests.servers.txmon import daemon, txmon
from tests.servers.webhook import Answer


def state_topic(broker, topic, name, worker="a"):
    source = KafkaSource(brokers=broker.bootstrap, topics=topic, group=topic, state_topic=name)
    return StateTopic(source, f"{topic}-{worker}")


def test_workers_that_die_hang_and_join_give_the_incidents_of_one(tmp_path, broker):
    verdict = workers.drill(broker, tmp_path, servers=3)
    assert verdict.same, verdict


def test_a_former_member_cannot_overwrite_its_successors_state(broker, topic):
    former, successor = (state_topic(broker, topic, f"{topic}-state", name) for name in "ab")
    former.prepare()
    offsets, large = {TopicPartition(topic, 0): 0}, random.randbytes(3 * CHUNK_BYTES)

    def membership():
        consumer = KafkaConsumer(topic, bootstrap_servers=broker.bootstrap, group_id=topic)
        wait_for(lambda: consumer.poll(1000) or consumer.assignment())
        return consumer, consumer.group_metadata()

    consumer, stale = membership()
    former.write({}, {"model": b"old"}, offsets, stale)
    consumer.close()
    consumer, current = membership()
    successor.write({}, {"model": large}, offsets, current)
    with pytest.raises(errors.CommitFailedError):
        former.write({}, {"model": b"stale"}, offsets, stale)
    assert successor.read_state({"model"}, successor.ends()[1], time.sleep) == {"model": large}
    for client in (consumer, former, successor):
        client.close()


def test_a_state_topic_that_would_lose_state_is_refused(broker, topic):
    with pytest.raises(TxmonError, match="compact"):
        state_topic(broker, topic, broker.create_topic(f"{topic}-plain", 2)).prepare()


def test_a_cluster_that_refuses_the_tuning_still_gets_a_state_topic(broker, topic, monkeypatch):
    assert int(SMALL_SEGMENTS["segment.bytes"]) >= 50 * 2**20  # Confluent Cloud's minimum
    monkeypatch.setitem(SMALL_SEGMENTS, "segment.bytes", "1")
    created = state_topic(broker, topic, f"{topic}-state")
    created.prepare()
    assert created.ends() == (0, 0)

    monkeypatch.setitem(COMPACTED, "cleanup.policy", "refused")
    with pytest.raises(TxmonError, match="Create it yourself"):
        state_topic(broker, topic, f"{topic}-refused").prepare()


def test_a_state_topic_written_by_the_first_format_opens_whole(tmp_path, broker, receiver):
    """Release 0.2.0 wrote it: a model of 1,001 events, an undelivered alert and a silence."""
    broker.create_topic("released-state", 2, COMPACTED)
    saved = (Path(__file__).parents[1] / "released/format-1.topic.gz").read_bytes()
    for partition, key, value in msgpack.decode(gzip.decompress(saved)):
        broker.produce("released-state", [value], key=key, partition=partition)
    broker.produce(broker.create_topic("released"), routine(time.time(), 1002), key="east")
    names = {"topics": "released", "group": "released", "state_topic": "released-state"}
    source = {"type": "kafka", "brokers": broker.bootstrap, "server_from": "key"} | names
    channel = {"type": "webhook", "url": receiver.url, "summarise_backlog": False}
    with daemon(tmp_path, {"sources": [source], "channels": [channel]}) as running:
        alert = receiver.wait()[0].json
        assert (alert["server"], alert["severity"]) == ("east", "critical")
        wait_for(lambda: running.metric("txmon_server_events_total", server="east") == 1002)
        assert running.metric("txmon_records_total") == 1
        assert running.stop() == 0
    with Store(running.state) as store:
        assert store.incident(alert["id"]).user == "app"
        assert [silence.matchers for silence in store.overrides()] == [{"user": "etl"}]


def test_alerts_and_overrides_follow_and_a_spread_server_is_named(
    tmp_path, broker, topic, receiver
):
    topic = broker.create_topic(f"{topic}-log", 2)
    source = {
        "type": "kafka",
        "brokers": broker.bootstrap,
        "topics": topic,
        "group": topic,
        "state_topic": f"{topic}-state",
        "session_timeout": 6,
        "server_from": "key",
    }
    config = {"sources": [source], "channels": [{"type": "webhook", "url": receiver.url}]}
    receiver.usual = Answer(500)
    broker.produce(topic, [*routine(time.time()), intrusion(time.time())], key="east", partition=0)
    with daemon(tmp_path / "first", config) as first:
        incident = wait_for(lambda: receiver.requests)[0].json["id"]
        assert first.stop() == 0

    receiver.usual = Answer()
    source["client"] = "confluent-kafka"
    with daemon(tmp_path / "b", config, wait=False) as one, daemon(tmp_path / "c", config) as other:
        assert receiver.wait()[0].json["id"] == incident
        both = (one, other)
        wait_for(lambda: sorted(it.metric("txmon_server_events_total") for it in both) == [0, 1001])
        idle = min(both, key=lambda worker: worker.metric("txmon_server_events_total"))
        txmon("accept", incident, "--state", idle.state)
        wait_for(lambda: any(it.json["status"] == "resolved" for it in receiver.accepted))

        broker.produce(topic, routine(time.time(), 10, 1), key="east", partition=1)
        wait_for(lambda: all("east are spread" in worker.output for worker in both))


def test_a_former_servers_alert_is_delivered_and_resolved(tmp_path, broker, topic, receiver):
    names = {"topics": topic, "group": topic, "state_topic": f"{topic}-state"}
    source = {"type": "kafka", "brokers": broker.bootstrap, "server": "old"} | names
    channel = {"type": "webhook", "url": receiver.url, "summarise_backlog": False}
    config = {"sources": [source], "channels": [channel]}
    receiver.usual = Answer(500)
    broker.produce(topic, [*routine(time.time()), intrusion(time.time())])
    with daemon(tmp_path, config) as running:
        incident = wait_for(lambda: receiver.requests)[0].json["id"]
        assert running.stop() == 0
        source["server"] = "new"
        running.configure(config)
        running.start()
        wait_for(lambda: running.metric("txmon_server_events_total", server="new") == 1001)
        assert running.stop() == 0  # with the alert still undelivered
        receiver.usual = Answer()
        running.start()
        receiver.wait(2)
        broker.produce(topic, [intrusion(time.time(), user="intern")])
        wait_for(lambda: any(it.json["user"] == "intern" for it in receiver.accepted))
        earlier = [it.json for it in receiver.accepted if it.json["user"] != "intern"]
        delivered = [(alert["id"], alert["status"]) for alert in earlier]
        assert delivered == [(incident, "open"), (incident, "resolved")]
        assert not running.metric("txmon_server_events_total", server="old")
