import json
import resource
import socket
import time
from itertools import islice

import pytest
from click.testing import CliRunner

from benchmarks.drills import kills
from benchmarks.drills.ledger import joined
from benchmarks.drills.traffic import intrusion, record, routine
from benchmarks.logs import postgres
from benchmarks.speed.workloads import repetitive
from monitor.cli import main
from monitor.pipeline import MAX_SERVERS, Pipeline
from monitor.policies.settings import DetectionSettings
from monitor.store import Store
from tests.servers.support import free_port, wait_for
from tests.servers.txmon import daemon, txmon
from tests.servers.webhook import Answer


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "postgresql.json"
    path.write_bytes(joined(routine(time.time())))
    return path


@pytest.fixture
def config(log, receiver):
    return {
        "sources": [{"type": "file", "path": str(log)}],
        "channels": [{"type": "webhook", "url": receiver.url}],
    }


def append(log, *lines):
    with log.open("ab") as file:
        file.write(joined(lines))


def await_events(running, count):
    wait_for(lambda: running.metric("txmon_server_events_total") == count, f"{count} events")


def test_kills_on_a_rotating_file_lose_no_incident(tmp_path):
    verdict = kills.on_file(tmp_path, kills=4, seed=3)
    assert verdict.same, verdict


def test_old_logs_teach_the_daemon_and_accept_resolves_its_alert(tmp_path, log, config, receiver):
    txmon("scan", "--state", tmp_path / "daemon/state", log)
    with daemon(tmp_path / "daemon", config) as running:
        append(log, intrusion(time.time()))
        alert = receiver.wait()[0].json
        assert (alert["status"], alert["severity"]) == ("open", "critical")
        await_events(running, 1001)
        assert running.metric("txmon_records_total") == 1
        assert alert["id"] in running.get("/").text

        txmon("accept", alert["id"], "--state", running.state)
        assert receiver.wait(2)[1].json["status"] == "resolved"
        second = txmon("run", log, "--state", running.state, check=False)
        assert "Another txmon" in second.stderr


def test_the_daemon_judges_once_what_a_scan_left_waiting(tmp_path, log, config):
    append(log, record(time.time(), "", "ann", message="connection authorized: user=ann"))
    txmon("scan", "--state", tmp_path / "daemon/state", log)
    with daemon(tmp_path / "daemon", config) as running:
        await_events(running, 1001)
        assert running.stop() == 0
        running.start()
        await_events(running, 1001)


def audited_delete(now, sql):
    """pgaudit's record of seven deleted rows, which the statement's own record follows."""
    return record(now, sql, message=f"AUDIT: SESSION,1,1,WRITE,DELETE,,,{sql},<not logged>,7")


def test_a_statement_whose_records_span_a_scan_and_the_daemon_counts_once(tmp_path, log, config):
    now, sql = time.time(), "DELETE FROM carts WHERE id = 1"
    append(log, audited_delete(now, sql))
    txmon("scan", "--state", tmp_path / "daemon/state", log)
    append(log, record(now, sql), record(now, "SELECT a FROM last WHERE id = 1"))
    with daemon(tmp_path / "daemon", config) as running:
        wait_for(lambda: running.metric("txmon_server_events_total") >= 1002)
        assert running.stop() == 0
    found = json.loads(txmon("search", "table=carts", "--json", "--state", running.state).stdout)
    assert (found["count"], found["rows"]) == (1, 7)


def test_a_statement_whose_records_span_the_daemon_and_a_scan_counts_once(tmp_path, log, config):
    now, sql = time.time(), "DELETE FROM carts WHERE id = 1"
    append(log, audited_delete(now, sql))
    with daemon(tmp_path / "daemon", config) as running:
        wait_for(lambda: running.metric("txmon_records_total") == 1001)
        assert running.stop() == 0
        append(log, record(now, sql))
        txmon("scan", "--state", running.state, log)
        append(log, record(now + 7 * 3600, "SELECT 1"), record(now + 7 * 3600, "SELECT 1"))
        running.start()
        wait_for(lambda: running.metric("txmon_server_events_total") >= 1003)
        assert running.stop() == 0
    found = txmon("search", "table=carts", "--json", "--state", running.state).stdout.splitlines()
    assert [(it["count"], it["rows"]) for it in map(json.loads, found)] == [(1, 7)]


@pytest.mark.parametrize("scans", [["*"], ["*1", "*2"], ["*2"]], ids=" then ".join)
def test_scans_go_on_with_each_log_of_the_daemon_across_a_rotation(tmp_path, scans):
    now, names = time.time(), ("a", "b")
    sql = {name: f"DELETE FROM {name} WHERE id = 1" for name in names}
    for name in names:
        lines = [*routine(now - ord(name)), audited_delete(now, sql[name])]
        append(tmp_path / f"{name}-1.json", *lines)
    sources = [{"type": "file", "path": str(tmp_path / f"{name}-*.json")} for name in names]
    with daemon(tmp_path / "daemon", {"sources": sources}) as running:
        wait_for(lambda: running.metric("txmon_records_total") == 2002)
        assert running.stop() == 0
    for delay, name in enumerate(reversed(names)):
        append(tmp_path / f"{name}-2.json", record(now + delay / 10, sql[name]))
    for pattern in scans:
        txmon("scan", "--state", running.state, tmp_path / f"{pattern}.json")
    found = txmon("search", "table=a", "table=b", "--json", "--state", running.state).stdout
    assert [(it["count"], it["rows"]) for it in map(json.loads, found.splitlines())] == [(1, 7)] * 2


@pytest.mark.parametrize("rotates", [False, True])
def test_a_scan_goes_on_exactly_where_the_daemon_stopped_within_a_record(tmp_path, rotates):
    lines = postgres.csvlog(islice(repetitive(), 3000)).splitlines(keepends=True)
    opening, _, rest = lines[2000].partition(b" WHERE ")
    old, log = tmp_path / "pg-0.csv", tmp_path / "pg-1.csv"
    old.write_bytes(b"".join(lines[:1000]))
    log.write_bytes(b"".join([*lines[1000:2000], opening, b"\n"]))
    config = {"sources": [{"type": "file", "path": str(tmp_path / "pg-*.csv")}]}
    with daemon(tmp_path / "daemon", config) as running:
        wait_for(lambda: running.metric("txmon_records_total") == 2001)
        assert running.stop() == 0
    append(log, b"WHERE " + rest + b"".join(lines[2001:2500]))
    with (tmp_path / "pg-2.csv" if rotates else log).open("ab") as file:
        file.writelines(lines[2500:])
    txmon("scan", "--state", running.state, tmp_path / "pg-*.csv")
    found = txmon("search", "--by", "server", "--json", "--state", running.state).stdout
    assert json.loads(found)["count"] == 3000


def test_a_line_feed_may_come_after_a_scan_has_read_its_line(tmp_path, log, config):
    whole = log.read_bytes()
    log.write_bytes(whole[:-1])
    txmon("scan", "--state", tmp_path / "daemon/state", log)
    log.write_bytes(whole)
    with daemon(tmp_path / "daemon", config) as running:
        await_events(running, 1000)
        append(log, intrusion(time.time()))
        await_events(running, 1001)
        assert running.metric("txmon_records_total") == 1


def test_an_alert_outlasts_a_failing_channel_and_a_restart(tmp_path, log, config, receiver):
    receiver.script.append(Answer(429, headers={"Retry-After": "1"}))
    receiver.usual = Answer(500)
    append(log, intrusion(time.time()))
    with daemon(tmp_path, config) as running:
        wait_for(lambda: len(receiver.requests) >= 2)
        wait_for(lambda: "Cannot deliver to webhook: answered" in running.output)
        assert running.stop() == 0
        receiver.usual = Answer()
        running.start()
        assert receiver.wait()[0].json["severity"] == "critical"
        await_events(running, 1001)
        assert running.metric("txmon_records_total") == 0


def test_alerts_go_out_while_the_disk_is_full_and_are_saved_later(tmp_path, log, config, receiver):
    with daemon(tmp_path, config) as running:
        await_events(running, 1000)
        unlimited = resource.RLIM_INFINITY
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (0, unlimited))
        append(log, intrusion(time.time()))
        alert = receiver.wait()[0].json
        wait_for(lambda: running.metric("txmon_checkpoint_failures_total"))
        wait_for(lambda: running.metric("txmon_troubles"))

        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        wait_for(lambda: not running.metric("txmon_troubles"))
        assert running.stop() == 0
        assert alert["id"] in txmon("incidents", "--state", running.state).stdout
    assert len(receiver.accepted) == 1


def test_a_reload_takes_a_good_config_and_refuses_a_bad_one(tmp_path, log, config, receiver):
    config["logging"] = {"format": "json"}
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
        daemon(tmp_path, config, env=_notify_to(systemd)) as running,
    ):
        running.configure(config | {"chanels": []})
        running.reload()
        wait_for(lambda: "the old one stays" in running.output)
        running.configure(
            config | {"channels": [{"type": "webhook", "url": f"{receiver.url}/new"}]}
        )
        running.reload()
        wait_for(lambda: "Reloaded" in running.output)
        append(log, intrusion(time.time()))
        assert receiver.wait()[0].path == "/new"
        assert running.stop() == 0

        systemd.settimeout(5)
        notices = [systemd.recv(999).split(b"\n")[0] for _ in range(3)]
        assert notices[:2] == [b"READY=1", b"WATCHDOG=1"]
        levels = {json.loads(line)["level"] for line in running.output.splitlines()}
        assert levels >= {"info", "error"}


def _notify_to(listener):
    name = f"txmon-test-{free_port()}"
    listener.bind(f"\0{name}")
    return {"NOTIFY_SOCKET": f"@{name}"}


def test_a_log_lost_while_down_raises_an_alert(tmp_path, log, config, receiver):
    with daemon(tmp_path, config) as running:
        await_events(running, 1000)
        running.stop()
        log.write_bytes(joined([record(time.time(), "SELECT total FROM orders WHERE id = 1")]))
        running.start()
        assert "after line 1,000" in receiver.wait()[0].json["reasons"][0]


@pytest.mark.parametrize("wrong", [{}, {"format": "mysql-slow", "timezone": "Asia/Kolkata"}])
def test_what_could_not_be_read_is_read_once_the_config_is_fixed(tmp_path, log, config, wrong):
    lines = routine(time.time())
    good = 0 if wrong else 600
    log.write_bytes(joined(lines[:good] + [it.replace(b" UTC", b" IST") for it in lines[good:]]))
    (source,) = config["sources"]
    with daemon(tmp_path, config | {"sources": [source | wrong]}) as running:
        wait_for(lambda: running.metric("txmon_records_total") == 1000)
        assert running.metric("txmon_events_total") == good
        assert running.stop() == 0
        running.configure(config | {"sources": [source | {"timezone": "Asia/Kolkata"}]})
        running.start()
        await_events(running, 1000)


def test_a_renamed_server_learns_again_and_repeats_no_alert(tmp_path, log, config, receiver):
    append(log, intrusion(time.time()))
    with daemon(tmp_path, config) as running:
        receiver.wait()
        assert running.stop() == 0
        config["sources"][0]["server"] = "shop"
        running.configure(config)
        running.start()
        wait_for(lambda: running.metric("txmon_server_events_total", server="shop") == 1001)
        append(log, intrusion(time.time(), user="intern"))
        wait_for(lambda: any(it.json["user"] == "intern" for it in receiver.accepted))
    heard = [(it.json["server"], it.json["user"], it.json["status"]) for it in receiver.accepted]
    assert ("default", "app", "resolved") in heard
    assert [user for server, user, _ in heard if server == "shop"] == ["intern"]


def test_a_removed_source_has_its_last_statement_judged(tmp_path, log, config):
    announced = json.loads(intrusion(time.time())) | {"message": "statement: DROP TABLE orders"}
    append(log, json.dumps(announced).encode())
    with daemon(tmp_path / "daemon", config) as running:
        wait_for(lambda: running.metric("txmon_records_total") == 1001)
        assert running.stop() == 0
        running.configure({"sources": [{"type": "file", "path": str(tmp_path / "other.log")}]})
        running.start()
        await_events(running, 1001)


def test_an_evicted_server_comes_back_with_its_model(tmp_path, log, config):
    def event(server):
        fields = {"kind": "statement", "user": "web", "shape": "SELECT a FROM t", "server": server}
        return json.dumps({"time": time.time(), **fields}).encode()

    log.write_bytes(joined([event("first")] * 5))
    with daemon(tmp_path, config) as running:
        await_events(running, 5)
        append(log, *(event(f"pod-{number}") for number in range(MAX_SERVERS)))
        wait_for(lambda: not running.metric("txmon_server_events_total", server="first"))
        assert running.stop() == 0
        running.start()
        append(log, event("first"))
        wait_for(lambda: running.metric("txmon_events_total"))
        assert running.stop() == 0
    with Store(running.state) as store:
        pipeline = Pipeline(DetectionSettings(), store.state())
    assert pipeline.servers.watch("first").detector.progress().events == 6
    assert pipeline.servers.watch(f"pod-{MAX_SERVERS - 1}").detector.progress().events == 1


def test_no_secret_reaches_the_state_the_log_or_an_alert(tmp_path, log, config, receiver):
    now, secret = time.time(), "4111111111111111"
    config["channels"][0] |= {"url": f"{receiver.url}/{secret}", "secret": secret}
    config["logging"] = {"level": "debug"}
    receiver.script.append(Answer(500))
    append(
        log,
        record(now, f"SELECT * FROM cards WHERE number = {secret} /* {secret} */"),
        record(now, "SELECT * FROM cards WHERE number = $1", detail=f"parameters: $1 = '{secret}'"),
        record(
            now,
            "",
            error_severity="ERROR",
            state_code="23505",
            message=f"duplicate key {secret}",
            statement=f"INSERT INTO cards VALUES ('{secret}')",
        ),
        b'{"timestamp": "%s' % secret.encode(),
        intrusion(now, password=secret),
        record(now, "", message=f"statement: SELECT pg_sleep({secret})"),
    )
    with daemon(tmp_path / "daemon", config) as running:
        receiver.wait()
        shown = [running.get(path).content for path in ("/metrics", "/")]
        shown += [path.read_bytes() for path in running.state.iterdir()]
        running.stop()
        report = txmon("check", "--config", running.config_path).stdout
    assert "postgresql.json:1004  malformed" in report
    shown += [path.read_bytes() for path in (*running.state.iterdir(), running.log)]
    shown += [report.encode(), *(request.body for request in receiver.requests)]
    assert not [text for text in shown if secret.encode() in text]


def test_standard_input_needs_no_config(tmp_path):
    lines = joined([*routine(time.time()), intrusion(time.time())]).decode()
    result = txmon("run", "-", "--listen", "127.0.0.1:0", input=lines, cwd=tmp_path)
    assert "CRITICAL" in result.stdout


def test_standard_input_that_ends_without_an_event_is_explained(tmp_path):
    arguments = ["run", "-", "--listen", "127.0.0.1:0"]
    result = txmon(*arguments, input="Dear diary\n", cwd=tmp_path, check=False)
    assert result.returncode == 1
    assert "format" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [([], "nothing to read"), (["absent.log"], "No file matches"), (["a", "b"], "in quotes")],
)
def test_a_wrong_start_is_explained(tmp_path, arguments, words):
    for command in ("run", "check"):
        result = CliRunner().invoke(main, [command, *arguments, "--state", str(tmp_path)])
        assert result.exit_code == 1
        assert words in result.output
