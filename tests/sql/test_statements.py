"""Shapes, operations and tables."""

import random
import tracemalloc

import pytest

from monitor.sql import MYSQL, ORACLE, POSTGRES, SQL_SERVER, Dialect

SYNTAXES = [dialect.syntax for dialect in (POSTGRES, MYSQL, SQL_SERVER, ORACLE)]


@pytest.mark.parametrize(
    ("sql", "shape"),
    [
        ("SELECT  *\n\tFROM t1 WHERE a = 5 ;", "SELECT * FROM t1 WHERE a = ?"),
        ("SELECT 'it''s', 'C:\\' FROM t", "SELECT ? FROM t"),
        ("SELECT E'a\\'b' || U&'d' || x'1f' || B'01' FROM t", "SELECT ? || ? || ? || ? FROM t"),
        ("SELECT E'a'\n'b\\'c' FROM t", "SELECT ? FROM t"),
        ("SELECT date'2024-01-01', 1", "SELECT date?"),
        ("SELECT $$a'b$$ || $x$ $$ $y$ $x$ FROM a$1", "SELECT ? || ? FROM a$1"),
        ("SELECT 1.5e-3 + .5 + 0xFF + 1_000 + $12", "SELECT ? + ? + ? + ? + ?"),
        ("UPDATE t SET a = a + -4, b = -1, c = c-1", "UPDATE t SET a = a + ?, b = ?, c = c-?"),
        ('SELECT "it\'s", "a--b" FROM "T 2"', 'SELECT "it\'s", "a--b" FROM "T 2"'),
        ("SELECT /* a /* it's */ b */ x -- don't\nFROM t -- end", "SELECT x FROM t"),
        ("SELECT/**/a/**/FROM/**/t", "SELECT a FROM t"),
        ("SELECT a FROM t WHERE b IN ( 1,2 , 3 )", "SELECT a FROM t WHERE b IN (?)"),
        ("SELECT ARRAY['a'::uuid, 'b'::uuid]", "SELECT ARRAY[?]"),
        ("INSERT INTO t VALUES (1, NULL), (DEFAULT, true)", "INSERT INTO t VALUES (?)"),
        ("INSERT INTO t VALUES (1, now()),(2, now())", "INSERT INTO t VALUES (?, now())"),
        ("SELECT a FROM t WHERE b IS NULL OR TRUE", "SELECT a FROM t WHERE b IS NULL OR TRUE"),
        ("SELECT a FROM t WHERE b=''OR'1'='1'--'", "SELECT a FROM t WHERE b=?OR?=?"),
        ("COPY t TO PROGRAM 'curl x'", "COPY t TO PROGRAM ?"),
        ('SAVEPOINT "s1404_x1"', "SAVEPOINT ?"),
        ("DEALLOCATE pdo_stmt_0000002a", "DEALLOCATE ?"),
        ("UPDATE t SET a = 'cut sho", "UPDATE t SET a = ? …"),
        ('SELECT "cut sho', "SELECT ? …"),
        ("SELECT $x$ cut sho", "SELECT ? …"),
        ("SELECT a /* cut sho", "SELECT a"),
        ("DELETE FROM t WHERE a = 'O'Brien' AND b = 'D'Arcy'", "DELETE FROM t WHERE a = ?"),
        ("SELECT 1 WHERE a = 'the dogs' bowl'", "SELECT ? WHERE a = ? …"),
        ("ALTER ROLE bob PASSWORD hunter2", "ALTER ROLE bob PASSWORD ?"),
        ('CREATE USER bob PASSWORD "hunter2"', "CREATE USER bob PASSWORD ?"),
        ("CREATE ROLE bob PASSWORD 'x' SUPERUSER", "CREATE ROLE bob PASSWORD ? SUPERUSER"),
        ("SET app.token = hunter2", "SET app.token = ?"),
        ('SET LOCAL app.tenant TO "Acme Ltd"; SELECT a', "SET LOCAL app.tenant TO ?; SELECT a"),
        ("hunter2", "?"),
        ("seelct a FROM t WHERE b = 1", "seelct a FROM t WHERE b = ?"),
        ("SET client_encoding TO UTF8", "SET client_encoding TO UTF8"),
        ("SET search_path TO shop, public", "SET search_path TO shop, public"),
        ("DELETE FROM t WHERE a = 1 OR a = 2 OR a = 3", "DELETE FROM t WHERE a = ?"),
        ("DELETE FROM t WHERE (a=1 AND b=2) OR (a=3 AND b=4)", "DELETE FROM t WHERE (a=? AND b=?)"),
        ("DELETE FROM t WHERE a = 1 OR a = 2 AND b", "DELETE FROM t WHERE a = ? OR a = ? AND b"),
        ("SELECT CASE a WHEN 1 THEN 2 WHEN 3 THEN 4 END", "SELECT CASE a WHEN ? THEN ? END"),
        ("SELECT CAST(1 AS numeric(4, 2)), '1'::timestamp with time zone, NULL", "SELECT ?"),
        ("BEGIN; CALL p(1); CALL p(2); COMMIT", "BEGIN; CALL p(?); COMMIT"),
        ('START_REPLICATION SLOT "s1" 1A/B000028', "START_REPLICATION SLOT ? ?"),
        ("SELECT password FROM users", "SELECT password FROM users"),
    ],
)
def test_postgres_shape(sql, shape):
    assert POSTGRES.statement(sql).shape == shape


@pytest.mark.parametrize(
    ("sql", "shape"),
    [
        ("SELECT 'a\\'b', \"c\\\"d\" FROM `it's` # x'", "SELECT ? FROM `it's`"),
        ("SELECT /*!40001 SQL_NO_CACHE */ * FROM t", "SELECT SQL_NO_CACHE * FROM t"),
        ("/*M!100100 SET a=1*/", "SET a=?"),
        ("SELECT /*+ hint 5 */ a--1, b -- c\nFROM t", "SELECT a-?, b FROM t"),
        ("SELECT _utf8mb4'a' = _binary 'b', 0x1F FROM t", "SELECT ? = ? FROM t"),
        ("SELECT $a$, 5 FROM 2fa_codes", "SELECT $a$, ? FROM 2fa_codes"),
        ("CREATE USER 'a'@'%' IDENTIFIED BY hunter2", "CREATE USER ?@? IDENTIFIED BY ?"),
        ("INSERT INTO t VALUES ('cut \\", "INSERT INTO t VALUES (? …"),
    ],
)
def test_mysql_shape(sql, shape):
    assert MYSQL.statement(sql).shape == shape


@pytest.mark.parametrize(
    ("sql", "operation", "tables"),
    [
        (
            'select * from A x, s."B" join c on x.a = f(c.b, 1), d order by 1, e',
            "SELECT",
            "a s.B c d",
        ),
        ("SELECT * FROM (a JOIN b USING (id)), (SELECT x, y FROM c) z", "SELECT", "a b c"),
        ("SELECT extract(year FROM d), a IS DISTINCT FROM b FROM f(1), t", "SELECT", "t"),
        ("SELECT * FROM t, LATERAL unnest(a) FOR UPDATE OF t", "SELECT", "t"),
        ("(SELECT 1 FROM a) UNION (SELECT 1 FROM b)", "SELECT", "a b"),
        (
            "WITH RECURSIVE r(n) AS (SELECT 1 FROM t), s AS (TABLE u) SELECT * FROM r, s",
            "SELECT",
            "t u",
        ),
        ("WITH t AS (SELECT * FROM t) SELECT * FROM t", "SELECT", "t"),
        ("WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone", "DELETE", "t"),
        ("WITH x AS (SELECT 1 FROM a) UPDATE b SET c = 1, d = 2 FROM x", "UPDATE", "b a"),
        (
            "INSERT INTO t (a) SELECT a FROM u ON CONFLICT (a) DO UPDATE SET a = 1, b = 2",
            "INSERT",
            "t u",
        ),
        ("DELETE FROM ONLY t USING u, v WHERE a IN (SELECT b FROM w)", "DELETE", "t u v w"),
        ("MERGE INTO t USING u ON a = b WHEN MATCHED THEN UPDATE SET c = 1", "MERGE", "t u"),
        ("SELECT * INTO TEMP copy_of FROM t", "SELECT", "copy_of t"),
        ("TABLE t", "SELECT", "t"),
        ("COPY s.t (a, b) FROM stdin", "COPY", "s.t"),
        ("COPY (SELECT * FROM t) TO STDOUT", "COPY", "t"),
        ("TRUNCATE TABLE a, b CASCADE", "TRUNCATE", "a b"),
        ("CREATE UNLOGGED TABLE IF NOT EXISTS a AS SELECT * FROM b", "CREATE TABLE", "a b"),
        ("CREATE TABLE a (b int REFERENCES c (d) ON DELETE CASCADE)", "CREATE TABLE", "a"),
        ("CREATE UNIQUE INDEX CONCURRENTLY i ON t USING gin (a)", "CREATE INDEX", "t"),
        ("DROP TABLE IF EXISTS a, b", "DROP TABLE", "a b"),
        ("ALTER TABLE ONLY t DISABLE TRIGGER ALL", "ALTER TABLE", "t"),
        ("ALTER SYSTEM SET log_statement = 'none'", "ALTER SYSTEM", ""),
        ("GRANT SELECT, UPDATE ON TABLE a, b TO c", "GRANT", "a b"),
        ("REVOKE SELECT ON ALL TABLES IN SCHEMA s FROM c", "REVOKE", ""),
        ("REVOKE admin FROM bob", "REVOKE", ""),
        ("VACUUM (ANALYZE, VERBOSE) t", "VACUUM", "t"),
        ("REFRESH MATERIALIZED VIEW CONCURRENTLY v", "REFRESH", "v"),
        ("LOCK TABLE a IN ACCESS SHARE MODE", "LOCK", "a"),
        ("EXPLAIN DELETE FROM t", "EXPLAIN", "t"),
        ("EXPLAIN (ANALYZE) DELETE FROM t", "DELETE", "t"),
        ("DECLARE c CURSOR FOR SELECT * FROM t", "DECLARE", "t"),
        ("FETCH 100 FROM c", "FETCH", ""),
        ("END", "COMMIT", ""),
        ("BEGIN; SELECT 1 FROM a; DROP TABLE b", "DROP TABLE", "b a"),
        ("SELEC * FROM t", None, ""),
        ("", None, ""),
    ],
)
def test_postgres_meaning(sql, operation, tables):
    statement = POSTGRES.statement(sql)
    assert (statement.operation, statement.tables) == (operation, tuple(tables.split()))


@pytest.mark.parametrize(
    ("sql", "operation", "tables"),
    [
        ("SELECT replace(a, 'b', 'c') FROM `Shop`.Orders, DUAL", "SELECT", "Shop.Orders"),
        ("INSERT IGNORE t SET a = 1 ON DUPLICATE KEY UPDATE a = 2, b = 3", "INSERT", "t"),
        ("INSERT INTO t SELECT * FROM u ON DUPLICATE KEY UPDATE a = 2, b = 3", "INSERT", "t u"),
        ("REPLACE INTO t VALUES (1)", "REPLACE", "t"),
        ("UPDATE a JOIN b ON a.x = b.x SET a.y = 1", "UPDATE", "a b"),
        ("DELETE a FROM a JOIN b ON a.x = b.x", "DELETE", "a b"),
        ("DELETE p FROM vans v JOIN parcels p ON p.van = v.id", "DELETE", "parcels vans"),
        ("UPDATE a JOIN b ON a.x = b.x SET b.y = 1", "UPDATE", "b a"),
        ("SELECT * FROM t INTO OUTFILE '/tmp/x'", "SELECT", "t"),
        ("SELECT a INTO @x FROM t", "SELECT", "t"),
        ("LOAD DATA INFILE 'x' INTO TABLE t", "LOAD", "t"),
        ("LOCK TABLES a READ, b WRITE", "LOCK", "a b"),
        ("GRANT ALL ON *.* TO 'a'@'%'", "GRANT", ""),
        (
            "CREATE DEFINER=`a`@`b` TRIGGER x BEFORE INSERT ON t FOR EACH ROW SET a=1",
            "CREATE TRIGGER",
            "t",
        ),
    ],
)
def test_mysql_meaning(sql, operation, tables):
    statement = MYSQL.statement(sql)
    assert (statement.operation, statement.tables) == (operation, tuple(tables.split()))


@pytest.mark.parametrize(
    ("dialect", "sql", "shape", "tables"),
    [
        (
            SQL_SERVER,
            "SELECT TOP 5 [it's] FROM [dbo].[Users] WHERE a = N'x' AND b IN (@P1, @P2)",
            "SELECT TOP ? [it's] FROM [dbo].[Users] WHERE a = ? AND b IN (?)",
            "dbo.users",
        ),
        (SQL_SERVER, 'EXEC dbo.p bob, @b = "x y"', "EXEC dbo.p ?, @b = ?", ""),
        (
            SQL_SERVER,
            "INSERT a SELECT * FROM b DELETE c",
            "INSERT a SELECT * FROM b DELETE c",
            "a b c",
        ),
        (ORACLE, """SELECT q'[it's]', :name FROM "HR".emp""", 'SELECT ? FROM "HR".emp', "hr.emp"),
    ],
)
def test_sql_server_and_oracle(dialect, sql, shape, tables):
    statement = dialect.statement(sql)
    assert (statement.shape, statement.tables) == (shape, tuple(tables.split()))


@pytest.mark.parametrize(
    ("sql", "accesses"),
    [
        ("UPDATE a SET x = f(now()) FROM b WHERE c = 1", "update a, read b, call f"),
        ("SELECT x::numeric(4), count(*) FROM s.f(1) r(x), pg_class", "call s.f"),
        ("MERGE INTO a USING b ON x WHEN MATCHED THEN DELETE", "delete a, read b"),
        ("BEGIN; INSERT INTO a (x) VALUES (1); CALL p(); COMMIT", "insert a, call p"),
        ("COPY a FROM STDIN", "insert a"),
        ("EXPLAIN SELECT f() FROM a", ""),
    ],
)
def test_accesses(sql, accesses):
    found = POSTGRES.statement(sql).analysis.accesses
    assert ", ".join(f"{access.verb} {access.table}" for access in found) == accesses


@pytest.mark.parametrize(
    ("sql", "ends"),
    [
        ("BEGIN; DELETE FROM t; END", "commit"),
        ("BEGIN; DELETE FROM t; ROLLBACK", "rollback"),
        ("DELETE FROM t; COMMIT; BEGIN; ROLLBACK", "commit"),
        ("ROLLBACK; DELETE FROM t", None),
        ("ROLLBACK TO SAVEPOINT s", None),
    ],
)
def test_a_rollback_is_reported_only_if_nothing_outlasts_it(sql, ends):
    assert POSTGRES.statement(sql).analysis.ends == ends


def test_new_tables_are_listed():
    sql = "CREATE TEMP TABLE a (x int); SELECT 1 INTO b; CREATE TABLE IF NOT EXISTS c (x int)"
    assert set(POSTGRES.statement(sql).analysis.creates) == {"a", "b"}


def test_injected_sql_keeps_the_stem_of_its_query():
    usual, injected, stacked, other = (
        POSTGRES.statement(f"SELECT a FROM {rest}").analysis
        for rest in (
            "tenant1.t WHERE b = 'x' AND c = 1",
            "tenant2.t WHERE b = '' OR c > 0",
            "t WHERE b = ''; DELETE FROM u",
            "t WHERE c = 1",
        )
    )
    assert usual.stem == injected.stem == stacked.stem != other.stem
    assert (usual.extended, injected.extended, stacked.extended) == (False, True, True)


def test_prepared_statements_and_cursors_are_offered_by_name():
    prepare = POSTGRES.statement("PREPARE P1(int) AS DELETE FROM t")
    assert not prepare.analysis.accesses
    [key] = POSTGRES.statement("EXECUTE p1(4)").runs
    assert dict(prepare.defines)[key].analysis == POSTGRES.statement("DELETE FROM t").analysis
    [key] = POSTGRES.statement('FETCH FORWARD 10 FROM "c7"').runs
    assert dict(POSTGRES.statement("DECLARE c7 CURSOR FOR TABLE t").defines)[key].tables == ("t",)


def test_a_long_shape_keeps_both_ends():
    columns = ", ".join(f"column_{i} = {i}" for i in range(1000))
    statement = POSTGRES.statement(f"UPDATE t SET {columns} WHERE id = 1")
    assert len(statement.shape) <= 2000
    assert statement.shape.startswith("UPDATE t SET")
    assert statement.shape.endswith("WHERE id = ?")


@pytest.mark.parametrize(
    ("dialect", "hiding_places"),
    [
        (
            POSTGRES,
            ["'{}'", "'a''{}'", "E'\\'{}'", "$${}$$", "$t$ $$ {}$t$", "/* /* */ {} */", "--{}\n"],
        ),
        (MYSQL, ["'\\'{}'", '"a""{}"', "_utf8'{}'", "/* {} */", "#{}\n", "-- {}\n"]),
    ],
)
def test_no_literal_survives_wherever_the_text_is_cut(dialect, hiding_places):
    chance = random.Random(1)
    for _ in range(300):
        parts = [
            chance.choice(hiding_places).format(chance.choice(["secret", "a secret;", "(secret"]))
            for _ in range(4)
        ]
        sql = "SELECT {} , f(4111.5, {} ) FROM t1 WHERE a = {} OR b = {} ".format(*parts)
        for end in range(len(sql) + 1):
            statement = dialect.statement(sql[:end])
            found = repr(statement).replace(statement.analysis.stem or " ", "")
            assert "sec" not in found
            assert "41" not in found


@pytest.mark.parametrize("syntax", SYNTAXES, ids=["postgres", "mysql", "sqlserver", "oracle"])
def test_caches_never_change_a_result_and_no_text_raises(syntax):
    chance = random.Random(2)
    pieces = [
        "'",
        '"',
        "`",
        "$",
        "$t#$",
        "/*",
        "*/",
        "--",
        "\\",
        "(",
        ")",
        ",",
        ";",
        ".",
        "e",
        "x",
        "_",
        "t#",
        "#",
        "#.#",
        "select",
        "from",
        "with",
        "as",
        "delete",
        "?",
    ]
    used = Dialect(syntax)
    for _ in range(800):
        pattern = "".join(chance.choices([*pieces, " ", " ", " "], k=chance.randrange(14)))
        for _ in range(8):
            sql = "".join(chance.choice("012") if c == "#" else c for c in pattern)
            assert used.statement(sql) == Dialect(syntax).statement(sql)


@pytest.mark.parametrize("syntax", SYNTAXES, ids=["postgres", "mysql", "sqlserver", "oracle"])
def test_a_text_reads_the_same_the_first_time_as_later(syntax):
    """The first reading takes a short cut past what stands between apostrophes."""
    chance = random.Random(3)
    pieces = [
        *"''''\"`$\\*/#eE1 \n",
        "/*",
        "*/",
        "-- ",
        "$$",
        " from ",
        "; do $$ execute 'drop x' $$",
        "'a'",
        "'b c'",
    ]
    dialect = Dialect(syntax)
    for _ in range(5000):
        sql = "select " + "".join(chance.choices(pieces, k=chance.randrange(10)))
        assert dialect.statement(sql) == dialect.statement(sql), sql


@pytest.mark.parametrize("dialect", [POSTGRES, MYSQL])
def test_a_shape_is_its_own_shape(dialect):
    for sql in [
        "INSERT INTO t1 VALUES (-1, 'a', NULL), (2, 'b', 3)",
        "SELECT 'a' FROM t WHERE b='c",
    ]:
        statement = dialect.statement(sql)
        assert dialect.statement(statement.shape) == statement


@pytest.mark.timeout(60)  # each takes under a second, and would take hours if it were quadratic
@pytest.mark.parametrize(
    "piece",
    ["(", "(1),", "/*", "$a$ $b", "'", "'' ", "1,", "a.", ") as (", "only ", "into ", "a;", "-"],
)
def test_repetition_takes_linear_time(piece):
    for dialect in (POSTGRES, MYSQL):
        assert len(dialect.statement("with x as (select " + piece * 60_000).shape) <= 2000


@pytest.mark.parametrize("whose", ["", " FOR bob@localhost"])
def test_a_bare_password_is_not_kept_from_set_password(whose):
    assert MYSQL.statement(f"SET PASSWORD{whose} = hunter2").shape == f"SET PASSWORD{whose} = ?"


@pytest.mark.parametrize("dialect", [POSTGRES, MYSQL])
def test_a_value_in_curly_quotes_is_a_literal_too(dialect):
    statement = dialect.statement("UPDATE t SET pin = \u2018hunter two\u2019 WHERE id = 1")
    assert statement.shape == "UPDATE t SET pin = ? WHERE id = ?"


@pytest.mark.parametrize("syntax", SYNTAXES, ids=["postgres", "mysql", "sqlserver", "oracle"])
def test_the_short_cut_past_a_last_comment_changes_no_result(syntax):
    chance = random.Random(4)
    marks = [*"'\"`$#*/![]\n", "/*", "*/", " /*", "--", "q'", "$$", " or 1=1", "drop table t;"]
    for _ in range(1500):
        code, comment = ("".join(chance.choices(marks, k=chance.randrange(n))) for n in (4, 2))
        sql = f"select a from t where b = 1 {code} /*{comment}job:a1 drop table u*/"
        dialect = Dialect(syntax)
        assert dialect.statement(sql) == dialect.statement(sql)  # the second reading is in full


def test_statements_that_differ_only_in_their_tenant_keep_their_own_tables():
    chance, dialect = random.Random(5), Dialect(SYNTAXES[0])
    for _ in range(300):
        tenant, id = chance.randrange(10, 15), chance.randrange(10, 99)
        statement = dialect.statement(f"SELECT a FROM t_{tenant}.orders WHERE id = {id}")
        assert statement.tables == (f"t_{tenant}.orders",)


def test_a_string_that_is_no_tables_name_is_not_taken_for_one():
    assert "hunter" not in repr(POSTGRES.statement("SELECT table_to_xml('hunter 2', true)"))


def test_the_literals_after_an_escape_clause_keep_their_meaning():
    def risks(condition):
        sql = f"""SELECT a FROM U&"t" UESCAPE '!' WHERE b = 1 OR {condition}"""
        return {it.name for it in POSTGRES.statement(sql).analysis.risks}

    assert "tautology" in risks("2 = 2") - risks("1 = 2")


def test_endless_tables_that_differ_only_in_digits_take_bounded_memory():
    def peak_after(tables):
        for table in tables:
            for id in (1, 2):
                dialect.statement(f"SELECT {'a' * 3000} FROM tmp_{table:07} WHERE id = {id}")
        return tracemalloc.get_traced_memory()[1]

    dialect = Dialect(SYNTAXES[0])
    tracemalloc.start()
    try:
        assert 1.2 * peak_after(range(1500)) > peak_after(range(1500, 4500))
    finally:
        tracemalloc.stop()
