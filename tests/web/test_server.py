import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from monitor.records.errors import TxmonError
from monitor.web.settings import WebSettings
from monitor.web.throttle import MAX_QUEUED, CpuThrottle, RateLimit, Throttled
from tests.web.samples import summary


def test_the_default_is_loopback():
    assert WebSettings().page_url == "http://127.0.0.1:9464/"


def test_metrics_need_no_token(serve):
    assert "sample 7.0" in serve().request("GET", "metrics").text


@pytest.mark.parametrize(
    ("status", "health", "readiness"),
    [({}, 200, 200), ({"ready": False}, 200, 503), ({"cycled_at": 0}, 503, 503)],
)
def test_health_and_readiness_need_no_token(serve, status, health, readiness):
    daemon = serve(**status)
    answers = [daemon.request("GET", path).status_code for path in ("healthz", "readyz")]
    assert answers == [health, readiness]


def test_an_incidents_url_holds_no_token():
    settings = WebSettings(listen="0.0.0.0:9464", token="t" * 16, url="https://example.com/txmon")
    assert settings.incident_url("7f3a9c") == "https://example.com/txmon/incident?id=7f3a9c"
    assert WebSettings(listen=None).incident_url("7f3a9c") is None


@pytest.mark.parametrize(
    ("section", "remedy"),
    [
        ({"listen": "9464"}, "HOST:PORT"),
        ({"listen": "localhost:99999"}, "HOST:PORT"),
        ({"listen": "http://localhost:9464"}, "HOST:PORT"),
        ({"token": "short"}, "16"),
        ({"url": "example.com"}, "https://"),
        ({"url": "https://me:secret@example.com"}, "login"),
    ],
)
def test_bad_settings_name_the_remedy(section, remedy):
    with pytest.raises(msgspec.ValidationError, match=remedy):
        msgspec.convert(section, WebSettings)


def test_a_taken_port_is_explained(serve):
    with (
        socket.create_server(("127.0.0.1", 0)) as other,
        pytest.raises(TxmonError, match=r"web\.listen"),
    ):
        serve(web={"listen": f"127.0.0.1:{other.getsockname()[1]}"})


def test_commands_that_serve_nothing_do_not_import_the_framework():
    check = "import sys, monitor.cli.scan, monitor.cli.login; sys.exit('flask' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_health_and_metrics_answer_while_pages_queue(serve):
    daemon = serve([summary()])
    with ThreadPoolExecutor(3 * MAX_QUEUED) as visitors, daemon.busy:
        visits = [visitors.submit(daemon.call, "GET", "") for _ in range(3 * MAX_QUEUED)]
        while sum(visit.done() for visit in visits) < 2 * MAX_QUEUED:
            time.sleep(0.01)
        assert daemon.request("GET", "healthz").is_success
        assert daemon.request("GET", "metrics").is_success
    assert {visit.result().status_code for visit in visits} == {200, 429}


def _work(throttle, seconds):
    with throttle.metered():
        until = time.thread_time() + seconds
        while time.thread_time() < until:
            pass


def test_a_flood_of_requests_gets_only_its_share_of_the_processor():
    throttle = CpuThrottle(lambda: 0.1, burst=0)
    began = time.monotonic()
    for _ in range(4):
        _work(throttle, 0.01)
    assert time.monotonic() - began >= 3 * 0.01 / 0.1


def test_a_request_is_refused_rather_than_kept_waiting(monkeypatch):
    monkeypatch.setattr("monitor.web.throttle.MAX_WAIT_SECONDS", 0.01)
    throttle = CpuThrottle(lambda: 1e-6, burst=0)
    _work(throttle, 0.01)
    with pytest.raises(Throttled):
        _work(throttle, 0)


def test_refusals_are_spaced_out():
    limit, began = RateLimit(per_second=100), time.monotonic()
    for _ in range(5):
        limit.wait()
    assert time.monotonic() - began >= 4 / 100
