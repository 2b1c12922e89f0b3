"""`txmon incidents`, `accept` and `silence`, over the state that `scan` leaves."""

import json

import pytest
from click.testing import CliRunner

from monitor.cli import main
from monitor.store import Changes, Store
from tests.detection.world import NOON, learned, statement, watch


@pytest.fixture
def txmon(tmp_path):
    detector = learned()
    hostile = statement(NOON, "web", "TRUNCATE carts", application="\x1b[2Jpsql")
    watch([hostile], detector=detector)
    with Store(tmp_path, owner=True) as store:
        store.write(Changes({}, {alert.id: alert for alert in detector.take_updates()}, []))

    def run(*words, fails=False):
        result = CliRunner().invoke(main, [*words, "--state", str(tmp_path)], color=True)
        assert bool(result.exit_code) == fails, result.output
        assert result.exception is None or isinstance(result.exception, SystemExit)
        return result.output

    return run


def test_list_show_accept_and_undo(txmon):
    name = json.loads(txmon("incidents", "--json", "--limit", "1"))["id"]
    assert name in txmon("incidents", "list")
    shown = txmon("incidents", "show", name[:5])
    assert "web: destruction carts" in shown
    assert "\x1b[2J" not in shown
    txmon("accept", name, "--comment", "monthly reset")
    txmon("accept", name)
    txmon("accept", name, "--comment", "agreed with ops")
    assert "  monthly reset; agreed with ops\n" in txmon("accept", "--list")
    txmon("accept", "--undo", name)
    assert "Nothing" in txmon("accept", "--list")
    assert "no incident 'zzz'" in txmon("accept", "zzz", fails=True)


def test_silences_are_listed_and_withdrawn(txmon):
    txmon("silence", "user=etl", "--every", "fri-mon", "--between", "22:00-2:00")
    listed = txmon("silence", "--list")
    assert "user=etl  every mon,fri,sat,sun 22:00-02:00 UTC" in listed
    txmon("silence", "--undo", listed.split()[0])
    assert "No silences" in txmon("silence", "--list")


def test_times_are_read_in_the_zone_given(txmon):
    terms = ["--from", "2030-07-01T22:00", "--for", "1h30m", "--timezone", "Europe/Paris"]
    assert "20:00:00 UTC until 2030-07-01 21:30:00 UTC" in txmon("silence", "server=*", *terms)


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        (["usr=etl"], "The fields are"),
        (["client=10.0.1/24"], "no CIDR block"),
        (["user=etl", "--for", "soon"], "such as 90m"),
        (["user=etl", "--every", "payday"], "names no days"),
        (["user=etl", "--between", "22"], "22:00-02:00"),
        (["user=etl", "--until", "2001-01-01"], "before it starts"),
        (["user=etl", "--timezone", "Mars"], "no time zone"),
    ],
)
def test_a_bad_silence_names_the_remedy(txmon, words, remedy):
    assert remedy in txmon("silence", *words, fails=True)
