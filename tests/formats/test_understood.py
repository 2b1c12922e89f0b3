"""What `check`, `scan` and `events` say of a log that gives little or nothing."""

import json

import pytest
from click.testing import CliRunner

from monitor.cli import main
from tests.formats import samples

STARTED = f"{samples.TIME} [7] LOG:  database system is ready to accept connections"
MAXWELL = {"database": "shop", "table": "t", "type": "insert", "ts": 1772366400, "data": {}}


def run(tmp_path, command, lines):
    (log := tmp_path / "log").write_text("\n".join(lines) + "\n")
    state = ["--state", str(tmp_path / "state")] * (command == "check")
    return CliRunner().invoke(main, [command, *state, str(log)])


@pytest.mark.parametrize("command", ["check", "scan", "events"])
@pytest.mark.parametrize(("line", "remedy"), [("hello", "mapping"), (STARTED, "log_")])
def test_each_command_gives_the_same_cause(tmp_path, command, line, remedy):
    result = run(tmp_path, command, [line])
    assert result.exit_code == 1
    assert remedy in result.output


@pytest.mark.parametrize(
    "lines",
    [
        ["\tof a statement that began earlier"] * 40 + samples.stderr(),
        [json.dumps(it, indent=2) for it in [MAXWELL | {"commit": True}] + [{"a": [1] * 30}] * 9],
    ],
    ids=["fragments", "pretty-printed"],
)
def test_check_does_not_count_unread_lines_as_understood(tmp_path, lines):
    result = run(tmp_path, "check", lines)
    assert result.exit_code == 1
    assert "Most records cannot be read" in result.output
