import io
import re
from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from monitor.records.alert import Alert
from monitor.text.terminal import print_alert, render_alert

STARTED = datetime(2026, 3, 4, 21, 5, 54, tzinfo=UTC)
ALERT = Alert(
    id="7f3a9c",
    time=STARTED,
    status="open",
    severity="critical",
    title="storefront connected from a new network",
    started=STARTED,
    server="shop",
    count=5,
    shape="SELECT ?",
    reasons=("from 127.30.1.14 with psql (usually 127.10.1.0/24 with gunicorn)",),
    scope=("storefront from 127.30.1.0/24",),
)


def test_an_alert_says_what_why_since_when_and_what_to_do():
    assert render_alert(ALERT).splitlines() == [
        "CRITICAL  storefront connected from a new network",
        "  from 127.30.1.14 with psql (usually 127.10.1.0/24 with gunicorn)",
        "  SELECT ?",
        "  5 statements on shop since 2026-03-04 21:05:54 UTC.",
        "  Expected? txmon accept 7f3a9c  See: txmon incidents show 7f3a9c",
    ]


def test_it_says_from_where_and_for_how_long():
    last_seen = STARTED + timedelta(seconds=20)
    alert = replace(ALERT, client="10.0.1.12", application="gunicorn", last_seen=last_seen)
    assert re.search("from 10.0.1.12 with gunicorn .* last seen 20 s later", render_alert(alert))


def test_a_resolution_is_short():
    first, _, last = render_alert(replace(ALERT, status="resolved")).splitlines()
    assert first.startswith("RESOLVED  storefront") and last == "  See: txmon incidents show 7f3a9c"


def test_colour_changes_no_word():
    coloured = render_alert(ALERT, colour=True)
    assert coloured != re.sub(r"\x1b\[[\d;]*m", "", coloured) == render_alert(ALERT)


def test_a_stream_that_is_no_terminal_gets_no_colour_and_may_be_ascii():
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    print_alert(replace(ALERT, title="zoë"), stream)
    assert stream.buffer.getvalue().startswith(b"CRITICAL  zo\\xeb\n")


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters() | st.sampled_from("\x1b\x9b\r\n\b\u202e\u2028\ud800")))
def test_log_text_can_neither_add_a_line_nor_move_the_cursor(text):
    alert = replace(ALERT, title=text, server=text, client=text, reasons=(text,), shape=None)
    lines = render_alert(alert).split("\n")
    assert len(lines) == 4 and all(line.isprintable() for line in lines)
