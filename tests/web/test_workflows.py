"""Investigating and acting from the page, in headless Chromium."""

import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from urllib.parse import urlencode

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from monitor.admin import overrides
from monitor.policies.settings import Condition, Policy
from tests.web.samples import MARKUP, USUAL_SHAPE, incident, summary

ALERT = incident(0, client="[local]", unnotified=("user-0 reading salaries",))
CLIPPED = """[...document.querySelectorAll(".card *")]
    .filter((it) => it.getBoundingClientRect().right > innerWidth).map((it) => it.tagName)"""


@pytest.fixture
def daemon(serve, tab):
    """With a browser that is logged in as ann, on the incident's page."""
    daemon = serve([summary()], [ALERT])
    daemon.record(ALERT)
    tab.goto(daemon.login_link)
    tab.locator("a.line").click()
    return daemon


def press(tab, name):
    tab.get_by_role("button", name=name).or_(tab.get_by_role("link", name=name)).last.click()


def test_an_incident_leads_to_its_connection_its_day_and_the_tables_users(daemon, tab):
    expect(tab.locator(".connection code")).to_have_text(["SELECT version()", ALERT.shape])
    press(tab, "The account's day")
    expect(tab.locator("#results code", has_text=USUAL_SHAPE)).to_have_count(23)
    tab.go_back()
    press(tab, "from this address")
    expect(tab.locator("#results")).to_contain_text("psql")
    tab.go_back()
    press(tab, "Who else uses the table?")
    tab.locator("tr", has_text="billing").get_by_role("link").click()
    expect(tab.locator("#results td.who", has_text="billing")).to_have_count(24)


def test_a_search_is_kept_by_its_url_and_a_refresh_leaves_typing_alone(daemon, tab):
    tab.clock.install()
    tab.goto(f"{daemon.url}search")
    tab.get_by_label("Statement").fill("*version*")
    tab.keyboard.press("Enter")
    expect(tab.locator("#results code")).to_have_count(1)
    tab.reload()
    expect(tab.locator("#results code")).to_have_text("SELECT version()")
    tab.get_by_label("Since").fill("soon")
    daemon.add(incident(1))
    tab.clock.fast_forward(10_000)
    expect(tab.locator("nav .count")).to_have_text("2")
    expect(tab.locator("[aria-current]")).to_have_text("Search")
    tab.keyboard.press("Enter")
    expect(tab.locator("#content [role=alert]")).to_contain_text("'soon' is no time")


def test_accept_shows_its_scope_first_and_can_be_withdrawn(daemon, tab):
    press(tab, "Accept…")
    expect(tab.locator("#scope li")).to_have_text(list(ALERT.scope))
    expect(tab.locator("#left-out li")).to_have_text(list(ALERT.unnotified))
    assert not daemon.store.overrides()
    tab.get_by_label("Why").fill("the yearly export")
    press(tab, "Accept")
    expect(tab.locator("main")).to_contain_text("Accepted by ann")
    expect(tab.locator(".state")).to_have_text("open")  # for what was left out
    daemon.add(replace(ALERT, status="resolved"))
    tab.reload()
    expect(tab.locator(".state")).to_have_text("accepted")
    expect(tab.locator("main")).not_to_contain_text("Was this expected?")
    assert [it.scope for it in daemon.store.overrides()] == [ALERT.scope]

    press(tab, "Withdraw")
    expect(tab.locator("#audit td.who")).to_have_text(["ann", "ann"])
    assert not daemon.store.overrides()


def test_a_scope_that_grew_while_it_was_read_is_shown_again(daemon, tab):
    press(tab, "Accept…")
    expect(tab.locator("#scope li")).to_have_count(1)
    daemon.add(replace(ALERT, scope=(*ALERT.scope, "user-0 dropping cards")))
    press(tab, "Accept")
    expect(tab.locator("#scope li")).to_have_count(2)
    assert not daemon.store.overrides()


def test_a_silence_starts_from_the_incident_and_survives_a_slip(daemon, tab):
    press(tab, "Silence…")
    tab.get_by_label("For", exact=True).fill("a while")
    press(tab, "Silence")
    expect(tab.locator("#content [role=alert]")).to_contain_text("no length of time")
    tab.get_by_label("For", exact=True).fill("90m")
    press(tab, "Silence")
    expect(tab.locator("#silences")).to_contain_text("added by ann")
    assert [it.matchers for it in daemon.store.overrides()] == [
        {"server": "db-0", "user": "user-0"}
    ]
    press(tab, "Withdraw")
    expect(tab.locator("#silences")).to_contain_text("No silence is in force")


def test_a_form_on_another_port_cannot_use_the_session(daemon, tab, tmp_path):
    form = f'<form method=post action="{daemon.url}silence"><button name=user value=etl>Go</button>'
    (tmp_path / "index.html").write_text(form)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as other:
        threading.Thread(target=other.handle_request, daemon=True).start()
        tab.goto(f"http://127.0.0.1:{other.server_port}/")
        press(tab, "Go")
        expect(tab.locator("body")).to_contain_text("Another site sent this request")
    assert not daemon.store.overrides()


def test_markup_stays_text_and_long_names_fit_a_phone_in_every_view(serve, tab):
    text = MARKUP + "x" * 100
    texts = dict.fromkeys(("user", "client", "shape", "title"), text)
    alert = incident(0, text, **texts, **dict.fromkeys(("tables", "scope", "unnotified"), (text,)))
    policy = Policy(name=MARKUP, description=text, match=Condition(table=(text,), min_rows=5))
    daemon = serve([summary(text)], [alert], policies=[policy])
    daemon.record(alert, text)
    overrides.accept(daemon.store, alert, author=text, comment=text)
    silence = overrides.build_silence([f"user={text}"], author=text, comment=text)
    overrides.add_silence(daemon.store, silence)

    tab.set_viewport_size({"width": 360, "height": 700})
    tab.goto(daemon.login_link)
    typed = urlencode({"user": text, "since": text, "id": text})
    for path in (
        *("incident?id=0", "accept?id=0", "rules", "search", "search?show=events"),
        *("search?show=user,table,shape", f"search?{typed}", f"incident?{typed}"),
    ):
        tab.goto(daemon.url + path)
        expect(tab.locator("main")).to_contain_text("<img src=x")
        expect(tab.locator("img, blink")).to_have_count(0)
        assert tab.evaluate("document.documentElement.scrollWidth") == 360, path
        assert tab.evaluate(CLIPPED) == [], path
    tab.goto(f"{daemon.url}silence?{typed}")
    expect(tab.get_by_label("Account")).to_have_value(text)
