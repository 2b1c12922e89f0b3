"""The status page and the report in headless Chromium. Tests that take `show` run on both."""

import re

import pytest
from playwright.sync_api import expect

from monitor.records.alert import Evidence, Measure
from monitor.web.report import render_report
from tests.web.samples import MARKUP, incident, summary

VIEWS = ("Overview", "Incidents", "Accounts")

expect.set_options(timeout=30_000)


@pytest.fixture(params=["page", "report"])
def show(request, tab, serve, tmp_path):
    """Open the page, or the report, on these summaries and incidents."""

    def show(summaries, incidents):
        if request.param == "page":
            tab.goto(serve(summaries, incidents).login_link)
        else:
            report = tmp_path / "report.html"
            report.write_text(render_report(summaries, incidents, state=tmp_path), encoding="utf-8")
            tab.goto(report.as_uri())

    return show


def visit(tab, view):
    tab.locator("nav a", has_text=view).click()
    tab.wait_for_load_state()


def listed(tab):
    return tab.locator("[id^=incident-]:visible")


def opened(tab):
    return tab.locator(".incident:is([open], .alone)")


def choose(tab, name, value):
    tab.locator("form", has=tab.locator("[name=severity]")).locator(f"[name={name}]").select_option(
        value
    )


def test_every_view_says_when_it_is_empty(show, tab):
    show([], [])
    for view in VIEWS:
        visit(tab, view)
        expect(tab.locator(".empty:visible").first).to_contain_text("No ")


def test_every_view_shows_its_data_and_loads_nothing_else(show, tab):
    requested = []
    tab.on("request", lambda request: requested.append(request.resource_type))
    show([summary()], [incident(0)])
    expect(tab.locator(".learning")).to_contain_text("3 more days")
    tab.locator(".marker:visible").click()
    rows_read = opened(tab).locator(".measures tr.unusual")
    expect(rows_read).to_have_text(re.compile(r"Rows read\s+41.2k\s*300\s*900\s*2,000"))
    visit(tab, "Accounts")
    for fact in ("10.0.1.0/24", "FROM table_0", "the commonest 12 of 57", "3,559 statements"):
        expect(tab.locator(".account[open]")).to_contain_text(fact)
    assert set(requested) <= {"document", "fetch"}


def test_filters_survive_reload_back_and_a_change_of_server(show, tab):
    incidents = [incident(n, f"db-{n % 2}") for n in range(210)]
    incidents[207] = incident(207, "db-1", users=("ann, bo", "cy"))
    show([summary("db-0"), summary("db-1")], incidents)
    visit(tab, "Incidents")
    expect(listed(tab)).to_have_count(50)
    choose(tab, "severity", "critical")
    choose(tab, "user", "user-3")
    expect(listed(tab)).to_have_count(10)
    choose(tab, "server", "db-1")
    expect(listed(tab)).to_have_count(5)

    tab.reload()
    expect(listed(tab)).to_have_count(5)
    expect(tab.locator("[name=user]")).to_have_value("user-3")
    tab.go_back()
    expect(listed(tab)).to_have_count(10)
    expect(tab.locator("[name=server]").first).not_to_have_value("db-1")

    choose(tab, "user", "ann, bo")
    expect(listed(tab)).to_have_count(1)
    expect(listed(tab)).to_have_id(f"incident-{incidents[207].id}")
    listed(tab).click()
    opened(tab).locator(".facts a").click()
    tab.go_back()
    expect(tab.locator("[name=user]")).to_have_value("ann, bo")
    choose(tab, "open", "true")
    expect(tab.get_by_text("No incident matches")).to_be_visible()


def test_one_of_many_servers_can_be_picked(show, tab):
    show([summary(f"db-{n}", accounts=1) for n in range(30)], [])
    tab.get_by_role("link", name="db-15", exact=True).click()
    visit(tab, "Accounts")
    expect(tab.locator(".account:visible")).to_contain_text("db-15_table_0")
    tab.locator("[name=server]").last.select_option("db-7")
    expect(tab.locator(".account:visible")).to_contain_text("db-7_table_0")


def test_an_id_in_a_reason_is_a_link(show, tab):
    earlier = incident(9)
    show([], [incident(0, reasons=(f"as in {earlier.id}, session 65f1c0de",)), earlier])
    tab.locator("a.line").first.click()
    opened(tab).locator(".reasons a").click()
    expect(opened(tab).last).to_contain_text(earlier.title)


def test_on_a_phone_each_mark_leads_to_its_own_incidents(show, tab):
    tab.set_viewport_size({"width": 360, "height": 700})
    show([summary()], [incident(n) for n in (0, 12, 24, 130, 260)])
    start = tab.url
    for place, number in enumerate((260, 130)):
        tab.locator(".marker:visible use").nth(place).click()
        expect(opened(tab).last).to_contain_text(incident(number).id)
        tab.goto(start)
    tab.locator(".marker:visible use").last.click()
    expect(tab.locator("#matches")).to_contain_text("3 ")
    expect(listed(tab)).to_have_count(3)


def test_markup_from_a_log_stays_text(show, tab):
    texts = ("title", "user", "client", "application", "database", "session", "shape", "suppressed")
    marked_up = incident(
        0,
        MARKUP,
        **dict.fromkeys(texts, MARKUP),
        **dict.fromkeys(("tables", "reasons", "scope"), (MARKUP,)),
        evidence=(Evidence(MARKUP, MARKUP, MARKUP), Evidence(MARKUP, 2.0, 1.0, MARKUP)),
        measures=(Measure(MARKUP, 3, 2, 1),),
    )
    show([summary(MARKUP, text=MARKUP), summary("other")], [marked_up])
    tab.locator("a.line").click()
    expect(tab.locator("pre").first).to_have_text(MARKUP)
    for view in VIEWS:
        expect(tab.locator("img, blink")).to_have_count(0)
        visit(tab, view)
        expect(tab.locator("main")).to_contain_text(MARKUP)
        expect(tab.locator("script")).to_have_count(1)
    expect(tab.locator("img, blink")).to_have_count(0)


def test_characters_that_would_deceive_are_spelled_out(show, tab):
    show([], [incident(0, title="ad\u202enim\x1b")])
    expect(tab.locator("a.line .title")).to_have_text(r"ad\u202enim\x1b")


def test_long_names_fit_a_phone_in_the_dark(show, tab):
    long = "x" * 300
    tab.set_viewport_size({"width": 360, "height": 700})
    tab.emulate_media(color_scheme="dark")
    show([summary(long, text=long), summary()], [incident(0, long, title=long, user=long)])
    tab.locator("a.line").click()
    for view in (*VIEWS, "Overview"):
        assert tab.evaluate("document.documentElement.scrollWidth") == 360
        visit(tab, view)
    expect(tab.locator("body")).to_have_css("background-color", "rgb(14, 16, 21)")


def test_the_keyboard_reaches_a_reports_command(tab, tmp_path):
    report = tmp_path / "report.html"
    report.write_text(render_report([], [incident(0)], state=tmp_path), encoding="utf-8")
    tab.goto(f"{report.as_uri()}#incident-000000")
    for key in ("Tab", "Enter"):
        tab.keyboard.press(key)
    expect(tab.get_by_role("button", name="Copied")).to_be_focused()
    copied = tab.evaluate("navigator.clipboard.readText()")
    assert copied == f"txmon accept {incident(0).id} --state {tmp_path}"


def test_a_login_link_lets_a_browser_follow_an_alerts_link(serve, tab):
    daemon, other = serve([], [incident(5)]), serve(state="other")
    alerts_link = f"{daemon.url}incident?id={incident(5).id}"
    tab.goto(alerts_link)
    expect(tab.locator("main")).to_contain_text("txmon login")
    tab.goto(daemon.login_link)
    expect(tab).to_have_url(daemon.url)
    tab.goto(other.login_link)
    tab.goto(alerts_link)
    expect(tab.locator("h1")).to_have_text(incident(5).title)


def test_a_configured_token_is_the_browsers_password(serve, browser):
    token = "a-token-that-is-long-enough"
    daemon = serve([], [incident(5)], web={"token": token})
    with browser.new_context(http_credentials={"username": "me", "password": token}) as context:
        tab = context.new_page()
        tab.goto(f"{daemon.url}incident?id={incident(5).id}")
        expect(tab.locator("h1")).to_have_text(incident(5).title)


def test_a_refresh_keeps_the_focus_and_the_selection(serve, tab):
    tab.clock.install()
    daemon = serve([summary(), summary("db-1")], [incident(5)])
    tab.goto(daemon.login_link)
    tab.locator("[name=server]").focus()
    tab.evaluate("getSelection().selectAllChildren(document.querySelector('a.line .title'))")
    daemon.add(incident(0), incident(3))
    tab.clock.fast_forward(10_000)
    expect(tab.locator("h1")).to_have_text("1 open incident")
    expect(tab.locator("a.line")).to_have_count(3)
    expect(tab.locator("[name=server]")).to_be_focused()
    assert tab.evaluate("getSelection().toString()") == incident(5).title


@pytest.mark.parametrize("path", ["", "incidents", "incident?id=000005", "accounts"])
def test_every_view_refreshes_and_says_when_it_cannot(serve, tab, path):
    tab.clock.install()
    daemon = serve([summary()], [incident(5)])
    tab.goto(daemon.login_link)
    tab.goto(daemon.url + path)
    daemon.add(incident(0))
    tab.clock.fast_forward(10_000)
    expect(tab.locator("nav .count")).to_have_text("1")
    daemon.stop()
    tab.clock.fast_forward(10_000)
    expect(tab.get_by_role("alert")).to_contain_text("txmon is not answering")
