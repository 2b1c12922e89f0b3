"""One log group gives each event once, whenever it is uploaded and however it is paged."""

import json
import random

import pytest
from msgspec import msgpack

from monitor.records.errors import TxmonError
from monitor.sources.cloudwatch.bookmark import Bookmark
from monitor.sources.cloudwatch.client import LogEvent, LogsClient
from monitor.sources.cloudwatch.group import GroupReader
from monitor.sources.settings import CloudWatchSource

GROUP = "/aws/rds/cluster/shop/postgresql"
HOUR = 3600


def catch_up(reader):
    batches = [reader.read(2000)]
    while not reader.caught_up:
        batches.append(reader.read(2000))
    return [json.loads(record)["log"] for batch in batches for record in batch.records]


def reader_from(second):
    return GroupReader(LogsClient(CloudWatchSource(log_groups=GROUP)), GROUP, Bookmark.at(second))


def test_shuffled_empty_and_repeated_pages_give_the_order_of_writing(account):
    start = int(account.now()) - 5 * HOUR
    events = [(start + n // 7, f"line {n}") for n in range(5000)]
    account.upload(GROUP, "shop-1.0", events)
    account.shuffle, account.page_size = True, 300
    assert catch_up(reader_from(start - HOUR)) == [text for _, text in events]


def test_what_was_read_under_another_server_name_is_a_replay(account):
    start = int(account.now()) - 100
    account.upload(GROUP, "shop-1.0", [(start + 1, "old"), (start + 2, "new")])
    reader = reader_from(start)
    reader.replay_until = start + 2
    assert [(len(reader.read(2000).records), reader.replayed) for _ in range(2)] == [
        (1, True),
        (1, False),
    ]


def test_a_failed_search_is_made_again(account):
    start = int(account.now()) - 100
    account.upload(GROUP, "shop-1.0", [(start, "one")])
    reader = reader_from(start)
    account.errors["FilterLogEvents"] = "ExpiredTokenException"
    with pytest.raises(TxmonError):
        catch_up(reader)
    account.errors.clear()
    assert catch_up(reader) == ["one"]


class FakeService:
    """Stands in for `LogsClient`, so that hours can pass."""

    def __init__(self):
        self.time = 1_800_000_000
        self.uploads = []  # when each becomes visible, and its events
        self.served = self.searches = 0

    def now(self):
        return self.time

    def upload(self, seconds, visible_after=0):
        number = len(self.uploads)
        ingested = self.time * 1000 + number % 1000
        events = [
            LogEvent(second * 1000, ingested, number * 10**6 + n, "shop-1", f"{number}/{n}")
            for n, second in enumerate(seconds)
        ]
        self.uploads.append((self.time + visible_after, events))
        return [event.message for event in events]

    def events(self, group, start, end):
        visible = (events for at, events in self.uploads if at <= self.time)
        page = [it for events in visible for it in events if start <= it.second < end]
        self.searches += 1
        self.served += len(page)
        yield page


@pytest.mark.parametrize("seed", range(5))
def test_late_uploads_and_restarts_lose_and_repeat_nothing(seed):
    chance, service = random.Random(seed), FakeService()
    reader = GroupReader(service, GROUP, Bookmark.at(service.time - 2 * HOUR))
    sent, read = [], []
    for _ in range(300):
        service.time += chance.choice([1, 5, 5, 5, 40, 900])
        late = chance.choice([0, 0, 0, 20, 200, 3000])
        seconds = sorted(service.time - late - chance.randrange(10) for _ in range(3))
        sent += service.upload(seconds, visible_after=chance.choice([0, 0, 3, 120]))
        if chance.random() < 0.2:
            saved = msgpack.decode(msgpack.encode(reader.bookmark), type=Bookmark)
            reader = GroupReader(service, GROUP, saved)
        read += catch_up(reader)
    service.time += 2 * HOUR
    assert sorted(read + catch_up(reader)) == sorted(sent)


def test_a_group_that_stops_uploading_for_hours_is_read_in_order_afterwards():
    service = FakeService()
    start = service.time
    reader = GroupReader(service, GROUP, Bookmark.at(start))
    for _ in range(60):
        service.time += 600
        assert catch_up(reader) == []
    sent = service.upload(range(start, service.time - 60, 60))
    service.time += 10
    assert catch_up(reader) == sent


def test_history_is_fetched_once_and_live_traffic_three_times_in_bounded_state():
    service = FakeService()
    history = service.upload(range(service.time - 100 * HOUR, service.time - 2 * HOUR, 600))
    reader = GroupReader(service, GROUP, Bookmark.at(service.time - 168 * HOUR))
    service.time += 10
    assert catch_up(reader) == history
    assert service.served < 1.1 * len(history)

    service.served = service.searches = live = 0
    for _ in range(polls := 2 * HOUR // 10):
        service.time += 10
        live += len(service.upload(range(service.time - 10, service.time, 2)))
        catch_up(reader)
    assert service.served < 3.3 * live
    assert service.searches < 1.4 * polls
    assert len(msgpack.encode(reader.bookmark)) < 40_000
