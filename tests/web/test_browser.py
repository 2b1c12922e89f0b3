"""The status page and the report in headless Chromium. Most tests run on both."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from monitor.records.alert import Evidence
from monitor.web.report import render_report
from monitor.web.settings import WebSettings
from tests.web.samples import incident, portrait, serving

VIEWS = ("Overview", "Incidents", "Accounts")
MARKUP = "\"'></title></svg></select></script><img src=x onerror=alert(1)><blink>&amp;{{7*7}}"

expect.set_options(timeout=30_000)


@pytest.fixture(params=["page", "report"])
def show(request, tab, tmp_path):
    """Open the page, or the report, on these portraits and incidents."""
    with ExitStack() as stack:

        def show(portraits, incidents):
            if request.param == "page":
                url = stack.enter_context(serving(portraits, incidents))
            else:
                report = tmp_path / "report.html"
                report.write_text(render_report(portraits, incidents), encoding="utf-8")
                url = report.as_uri()
            tab.goto(url)
            return url

        yield show


def visit(tab, view):
    tab.locator("nav a", has_text=view).click()
    tab.wait_for_load_state()


def listed(tab):
    return tab.locator("details.incident:visible")


def test_every_view_says_when_it_is_empty(show, tab):
    show([], [])
    for view in VIEWS:
        visit(tab, view)
        expect(tab.locator(".empty:visible").first).to_contain_text("No ")


def test_every_view_shows_its_data_and_loads_nothing_else(show, tab):
    requested = []
    tab.on("request", lambda request: requested.append(request.resource_type))
    show([portrait()], [incident(0)])
    expect(tab.locator(".aspects")).to_contain_text("3 more days")
    expect(tab.locator(".timeline .marker.critical")).to_have_count(1)
    visit(tab, "Accounts")
    for habit in ("10.0.1.0/24", "gunicorn", "db-0_table_0", "FROM table_0"):
        expect(tab.locator(".account[open]")).to_contain_text(habit)
    assert set(requested) == {"document"}


def test_a_marker_leads_to_the_evidence_and_the_accept_command(show, tab):
    show([portrait()], [incident(0)])
    tab.locator(".marker").click()
    actual, usual = (tab.locator(f".bar.{bar} rect").bounding_box() for bar in ("actual", "usual"))
    assert actual["width"] > 50 * usual["width"] > 0
    tab.get_by_role("button", name="Copy").click()
    expect(tab.get_by_role("button", name="Copied")).to_be_visible()
    assert tab.evaluate("navigator.clipboard.readText()") == "txmon accept 000000"


def test_a_thousand_incidents_can_be_filtered(show, tab):
    incidents = [incident(n, f"db-{n % 2}") for n in range(1000)]
    incidents[999] = incident(999, "db-1", users=("ann, bo", "cy"))
    show([portrait("db-0"), portrait("db-1")], incidents)
    visit(tab, "Incidents")
    expect(listed(tab)).to_have_count(25)
    tab.locator("#more").click()
    expect(listed(tab)).to_have_count(125)

    tab.select_option("[name=server]", "db-1")
    expect(tab.locator("#matches")).to_contain_text("500 ")
    tab.select_option("[name=severity]", "critical")
    expect(tab.locator("#matches")).to_contain_text("167 of")
    tab.select_option("[name=account]", "ann, bo")
    expect(listed(tab)).to_have_id("incident-0003e7")
    tab.select_option("[name=severity]", "info")
    expect(tab.get_by_text("No incident matches")).to_be_visible()


def test_one_of_many_servers_can_be_picked(show, tab):
    show([portrait(f"db-{n}", accounts=1) for n in range(200)], [])
    tab.get_by_text("db-150", exact=True).and_(tab.locator("a")).click()
    visit(tab, "Accounts")
    expect(tab.locator(".account:visible")).to_contain_text("db-150_table_0")
    tab.locator("[data-pick-server]").last.select_option("db-7")
    expect(tab.locator(".account:visible")).to_contain_text("db-7_table_0")


def test_markup_from_a_log_stays_text(show, tab):
    texts = ("title", "user", "client", "application", "database", "session", "shape", "suppressed")
    hostile = incident(
        0,
        MARKUP,
        **dict.fromkeys(texts, MARKUP),
        **dict.fromkeys(("tables", "reasons", "scope"), (MARKUP,)),
        evidence=(Evidence(MARKUP, MARKUP, MARKUP), Evidence(MARKUP, 2.0, 1.0, MARKUP)),
    )
    show([portrait(MARKUP, text=MARKUP), portrait("other")], [hostile])
    tab.locator("a.line").click()
    expect(tab.locator("pre")).to_have_text(MARKUP)
    for view in VIEWS:
        expect(tab.locator("img, blink")).to_have_count(0)
        visit(tab, view)
        if view == "Overview":
            tab.locator("[data-pick-server]").first.select_option(MARKUP)
            tab.wait_for_load_state()
        expect(tab.locator("main")).to_contain_text(MARKUP)
        expect(tab.locator("script")).to_have_count(1)
    expect(tab.locator("img, blink")).to_have_count(0)


def test_characters_that_would_deceive_are_spelled_out(show, tab):
    show([], [incident(0, title="ad\u202enim\x1b\ud800")])
    expect(tab.locator("a.line .title")).to_have_text(r"ad\u202enim\x1b\ud800")


def test_the_keyboard_reaches_an_incidents_command(show, tab):
    show([portrait()], [incident(0)])
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):  # skip link, logo, Overview, Incidents
        tab.keyboard.press(key)
    expect(tab.locator("#filters")).to_be_in_viewport()
    tab.locator("[name=severity]").focus()
    for key in ("Tab", "Enter", "Tab", "Enter"):
        tab.keyboard.press(key)
    expect(tab.get_by_role("button", name="Copied")).to_be_focused()


def test_long_names_fit_a_phone_in_the_dark(show, tab):
    long = "x" * 300
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.emulate_media(color_scheme="dark")
    show([portrait(long, text=long), portrait()], [incident(0, long, title=long, user=long)])
    for view in VIEWS:
        visit(tab, view)
        assert tab.evaluate("document.documentElement.scrollWidth") == 360
    expect(tab.locator("body")).to_have_css("background-color", "rgb(14, 16, 21)")


def test_an_alerts_link_opens_its_incident_once_the_token_is_given(browser):
    token = "a-token-that-is-long-enough"
    settings = WebSettings(listen="127.0.0.1:0", token=token)
    with (
        serving([], [incident(5)], settings) as url,
        browser.new_context(http_credentials={"username": "me", "password": token}) as context,
    ):
        tab = context.new_page()
        tab.goto(WebSettings(url=url).incident_url("000005"))
        expect(tab.locator("h1")).to_have_text(incident(5).title)


def test_the_overview_refreshes_and_owns_up_when_it_cannot(tab):
    tab.clock.install()
    incidents = []
    with serving([portrait()], incidents, trouble=("Kafka is unreachable",)) as url:
        tab.goto(url)
        expect(tab.get_by_text("Kafka is unreachable")).to_be_visible()
        incidents.append(incident(0))
        tab.clock.fast_forward(10_000)
        expect(tab.locator("a.line")).to_have_count(1)
    tab.clock.fast_forward(10_000)
    expect(tab.get_by_text("txmon is not answering")).to_be_visible()
