from pathlib import Path

import pytest

from monitor.config import load_config
from tests.history.site import Site, event, lines


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ("match: {table: cards}, exclude: {user: billing}", None),
        ("match: {table: cards}, exclude: {table: cards, hours: 01:00-02:00}", None),
        ("match: {operation: [drop table, write]}", None),
        ("match: {table: cards}, exclude: {user: '*'}", "exclude[0] covers"),
        ("match: {table: cards, user: web}, exclude: [{user: a}, {user: 'w*'}]", "exclude[1]"),
        ("match: {table: cards, min_rows: 10}", "row counts"),
        ("match: {operation: selcet}", "no operation SELCET"),
        ("match: {table: crads}", "no table crads"),
        ("match: {server: mian}", "no server mian"),
    ],
)
def test_check_warns_of_a_policy_that_cannot_match(tmp_path, keys, warning):
    (tmp_path / "log").write_text(lines([event(0, "SELECT a FROM cards", rows=None)]))
    site = Site(tmp_path, f"sources: {{type: file, path: log}}\npolicies: {{name: p, {keys}}}")
    verdict = site.run("check").stdout.splitlines()
    assert warning in verdict[-1] if warning else verdict[-1].split() == ["ok", "policy", "p"]


def test_the_example_policies_load():
    assert load_config(Path(__file__).parents[2] / "config/policies.yml").policies
