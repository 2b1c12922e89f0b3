"""A statement that its carrier splits is joined, and one that lost a part is never unfiltered."""

import json

import pytest

from monitor.records.batch import MAX_RECORD_BYTES
from tests.formats.reading import read, read_with_restarts
from tests.servers.txmon import txmon

START = "user=ann,db=shop LOG:  duration: 2.5 ms  statement: DELETE FROM parcels"
WHOLE, CUT = "DELETE FROM parcels WHERE code = ?", "DELETE FROM parcels …"
TIME = "2025-03-04 10:00:01.100 UTC"
HEADERS = [
    "Mar  4 10:00:01 db1 postgres[41]: ",
    "Mar  4 10:00:01 db1 postgresql-15: ",
    "<134>1 2025-03-04T10:00:01Z db1 postgres - - - ",
    "2025-03-04T10:00:01+00:00 app[postgres.41]: [TEAL] ",
    "99 <134>1 2025-03-04T10:00:01+00:00 host app postgres.41 - [TEAL] ",
    "Mar 04 10:00:01 shop app/postgres.41: [TEAL] ",
]


def is_unfiltered(event):
    return any(not it.filtered for it in event.analysis.accesses) or bool(event.analysis.risks)


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("indent", ["\t", "#011", " ", ""])
def test_chunks_are_joined_past_another_entry(header, indent):
    log = [
        f"{header}[7-1] {START}",
        f"{header.replace('41', '42')}[3-1] LOG:  checkpoint starting: time",
        f"{header}[7-2] {indent}WHERE code = 'a'",
    ]
    [event] = read("\n".join(log)).events
    assert (event.user, event.shape) == ("ann", WHOLE)
    assert read_with_restarts("\n".join(log))[0] == [event]


def test_a_long_word_is_joined_with_nothing_between():
    header, name = HEADERS[0], "x" * 899
    [event] = read(f"{header}[7-1] {START}\n{header}[7-2]  {name}\n{header}[7-3] y").events
    assert event.shape.endswith("xy")


@pytest.mark.parametrize("start", [START, f"{START} USING (SELECT 'a"])
def test_what_follows_a_lost_chunk_is_left_out(start):
    header = HEADERS[0]
    [event] = read(f"{header}[7-1] {start}\n{header}[7-3] \tsecret' AND id = 1").events
    assert event.shape.endswith("…")
    assert "secret" not in event.shape
    assert not is_unfiltered(event)


@pytest.mark.parametrize("lines", [1, 3])
def test_a_filter_past_the_size_limit_is_not_missed(lines):
    padding = f"\t/* {'x' * (MAX_RECORD_BYTES // lines)} */\n" * lines
    log = f"{TIME} [7] {START}\n{padding}\tWHERE code = 'a'\n{TIME} [8] LOG:  checkpoint starting"
    [event] = [it for it in read(log).events if it.kind == "statement"]
    assert (event.shape, is_unfiltered(event)) == (CUT, False)


@pytest.mark.parametrize(("chunks", "shape"), [(2, WHOLE), (1, CUT)])
def test_cloud_sql_audit_chunks(chunks, shape):
    request = {"auditClass": "WRITE", "user": "ann", "statementId": 1, "chunkCount": 2}
    log = [
        {
            "timestamp": "2025-03-04T10:00:01.100Z",
            "resource": {"type": "cloudsql_database", "labels": {"database_id": "p:shop"}},
            "protoPayload": {"request": request | {"chunkIndex": index, "statement": sql}},
        }
        for index, sql in enumerate(["DELETE FROM parcels ", "WHERE code = 'a'"], 1)
    ]
    [event] = read(log[:chunks]).events
    assert (event.user, event.shape, is_unfiltered(event)) == ("ann", shape, False)


@pytest.mark.parametrize("end", ["", ";", "; -- it's done", " /* ( */", "; COMMIT;"])
def test_a_whole_last_statement_is_not_taken_for_cut(end):
    [event] = read(f"{TIME} [7] {START}{end}").events
    assert is_unfiltered(event)


CSV = f'{TIME},"ann","shop",7,"[local]",65e1c345.7,1,"",{TIME},3/0,0,LOG,00000,'
AUDIT = f"{TIME} [7] ann@shop LOG:  AUDIT: SESSION,1,1,WRITE,DELETE,,,"


@pytest.mark.parametrize(
    ("first", "rest"),
    [
        (f'{CSV}"duration: 1 ms  statement: DROP TABLE', 'parcels",,,,,,,,,"psql"'),
        (
            f'{AUDIT}"DROP TABLE',
            f'\tparcels",<not logged>,0\n{TIME} [7] ann@shop LOG:  disconnection: 1 s',
        ),
        (
            f"{TIME} [7] ann@shop LOG:  duration: 1 ms  statement: DROP TABLE /* all",
            "\tof it */ parcels",
        ),
    ],
)
def test_a_scan_leaves_an_entry_that_is_known_to_go_on(tmp_path, first, rest):
    log, state = tmp_path / "log", tmp_path / "state"
    log.write_text(f"{first}\n")
    assert f"{log}:1" in txmon("scan", "--state", state, log).stderr
    log.write_text(f"{first}\n{rest}\n")
    found = txmon("scan", "--state", state, log)
    assert "1 statement" in found.stdout + found.stderr


@pytest.mark.parametrize(
    ("level", "message"),
    [
        ("LOG", "Dauer: 0.100 ms  Anweisung: SELECT 1"),
        ("LOG", "durée : 0.100 ms  instruction : SELECT 1"),
        ("СООБЩЕНИЕ", "продолжительность: 0.100 мс"),
        ("日志", "执行时间: 0.100 ms"),
        ("FEHLER", "Division durch Null"),
    ],
)
def test_a_translated_log_with_pgaudit_names_the_setting(level, message):
    audit = "AUDIT: SESSION,1,1,READ,SELECT,,,SELECT 1,<not logged>,1"
    records = [("LOG", audit), (level, message)]
    jsonlog = [
        json.dumps({"timestamp": TIME, "error_severity": it, "message": text})
        for it, text in records
    ]
    csvlog = [f'{CSV.replace("LOG", it)}"{text}",,,,,,,,,"psql"' for it, text in records]
    for log in (jsonlog, csvlog):
        assert "lc_messages" in " ".join(read("\n".join(log)).blind_spots)


def test_a_raised_message_is_skipped_and_not_another_sessions_entry():
    def line(process, number, text):
        return f"Mar  4 10:00:01 db1 postgres[{process}]: [{number}] user=ann,db=shop {text}"

    log = [
        line(41, "7-1", "LOG:  duration: 1.0 ms  statement: DROP TABLE parcels"),
        line(42, "3-1", "LOG:  duration: 1.0 ms  statement: SELECT 1"),
        line(41, "7-2", "CONTEXT:  PL/pgSQL function inline_code_block line 1 at RAISE"),
    ]
    assert [event.operation for event in read("\n".join(log)).events] == ["SELECT"]
