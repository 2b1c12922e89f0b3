"""Seeded properties: verdicts do not depend on presentation, and no value gets out."""

import re
import tracemalloc
from random import Random

import pytest
import sqlglot
from sqlglot import exp

from monitor.formats.events import encode_events
from monitor.records.event import Event
from monitor.sql import MYSQL, ORACLE, POSTGRES, SQL_SERVER, Dialect, redact
from tests.sql.test_risks import DIALECTS, cases

STATEMENTS = [
    (dialect, sql)
    for sign in "+-"
    for _, dialect, sql, _ in cases(sign)
    # Not those that end inside a comment or a string, which would swallow what is added.
    if not re.search(r"--|#'|/\*|…|cut sho|^xp_", sql)
]
NEIGHBOURS = ["SELECT 1", "INSERT INTO visits (a) VALUES (1), (2)", "SELECT 'a;b', 1=1", "COMMIT"]
GAPS = ["  ", "\n", "\t", " /* WHERE id = 1; */ ", "/**/", " -- it's LIMIT 1\n", " " * 3000]
SPACE_OUTSIDE_STRINGS = re.compile(r"""('[^']*'|\$\$.*?\$\$)| """)


def verdict(dialect, sql):
    return {(it.name, it.table, it.detail) for it in dialect.statement(sql).analysis.risks}


def test_padding_comments_and_neighbours_change_no_verdict():
    random = Random(1)
    for name, sql in STATEMENTS * 4:
        padded = SPACE_OUTSIDE_STRINGS.sub(lambda it: it[1] or random.choice(GAPS), sql)
        before = random.choices(NEIGHBOURS, k=random.choice([0, 1, 60]))
        after = random.choices(NEIGHBOURS, k=random.choice([0, 1, 60]))
        opening = ["BEGIN"] * (name in ("pg", "my") and random.random() < 0.5)
        message = ";".join([*opening, *before, padded, *after])
        assert verdict(DIALECTS[name], message) == verdict(DIALECTS[name], sql), (sql, before)


@pytest.mark.parametrize(
    "wrapper",
    [
        "EXPLAIN ANALYZE {}",
        "EXPLAIN (BUFFERS, ANALYZE true) {}",
        "({})",
        "WITH wrapped AS ({}) SELECT * FROM wrapped",
        "WITH wrapped AS MATERIALIZED ({}) TABLE wrapped",
        "SELECT * FROM ({}) wrapped",
        "DECLARE c NO SCROLL CURSOR WITH HOLD FOR {}",
        "CREATE TEMP TABLE copied AS {}",
        "INSERT INTO copied {}",
        "PREPARE p AS {}; EXECUTE p",
        "DO $body$ BEGIN {}; END $body$",
        "COPY ({}) TO STDOUT",
    ],
)
def test_wrapping_changes_no_verdict(wrapper):
    may_write = wrapper.startswith(("EXPLAIN", "WITH", "PREPARE", "DO"))
    verbs = ("SELECT", "DELETE", "UPDATE") if may_write else "SELECT"
    for name, sql in STATEMENTS:
        if name == "pg" and sql.startswith(verbs):
            found, expected = verdict(POSTGRES, wrapper.format(sql)), verdict(POSTGRES, sql)
            if wrapper.startswith("COPY"):  # for which an export is the bulk read
                expected = {("export", *it[1:]) if it[0] == "bulk_read" else it for it in expected}
                found = {it for it in found if it[0] != "export" or it in expected}
            assert found - {("code_change", None, None)} == expected, sql


def test_a_wide_read_is_judged_whole_and_a_buried_statement_is_shown():
    columns = ", ".join(f"column_{chr(97 + n % 26)}{n}" for n in range(900))
    wide = f"SELECT {columns} FROM cards ORDER BY {columns}"
    assert verdict(POSTGRES, wide) == {("bulk_read", "cards", None)}
    drops = ";".join(f"DROP TABLE t{n}" for n in range(500))
    risks = POSTGRES.statement(f"{drops}; ALTER ROLE ann SUPERUSER; {drops}").analysis.risks
    assert [it.statement for it in risks if it.detail] == ["ALTER ROLE ann SUPERUSER"]


def condition(random, depth=0):
    """A condition, and whether it holds for every row."""
    if depth < 2 and random.random() < 0.4:
        (a, a_holds), (b, b_holds) = condition(random, depth + 1), condition(random, depth + 1)
        if random.random() < 0.5:
            return f"({a} AND {b})", a_holds and b_holds
        return f"({a} OR {b})", a_holds or b_holds
    left, right = random.randrange(3), random.randrange(3)
    return random.choice(
        [
            (f"{left} = {right}", left == right),
            (f"{left} < {right}", left < right),
            (f"a = {right}", False),
            (f"b BETWEEN {left} AND {right}", False),
            (f"c IN (SELECT c FROM {table(random)})", False),
        ]
    )


def table(random):
    return random.choice(["", "shop."]) + random.choice(["orders", "cards", "pg_items", "t2"])


def query(random):
    where, holds = condition(random) if random.random() < 0.7 else ("", True)
    where = where and f" WHERE {where}"
    a, b = table(random), table(random)
    return holds, random.choice(
        [
            f"SELECT a, (b + 1) AS c FROM {a} x{where} ORDER BY a, b",
            f"SELECT * FROM {a} x JOIN {b} y ON x.a = y.a, (SELECT a FROM {b}) z{where}",
            f"WITH w AS (SELECT a FROM {a}) SELECT a FROM w{where}",
            f"INSERT INTO {b} (a, b) SELECT a, b FROM {a}{where}",
            f"UPDATE {a} SET a = (SELECT max(a) FROM {b}), b = 2{where}",
            f"DELETE FROM {a}{where}",
        ]
    )


@pytest.mark.parametrize(
    ("dialect", "name"),
    [(POSTGRES, "postgres"), (MYSQL, "mysql"), (SQL_SERVER, "tsql"), (ORACLE, "oracle")],
)
def test_tables_and_filters_agree_with_sqlglot(dialect, name):
    random = Random(2)
    for _ in range(150):
        holds, plain = query(random)
        tree = sqlglot.parse_one(plain)
        sql = tree.sql(dialect=name, identify=random.random() < 0.5, pretty=random.random() < 0.5)
        names = {exp.table_name(it) for it in tree.find_all(exp.Table)} - {"w"}
        statement = dialect.statement(sql)
        assert set(statement.tables) == names, sql
        if not isinstance(tree, exp.Select):
            assert statement.tables[0] == exp.table_name(tree.this.find(exp.Table)), sql
        unfiltered = not all(access.filtered for access in statement.analysis.accesses)
        assert unfiltered == holds, sql
        assert tree.find(exp.Where) or unfiltered, sql


@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
def test_no_mangled_statement_raises(dialect):
    random = Random(6)
    statements = [re.findall(r"\w+|\S", sql) for _, sql in STATEMENTS]
    for _ in range(1500):
        a, b = random.choices(statements, k=2)
        words = a[: random.randint(0, len(a))] + b[random.randint(0, len(b)) :]
        sql = " ".join(word for word in words if random.random() < 0.9)
        output(dialect, sql, random.choice([None, "syntax", "undefined"]))


def test_a_shape_is_its_own_shape():
    for name, sql in STATEMENTS:
        shape = DIALECTS[name].statement(sql).shape
        assert DIALECTS[name].statement(shape).shape == shape


@pytest.mark.parametrize("dialect", [POSTGRES, MYSQL])
def test_statements_that_share_an_analysis_would_each_get_it_alone(dialect):
    random = Random(3)
    words = [
        "a",
        "b2",
        "t.c",
        '"d"',
        "`e`",
        "id",
        "password",
        "limit",
        "true",
        "top",
        "or",
        "now()",
    ]
    forms = [
        "SELECT {}, {} FROM t WHERE {} = 1 AND ({} IN (1, 2)) ORDER BY {} LIMIT 1",
        "SELECT {} AS {} FROM {} {} WHERE {} IS NULL",
        "UPDATE t SET {} = {}, {} = 1 WHERE {} > 2",
        "INSERT INTO {} ({}, {}) VALUES (1, {})",
        "DELETE FROM t WHERE {} = 1",
        "SELECT count(*) FROM t WHERE {} = true AND {} = ANY(ARRAY[1]) AND {} LIKE 'x'",
    ]
    used = Dialect(dialect.syntax)
    for _ in range(3000):
        sql = random.choice(forms).format(*random.choices(words, [9] * 6 + [1] * 6, k=5))
        assert used.statement(sql) == Dialect(dialect.syntax).statement(sql), sql


QUOTED = ["'zq1'", "'zq'' zq'", "'a; zq from zq'", "-4111.5", "/* zq */ 1"]
BARE = ["zq", '"zq"', '"zq zq"', "zq.zq"]
GARBLED = [
    *BARE,
    "zq@zq.example",
    "zq zq, zq",
    "zq!#zq",
    "zq from zq",
    '{"zq": "zq", "k": ["zq", 4111]}',
    "10.4111.0.1",
    "zq://zq:zq@zq/zq",
    "'zq's zq'",
    "\u201czq zq\u201d",
    "zq-4111-zq",
    "[zq, zq]",
]
QUERIES = [
    "SELECT a FROM t WHERE b = {} AND c IN (1, {}) ORDER BY a",
    "INSERT INTO t (a, b) VALUES (1, {}), ({}, 2)",
    "UPDATE t SET a = {}, b = lower({}) WHERE c = 1",
    "BEGIN; DELETE FROM t WHERE a LIKE {} OR 1=1; DROP TABLE u; SELECT 1 + {}",
    "CALL p({}, {})",
]
SETTINGS = [
    "SET {name} = {value}",
    "BEGIN; SET LOCAL {name} TO {value}; DELETE FROM t",
    "ALTER SYSTEM SET {name}={value}",
    "ALTER ROLE ann IN DATABASE d SET {name} TO {value}",
    "ALTER DATABASE d SET {name} = {value}, {value}",
    "ALTER USER ann PASSWORD {value}",
]


def output(dialect, sql, error=None):
    """All that txmon keeps and prints of a statement."""
    it = dialect.statement(sql)
    event = Event(0, "statement", "db", operation=it.operation, tables=it.tables, shape=it.shape)
    event.analysis, event.error = it.analysis, error
    redact(event)
    return re.sub(r'"stem":"\w+"', "", encode_events([event]).decode()).lower()


@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
@pytest.mark.parametrize(
    ("values", "error"), [(QUOTED, None), (BARE, "undefined"), (GARBLED, "syntax")]
)
def test_no_value_leaves_a_query(dialect, values, error):
    random = Random(4)
    for form in QUERIES * 60:
        sql = form.format(*random.choices(values, k=2))
        assert not re.search("zq|4111", output(dialect, sql, error)), sql


@pytest.mark.parametrize("form", SETTINGS)
@pytest.mark.parametrize("name", ["application_name", "app.token", "log_line_prefix", '"a b"'])
def test_no_value_leaves_a_setting(form, name):
    for value in QUOTED + BARE:
        assert "zq" not in output(POSTGRES, form.format(name=name, value=value)), value


@pytest.mark.parametrize("dialect", [POSTGRES, MYSQL])
@pytest.mark.parametrize("escapes", [True, False])
def test_no_value_leaves_whether_or_not_a_backslash_escapes(dialect, escapes):
    random = Random(5)
    for _ in range(2000):
        values = [
            "".join(random.choices(["zq", " ", "\\", "'", ",", "-", "#"], k=4)) for _ in "abc"
        ]
        if escapes:
            values = [it.replace("\\", "\\\\").replace("'", "\\'") for it in values]
        else:
            values = [it.replace("'", "''") for it in values]
        sql = "INSERT INTO t VALUES ('{}', '{}'); UPDATE t SET a = '{}'".format(*values)
        assert "zq" not in output(dialect, sql), sql


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE t SET a = zq WHERE email = zq.zq@zq.example",
        "INSERT INTO t VALUES (1, zq@zq.example)",
        "SELECT a FROM t WHERE b = https://zq/zq",
        "SELECT a FROM t WHERE b = 550e8400-e29b-41d4-a716-zq6655440000",
        "SELECT a FROM t WHERE b = 'O'zq (zq) from zq's'",
        "CHANGE REPLICATION SOURCE TO SOURCE_PASSWORD = zq",
        "START REPLICA USER = 'a' PASSWORD = zq",
        "ALTER USER ann IDENTIFIED BY 'a' REPLACE zq",
    ],
)
def test_no_value_leaves_broken_sql_in_a_log_that_shows_no_errors(sql):
    assert "zq" not in output(MYSQL, sql)


@pytest.mark.parametrize("column", ["'a'b", "1 AS \u201cb\u201d", "a=b@c.d"])
def test_sql_that_only_looks_broken_keeps_its_tables(column):
    sql = f"SELECT {column}, number FROM cards"
    assert verdict(POSTGRES, sql) == {("bulk_read", "cards", None)}
    assert verdict(POSTGRES, f"PREPARE p AS {sql}; EXECUTE p") == verdict(POSTGRES, sql)


def test_deep_nesting_takes_memory_in_proportion_to_the_text():
    sql = "SELECT " + "(" * 100_000 + "1" + ")" * 100_000
    tracemalloc.start()
    statement = Dialect(POSTGRES.syntax).statement(sql)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert statement.operation == "SELECT"
    assert peak < 50 * len(sql)
