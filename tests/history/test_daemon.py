"""The history and the audit trail in the running daemon."""

import json
import resource
import time
from random import Random

import pytest

from tests.history.site import HOUR, QUERIES, Site, event, lines, traffic
from tests.servers.support import wait_for
from tests.servers.txmon import daemon


class Running(Site):
    """The commands, on a daemon's config."""

    def __init__(self, process):
        self.config = process.config_path


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log.json").write_text(lines(traffic(1)))
    return tmp_path / "log.json"


@pytest.fixture
def config(log, receiver):
    return {
        "sources": [{"type": "file", "path": str(log)}],
        "channels": [{"type": "webhook", "url": receiver.url, "match": {"table": "cards"}}],
    }


def append(log, events):
    with log.open("a") as file:
        file.write(lines(events))


def announced(receiver):
    alerts = [request.json for request in receiver.accepted]
    return [it for it in alerts if it["signals"] == ["override"]]


def test_kills_neither_drop_nor_double_a_count(tmp_path, log, config):
    random = Random(1)
    with daemon(tmp_path / "daemon", config) as running:
        for hour in range(1, 3):
            append(log, [*traffic(1, start=hour * HOUR), event(hour * HOUR, "DROP TABLE t")])
            time.sleep(random.uniform(0, 1.5))
            running.kill()
            running.start()
        wait_for(lambda: running.metric("txmon_server_events_total") == 542)
        assert running.stop() == 0
    assert Running(running).count() == 542
    assert Running(running).count("--events", "operation=DROP") == 2


def test_counts_wait_in_memory_while_the_disk_is_full(tmp_path, log, config):
    with daemon(tmp_path / "daemon", config) as running:
        unlimited = resource.RLIM_INFINITY
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (0, unlimited))
        append(log, [*traffic(1, start=HOUR), event(2 * HOUR, "COPY t TO PROGRAM 'curl'")])
        wait_for(lambda: running.metric("txmon_checkpoint_failures_total") >= 3)
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        assert running.stop() == 0
    assert Running(running).count() == 361


def test_a_silence_and_a_forget_are_announced_once(tmp_path, config, receiver):
    with daemon(tmp_path / "daemon", config) as running:
        site = Running(running)
        wait_for(lambda: running.metric("txmon_server_events_total"))
        site.run("silence", "user=*", "--for", "3650d", "--comment", "nothing to see")
        site.run("backup", tmp_path / "copy")
        (alert,) = wait_for(lambda: announced(receiver))
        assert "user=*" in alert["title"] and "nothing to see" in alert["reasons"][-1]
        wait_for(lambda: running.metric("txmon_overrides", type="silence") == 1)
        assert running.stop() == 0

        site.run("forget", "--server", "db")
        running.start()
        wait_for(lambda: len(announced(receiver)) == 2)
        wait_for(lambda: 'server="db"' not in running.get("/metrics").text)
        assert running.metric("txmon_audit_entries_total") == 2
        assert running.stop() == 0
    assert len(announced(receiver)) == 2
    assert "0 models" in site.run("check").stdout
    assert site.count() == 180


def test_the_history_is_published_to_kafka(tmp_path, log, config, broker, topic):
    site = Site(tmp_path / "daemon")
    append(log, [event(HOUR, "DROP TABLE t")])
    site.run("scan", "--state", site.state, log)
    kafka = {"brokers": broker.bootstrap, "topic": topic, "interval_seconds": 1}
    expected = site.json("search") + site.json("search", "--events")
    with daemon(site.directory, config | {"history": {"kafka": kafka}}):
        records = [json.loads(it.value()) for it in broker.consume(topic, len(expected))]
    assert len({it["id"] for it in records}) == len(expected)
    assert sum(it["count"] for it in records if it["type"] == "count") == 181
    assert "DROP TABLE t" in [it["shape"] for it in records if it["type"] == "event"]


def test_a_worker_says_what_it_lacks_and_shares_its_audit_trail(tmp_path, broker, topic, receiver):
    source = {"type": "kafka", "brokers": broker.bootstrap, "topics": topic, "group": topic}
    source |= {"state_topic": f"{topic}-state", "session_timeout": 6}
    config = {"sources": [source], "channels": [{"type": "webhook", "url": receiver.url}]}
    broker.produce(topic, lines(traffic(1)).encode().splitlines())
    with daemon(tmp_path / "first", config) as first:
        wait_for(lambda: first.metric("txmon_server_events_total") == 180)
        Running(first).run("silence", "user=etl")
        wait_for(lambda: announced(receiver))
        assert first.stop() == 0

    broker.produce(topic, lines([event(2 * HOUR, QUERIES[0])]).encode().splitlines())
    with daemon(tmp_path / "second", config) as second:
        wait_for(lambda: second.metric("txmon_server_events_total") == 181)
        assert second.stop() == 0
    assert (Running(first).count(), Running(second).count()) == (180, 1)
    assert "180 events of db before" in Running(second).run("search").stderr
    assert [it["action"] for it in Running(second).json("audit")] == ["silence"]
    assert len(announced(receiver)) == 1
