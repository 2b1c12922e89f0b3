import socket
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import msgspec
import pytest

from monitor.records.errors import TxmonError
from monitor.records.summary import Aspect
from monitor.web.allowance import Allowance
from monitor.web.settings import WebSettings
from tests.web.samples import incident, portrait, serving

TOKEN = "a-token-that-is-long-enough"
PAGES = ("", "incidents", "incident?id=000000", "accounts")
OPEN = ("metrics", "healthz", "readyz")


def get(url, **options):
    return httpx.get(url, trust_env=False, timeout=60, verify=False, **options)


def statuses(url, paths, **options):
    return {get(url + path, **options).status_code for path in paths}


def test_the_default_is_loopback():
    assert WebSettings().page_url == "http://127.0.0.1:9464/"


def test_metrics_are_served():
    with serving() as url:
        assert "sample 7.0" in get(url + "metrics").text


@pytest.mark.parametrize(
    ("condition", "health", "readiness"),
    [
        ({}, 200, 200),
        ({"ready": False, "trouble": ("cannot read /private/log",)}, 200, 503),
        ({"cycled_at": 0}, 503, 503),
    ],
)
def test_health_and_readiness(condition, health, readiness):
    with serving(**condition) as url:
        answers = [get(url + "healthz"), get(url + "readyz")]
    assert [answer.status_code for answer in answers] == [health, readiness]
    assert "private" not in answers[1].text


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9464", 200),
        ("[::1]:8000", 200),
        ("txmon.example.com", 200),
        ("other.example.com", 403),
        ("localhost.example.com", 403),
        ("[", 403),
        ("", 403),
    ],
)
def test_without_a_token_the_host_header_must_be_ours(host, status):
    settings = WebSettings(listen="127.0.0.1:0", url="https://txmon.example.com/db")
    with serving([portrait()], [incident(0)], settings) as url:
        assert statuses(url, PAGES, headers={"Host": host}) == {status}
        assert statuses(url, OPEN, headers={"Host": host}) == {200}


def test_beyond_loopback_without_a_token_there_are_metrics_but_no_page():
    settings = WebSettings(listen="0.0.0.0:0")
    with serving(settings=settings) as url:
        assert statuses(url, OPEN) == {200}
        assert statuses(url, PAGES) == {403}
        assert "web.token" in get(url).text
    assert WebSettings(listen="0.0.0.0:9464").incident_url("abc") is None


def test_a_token_guards_the_page_alone():
    settings = WebSettings(listen="127.0.0.1:0", token=TOKEN)
    with serving([portrait()], [incident(0)], settings) as url:
        assert statuses(url, OPEN) == {200}
        assert statuses(url, PAGES) == {401}
        assert statuses(url, PAGES, auth=("me", TOKEN[:-1])) == {401}
        assert statuses(url, PAGES, headers={"Authorization": b"Basic \xff"}) == {401}
        assert statuses(url, PAGES, auth=("me", TOKEN)) == {200}
        assert statuses(url, PAGES, headers={"Authorization": f"Bearer {TOKEN}"}) == {200}


def test_an_incidents_url_holds_no_token():
    settings = WebSettings(listen="0.0.0.0:9464", token=TOKEN, url="https://example.com/txmon")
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


def test_a_taken_port_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as other:
        settings = WebSettings(listen=f"127.0.0.1:{other.getsockname()[1]}")
        with pytest.raises(TxmonError, match=r"web\.listen"), serving(settings=settings):
            pass


def test_what_does_not_exist_is_not_found():
    with serving([portrait()], [incident(0)]) as url:
        assert statuses(url, ("nothing", "incident", "incident?id=f", "accounts?server=x")) == {404}


@pytest.mark.parametrize(
    ("changes", "condition", "verdict"),
    [
        ({}, {}, "All quiet"),
        ({"open_incidents": {"info": 3, "warning": 1}}, {}, "1 open incident<"),
        ({"aspects": (Aspect("shape", 0.5, "more events"),)}, {}, "Too early to judge"),
        ({}, {"trouble": ("the disk is full",)}, "txmon needs attention"),
        ({}, {"cycled_at": 0}, "txmon has stalled"),
    ],
)
def test_the_overview_says_all_quiet_only_when_it_is(changes, condition, verdict):
    progress = msgspec.structs.replace(portrait("db-1").progress, **changes)
    with serving(servers=(progress,), **condition) as url:
        assert f">{verdict}" in get(url).text


def test_nothing_can_be_changed():
    with serving() as url:
        assert httpx.post(url, trust_env=False).status_code == 501


def test_a_flood_of_requests_gets_only_its_share_of_the_processor():
    allowance = Allowance(share=0.1, burst=0)

    def request():
        with allowance.spend():
            while time.thread_time() < 0.01:
                pass

    began = time.monotonic()
    for _ in range(4):
        with ThreadPoolExecutor() as thread:
            thread.submit(request).result()
    assert time.monotonic() - began >= 3 * 0.01 / 0.1
