"""A secret that a real server logs reaches nothing that a scan prints or saves."""

import pytest

from tests.postgres.client import Client
from tests.postgres.test_waiting import reader_of, record
from tests.servers.postgres import postgres
from tests.servers.txmon import txmon

CARD, PASSWORD = "4111111111111111", "hunter2secret"
FAILED_PREPARE = f"PREPARE p AS SELECT * FROM cards WHERE number = {PASSWORD}"
CARELESS = [
    f"SELECT * FROM cards WHERE number = {CARD} /* {PASSWORD} */ -- {PASSWORD}",
    f"INSERT INTO cards VALUES ('{CARD}'), ('{CARD}')",
    f"SELECT '{PASSWORD}'::int",
    f'SELECT * FROM cards WHERE number = "{PASSWORD}"',
    f"SELECT 'O'{PASSWORD}'",
    f"DO $$ BEGIN RAISE EXCEPTION '{PASSWORD}'; END $$",
    f"CREATE ROLE thief SUPERUSER PASSWORD '{PASSWORD}'",
    f"ALTER ROLE thief PASSWORD {PASSWORD}",
    f"SELECT * FROM cards WHERE number = \u2018{PASSWORD}\u2019",
    f"COPY cards FROM stdin;\n{PASSWORD}\n\\.",
    f"DO $$ BEGIN UPDATE cards SET number = {PASSWORD}; END $$",
    FAILED_PREPARE,
    f"ALTER ROLE thief PASWORD {PASSWORD}",
    f"SELECT * FROM login(1, {PASSWORD})",
    f"SELECT * FROM cards WHERE number BETWEEN 1 AND {PASSWORD}",
    f"DELETE FROM cards WHERE number = 2; UPDATE cards SET number = {PASSWORD}",
    f"SELECT * FROM cards WHERE number = 'x' OR number = {PASSWORD}",
    f"SELECT * FROM cards WHERE number = {PASSWORD}.eu.example.com",
    f"INSERT INTO cards VALUES (1), (1); UPDATE cards SET number = {PASSWORD}",
    PASSWORD,
]


@pytest.mark.parametrize("durations", [0, -1])
def test_no_secret_is_printed_or_saved(tmp_path, durations):
    settings = {"pgaudit.log_parameter": "on", "log_min_duration_statement": durations}
    with postgres(settings, pgaudit=True) as server:
        client = Client(server.port)
        client.simple("CREATE TABLE cards (number bigint PRIMARY KEY)")
        client.prepared("SELECT * FROM cards WHERE number = $1", CARD)
        client.prepared("SELECT * FROM cards WHERE number = $1", PASSWORD)
        for sql in CARELESS:
            client.simple(sql)
        client.close()
        server.stop()

        for layout in ("jsonlog", "csvlog", "stderr"):
            log, kept = server.log(layout), tmp_path / layout
            assert CARD in log.read_text()
            events = txmon("events", log)
            scan = txmon("scan", "--state", kept, "--html", kept.with_suffix(".html"), log)
            assert events.stdout.count('"kind":"statement"') == len(CARELESS) + 3
            for name, result in (("events", events), ("scan", scan)):
                (kept / name).write_text(result.stdout + result.stderr)

    saved = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"CREATE ROLE thief" in saved
    assert CARD.encode() not in saved
    assert PASSWORD.encode() not in saved


def test_a_session_that_is_saved_holds_no_secret():
    reader, _ = reader_of(
        record(0, "duration: 0.1 ms  statement: SELECT 1"),
        record(1, "no such column", level="ERROR", state_code="42703", statement=FAILED_PREPARE),
        record(2, "could not receive data from client", "7", user=PASSWORD, dbname=PASSWORD),
    )
    saved = reader.snapshot()
    assert b"ann" in saved
    assert PASSWORD.encode() not in saved
