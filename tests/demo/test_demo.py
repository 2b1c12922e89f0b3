import json
import re
import signal
import socket
from pathlib import Path

import httpx
import pytest

from monitor.demo.shop import DAY, Shop
from monitor.demo.story import BAD_DAY, DEPLOY_CAPTION
from tests.servers.support import answers, free_port, running, wait_for
from tests.servers.txmon import COMMAND, txmon


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    log = tmp_path_factory.mktemp("demo") / "shop.json"
    return txmon("demo", "--log", log).stdout, log


def scene(output, caption):
    return output.partition(caption)[2].partition("\n== ")[0]


def test_learning_finishes_and_ordinary_life_raises_no_warning(demo):
    output, _ = demo
    ordinary = output.partition(BAD_DAY[0][1].caption)[0]
    assert "Learning has finished" in ordinary.partition(DEPLOY_CAPTION)[0]
    assert not re.search("warning|critical", ordinary, re.IGNORECASE)


def test_several_troubles_are_explained_and_the_demo_says_what_to_try(demo):
    output, _ = demo
    scenes = [scene(output, trouble.caption) for _, trouble in BAD_DAY]
    assert sum(bool(re.search("WARNING|CRITICAL", text)) for text in scenes) >= 4
    assert "payment_methods" in scenes[-1]
    assert "swordfish" not in output
    assert "demo --live" in output


def test_scanning_its_log_gives_the_same_alerts_and_a_report(demo, tmp_path):
    output, log = demo
    report = tmp_path / "report.html"
    scanned = txmon("scan", "--json", "--server", "shop-db", "--html", report, log).stdout
    serious = {it["id"] for it in map(json.loads, scanned.splitlines()) if it["severity"] != "info"}
    html = report.read_text(encoding="utf-8")
    assert serious
    assert all(incident in output and incident in html for incident in serious)
    assert "swordfish" not in html
    assert "@example.com" not in html


def test_the_seed_decides_the_log():
    first, again, other = (Shop(0, seed).log_until(DAY / 4) for seed in (1, 1, 2))
    assert first == again != other


def test_an_existing_log_is_never_overwritten(tmp_path):
    log = tmp_path / "postgresql.log"
    log.write_text("precious")
    assert "txmon scan" in txmon("demo", "--log", log, check=False).stderr
    assert log.read_text() == "precious"


def test_a_taken_port_is_refused_at_once():
    with socket.create_server(("127.0.0.1", 0)) as other:
        result = txmon("demo", "--live", "--port", other.getsockname()[1], check=False)
    assert "--port" in result.stderr
    assert not result.stdout


def test_live_links_a_new_incident_to_the_page_and_leaves_nothing_behind(tmp_path):
    port, output = free_port(), tmp_path / "output.txt"
    url = f"http://127.0.0.1:{port}/"
    command = [*COMMAND, "demo", "--live", "--port", str(port)]
    with running(command, output, lambda: answers(f"{url}readyz"), cwd=tmp_path) as process:
        link = wait_for(lambda: re.search(rf"{url}incident\?id=\w+\n", output.read_text()))
        with httpx.Client(trust_env=False, follow_redirects=True) as browser:
            browser.get(re.search(rf"{url}login\S+", output.read_text())[0])
            wait_for(lambda: browser.get(link[0].strip()).is_success, "the incident's page")
            assert "fulfilment" in browser.get(f"{url}accounts").text
        assert 'server="shop-db"' in httpx.get(f"{url}metrics", trust_env=False).text
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert not Path(re.search(r"TXMON_CONFIG=(\S+)", output.read_text())[1]).parent.exists()
    assert list(tmp_path.iterdir()) == [output]
