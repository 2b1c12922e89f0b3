from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from monitor.web.settings import WebSettings
from tests.servers.support import find_program
from tests.web.samples import Daemon


@pytest.fixture
def serve(tmp_path):
    """Start a `Daemon`. Further keywords override the status of a healthy one."""
    with ExitStack() as stack:

        def serve(summaries=(), incidents=(), *, web=(), policies=(), state="state", **status):
            settings = WebSettings(**{"listen": "127.0.0.1:0", **dict(web)})
            daemon = Daemon(tmp_path / state, summaries, settings, status, policies)
            stack.enter_context(daemon.store)
            stack.enter_context(daemon.server)
            daemon.add(*incidents)
            return daemon

        yield serve


@pytest.fixture(scope="module")
def browser():
    chromium = find_program("chromium", "install the chromium package")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def tab(browser):
    """A tab that fails its test on a script error or a breach of the Content-Security-Policy."""
    errors = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda said: "Security Policy" in said.text and errors.append(said.text))
        yield page
    assert not errors
