import re
import subprocess
from pathlib import Path

from msgspec.structs import replace
from prometheus_client import generate_latest

from monitor.daemon.metrics import build_registry
from monitor.records.status import ChannelStatus, DaemonStatus
from monitor.records.summary import Aspect, Progress
from tests.servers.support import find_program

ROOT = Path(__file__).parents[2]
SHOP = Progress(
    server="shop",
    events=120,
    first_time=100.0,
    last_time=200.0,
    aspects=(Aspect("shape", 0.5, "more events"),),
    accounts=3,
    cells=7,
    refits=2,
    refitted_at=150.0,
    score_counts=(100, 10, 0, 0, 0, 0, 0, 9, 1),
    score_sum=130.0,
    open_incidents={"critical": 1},
    suppressed={"silenced": 2},
    wrong_times=0,
    partial=False,
)
STARTING = DaemonStatus(started_at=1.0, cycled_at=2.0)
RUNNING = replace(
    STARTING,
    rejected={"malformed": 4},
    servers=(SHOP, replace(SHOP, server='odd "name"\n')),
    channels=(ChannelStatus(name="slack", waiting=2, oldest_waiting_at=50.0),),
)


def test_a_scraper_sees_the_status():
    value = build_registry(lambda: RUNNING).get_sample_value
    assert value("txmon_records_rejected_total", {"reason": "malformed"}) == 4
    assert value("txmon_learning_ratio", {"server": "shop", "aspect": "shape"}) == 0.5
    assert value("txmon_open_incidents", {"server": "shop", "severity": "critical"}) == 1
    assert value("txmon_incidents_suppressed_total", {"reason": "silenced"}) == 4
    assert value("txmon_outbox_oldest_timestamp_seconds", {"channel": "slack"}) == 50
    assert value("txmon_event_score_bucket", {"le": "1.0"}) == 220
    assert value("txmon_event_score_count") == 240


def test_counters_start_at_zero_and_unknown_moments_are_absent():
    value = build_registry(lambda: STARTING).get_sample_value
    assert value("txmon_alerts_total", {"severity": "critical"}) == 0
    assert value("txmon_checkpoint_timestamp_seconds") is None


def test_a_flood_of_server_names_adds_no_series():
    def series(count):
        servers = tuple(replace(SHOP, server=f"s{n}") for n in range(count))
        families = build_registry(lambda: replace(STARTING, servers=servers)).collect()
        return sum(len(family.samples) for family in families)

    assert series(1000) == series(100)


def test_a_silent_server_shows_even_without_series_of_its_own():
    busy = (replace(SHOP, server=f"s{n}", last_time=10_000.0) for n in range(200))
    value = build_registry(lambda: replace(STARTING, servers=(*busy, SHOP))).get_sample_value
    assert value("txmon_silent_servers") == 1


def test_no_control_character_of_a_name_reaches_a_scraper():
    status = replace(STARTING, servers=(replace(SHOP, server="a\x1b[2J\r\u202e"),))
    lines = generate_latest(build_registry(lambda: status)).decode().split("\n")
    assert all(line.isprintable() for line in lines)


def test_promtool_finds_no_fault_in_the_exposition():
    command = [find_program("promtool", "install Prometheus"), "check", "metrics"]
    exposition = generate_latest(build_registry(lambda: RUNNING))
    result = subprocess.run(command, input=exposition, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")


def test_the_docs_list_every_metric_and_rule_and_the_rules_use_real_metrics():
    text = generate_latest(build_registry(lambda: RUNNING)).decode()
    served = set(re.findall(r"# TYPE (txmon_\w+)", text))
    docs = (ROOT / "docs/metrics.md").read_text()
    rules = (ROOT / "config/prometheus/rules.yml").read_text()
    assert set(re.findall(r"txmon_\w+", docs)) == served
    assert set(re.findall(r"txmon_\w+", rules)) <= served
    assert set(re.findall(r"Txmon\w+", docs)) == set(re.findall(r"Txmon\w+", rules))
