import stat
import time

import pytest
from click.testing import CliRunner

from monitor.cli import main
from monitor.web.settings import WebSettings
from monitor.web.tokens import LINK_SECONDS, TOKEN_FILE, login_link
from tests.web.samples import incident, summary

TOKEN = "a-token=that-is-long-enough"
PRIVATE = (
    *("", "incidents", "incident?id=000000", "search", "accounts", "rules", "status"),
    *("accept?id=000000", "silence", "api/v1/incidents", "api/v1/openapi.json"),
)


def statuses(daemon, **options):
    return {daemon.request("GET", path, **options).status_code for path in PRIVATE}


def follow(daemon, link):
    return daemon.request("GET", link.removeprefix(daemon.url))


def cookie_of(answer):
    return {"Cookie": answer.headers["Set-Cookie"].partition(";")[0]}


def txmon_login(directory, *arguments):
    return CliRunner().invoke(main, ["login", "--state", str(directory), *arguments])


def test_by_default_only_the_owner_of_the_state_gets_in(serve):
    daemon = serve([summary()], [incident(0)])
    assert stat.S_IMODE((daemon.store.directory / TOKEN_FILE).stat().st_mode) == 0o600
    assert statuses(daemon) == {401}
    assert statuses(daemon, headers={"Authorization": f"Bearer {daemon.token}"}) == {200}
    for path in (*PRIVATE, "nothing", "login"):
        refusal = daemon.request("GET", path).text
        assert "txmon login" in refusal or "Bearer" in refusal
        assert "db-0" not in refusal


def test_a_configured_token_is_a_password_or_a_bearer_token(serve):
    daemon = serve([summary()], [incident(0)], web={"token": TOKEN})
    assert daemon.token is None
    assert statuses(daemon, auth=("me", TOKEN)) == {200}
    assert statuses(daemon, headers={"Authorization": f"Bearer {TOKEN}"}) == {200}
    assert statuses(daemon, auth=("me", TOKEN[:-1])) == {401}
    for broken in (b"Basic \xff", b"Bearer", b"Bearer \xff", b"Digest a=b"):
        assert statuses(daemon, headers={"Authorization": broken}) == {401}


def test_the_link_that_login_prints_starts_a_session_and_holds_no_token(serve):
    daemon = serve([summary()], [incident(0)])
    link = txmon_login(daemon.store.directory).stdout.strip()
    answer = follow(daemon, link)
    assert statuses(daemon, headers=cookie_of(answer)) == {200}
    assert "HttpOnly" in answer.headers["Set-Cookie"]
    assert daemon.token not in link + answer.headers["Set-Cookie"]


def test_login_says_what_to_do_when_it_has_no_link_to_give(serve, tmp_path):
    assert "txmon run" in txmon_login(tmp_path).stderr
    result = txmon_login(serve(web={"token": TOKEN}).store.directory, "--url", "http://tunnel:1")
    assert (result.stdout, "web.token" in result.stderr) == ("http://tunnel:1/\n", True)


def test_an_old_link_or_that_of_another_daemon_is_refused(serve, monkeypatch):
    daemon = serve()
    with monkeypatch.context() as past:
        past.setattr("time.time", lambda now=time.time(): now - LINK_SECONDS - 5)  # noqa: B008
        old = daemon.login_link
    for link in (old, login_link(daemon.url, TOKEN, "ann")):
        answer = follow(daemon, link)
        assert (answer.status_code, "no longer valid" in answer.text) == (401, True)


def test_a_session_outlasts_a_reload_but_not_its_token(serve):
    daemon = serve([summary()], [incident(0)])
    session = cookie_of(follow(daemon, daemon.login_link))
    daemon.server.reconfigure(WebSettings())
    assert statuses(daemon, headers=session) == {200}
    daemon.server.reconfigure(WebSettings(token=TOKEN))
    assert statuses(daemon, headers=session) == {401}


@pytest.mark.parametrize("content", ["", "abc\n"])
def test_a_token_file_that_was_cut_short_is_replaced(serve, tmp_path, content):
    (tmp_path / "state").mkdir()
    (tmp_path / "state" / TOKEN_FILE).write_text(content)
    daemon = serve()
    assert statuses(daemon, auth=("me", content.strip())) == {401}
    assert daemon.call("GET", "").is_success


def test_a_token_that_cannot_be_saved_leaves_the_page_shut_and_the_metrics_open(serve, tmp_path):
    (tmp_path / "state" / TOKEN_FILE).mkdir(parents=True)
    daemon = serve()
    assert statuses(daemon, auth=("me", "")) == {401}
    assert daemon.request("GET", "metrics").is_success


@pytest.mark.parametrize(
    ("headers", "allowed"),
    [
        ({}, True),  # no browser
        ({"Sec-Fetch-Site": "same-origin"}, True),
        ({"Origin": "https://ops.example.com"}, True),
        ({"Origin": "http://{address}"}, True),
        ({"Sec-Fetch-Site": "same-site"}, False),
        ({"Sec-Fetch-Site": "cross-site", "Origin": "https://ops.example.com"}, False),
        ({"Origin": "https://other.example.com"}, False),
        ({"Origin": "null"}, False),
    ],
)
def test_only_our_own_pages_can_make_a_browser_write(serve, headers, allowed):
    daemon = serve(web={"url": "https://ops.example.com/txmon"})
    headers = {name: it.format(address=daemon.server.address) for name, it in headers.items()}
    headers |= cookie_of(follow(daemon, daemon.login_link))
    answers = [
        daemon.request("POST", "silence", data={"user": "etl"}, headers=headers),
        daemon.request(
            "POST", "api/v1/silences", json={"matchers": {"user": "*"}}, headers=headers
        ),
    ]
    assert [it.status_code for it in answers] == ([303, 201] if allowed else [403, 403])
    assert [it.author for it in daemon.store.overrides()] == ["ann", "ann"] * allowed
