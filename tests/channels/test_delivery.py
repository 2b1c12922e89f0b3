"""Delivery workers between an outbox and a real HTTP receiver, on a clock that the test moves."""

import time
from datetime import UTC, datetime
from itertools import pairwise

import pytest

from monitor.channels.dispatcher import Dispatcher
from monitor.channels.routing import route_alert
from monitor.channels.worker import DeliveryWorker
from monitor.records.errors import TxmonError
from monitor.store.outbox import Outbox
from tests.servers.support import wait_for
from tests.servers.webhook import Answer, webhook

MINUTE, HOUR, DAY = 60, 3600, 86_400


def enter(outbox, channels, alert, now):
    outbox.add(alert, channels, now)
    outbox.release(outbox.last_number)


class Harness:
    """One channel, driven by hand."""

    def __init__(self, settings, receiver, alert):
        self.settings, self.receiver, self._alert = settings, receiver, alert
        self.now = time.time()
        self.caught_up = True
        self.outbox = Outbox()
        self.restart()

    def restart(self):
        opened = self.settings.open()
        self.worker = DeliveryWorker(
            self.settings, opened, self.outbox, lambda: self.caught_up, lambda: self.now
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
    def received(self):
        return [f"{it.json['id']} {it.json['status']}" for it in self.receiver.accepted]


@pytest.fixture
def channel(configure, receiver, alert):
    def channel(type="webhook", url=receiver.url, **keys):
        return Harness(configure(type, url=url, **keys), receiver, alert)

    return channel


def test_severity_and_matchers_choose_the_channels(configure, alert):
    routes = [
        configure("stdout", name="all"),
        configure("stdout", name="pager", min_severity="critical"),
        configure("stdout", name="cards", match={"table": "payment_*", "client": "127.30.0.0/16"}),
        configure("stdout", name="others", exclude=[{"user": "store*"}]),
    ]
    assert route_alert(routes, alert()) == ["all", "pager", "cards"]
    assert route_alert(routes, alert(severity="info", user="bi", tables=())) == ["all", "others"]


def test_a_route_can_name_a_policy(configure, alert):
    routes = [
        configure("stdout", name="cards", match={"policy": "cards-*"}),
        configure("stdout", name="any", match={"policy": "*"}),
        configure("stdout", name="learned", exclude=[{"policy": "*"}]),
    ]
    assert route_alert(routes, alert(policy="cards-are-for-checkout")) == ["cards", "any"]
    assert route_alert(routes, alert()) == ["learned"]


def test_a_resolution_goes_where_its_alert_went_and_nowhere_else(channel):
    channel = channel(match={"table": "cards"}, min_severity="critical")
    channel.enter("ours", tables=("cards",))
    channel.enter("theirs", "open", "escalated", tables=("orders",))
    channel.enter("grew", tables=("cards",), severity="warning")
    channel.run()
    channel.restart()
    channel.enter("ours", "resolved", tables=("orders",))
    channel.enter("theirs", "resolved", tables=("cards",))
    channel.enter("grew", "escalated", "resolved", tables=("cards",))
    channel.run()
    assert channel.received == ["ours open", "ours resolved", "grew escalated", "grew resolved"]
    assert not channel.outbox.waiting("webhook", 1)


def test_resolutions_can_be_left_out(channel):
    channel = channel(send_resolved=False)
    channel.enter("a", "open", "resolved")
    channel.run()
    assert channel.received == ["a open"]
    assert not channel.outbox.firing("webhook")


def test_a_channel_that_is_down_for_minutes_loses_nothing_and_is_not_hammered(channel, receiver):
    channel = channel()
    receiver.usual = Answer(500)
    channel.enter("a", "open", "resolved")
    channel.enter("b")
    entered = channel.now
    channel.run(10 * MINUTE)
    status = channel.worker.status()
    assert 10 < len(receiver.requests) == status.failures < 20
    assert (status.waiting, status.oldest_waiting_at) == (3, entered)

    receiver.usual = Answer()
    channel.run(61)
    assert channel.received == ["a open", "a resolved", "b open"]
    status = channel.worker.status()
    assert (status.waiting, status.oldest_waiting_at, status.delivered) == (0, None, 3)


def test_retry_after_is_obeyed_even_when_more_alerts_come(channel, receiver):
    channel = channel()
    receiver.script.append(Answer(429, headers={"Retry-After": "300"}))
    channel.enter("a")
    channel.run(100)
    channel.enter("b")
    channel.run(199)
    assert (len(receiver.requests), channel.worker.status().waiting) == (1, 2)
    channel.run(2)
    assert channel.received == ["a open", "b open"]


def test_setting_the_clock_back_does_not_prolong_a_wait(channel, receiver):
    channel = channel()
    receiver.script.append(Answer(500))
    channel.enter("a")
    channel.run(0.1)
    channel.now -= DAY
    channel.run()
    assert channel.received == ["a open"]


def test_a_refused_alert_is_kept_and_does_not_block_the_next(channel, receiver):
    channel = channel()
    receiver.script.append(Answer(400, "invalid_payload"))
    channel.enter("a", "open", "resolved")
    channel.enter("b")
    channel.run(0.1)
    assert channel.received == ["b open"]
    assert "invalid_payload" in channel.worker.status().last_error
    channel.run(2)
    assert channel.received == ["b open", "a open", "a resolved"]
    assert channel.worker.status().last_error is None


@pytest.mark.parametrize("status", [400, 413, 422])
def test_a_wrong_key_loses_nothing_and_is_not_hammered(channel, receiver, status):
    channel = channel()
    receiver.usual = Answer(status)
    for id in "abcdefgh":
        channel.enter(id, "open", "resolved")
    channel.run(10 * MINUTE)
    assert len(receiver.requests) < 8 + 20
    receiver.usual = Answer()
    channel.run(61)
    for id in "abcdefgh":
        assert [it for it in channel.received if it[0] == id] == [f"{id} open", f"{id} resolved"]
    assert channel.worker.status().abandoned == 0


def test_a_step_that_is_refused_again_hides_no_later_one(channel, receiver):
    channel = channel()
    receiver.script += [Answer(413), Answer(413)]
    channel.enter("a")
    channel.run(0.1)
    channel.enter("a", "escalated", "resolved")
    channel.run(MINUTE)
    assert channel.received == ["a escalated", "a resolved"]
    assert channel.worker.status().abandoned == 1


def test_what_a_full_outbox_drops_is_counted(channel, monkeypatch):
    monkeypatch.setattr("monitor.store.outbox.MAX_QUEUED", 2)
    channel = channel()
    for id in "abc":
        channel.enter(id)
    channel.run()
    assert (channel.received, channel.worker.status().abandoned) == (["b open", "c open"], 1)


def test_each_step_at_one_severity_is_delivered(channel):
    channel = channel()
    channel.enter("a")
    for step in (1, 2):
        channel.enter("a", "escalated", step=step)
    channel.enter("a", "resolved", step=2)
    channel.run()
    assert channel.received == ["a open", "a escalated", "a escalated", "a resolved"]


def test_an_old_critical_stays_critical_and_is_marked_late(channel, receiver):
    channel = channel()
    channel.enter("a", "open", "resolved", ago=30 * HOUR)
    channel.run(10)
    first = receiver.accepted[0].json
    assert (first["id"], first["severity"], first["late"]) == ("a", "critical", True)


def test_a_summary_is_critical_if_any_step_in_it_is(channel, receiver):
    channel = channel()
    channel.enter("a", "open", "resolved", ago=HOUR * 2, severity="warning")
    channel.enter("b", ago=7 * DAY, title="first")
    channel.enter("b", "escalated", "resolved", ago=7 * DAY, step=1, title="second")
    channel.run(10)
    (summary,) = (request.json for request in receiver.accepted)
    assert (summary["severity"], summary["late"]) == ("critical", True)
    assert {"first", "second"} <= {reason.split()[-1] for reason in summary["reasons"]}


def test_a_late_page_is_not_cancelled_at_once(channel, receiver):
    channel = channel("pagerduty", routing_key="k" * 32)
    channel.enter("a", "open", "resolved", ago=30 * HOUR)
    channel.run(10)
    (event,) = (request.json for request in receiver.accepted)
    assert (event["event_action"], event["payload"]["severity"]) == ("trigger", "critical")


def test_a_first_start_over_old_warnings_gives_one_summary_that_pages_nobody(channel, receiver):
    channel = channel()
    channel.caught_up = False
    for n in range(30):
        channel.enter(f"old{n}", ago=7 * DAY, severity="warning")
        channel.run(2)
        channel.enter(f"old{n}", "resolved", ago=7 * DAY, severity="warning")
    channel.enter("cut-off", ago=6 * DAY, severity="warning")
    channel.enter("fresh")
    channel.run(10)
    assert channel.received == ["fresh open"]
    assert channel.worker.status().oldest_waiting_at is None

    channel.caught_up = True
    channel.run(10)
    channel.enter("cut-off", "resolved")
    channel.run()
    _, summary = (request.json for request in receiver.requests)
    assert summary["severity"] == "info"
    assert "31 earlier incidents (31 warning)" in summary["title"]
    assert summary["reasons"][-1].startswith("And 21 more")
    assert [alert.id for alert in channel.outbox.firing("webhook")] == ["fresh"]


def test_after_a_night_down_what_ended_is_summed_up_and_what_goes_on_is_sent(channel, receiver):
    channel = channel()
    channel.enter("before")
    channel.run()
    receiver.usual = Answer(503)
    channel.enter("before", "escalated", "resolved")
    channel.enter("over", "open", "resolved", severity="warning")
    channel.enter("going")
    channel.run()
    channel.now += 8 * HOUR
    receiver.usual = Answer()
    channel.run()
    assert channel.received[0] == "before open" and channel.received[2:] == [
        "before resolved",
        "going open",
    ]
    summary = receiver.accepted[1].json
    assert (summary["severity"], len(summary["reasons"])) == ("critical", 2)


def test_a_lone_recent_incident_needs_no_summary(channel):
    channel = channel()
    channel.enter("a", "open", "resolved", ago=5 * HOUR)
    channel.run(10)
    assert channel.received == ["a open", "a resolved"]


def test_a_pipeline_that_never_catches_up_still_reports(channel):
    channel = channel()
    channel.caught_up = False
    channel.enter("a", ago=2 * HOUR)
    channel.run(16 * MINUTE)
    assert channel.received == ["a open"]


def test_a_channel_may_ask_for_every_old_alert(channel):
    channel = channel(summarise_backlog=False)
    channel.enter("a", "open", "resolved", ago=7 * DAY)
    channel.run()
    assert channel.received == ["a open", "a resolved"]


def test_alertmanager_is_reminded_until_the_incident_resolves(channel, receiver):
    channel = channel("alertmanager", [receiver.url])
    channel.enter("a")
    channel.run(5.5 * MINUTE)
    assert len(receiver.requests) == 6
    channel.restart()
    channel.run()
    channel.enter("a", "resolved")
    channel.run(10 * MINUTE)
    *leases, end = (datetime.fromisoformat(it.json[0]["endsAt"]) for it in receiver.requests)
    assert len(leases) == 7 and all(a < b for a, b in pairwise(leases))
    assert end <= datetime.now(UTC)


def test_a_hanging_channel_delays_no_other_and_a_reload_fixes_it(configure, alert, receiver):
    outbox = Outbox()
    with webhook() as hanging, webhook() as fixed:
        hanging.usual = Answer(None, delay=600)
        sound = configure("webhook", name="sound", url=receiver.url)
        stuck = configure("webhook", name="stuck", url=hanging.url, timeout_seconds=120)
        broken = configure("webhook", name="broken", url=f"{fixed.url}/wrong")
        fixed.script.append(Answer(429, headers={"Retry-After": "3000"}))
        with Dispatcher([stuck, broken, sound], outbox) as dispatcher:
            enter(outbox, dispatcher.route(alert()), alert(), time.time())
            dispatcher.wake()
            wait_for(lambda: hanging.requests and fixed.requests and receiver.requests)

            with pytest.raises(TxmonError):
                dispatcher.reconfigure([configure("apprise", url="unknown://")])
            assert dispatcher.route(alert()) == ["stuck", "broken", "sound"]

            dispatcher.reconfigure([configure("webhook", name="broken", url=fixed.url), sound])
            assert fixed.wait()[0].path == "/"
    assert outbox.waiting("stuck", 1) and not outbox.waiting("sound", 1)


def test_what_is_queued_at_shutdown_still_goes_out(configure, alert, receiver):
    outbox = Outbox()
    with Dispatcher([configure("webhook", url=receiver.url)], outbox):
        enter(outbox, ["webhook"], alert(), time.time())
    assert len(receiver.wait()) == 1
