import json
from pathlib import Path

import pytest

from monitor.formats.mapped.settings import Mapping
from monitor.formats.reader import Reader
from monitor.formats.settings import FormatSettings
from tests.formats.reading import as_lines, batch_of, read
from tests.servers.txmon import txmon

SAMPLES = Path(__file__).parent / "samples"
PAYMENTS = Mapping(
    time="created_at", actor="user_id", categorical=("merchant", "country"), numeric=("amount",)
)
AFTERNOON = 1773500645  # 2026-03-14 15:04:05 UTC


def read_csv(text, **mapping):
    return read(text, mapping=Mapping(**{"time": "at"} | mapping))


def amounts(result):
    return [event.numbers and event.numbers["amount"] for event in result.events]


def test_csv_and_json_give_the_same_events():
    events = read((SAMPLES / "payments.csv").read_text(), mapping=PAYMENTS).events
    assert events == read((SAMPLES / "payments.jsonl").read_text(), mapping=PAYMENTS).events
    assert [(event.user, event.labels, event.numbers) for event in events] == [
        ("ann", {"merchant": "Books, Inc.", "country": "DE"}, {"amount": 12.5}),
        ("bob", {"merchant": "Café", "country": "FR"}, {"amount": 1250.75}),
        ("ann", {"merchant": "Café", "country": "DE"}, None),
        ("cy", {"merchant": "Fuel", "country": "NA"}, {"amount": -40}),
    ]


def test_a_csv_as_a_german_spreadsheet_saves_it():
    text = (
        "\ufeffPayments in March;;;;\r\n;;;;\r\nCreated At;USER_ID; Merchant ;Country;Amount;\r\n"
        "14.03.2026 15:04:05; ann ;Fuel;DE;1.250,75 €;\r\n;;;;\r\nTotal;;;;1.250,75 €\r\n"
    )
    result = read(text, mapping=PAYMENTS)
    (event,) = result.events
    assert (event.time, event.user, event.numbers) == (AFTERNOON, "ann", {"amount": 1250.75})
    assert not result.stats.rejected


@pytest.mark.parametrize(
    "stamp",
    [
        *("2026-03-14T16:04:05+01:00", "2026-03-14 15:04:05 UTC", "2026-03-14 16:04:05.000 CET"),
        *("2026/3/14 15:04:05", "3/14/26 3:04:05 PM", "14/03/2026, 15:04:05", "20260314150405"),
        *(
            "14-MAR-26 03.04.05.000000 PM",
            "March 14, 2026 3:04:05 pm",
            "14/Mar/2026:15:04:05 +0000",
        ),
        *("Sat, 14 Mar 2026 15:04:05 GMT", AFTERNOON, AFTERNOON * 1000, AFTERNOON * 10**9),
    ],
)
def test_spellings_of_a_time(stamp):
    assert read_csv(f"at\tx\n{stamp}\t1").events[0].time == pytest.approx(AFTERNOON, abs=1e-3)


@pytest.mark.parametrize(
    ("stamp", "setting", "seconds"),
    [
        ("02/01/1970", {"day_first": True}, 86400),
        ("25570.5", {"time_format": "excel"}, 129600),
        ("25570.5", {"time_format": "seconds"}, 25570.5),
        ("1970 002", {"time_format": "%Y %j"}, 86400),
    ],
)
def test_an_unclear_time_is_not_guessed(stamp, setting, seconds):
    unclear = read_csv(f"at,x\n{stamp},1")
    assert not unclear.events
    assert "test.log:2" in unclear.diagnosis
    assert next(iter(setting)) in unclear.diagnosis
    assert read_csv(f"at,x\n{stamp},1", **setting).events[0].time == seconds


def test_a_date_and_a_time_in_two_columns_and_a_zone():
    mapping = Mapping(time=("day", "clock"))
    result = read("day,clock\n2026-03-14,16:04:05", mapping=mapping, timezone="Europe/Berlin")
    assert result.events[0].time == AFTERNOON


def test_an_unclear_number_is_not_guessed():
    text = "at;amount\n2026-03-14;1.250\n2026-03-14;2,5\n2026-03-14;1.250\n2026-03-14;5k"
    result = read_csv(text, numeric=("amount",))
    assert amounts(result) == [None, 2.5, 1250, None]
    assert "decimal" in result.diagnosis
    assert "test.log:5" in result.blind_spots[0]
    assert amounts(read_csv(text, numeric=("amount",), decimal=",")) == [1250, 2.5, 1250, None]


def test_bad_rows_cost_no_others():
    rows = ['2026-03-14,"open', "2026-03-14,a", "2026-03-14,b,c", "soon,d", '2026-03-14,5" e']
    result = read_csv("\n".join(["at,who", *rows]), actor="who")
    assert [event.user for event in result.events] == ["a", '5" e']
    assert result.stats.rejected == {"malformed": 1, "wrong_width": 1, "bad_time": 1}


def test_stray_separators_after_a_row_of_several_lines():
    result = read_csv('at,note,\n2026-03-14,"two\nlines",,\n', categorical=("note",))
    assert [event.labels for event in result.events] == [{"note": "two\nlines"}]


def test_a_new_header_may_reorder_the_columns():
    result = read_csv("at,who\n2026-03-14,ann\nwho;at\nbob;2026-03-14", actor="who")
    assert [event.user for event in result.events] == ["ann", "bob"]


def test_the_habits_of_other_programs():
    assert amounts(read_csv("at,amount\r2026-03-14,40-\r2026-03-14,7", numeric=("amount",))) == [
        -40,
        7,
    ]
    text = '# exported by Python\n{"at": "2026-03-14", "who": "NaN", "amount": NaN}'
    (event,) = read_csv(text, actor="who", numeric=("amount",)).events
    assert (event.user, event.numbers) == ("NaN", None)


def test_a_clients_port_is_dropped():
    text = "at,ip\n2026-03-14,10.0.0.5:4711\n2026-03-14,[::1]:4711\n2026-03-14,fe80::1"
    assert [e.client for e in read_csv(text, client="ip").events] == ["10.0.0.5", "::1", "fe80::1"]


@pytest.mark.parametrize("indent", [None, 2])
def test_an_applications_own_audit_trail_is_not_taken_for_a_change_stream(indent):
    record = {"ts": AFTERNOON, "type": "update", "database": "shop", "sql": "UPDATE t SET a = 1"}
    record |= {"user": "ann", "source": "web", "before": {"a": 0}, "after": {"a": 1}}
    assert "actor: user" in read(json.dumps(record, indent=indent)).diagnosis


def test_no_header():
    assert "`columns`" in read_csv("2026-03-14,ann", actor="who").diagnosis
    assert read_csv("2026-03-14,ann", actor="who", columns=("at", "who")).events[0].user == "ann"


@pytest.mark.parametrize("name", ["payments.csv", "payments.jsonl"])
def test_a_misspelt_field_gets_the_nearest(name):
    mapping = Mapping(time="created_at", numeric=("amonut",))
    assert "'amount'?" in read((SAMPLES / name).read_text(), mapping=mapping).diagnosis


def test_nested_json_with_sql():
    record = {
        "t": {"$date": "2026-03-14T15:04:05Z"},
        "calls": [{"Text": 'DELETE FROM `cards` WHERE n = "4111"', "took": "1.5", "count": 3}],
        "message": "not a shipper's",
        "failure": "permission",
    }
    mapping = Mapping(
        time="t.$date",
        sql="calls.0.text",
        dialect="mysql",
        duration="calls.0.took",
        duration_unit="s",
        rows="calls.0.count",
        error="failure",
    )
    (event,) = read([record], mapping=mapping).events
    assert (event.shape, event.tables) == ("DELETE FROM `cards` WHERE n = ?", ("cards",))
    assert (event.duration_ms, event.rows, event.error) == (1500, 3, "permission")


@pytest.mark.parametrize("name", ["payments.csv", "payments.jsonl"])
def test_the_proposed_mapping_works_as_pasted(name, tmp_path):
    message = txmon("events", SAMPLES / name, check=False).stderr
    assert "SECRET" not in message
    config = tmp_path / "monitor.yml"
    config.write_text(message[message.index("sources:") :])
    first = json.loads(txmon("events", "--config", config, SAMPLES / name).stdout.splitlines()[0])
    assert (first["user"], first["numbers"]) == ("ann", {"amount": 12.5})
    assert first["labels"]["country"] == "DE"


def test_the_proposed_mapping_leaves_out_secrets():
    row = "2026-03-14 10:00,4111 1111 1111 1111,hunter2,DE,5500000000000004\n"
    proposal = read("time,card,Password,country,paid_with\n" + row * 30).diagnosis
    assert proposal.endswith("time: time\n      categorical: [country]\n      numeric: []")


def test_saved_state_opens_after_the_mapping_is_taken_out():
    lines = as_lines([{"time": AFTERNOON + n, "kind": "login", "who": "ann"} for n in range(2)])
    mapped = Reader(FormatSettings(mapping=Mapping(time="time", actor="who")), "default")
    assert mapped.read(batch_of(lines, 0, 1))
    plain = Reader(FormatSettings(), "default", mapped.snapshot())
    assert [event.kind for event in plain.read(batch_of(lines, 1))] == ["login"]


@pytest.mark.parametrize(
    ("dialect", "sql", "risk"),
    [
        ("sqlserver", "DELETE FROM [dbo].[users]", ("unfiltered_write", "dbo.users")),
        (None, "DELETE FROM [dbo].[users]", ("unfiltered_write", "dbo.users")),
        (None, "EXEC xp_cmdshell 'dir'", ("outside_access", None)),
        ("oracle", "NOAUDIT ALL", ("safeguard_change", None)),
    ],
)
def test_exports_of_sql_server_and_oracle_are_analysed(dialect, sql, risk):
    [event] = read_csv(f"at,q\n2026-03-14,{sql}\n", sql="q", dialect=dialect).events
    assert [(it.name, it.table) for it in event.analysis.risks] == [risk]


def test_a_failed_statement_keeps_no_bare_value():
    text = "at,q,e\n2026-03-14,UPDATE t SET a = zq@example.com,102\n"
    [event] = read_csv(text, sql="q", error="e").events
    assert event.shape == "UPDATE t SET a = ?"
