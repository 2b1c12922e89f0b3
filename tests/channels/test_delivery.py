"""Delivery workers between an outbox and a real HTTP receiver, on a clock that the test moves."""

import time
from datetime import UTC, datetime
from itertools import pairwise

import pytest

from monitor.channels.catalogue import open_channel
from monitor.channels.dispatcher import Dispatcher
from monitor.channels.routing import route_alert
from monitor.channels.worker import DeliveryWorker
from monitor.records.errors import TxmonError
from monitor.store.outbox import Outbox
from tests.servers.support import wait_for
from tests.servers.webhook import Answer, webhook

MINUTE, HOUR, DAY = 60, 3600, 86_400


def enter(outbox, channels, alert, now):
    outbox.enter(alert, channels, now)
    outbox.release(outbox.last_number)


class Post:
    """One channel, driven by hand."""

    def __init__(self, settings, receiver, alert):
        self.settings, self.receiver, self._alert = settings, receiver, alert
        self.now = time.time()
        self.caught_up = True
        self.outbox = Outbox()
        self.restart()

    def restart(self):
        channel = open_channel(self.settings)
        self.worker = DeliveryWorker(
            self.settings, channel, self.outbox, lambda: self.caught_up, lambda: self.now
        )

    def enter(self, id, *statuses, ago=0, **fields):
        for status in statuses or ["open"]:
            moment = datetime.fromtimestamp(self.now - ago, UTC)
            alert = self._alert(id=id, status=status, time=moment, **fields)
            enter(self.outbox, route_alert([self.settings], alert), alert, self.now)

    def run(self, seconds=1):
        end = self.now + seconds
        while self.now < end:
            self.now = min(end, self.now + self.worker.work())

    @property
    def heard(self):
        return [f"{it.json['id']} {it.json['status']}" for it in self.receiver.accepted]


@pytest.fixture
def post(configure, receiver, alert):
    def post(type="webhook", url=receiver.url, **keys):
        return Post(configure(type, url=url, **keys), receiver, alert)

    return post


def test_severity_and_matchers_choose_the_channels(configure, alert):
    routes = [
        configure("stdout", name="all"),
        configure("stdout", name="pager", min_severity="critical"),
        configure("stdout", name="cards", match={"table": "payment_*", "client": "127.30.0.0/16"}),
        configure("stdout", name="others", exclude=[{"user": "store*"}]),
    ]
    assert route_alert(routes, alert()) == ["all", "pager", "cards"]
    assert route_alert(routes, alert(severity="info", user="bi", tables=())) == ["all", "others"]


def test_a_resolution_goes_where_its_alert_went_and_nowhere_else(post):
    post = post(match={"table": "cards"}, min_severity="critical")
    post.enter("ours", tables=("cards",))
    post.enter("theirs", "open", "escalated", tables=("orders",))
    post.enter("grew", tables=("cards",), severity="warning")
    post.run()
    post.restart()
    post.enter("ours", "resolved", tables=("orders",))
    post.enter("theirs", "resolved", tables=("cards",))
    post.enter("grew", "escalated", "resolved", tables=("cards",))
    post.run()
    assert post.heard == ["ours open", "ours resolved", "grew escalated", "grew resolved"]
    assert not post.outbox.waiting("webhook", 1)


def test_resolutions_can_be_left_out(post):
    post = post(send_resolved=False)
    post.enter("a", "open", "resolved")
    post.run()
    assert post.heard == ["a open"]
    assert not post.outbox.firing("webhook")


def test_a_channel_that_is_down_for_minutes_loses_nothing_and_is_not_hammered(post, receiver):
    post = post()
    receiver.usual = Answer(500)
    post.enter("a", "open", "resolved")
    post.enter("b")
    entered = post.now
    post.run(10 * MINUTE)
    status = post.worker.status()
    assert 10 < len(receiver.requests) == status.failures < 20
    assert (status.waiting, status.oldest_waiting_at) == (3, entered)

    receiver.usual = Answer()
    post.run(61)
    assert post.heard == ["a open", "a resolved", "b open"]
    status = post.worker.status()
    assert (status.waiting, status.oldest_waiting_at, status.delivered) == (0, None, 3)


def test_retry_after_is_obeyed_even_when_more_alerts_come(post, receiver):
    post = post()
    receiver.script.append(Answer(429, headers={"Retry-After": "300"}))
    post.enter("a")
    post.run(100)
    post.enter("b")
    post.run(199)
    assert (len(receiver.requests), post.worker.status().waiting) == (1, 2)
    post.run(2)
    assert post.heard == ["a open", "b open"]


def test_setting_the_clock_back_does_not_prolong_a_wait(post, receiver):
    post = post()
    receiver.script.append(Answer(500))
    post.enter("a")
    post.run(0.1)
    post.now -= DAY
    post.run()
    assert post.heard == ["a open"]


def test_an_alert_refused_for_good_does_not_block_the_next(post, receiver, caplog):
    post = post()
    receiver.script.append(Answer(400, "invalid_payload"))
    post.enter("a")
    post.enter("b")
    post.run()
    assert post.heard == ["b open"]
    assert post.worker.status().abandoned == 1
    assert "invalid_payload" in caplog.text


def test_a_first_start_over_last_week_gives_one_summary_that_pages_nobody(post, receiver):
    post = post()
    post.caught_up = False
    for n in range(30):
        post.enter(f"old{n}", ago=7 * DAY)
        post.run(2)
        post.enter(f"old{n}", "resolved", ago=7 * DAY)
    post.enter("cut-off", ago=6 * DAY, severity="warning")
    post.enter("fresh")
    post.run(10)
    assert post.heard == ["fresh open"]
    assert post.worker.status().oldest_waiting_at is None

    post.caught_up = True
    post.run(10)
    post.enter("cut-off", "resolved")
    post.run()
    _, summary = (request.json for request in receiver.requests)
    assert summary["severity"] == "info"
    assert "31 earlier incidents (30 critical, 1 warning)" in summary["title"]
    assert summary["reasons"][-1].startswith("And 21 more")
    assert [alert.id for alert in post.outbox.firing("webhook")] == ["fresh"]


def test_after_a_night_down_what_ended_is_summed_up_and_what_goes_on_is_sent(post, receiver):
    post = post()
    post.enter("before")
    post.run()
    receiver.usual = Answer(503)
    post.enter("before", "escalated", "resolved")
    post.enter("over", "open", "resolved", severity="warning")
    post.enter("going")
    post.run()
    post.now += 8 * HOUR
    receiver.usual = Answer()
    post.run()
    assert post.heard[0] == "before open" and post.heard[2:] == ["before resolved", "going open"]
    summary = receiver.accepted[1].json
    assert (summary["severity"], len(summary["reasons"])) == ("critical", 3)


def test_a_lone_recent_incident_needs_no_summary(post):
    post = post()
    post.enter("a", "open", "resolved", ago=5 * HOUR)
    post.run(10)
    assert post.heard == ["a open", "a resolved"]


def test_a_pipeline_that_never_catches_up_still_reports(post):
    post = post()
    post.caught_up = False
    post.enter("a", ago=2 * HOUR)
    post.run(16 * MINUTE)
    assert post.heard == ["a open"]


def test_a_channel_may_ask_for_every_old_alert(post):
    post = post(summarise_backlog=False)
    post.enter("a", "open", "resolved", ago=7 * DAY)
    post.run()
    assert post.heard == ["a open", "a resolved"]


def test_alertmanager_is_reminded_until_the_incident_resolves(post, receiver):
    post = post("alertmanager", [receiver.url])
    post.enter("a")
    post.run(5.5 * MINUTE)
    assert len(receiver.requests) == 6
    post.restart()
    post.run()
    post.enter("a", "resolved")
    post.run(10 * MINUTE)
    *leases, end = (datetime.fromisoformat(it.json[0]["endsAt"]) for it in receiver.requests)
    assert len(leases) == 7 and all(a < b for a, b in pairwise(leases))
    assert end <= datetime.now(UTC)


def test_a_hanging_channel_delays_no_other_and_a_reload_mends_it(configure, alert, receiver):
    outbox = Outbox()
    with webhook() as hanging, webhook() as mended:
        hanging.usual = Answer(None, delay=600)
        sound = configure("webhook", name="sound", url=receiver.url)
        stuck = configure("webhook", name="stuck", url=hanging.url, timeout_seconds=120)
        broken = configure("webhook", name="broken", url=f"{mended.url}/wrong")
        mended.script.append(Answer(429, headers={"Retry-After": "3000"}))
        with Dispatcher([stuck, broken, sound], outbox) as dispatcher:
            enter(outbox, dispatcher.route(alert()), alert(), time.time())
            dispatcher.wake()
            wait_for(lambda: hanging.requests and mended.requests and receiver.requests)

            with pytest.raises(TxmonError):
                dispatcher.reconfigure([configure("apprise", url="unknown://")])
            assert dispatcher.route(alert()) == ["stuck", "broken", "sound"]

            dispatcher.reconfigure([configure("webhook", name="broken", url=mended.url), sound])
            assert mended.wait()[0].path == "/"
    assert outbox.waiting("stuck", 1) and not outbox.waiting("sound", 1)


def test_what_is_queued_at_shutdown_still_goes_out(configure, alert, receiver):
    outbox = Outbox()
    with Dispatcher([configure("webhook", url=receiver.url)], outbox):
        enter(outbox, ["webhook"], alert(), time.time())
    assert len(receiver.wait()) == 1
