"""State that a release has saved opens, whole, in this code.

Each `format-N.sqlite.gz` was saved by `txmon scan --state` and is never made again. It holds nine
days of `tests.detection.world` as server `db`, with an open incident, an acceptance and a silence;
mapped records as `till`; a change stream as `stream`; and a PostgreSQL log as `ledger`.
"""

import gzip
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from monitor.cli import main
from monitor.formats.events import encode_events
from monitor.pipeline.pipeline import Pipeline
from monitor.policies.settings import DetectionSettings
from monitor.store import Store
from tests.detection.world import LEARNED, NOON, in_order, ordinary, statement


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.sqlite.gz")), ids=lambda it: it.name)
def state(request, tmp_path):
    (tmp_path / "txmon.db").write_bytes(gzip.decompress(request.param.read_bytes()))
    return tmp_path


def test_incidents_orders_and_rejects_are_all_there(state):
    with Store(state) as store:
        assert len(store.incidents()) == 6
        assert [it.title for it in store.incidents(only_open=True)] == [
            "mailer dropped or emptied outbox_old"
        ]
        acceptance, silence = store.overrides()
        assert "web: destruction of carts" in acceptance.scope
        assert silence.window.weekdays == (6,)
        assert [it.reason for it in store.rejects()] == ["malformed"]


def test_every_model_is_restored(state):
    with Store(state) as store:
        pipeline = Pipeline(DetectionSettings(), store.state())
    accounts = {
        name: {
            habits.account for habits in pipeline.servers.watch(name).detector.summary().accounts
        }
        for name in ("db", "till", "stream", "ledger")
    }
    assert accounts["db"] == {"web", "mailer", "archiver", "analyst"}
    assert accounts["till"] == {"till"}
    assert accounts["stream"] == {"orders", "stock"}
    assert accounts["ledger"]


def test_detection_goes_on_from_where_it_was(state):
    accepted = statement(NOON - 7200, "web", "TRUNCATE carts")
    stolen = statement(NOON, "web", "SELECT id FROM users WHERE id = 1", client="203.0.113.9")
    log = state / "events.json"
    log.write_bytes(encode_events(in_order([*ordinary(LEARNED, 1), accepted, stolen])))
    result = CliRunner().invoke(main, ["scan", "--json", "--state", str(state), str(log)])
    alerts = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(it["status"], it["title"]) for it in alerts if it["server"] == "db"][:2] == [
        ("resolved", "mailer dropped or emptied outbox_old"),
        ("open", "web connected from a new network"),
    ]
