import random

import pytest

from monitor.pipeline.merge import MAX_QUEUED_EVENTS, STALL_SECONDS, Merge
from monitor.records.event import Event


def events(stream, *times):
    return [Event(time, "statement", "db", session=f"{stream}{n}") for n, time in enumerate(times)]


def times(released):
    return [event.time for event in released]


def merged(logs, chance):
    """Fetch a backlog in random pieces, now and then restarting from what was queued."""
    unread = {name: list(log) for name, log in logs.items()}
    merge, out = Merge(0), []
    queues = {name: merge.open(name, 0) for name in unread}
    while unread:
        name, size = chance.choice(sorted(unread)), chance.randint(1, 9)
        queues[name].add(unread[name][:size], 0)
        del unread[name][:size]
        if not unread[name]:
            del unread[name]
        if chance.random() < 0.1:
            merge, old = Merge(0), queues
            queues = {name: merge.open(name, 0) for name in old}
            for name, queue in queues.items():
                queue.add(old[name].events, 0)
        for name, queue in queues.items():
            queue.behind = name in unread
        out += merge.release(0)
    return out


@pytest.mark.parametrize("seed", range(40))
def test_a_backlog_merges_the_same_however_it_is_fetched(seed):
    chance = random.Random(seed)
    jitter = seed % 2 * 4
    logs = {
        name: events(
            name, *(t + chance.randint(0, jitter) for t in sorted(chance.choices(range(40), k=60)))
        )
        for name in "abc"
    }
    first = merged(logs, chance)
    assert merged(logs, chance) == first
    for name, log in logs.items():
        assert [event for event in first if event.session[0] == name] == log
    assert jitter or times(first) == sorted(times(first))


def test_one_wrong_date_does_not_hold_its_stream_back():
    logs = {"a": events("a", 1, 3, 9e9, 5, 7), "b": events("b", 2, 4, 6, 8)}
    assert times(merged(logs, random.Random(1))) == [1, 2, 3, 4, 9e9, 5, 6, 7, 8]


def test_a_single_stream_never_waits():
    merge = Merge(wait=5)
    merge.open("a", 0).add(events("a", 2, 1), 0)
    assert times(merge.release(0)) == [2, 1]


def test_caught_up_streams_wait_only_briefly_for_each_other():
    merge = Merge(wait=1)
    a, b, idle = (merge.open(name, 0) for name in "abc")
    a.behind = b.behind = idle.behind = False
    a.add(events("a", 20), 0)
    assert merge.release(0.5) == []
    b.add(events("b", 10, 30), 0.6)
    assert times(merge.release(1)) == [10, 20]
    assert times(merge.release(1.6)) == [30]


def test_a_stalled_stream_is_awaited_for_a_while_as_the_others_pause():
    merge = Merge(wait=0)
    ahead, _ = merge.open("ahead", 0), merge.open("stalled", 0)
    ahead.add(events("a", *range(MAX_QUEUED_EVENTS + 1)), 0)
    ahead.behind = False
    assert merge.release(STALL_SECONDS - 1) == []
    assert merge.streams_to_pause() == {"ahead"}
    assert len(merge.release(STALL_SECONDS)) == MAX_QUEUED_EVENTS + 1
    assert not merge.streams_to_pause()
