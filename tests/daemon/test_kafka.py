import os
import shutil
import signal
import time
import uuid
from contextlib import ExitStack
from queue import Queue

import confluent_kafka
import pytest
from confluent_kafka.admin import AdminClient
from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors

from benchmarks.drills import dump, kills
from benchmarks.drills.traffic import intrusion, routine
from monitor.kafka.settings import Sasl, Tls
from monitor.records.errors import TxmonError
from monitor.sources.kafka.follower import TOPIC_ID_SECONDS, KafkaFollower
from monitor.sources.kafka.sample import sample_kafka
from monitor.sources.settings import KafkaSource
from monitor.store import Changes, Store
from tests.servers.kafka import kafka
from tests.servers.support import free_port, wait_for
from tests.servers.txmon import daemon

CLIENTS = ["kafka-python", "confluent-kafka"]
both_clients = pytest.mark.parametrize("client", CLIENTS)


def config_for(cluster, receiver, **source):
    source = {"type": "kafka", "brokers": cluster.bootstrap, "group": uuid.uuid4().hex} | source
    return {"sources": [source], "channels": [{"type": "webhook", "url": receiver.url}]}


def await_events(running, count):
    wait_for(lambda: running.metric("txmon_server_events_total") == count, f"{count} events")


@both_clients
def test_bad_records_are_set_aside_and_every_codec_is_read(tmp_path, mock_broker, receiver, client):
    lines = [*routine(time.time()), b"{torn", None, intrusion(time.time())]
    for number, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        part = lines[number * 300 : number * 300 + 300]
        mock_broker.produce("log", part, partition=0, **{"compression.type": codec})
    config = config_for(mock_broker, receiver, topics="log", api_version="2.3", client=client)
    with daemon(tmp_path, config) as running:
        assert receiver.wait()[0].json["client"] == "203.0.113.9"
        await_events(running, 1001)
        assert running.metric("txmon_records_rejected_total", reason="malformed") == 1
        assert running.metric("txmon_records_skipped_total", reason="tombstone") == 1


@both_clients
def test_a_transactions_marks_are_no_lag_and_its_aborted_records_are_not_read(
    tmp_path, broker, topic, receiver, client
):
    settings = {"bootstrap.servers": broker.bootstrap, "transactional.id": topic}
    producer = confluent_kafka.Producer(settings)
    producer.init_transactions(30)
    for end in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        for line in routine(time.time(), 100):
            producer.produce(topic, line)
        producer.flush(30)
        end(30)
    with daemon(tmp_path, config_for(broker, receiver, topics=topic, client=client)) as running:
        await_events(running, 100)
        wait_for(lambda: running.metric("txmon_lag_records") == 0, "the end of the topic")
        assert running.metric("txmon_records_total") == 100


@both_clients
def test_a_change_with_no_time_takes_its_messages(tmp_path, broker, topic, receiver, client):
    producer = confluent_kafka.Producer({"bootstrap.servers": broker.bootstrap})
    written = int(time.time()) - 3600
    for moment in (written - 5, written):
        producer.produce(topic, '{"action":"I","table":"t"}', timestamp=moment * 1000)
    producer.flush(30)
    with daemon(tmp_path, config_for(broker, receiver, topics=topic, client=client)) as running:
        wait_for(lambda: running.metric("txmon_last_event_timestamp_seconds") == written)


def test_pgbench_is_quiet_and_a_dump_is_one_explained_alert(tmp_path, database, broker):
    outcome = dump.drill(database, broker, tmp_path, seconds=30)
    assert outcome.during_load == []
    assert len({alert["id"] for alert in outcome.after_dump}) == 1
    assert outcome.after_dump[-1]["user"] == "intern"
    assert outcome.counted >= 1


def test_kills_lose_no_incident(tmp_path, broker):
    verdict = kills.on_kafka(broker, tmp_path, kills=2, seed=1)
    assert verdict.same, verdict


@both_clients
def test_a_pattern_over_tls_and_sasl_merges_a_servers_topics(tmp_path, broker, receiver, client):
    prefix, lines = uuid.uuid4().hex, [*routine(time.time()), intrusion(time.time())]
    for number in range(2):
        topic = broker.create_topic(f"{prefix}.{number}", 2)
        for partition in range(2):
            broker.produce(topic, lines[number * 2 + partition :: 4], partition=partition)
    config = config_for(
        broker,
        receiver,
        brokers=broker.addresses["SASL_SSL"],
        client=client,
        topic_pattern=rf"{prefix}\.\d",
        tls={"ca_file": str(broker.certificates.authority)},
        sasl={"mechanism": "SCRAM-SHA-512", "username": broker.user, "password": broker.password},
    )
    with daemon(tmp_path, config | {"logging": {"level": "debug"}}) as running:
        assert receiver.wait()[0].json["client"] == "203.0.113.9"
        await_events(running, 1001)
        assert running.metric("txmon_late_events_total") == 0
        assert broker.password not in running.output


def test_each_way_of_logging_in_works(broker, topic):
    broker.produce(topic, [b"hello"])
    files = broker.certificates
    for protocol, settings in [
        ("SSL", {"tls": Tls(str(files.authority), str(files.own), str(files.key))}),
        ("SASL_PLAINTEXT", {"sasl": Sasl(broker.user, broker.password)}),
        ("SASL_PLAINTEXT", {"sasl": Sasl(broker.user, broker.password, "SCRAM-SHA-256")}),
    ]:
        source = KafkaSource(brokers=broker.addresses[protocol], topics=topic, **settings)
        assert sample_kafka(source)[0][0].records == [b"hello"]


def test_each_way_of_failing_to_connect_is_explained(broker, monkeypatch):
    monkeypatch.setattr("monitor.kafka.connection.CONNECT_SECONDS", 2)
    for address, settings, words in [
        (broker.bootstrap, {}, "no topic absent"),
        (f"127.0.0.1:{free_port()}", {}, "Cannot reach"),
        (
            broker.addresses["SASL_PLAINTEXT"],
            {"sasl": Sasl(broker.user, "no")},
            "refused the login",
        ),
        (broker.addresses["SSL"], {"tls": True}, "not trusted"),
    ]:
        with pytest.raises(TxmonError, match=words):
            sample_kafka(KafkaSource(brokers=address, topics="absent", **settings))


@both_clients
def test_offsets_are_committed_and_their_expiry_is_an_alert(
    tmp_path, broker, topic, receiver, client
):
    lines = routine(time.time())
    broker.produce(topic, lines[:600])
    with daemon(
        tmp_path, config_for(broker, receiver, topics=topic, group=topic, client=client)
    ) as running:
        await_events(running, 600)
        assert running.stop() == 0
        address = {"bootstrap.servers": broker.bootstrap}
        consumer = confluent_kafka.Consumer(address | {"group.id": topic})
        assert consumer.committed([confluent_kafka.TopicPartition(topic, 0)], 30)[0].offset == 600
        consumer.close()

        broker.produce(topic, lines[600:])
        admin = AdminClient(address)
        (deletion,) = admin.delete_records([confluent_kafka.TopicPartition(topic, 0, 700)]).values()
        deletion.result()
        running.start()
        assert "Offsets 600 to 699" in receiver.wait()[0].json["reasons"][0]
        await_events(running, 900)


def test_rejected_messages_are_read_once_the_config_is_fixed(tmp_path, broker, topic, receiver):
    broker.produce(topic, [line.replace(b" UTC", b" IST") for line in routine(time.time())])
    config = config_for(broker, receiver, topics=topic)
    with daemon(tmp_path, config) as running:
        wait_for(lambda: running.metric("txmon_records_rejected_total") == 1000)
        assert running.stop() == 0
        config["sources"][0]["timezone"] = "Asia/Kolkata"
        running.configure(config)
        running.start()
        await_events(running, 1000)


def recreate(broker, topic):
    admin = AdminClient({"bootstrap.servers": broker.bootstrap})
    admin.delete_topics([topic], operation_timeout=30)[topic].result()
    wait_for(lambda: topic not in admin.list_topics(timeout=30).topics)
    broker.create_topic(topic)


@both_clients
def test_a_topic_recreated_and_refilled_is_read_whole(tmp_path, broker, topic, receiver, client):
    lines = routine(time.time())
    broker.produce(topic, lines[:100])
    with daemon(tmp_path, config_for(broker, receiver, topics=topic, client=client)) as running:
        await_events(running, 100)
        assert running.stop() == 0
        recreate(broker, topic)
        broker.produce(topic, lines[100:400])
        running.start()
        await_events(running, 400)

        running.process.send_signal(signal.SIGSTOP)
        recreate(broker, topic)
        broker.produce(topic, lines[400:])
        time.sleep(TOPIC_ID_SECONDS)
        running.process.send_signal(signal.SIGCONT)
        await_events(running, 1000)
        assert ["created again" in it.json["reasons"][0] for it in receiver.wait(2)] == [True] * 2


def test_a_log_that_diverges_is_a_gap_and_is_read_from_there(broker, topic, monkeypatch):
    """An unclean leader election needs several brokers, so the client's error is injected."""
    broker.produce(topic, [b"%d" % number for number in range(10)])
    settings = KafkaSource(brokers=broker.bootstrap, topics=topic, group=topic)
    follower, reports = KafkaFollower(settings, {}, topic), Queue()
    follower.start(reports)

    def until(wanted):
        return next(filter(wanted, iter(lambda: reports.get(timeout=60), None)))

    def diverge(consumer, *_):
        monkeypatch.undo()
        raise errors.LogTruncationError({TopicPartition(topic, 0): OffsetAndMetadata(7, "", 0)})

    until(lambda report: report.updates)
    monkeypatch.setattr(KafkaConsumer, "poll", diverge)
    assert "from offset 10 to 7" in until(lambda report: report.gap).gap.message
    assert until(lambda report: report.updates).updates[0].batch.records == [b"7", b"8", b"9"]
    follower.stopping.set()
    follower.join(10)


def test_lost_state_is_learned_again_without_repeating_alerts(tmp_path, broker, topic, receiver):
    earlier = time.time() - 60
    broker.produce(topic, [*routine(earlier), intrusion(earlier)])
    with daemon(tmp_path, config_for(broker, receiver, topics=topic, group=topic)) as running:
        receiver.wait()
        assert running.stop() == 0
        worker = Store(running.state).state()["worker"]  # kept, so as not to wait for its session
        shutil.rmtree(running.state)
        with Store(running.state, owner=True) as store:
            store.write(Changes({"worker": worker}))
        broker.produce(topic, [intrusion(time.time(), user="intern")])
        running.start()
        await_events(running, 1002)
        wait_for(lambda: any(it.json["user"] == "intern" for it in receiver.accepted))
    sent = [request.headers["webhook-id"] for request in receiver.accepted]
    assert len(sent) == len(set(sent))


def test_neither_client_loses_anything_through_a_restart_or_a_truncation(tmp_path, receiver):
    lines = routine(time.time())
    with kafka() as broker, ExitStack() as stack:
        broker.produce(broker.create_topic("log"), lines[:400])
        segment = broker.directory / "data/log-0" / f"{0:020}.log"
        size_at_400 = segment.stat().st_size
        broker.produce("log", lines[400:500])
        configs = {it: config_for(broker, receiver, topics="log", client=it) for it in CLIENTS}
        daemons = [stack.enter_context(daemon(tmp_path / it, configs[it])) for it in CLIENTS]
        for running in daemons:
            await_events(running, 500)
        broker.stop()
        wait_for(lambda: all("Cannot reach Kafka" in running.output for running in daemons))
        broker.start()
        broker.produce("log", [*lines[500:], intrusion(time.time())])
        assert [request.json["client"] for request in receiver.wait(2)] == ["203.0.113.9"] * 2
        for running in daemons:
            await_events(running, 1001)
        wait_for(lambda: not any(running.metric("txmon_troubles") for running in daemons))

        # While txmon is down, the broker loses the log's end and takes more than it lost.
        assert [running.stop() for running in daemons] == [0, 0]
        broker.stop()
        os.truncate(segment, size_at_400)
        (broker.directory / "data/.kafka_cleanshutdown").unlink()
        (broker.directory / "data/recovery-point-offset-checkpoint").unlink()
        broker.start()
        broker.produce("log", routine(time.time(), 700))
        for running in daemons:
            running.start()
            await_events(running, 1701)
        gap = b"from offset 1,001 to 400"
        wait_for(lambda: sum(gap in it.body for it in receiver.accepted) == 2, "both gap alerts")
