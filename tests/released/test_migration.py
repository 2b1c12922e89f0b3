"""The state file's own format, from each release to this one."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from monitor.admin.overrides import withdraw
from monitor.policies.overrides import Silence
from monitor.store import Store
from monitor.store.schema import VERSION


@pytest.fixture
def state(tmp_path):
    saved = (Path(__file__).parent / "format-1.sqlite.gz").read_bytes()
    (tmp_path / "txmon.db").write_bytes(gzip.decompress(saved))
    return tmp_path


def ask(state, query):
    with closing(sqlite3.connect(state / "txmon.db")) as database:
        return database.execute(query).fetchall()


def test_a_migrated_file_is_laid_out_like_a_new_one_and_has_lost_nothing(state):
    tables = ("state", "incidents", "orders", "rejects")
    before = [ask(state, f"SELECT * FROM {table}") for table in tables]
    with Store(state, owner=True), Store(state / "new", owner=True):
        pass
    layout = """SELECT type, it.name, column.name FROM (SELECT type, name FROM sqlite_master) AS it
        LEFT JOIN (SELECT t.name AS owner, c.name FROM sqlite_master t, pragma_table_info(t.name) c)
        AS column ON owner = it.name ORDER BY 1, 2, 3"""
    assert ask(state, layout) == ask(state / "new", layout)
    assert ask(state, "PRAGMA user_version") == [(VERSION,)]
    assert [ask(state, f"SELECT * FROM {table}") for table in tables] == before


def test_only_an_owner_locks_out_the_earlier_release(state):
    with Store(state) as store:
        assert store.count_incidents(user="mailer")
    assert ask(state, "PRAGMA user_version") == [(1,)]


def test_earlier_overrides_enter_the_audit_trail_once_and_are_not_announced(state):
    with Store(state) as store:
        acceptance, silence = store.overrides()
        withdraw(store, Silence, silence.id, author="ann")
    with Store(state, owner=True) as store:
        assert [(it.action, it.override) for it in store.audit_log()] == [
            ("accept", acceptance),
            ("silence", silence),
            ("withdraw", silence),
        ]
        assert [it.author for it in store.audit_log(only_unannounced=True)] == ["ann"]
