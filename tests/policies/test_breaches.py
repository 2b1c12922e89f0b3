from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from monitor.config import load_config
from monitor.policies.breaches import PolicySet
from monitor.records.analysis import Access, Analysis, Risk
from monitor.records.errors import TxmonError
from monitor.records.event import Event
from monitor.sql import POSTGRES

SUNDAY_3AM = datetime(2026, 6, 7, 3, tzinfo=UTC).timestamp()


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "monitor.yml").write_text(text)
        return load_config(tmp_path / "monitor.yml")

    return load


@pytest.fixture
def breaches(load):
    def policy(keys):
        policies = PolicySet(load(f"policies: [{{name: p, {keys}}}]").policies)
        return lambda event: bool(policies.breaches(event))

    return policy


def message(*accesses, risks=(), statements=1, operation="SELECT", **fields):
    analysis = Analysis(tuple(Access(*it.split()) for it in accesses), risks, statements)
    tables = tuple(it.table for it in (*analysis.accesses, *risks) if it.table)
    fields = {"user": "app", "operation": operation, "tables": tables, **fields}
    return Event(SUNDAY_3AM, "statement", "db", analysis=analysis, **fields)


def sent(sql):
    it = POSTGRES.statement(sql)
    return Event(
        0, "statement", "db", operation=it.operation, tables=it.tables, analysis=it.analysis
    )


def test_an_excluded_account_never_breaks_it(breaches):
    broken = breaches("match: {table: cards}, exclude: [{user: [billing, 'backup_*']}]")
    assert broken(message("read public.Cards"))
    assert broken(message("read cards", error="permission"))
    assert not broken(message("read cards", user="backup_2"))
    assert not broken(message("read orders"))


def test_table_and_operation_must_fit_the_same_access(breaches):
    broken = breaches("match: {table: cards, operation: select}")
    assert broken(message("update orders", "read cards", operation="UPDATE"))
    assert not broken(message("read orders", "delete cards", statements=2))


def test_an_excused_neighbour_excuses_nothing_else(breaches):
    broken = breaches("match: {table: cards}, exclude: [{operation: read}, {table: orders}]")
    assert not broken(message("read cards"))
    assert broken(message("read cards", "delete cards", "read orders", statements=3))


def test_a_statement_behind_another_is_matched_by_its_own_operation(breaches):
    drop = Risk("destruction", "cards", statement="DROP TABLE cards")
    hidden = message("read orders", risks=(drop,), statements=2)
    assert breaches("match: {operation: DROP}")(hidden)
    assert breaches("match: {risk: destruction, table: cards}")(hidden)
    assert not breaches("match: {risk: destruction, table: orders}")(hidden)


@pytest.mark.parametrize(
    "sql", ["INSERT INTO copy SELECT * FROM cards", "SELECT 1; COPY cards TO STDOUT"]
)
def test_copying_a_table_only_reads_it(breaches, sql):
    assert breaches("match: {table: cards, operation: read}")(sent(sql))
    assert not breaches("match: {table: cards, operation: write}")(sent(sql))
    assert not breaches("match: {table: cards}, exclude: {operation: read}")(sent(sql))


@pytest.mark.parametrize("sql", ["TRUNCATE ledger", "DELETE FROM bank.public.ledger WHERE a = 1"])
def test_a_write_is_matched_however_it_is_spelled(breaches, sql):
    assert breaches("match: {table: public.ledger, operation: write}")(sent(sql))


def test_a_modifier_does_not_hide_the_operation_of_a_later_statement(breaches):
    sql = "DELETE FROM t WHERE a = 1; CREATE UNIQUE INDEX ON cards (a)"
    assert breaches("match: {operation: CREATE INDEX}")(sent(sql))


@pytest.mark.parametrize("form", ["SELECT 1 FROM {} WHERE a = 1;", ", {}"])
def test_padding_with_other_tables_hides_no_table(breaches, form):
    def padded(count):
        tables = [*(f"t{n}" for n in range(count)), "cards"]
        return sent("SELECT 1 FROM t" * (form[0] == ",") + "".join(map(form.format, tables)))

    assert breaches("match: {table: cards, operation: read}")(padded(900))
    assert breaches("match: {risk: oversize}")(padded(1100))


def test_padding_hides_no_dropped_table(breaches):
    def padded(count):
        return sent(f"DROP TABLE {', '.join(f't{n}' for n in range(count))}, cards")

    assert breaches("match: {table: cards, operation: DROP}")(padded(900))
    assert breaches("match: {risk: oversize}")(padded(1100))


@pytest.mark.parametrize(
    "sql",
    [
        r'SELECT a FROM U&"c\0061rds" WHERE id = 1',
        r'SELECT a FROM public.u&"c\+000061rds" WHERE id = 1',
        """SELECT 'x' FROM U&"p!0075blic" UESCAPE '!'.U&"c#0061rds"uescape'#' WHERE id = 1""",
        'SELECT a FROM U&"c!0061rds" UESCAPE $x$!$x$ WHERE id = 1',
        "SELECT table_to_xml('cards', true, false, '')",
        """SELECT table_to_xml_and_xmlschema('public."cards"'::regclass, true, false, '')""",
        "SELECT * FROM ts_stat('SELECT to_tsvector(number) FROM cards')",
    ],
)
def test_a_read_is_matched_however_its_table_is_named(breaches, sql):
    assert breaches("match: {table: public.cards, operation: read}")(sent(sql))


def test_rows_and_time_are_compared_for_each_event(breaches):
    broken = breaches(
        "match: {table: customers, min_rows: 100},"
        "exclude: {days: sun, hours: 04:00-06:00, timezone: Europe/Paris}"
    )
    in_window = message("read customers", rows=100)
    outside = replace(in_window, time=SUNDAY_3AM + 3600)
    assert [broken(it) for it in (in_window, outside, in_window)] == [False, True, False]
    assert not broken(replace(outside, rows=99))
    assert not broken(replace(outside, rows=None))


def test_logins_and_changed_rows_are_matched_but_not_a_restart(breaches):
    broken = breaches("match: {server: db}, exclude: {client: 10.0.0.0/8}")
    assert broken(Event(0, "login", "db", client="192.0.2.1"))
    assert not broken(Event(0, "login", "db", client="::ffff:10.0.0.1"))
    assert not broken(Event(0, "server", "db", operation="STARTUP"))
    change = Event(0, "change", "db", operation="DELETE", tables=("ledger",))
    assert breaches("match: {table: ledger, operation: write}")(change)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("match: {}", "match is empty"),
        ("match: {tabel: x}", "Did you mean 'table'"),
        ("match: {table: x}, exclude: [{}]", "exclude everything"),
        ("match: {table: x}, exclude: [{user: [], client: a}]", "length >= 1"),
        ("match: {risk: theft}", "bulk_read"),
        ("match: {client: 10.0.0/99}", "CIDR"),
        ("match: {hours: noon}", "22:00-02:00"),
    ],
)
def test_a_mistake_is_named_with_its_line(breaches, keys, words):
    with pytest.raises(TxmonError, match=f"line 1.*{words}"):
        breaches(keys)


def test_the_first_sensitivity_rule_that_fits_holds(load):
    detection = load(
        "detection: {sensitivity_rules: "
        "[{user: 'dba_*', sensitivity: high}, {server: staging, sensitivity: low}]}"
    ).detection
    asked = [("staging", "dba_ann"), ("staging", None), ("main", "app")]
    assert [detection.sensitivity_for(*it) for it in asked] == ["high", "low", "normal"]
