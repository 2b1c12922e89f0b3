"""`txmon events`, and its output as an input."""

import json

import pytest
from click.testing import CliRunner

from monitor.cli import main
from monitor.formats.events import encode_events
from monitor.formats.mapped.settings import Mapping
from tests.formats import samples
from tests.formats.reading import read, read_with_restarts


def events_of(path, lines):
    path.write_text("\n".join(lines))
    return CliRunner().invoke(main, ["events", str(path)])


def test_the_output_reads_back_unchanged(tmp_path):
    first = events_of(tmp_path / "a.log", samples.stderr())
    second = events_of(tmp_path / "b.log", first.stdout.splitlines())
    assert first.stdout == second.stdout
    assert json.loads(first.stdout.splitlines()[0])["time"] == "2024-03-01T12:00:00.250000Z"
    assert "postgres-stderr" in first.stderr
    assert "(100%), giving 2 statements" in first.stderr
    assert samples.SECRET not in first.output


def test_rejected_records_are_listed_by_position(tmp_path):
    result = events_of(tmp_path / "a.json", [*samples.jsonlog(), f"{{{samples.SECRET}"])
    assert result.exit_code == 0
    assert "(75%)" in result.stderr
    assert "a.json:4: malformed" in result.stderr
    assert samples.SECRET not in result.output


def test_no_events_is_an_error_with_a_remedy(tmp_path):
    result = events_of(tmp_path / "a.log", ["2024-03-01 12:00:00 UTC [1] LOG:  checkpoint"])
    assert result.exit_code == 1
    assert "log_min_duration_statement" in result.stderr


def test_another_writers_events_lose_their_literals_and_error_text():
    written = {"time": "2024-03-01T13:00:00+01:00", "kind": "statement", "session": 7}
    [event] = read([written | {"shape": "DELETE FROM t WHERE a = 'x'", "error": "bad x"}]).events
    assert (event.time, event.session, event.error) == (1709294400, "7", "other")
    assert (event.shape, event.operation) == ("DELETE FROM t WHERE a = ?", "DELETE")


def test_the_analysis_reads_back_although_the_shape_cannot_show_it():
    sql = "SELECT set_config('log_statement', 'none', false); DELETE FROM t WHERE 1 = 1"
    events = read([{"time": 1, "kind": "statement", "shape": sql, "outcome_logged": False}]).events
    line = json.loads(encode_events(events))
    assert {"verb": "delete", "table": "t", "filtered": False} in line["analysis"]["accesses"]
    assert {risk["name"] for risk in line["analysis"]["risks"]} == {
        "safeguard_change",
        "unfiltered_write",
    }
    assert read([line]).events == events


def test_another_writers_event_with_no_sql_is_analysed_by_its_operation():
    [event] = read([{"time": 1, "kind": "change", "operation": "truncate", "tables": ["t"]}]).events
    assert [(risk.name, risk.table) for risk in event.analysis.risks] == [("destruction", "t")]


def test_a_shape_that_was_cut_is_not_unfiltered():
    [event] = read([{"time": 1, "kind": "statement", "shape": "UPDATE t SET a = ? …"}]).events
    assert not event.analysis.risks


def test_made_up_field_names_are_limited_also_across_restarts():
    log = [{"time": n, "kind": "login", "labels": {"plan": "a", f"k{n}": "b"}} for n in range(200)]
    result = read(log)
    assert len({name for event in result.events for name in event.labels}) == 128
    assert result.events[-1].labels == {"plan": "a"}
    assert "first 128 names" in result.blind_spots[0]
    assert read_with_restarts(log)[0] == result.events


@pytest.mark.parametrize(
    ("sql", "shape"),
    [
        ('UPDATE t SET a = "secret" WHERE b IN ("x", 1)', "UPDATE t SET a = ? WHERE b IN (?)"),
        ('INSERT INTO t SELECT "it\'s", f("a.", "from ""b")', "INSERT INTO t SELECT ?, f(?)"),
        (r'SELECT a FROM t WHERE b = "\" from "".c \""', "SELECT a FROM t WHERE b = ?"),
        ('SELECT trim("x" FROM "y"), $$z$$ #>> 1', "SELECT trim(? FROM ?), ? #>> ?"),
        ('SELECT "A" FROM "T" WHERE b = \'x\'', 'SELECT "A" FROM "T" WHERE b = ?'),
        ('SELECT t."A" FROM t', 'SELECT t."A" FROM t'),
        ('SELECT `a` FROM t WHERE b = "x" # y', "SELECT `a` FROM t WHERE b = ?"),
        ('UPDATE "T" SET a = $$secret `x`$$ --secret', 'UPDATE "T" SET a = ?'),
    ],
)
def test_double_quotes_are_strings_unless_the_statement_shows_otherwise(sql, shape):
    record = {"time": 1709294400, "kind": "statement", "shape": sql}
    assert read([record]).events[0].shape == shape
    assert read([record], mapping=Mapping(time="time", sql="shape")).events[0].shape == shape


def test_strings_stay_out_of_a_long_statement_and_of_a_copy_of_our_fields():
    long = "INSERT INTO t VALUES " + ", ".join(f'("from secret {n}.a")' for n in range(300))
    for sql in (long, 'DELETE FROM t WHERE a = "secret"', 'CALL p("secret", 1)'):
        record = {"time": 1, "kind": "statement", "shape": sql, "pooler": None}
        assert "secret" not in read([record]).events[0].shape


def test_names_are_bounded():
    names = [f"{n}{'x' * 5000}" for n in range(100)]
    record = {"time": 1, "kind": "change", "tables": names, "columns": names}
    [event] = read([record | {"labels": {"a": names[0]}}]).events
    assert len(event.tables) == 32
    assert {len(name) for name in (*event.tables, *event.columns, event.labels["a"])} == {200}
