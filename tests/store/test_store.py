import sqlite3
import stat
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest
from msgspec import Struct, msgpack
from msgspec.structs import replace

from monitor.admin.overrides import withdraw
from monitor.policies.overrides import Acceptance
from monitor.records.alert import Alert
from monitor.records.codec import decode_state
from monitor.records.errors import TxmonError
from monitor.records.parse_stats import Reject
from monitor.store import Changes, OverrideRecord, Store
from monitor.store.database import MAX_REJECTS
from monitor.store.outbox import Outbox

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
OPEN = Alert(
    id="a", time=NOON, status="open", severity="warning", title="t", started=NOON, server="db"
)
RESOLVED = replace(OPEN, status="resolved")


def execute(path, sql):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(sql)


def test_the_files_are_private(tmp_path):
    with Store(tmp_path / "state", owner=True) as store:
        store.write(Changes({"key": b"value"}))
        paths = [store.directory, *store.directory.iterdir()]
        assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o700, 0o600}


def test_a_second_owner_is_refused_but_a_visitor_is_not(tmp_path):
    with Store(tmp_path, owner=True) as store:
        store.write(Changes(incidents={"a": OPEN}))
        with pytest.raises(TxmonError, match="Another txmon"):
            Store(tmp_path, owner=True)
        with Store(tmp_path) as visitor:
            assert visitor.incidents() == [OPEN]
    with Store(tmp_path, owner=True) as store:
        assert store.incident("a") == OPEN


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (lambda path: execute(path, "PRAGMA user_version = 99"), "newer txmon"),
        (lambda path: execute(path, "PRAGMA application_id = 7"), "not a txmon state file"),
        (lambda path: path.write_bytes(b"rubbish" * 999), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-20_000]), "damaged"),
        (
            lambda path: path.write_bytes(path.read_bytes().replace(b"model", b"modem", 9)),
            "damaged",
        ),
    ],
)
def test_unsound_state_is_refused_by_name_and_left_alone(tmp_path, harm, words):
    with Store(tmp_path, owner=True) as store:
        store.write(Changes({"key": b"model" * 10_000}))
    harm(store.path)
    before = store.path.read_bytes()
    with pytest.raises(TxmonError, match=words) as refusal, Store(tmp_path, owner=True) as again:
        again.state()
    assert str(store.path) in str(refusal.value)
    assert store.path.read_bytes() == before


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    with Store(tmp_path, owner=True) as store:
        execute(store.path, "DROP TABLE rejects")
        with pytest.raises(TxmonError):
            store.write(Changes({"key": b"value"}, {"a": OPEN}, [Reject("log", 1, "malformed")]))
        assert (store.state(), store.incidents()) == ({}, [])


def test_only_resolved_incidents_age_out(tmp_path):
    with Store(tmp_path, owner=True) as store:
        store.write(Changes(incidents={"a": OPEN, "b": replace(RESOLVED, id="b")}))
        assert store.delete_old_incidents(time.time() - 60) == []
        assert store.delete_old_incidents(time.time() + 60) == ["b"]
        assert store.incidents() == [OPEN]


def test_the_latest_rejects_are_kept_once_each(tmp_path):
    rejects = [Reject("log", line, "malformed") for line in range(MAX_REJECTS + 50)]
    with Store(tmp_path, owner=True) as store:
        store.write(Changes(rejects=rejects))
        assert store.rejects() == rejects[50:]
        store.write(Changes(rejects=rejects[-5:]))
        assert store.rejects().count(rejects[-1]) == 1


def test_a_withdrawal_beats_an_acceptance_from_a_faster_clock(tmp_path):
    acceptance = Acceptance(id="a", server="db", scope=("x",), created=NOON)
    shared = OverrideRecord("a", time.time() + 600, acceptance)
    with Store(tmp_path, owner=True) as store:
        store.replicate([shared])
        assert store.overrides() == [acceptance]
        withdraw(store, Acceptance, "a", author="ann")
        store.replicate([shared])
        assert store.overrides() == []


def restarted(outbox):
    successor = Outbox()
    successor.restore(outbox.snapshot(everything=True))
    return successor


def test_each_channel_has_its_own_queue_across_restarts():
    outbox = Outbox()
    outbox.add(OPEN, ["chat", "pager"], 0)
    assert outbox.waiting("chat", 9) == []
    outbox.release(outbox.last_number)
    outbox.mark_delivered(outbox.waiting("chat", 9))
    outbox.add(RESOLVED, ["chat", "pager"], 1)

    outbox = restarted(outbox)
    assert [parcel.alert for parcel in outbox.waiting("pager", 9)] == [OPEN, RESOLVED]
    assert (outbox.firing("chat"), outbox.firing("pager")) == ([OPEN], [])
    outbox.mark_delivered(outbox.waiting("chat", 9))
    assert outbox.firing("chat") == outbox.waiting("chat", 9) == []


def test_a_replayed_notification_is_not_added_again():
    outbox = Outbox()
    assert outbox.add(OPEN, ["chat"], 0)
    assert not restarted(outbox).add(replace(OPEN, count=2), ["chat"], 5)


def test_state_is_migrated_step_by_step_and_a_newer_one_is_refused():
    class State(Struct):
        version: int
        steps: list[int]

    def step(number):
        return lambda saved: msgpack.encode(
            State(number, [*msgpack.decode(saved)["steps"], number])
        )

    def steps_from(version):
        saved = msgpack.encode(State(version, []))
        return decode_state(saved, State, "model", [step(2), step(3)]).steps

    assert [steps_from(version) for version in (1, 2, 3)] == [[2, 3], [3], []]
    with pytest.raises(TxmonError, match="newer txmon"):
        steps_from(4)
    with pytest.raises(TxmonError, match="model is damaged"):
        decode_state(b"\xc1", State, "model")
