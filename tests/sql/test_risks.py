"""Each risk, with statements that have it and near misses that do not."""

import pytest

from monitor.records.risks import RISKS
from monitor.sql import MYSQL, ORACLE, POSTGRES, SQL_SERVER, is_safeguard

DIALECTS = {"pg": POSTGRES, "my": MYSQL, "ms": SQL_SERVER, "or": ORACLE}

# A line is + or -, a dialect and a statement. After " => " come the risk's table and detail.
CASES = {
    "outside_access": """
        + pg COPY cards TO PROGRAM 'gzip > x' => cards PROGRAM
        + pg COPY (SELECT a FROM cards) TO '/tmp/x' => cards file
        + pg COPY cards (a, b) FROM '/tmp/x' WITH (FORMAT csv) => cards file
        + pg SELECT 1 + length(pg_catalog."pg_read_file"('x')) => - pg_read_file
        + pg SELECT * FROM dblink('host=x', 'q') AS t(a int) => - dblink
        + pg CREATE SUBSCRIPTION s CONNECTION 'host=x' PUBLICATION p => - SUBSCRIPTION
        + my SELECT a FROM cards WHERE b = 1 INTO OUTFILE '/tmp/x' => cards file
        + my LOAD DATA INFILE '/tmp/x' INTO TABLE cards => cards file
        + my SET @a = load_file('/tmp/x') => - load_file
        + ms EXEC master..xp_cmdshell 'dir' => - xp_cmdshell
        + ms EXECUTE @r = [master].[dbo].[xp_cmdshell] 'dir' => - xp_cmdshell
        + ms xp_cmdshell 'dir' => - xp_cmdshell
        + or SELECT utl_http.request('x') FROM dual => - utl_http.request
        - pg COPY (SELECT a FROM t WHERE b IS DISTINCT FROM 'x') TO STDOUT
        - pg COPY cards FROM STDIN WITH (DELIMITER ',')
        - pg SELECT 'pg_read_file(1)', pg_read_file_count FROM t
        - my LOAD DATA LOCAL INFILE 'x' INTO TABLE cards
    """,
    "full_privileges": """
        + pg ALTER ROLE ann SUPERUSER => - SUPERUSER
        + pg CREATE USER ann WITH PASSWORD 'x'BYPASSRLS => - BYPASSRLS
        + pg CREATE ROLE ann IN ROLE pg_read_all_data => - pg_read_all_data
        + pg GRANT readers, "postgres" TO ann => - postgres
        + pg GRANT SELECT ON cards TO PUBLIC => cards PUBLIC
        + pg GRANT EXECUTE ON FUNCTION pg_read_file(text) TO ann => - pg_read_file
        + pg ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO public => - PUBLIC
        + pg UPDATE pg_authid SET rolsuper = true WHERE oid = 7 => pg_authid -
        + my GRANT ALL PRIVILEGES ON *.* TO 'ann'@'%' => - *.*
        + my GRANT SELECT ON shop.* TO ann WITH GRANT OPTION
        + my GRANT UPDATE ON `mysql`.* TO ann => - mysql.*
        + ms ALTER SERVER ROLE sysadmin ADD MEMBER ann => - sysadmin
        + ms EXEC sp_addsrvrolemember 'ann', 'sysadmin' => - sysadmin
        + or GRANT DBA TO ann => - dba
        + or GRANT SELECT ANY TABLE TO ann => - ANY
        - pg ALTER ROLE ann NOSUPERUSER
        - pg CREATE ROLE superuser
        - pg GRANT readers TO postgres
        - pg GRANT SELECT ON ALL TABLES IN SCHEMA public TO ann
        - pg GRANT USAGE ON SCHEMA s TO PUBLIC
        - pg REVOKE ALL ON cards FROM PUBLIC
        - my GRANT USAGE ON *.* TO 'ann'@'%'
        - my GRANT PROCESS, REPLICATION CLIENT ON *.* TO exporter
    """,
    "safeguard_change": """
        + pg SET log_statement = none => - log_statement
        + pg SET LOCAL "pgaudit"."log" TO 'none' => - pgaudit.log
        + pg ALTER ROLE ann IN DATABASE d SET pgaudit.log = 'none' => - pgaudit.log
        + pg ALTER SYSTEM RESET shared_preload_libraries => - shared_preload_libraries
        + pg ALTER SYSTEM RESET ALL
        + pg SELECT set_config('LOG_statement', 'none', false) => - log_statement
        + pg UPDATE pg_settings SET setting = 'none' WHERE name = 'log_statement' => - log_statement
        + pg ALTER TABLE cards DISABLE ROW LEVEL SECURITY
        + pg ALTER TABLE cards DISABLE TRIGGER ALL
        + pg DROP EXTENSION pgaudit
        + my SET a = 1, @@session.sql_log_off = 1 => - sql_log_off
        + my SET STATEMENT long_query_time = 99 FOR SELECT 1 => - long_query_time
        + my /*!50000 SET GLOBAL general_log=0 */ => - general_log
        + my TRUNCATE mysql.general_log
        + ms ALTER SERVER AUDIT a WITH (STATE = OFF)
        + ms EXEC sp_configure 'xp_cmdshell', 1 => - xp_cmdshell
        + or NOAUDIT ALL => - NOAUDIT
        - pg SELECT set_config('search_path', '', false)
        - pg SELECT current_setting('log_statement')
        - pg ALTER SYSTEM SET log_lock_waits = on
        - pg ALTER SYSTEM SET pgaudit.log TO 'all'
        + pg ALTER SYSTEM SET pgaudit.log TO 'all, -write' => - pgaudit.log
        - pg SET row_security = off
        - pg UPDATE t SET log_level = 1 WHERE a = 2
        - my SET @general_log = 1
    """,
    "credential_read": """
        + pg SELECT * FROM pg_shadow => pg_shadow -
        + pg SELECT rolpassword FROM pg_catalog . pg_authid WHERE oid = 10
        + pg SELECT row_to_json(a) FROM pg_authid a
        + pg SELECT k FROM pg_authid a(b, c, d, e, f, g, h, i, j, l, k)
        + pg COPY pg_authid TO STDOUT
        + my SELECT user, authentication_string FROM mysql.user => mysql.user -
        + ms SELECT password_hash FROM master.sys.sql_logins
        - pg VACUUM pg_authid
        - pg SELECT count(*) FROM pg_authid
        - pg SELECT * FROM my_pg_shadow
        - my SELECT user, host FROM mysql.user
    """,
    "privileged_code": """
        + pg CREATE FUNCTION f() RETURNS int AS $$ SELECT 1 $$ LANGUAGE sql SECURITY DEFINER
        + pg CREATE FUNCTION f() RETURNS int AS 'x', 'y' LANGUAGE 'c' => - c
        + pg DO LANGUAGE plpython3u $$ pass $$ => - plpython3u
        + pg CREATE EXTENSION IF NOT EXISTS plperlu => - plperlu
        + my CREATE FUNCTION f RETURNS INTEGER SONAME 'x.so' => - SONAME
        - pg CREATE FUNCTION f() RETURNS int AS $$ SECURITY DEFINER $$ LANGUAGE plpgsql
        - pg CREATE TABLE t (language c)
    """,
    "replication": """
        + pg BASE_BACKUP (LABEL 'x', PROGRESS) => - BASE_BACKUP
        + pg START_REPLICATION SLOT "s" 0/A000028 TIMELINE 1 => - START_REPLICATION
        + pg SELECT pg_create_logical_replication_slot('s', 'pgoutput')
        + my CLONE LOCAL DATA DIRECTORY = '/x' => - CLONE
        + my BINLOG DUMP
        + ms BACKUP DATABASE shop TO DISK = 'x'
        - pg IDENTIFY_SYSTEM
        - my BINLOG 'abc'
    """,
    "destruction": """
        + pg DROP TABLE IF EXISTS s.cards CASCADE => s.cards -
        + pg TRUNCATE ONLY cards => cards -
        + pg SELECT 1 AS \u201c; DROP TABLE cards => cards -
        + pg SELECT '\\' a, 'b'c; DROP TABLE cards => cards -
        + pg /* /* /* /* /* /* /* /* */ */ */ */ */ */ */ */ DROP TABLE cards => cards -
        + pg DROP DATABASE shop => - DATABASE
        + pg ALTER TABLE t DROP checksum => t checksum
        + pg ALTER TABLE t DROP CONSTRAINT c, DROP COLUMN IF EXISTS "Key" => t Key
        + pg DO $$ BEGIN IF true THEN EXECUTE 'DROP TABLE cards'; END IF; END $$ => cards -
        + my ALTER TABLE t DROP PARTITION p1
        + my EXECUTE IMMEDIATE 'DROP TABLE cards' => cards -
        + ms SELECT 1 DROP TABLE [dbo].[Cards] => dbo.cards -
        + ms EXEC ('TRUNCATE TABLE cards') => cards -
        + or BEGIN EXECUTE IMMEDIATE 'DROP TABLE cards'; END; => cards -
        - pg ALTER TABLE t ALTER COLUMN a DROP NOT NULL, ALTER b DROP DEFAULT
        - pg DROP INDEX i
        - pg CREATE TEMP TABLE t (a int) ON COMMIT DROP
        - my DROP TEMPORARY TABLE t
        - my CREATE PROCEDURE p() BEGIN IF a THEN SELECT 1; END IF; DROP TABLE t; END
        - ms DROP TABLE #scratch
    """,
    "unfiltered_write": """
        + pg DELETE FROM cards => cards -
        + pg DELETE FROM pg_search_documents => pg_search_documents -
        + pg UPDATE cards SET a = (SELECT b FROM u WHERE c = 1 LIMIT 1) => cards -
        + pg DELETE FROM cards WHERE true
        + pg DELETE FROM cards WHERE id=1or 1=1
        + pg DELETE FROM cards WHERE ((1=1)) AND 'a' <> 'b' RETURNING *
        + pg DELETE FROM cards WHERE id = id
        + pg DELETE FROM cards WHERE id = 4 OR NOT false
        + pg DELETE FROM cards WHERE 1::int = 1
        + pg DELETE FROM cards WHERE a IS NULL OR a IS NOT NULL
        + pg WITH gone AS (DELETE FROM cards RETURNING *) SELECT 1 FROM gone WHERE a = 1
        + pg WITH x AS (SELECT 1 FROM u WHERE a = 1) UPDATE cards SET a = 1 => cards -
        + my DELETE FROM cards WHERE 1
        + my DELETE FROM cards /* WHERE id = 1 */
        + ms UPDATE c SET a = 1 FROM dbo.cards c => dbo.cards -
        + or DELETE cards => cards -
        - pg DELETE FROM cards WHERE 0=1
        - pg DELETE FROM cards WHERE 1=1 AND id = 4
        - pg DELETE FROM cards WHERE $1 = $2
        - pg DELETE FROM cards WHERE id <> id
        - pg UPDATE cards SET note='x'WHERE id = 4
        - pg UPDATE cards SET note = 'cut sho
        - pg UPDATE cards SET note = 1 \0…
        + pg DELETE FROM cards …
        - pg EXPLAIN DELETE FROM cards
        - pg EXPLAIN (ANALYZE false) DELETE FROM cards
        - pg PREPARE p AS DELETE FROM cards
        - pg INSERT INTO t VALUES (1) ON CONFLICT (a) DO UPDATE SET b = 2
        - pg CREATE RULE r AS ON INSERT TO t DO (DELETE FROM a; DELETE FROM b; DELETE FROM c)
        - my DELETE FROM cards /*!50000 WHERE id = 1 */
        - my DELETE FROM cards LIMIT 100
        - my DELETE p FROM vans v JOIN parcels p ON p.van = v.id
        - ms DELETE TOP (100) FROM cards
    """,
    "export": """
        + pg COPY public.cards (a, b) TO stdout => public.cards -
        + pg COPY (SELECT a FROM cards WHERE b > 1) TO STDOUT => cards -
        + my SELECT /*!40001 SQL_NO_CACHE */ * FROM `cards` => cards -
        - pg COPY cards FROM STDIN
        - my SELECT SQL_NO_CACHE a FROM cards WHERE id = 1
    """,
    "bulk_read": """
        + pg SELECT * FROM cards ORDER BY id LIMIT ALL => cards -
        + pg TABLE cards
        + pg SELECT a, count(*) OVER () FROM cards
        + pg SELECT (SELECT max(b) FROM u WHERE c = 1), a FROM cards => cards -
        + pg SELECT coalesce((SELECT json_agg(c) FROM cards c), '[]')
        + pg SELECT count(*) FILTER (WHERE a), string_agg(b, ',') FROM cards
        + pg SELECT * FROM (SELECT * FROM cards) c
        + pg (SELECT a FROM u LIMIT 1) UNION SELECT a FROM cards => cards -
        + pg INSERT INTO u SELECT * FROM cards ON CONFLICT DO NOTHING => cards -
        + pg SELECT a AS limit, b AS where FROM cards
        + ms SELECT * FROM [dbo].[cards] WITH (NOLOCK) => dbo.cards -
        + ms SELECT TOP 100 PERCENT * FROM cards
        - pg SELECT coalesce(sum(a), 0) FROM cards
        - pg SELECT a FROM cards GROUP BY a
        - pg SELECT * FROM (SELECT * FROM cards) c WHERE id = 1
        - pg WITH c AS (SELECT * FROM cards) SELECT * FROM c LIMIT 1
        - pg SELECT a FROM u WHERE b IN (SELECT b FROM cards)
        - pg SELECT EXISTS (SELECT 1 FROM cards)
        - pg SELECT * FROM cards JOIN unnest($1) i ON i = id
        - pg CREATE VIEW v AS SELECT * FROM cards
        - pg CREATE TABLE u AS SELECT * FROM cards WITH NO DATA
        - pg SELECT * FROM pg_class
        - ms SELECT TOP 10 * FROM cards
        - or SELECT * FROM cards FETCH FIRST 5 ROWS ONLY
    """,
    "secret_read": """
        + pg SELECT u.password_hash FROM orders o JOIN users u ON a = b WHERE c = 1 => users -
        + my SELECT `ssn` FROM people LIMIT 1 => people -
        - pg SELECT id FROM users WHERE password_hash = $1
        - pg UPDATE users SET password_hash = $1 WHERE id = $2
        - pg SELECT password_resets.id, classname FROM password_resets LIMIT 1
    """,
    "privilege_change": """
        + pg GRANT SELECT ON cards TO ann => cards -
        + pg REVOKE readers FROM ann
        + pg ALTER TABLE cards OWNER TO ann => cards -
        + pg DROP ROLE ann
        + my SET PASSWORD FOR ann = 'x'
        + ms CREATE LOGIN ann WITH PASSWORD = 'x'
        - pg SELECT * FROM grants WHERE role = 'x'
        - pg ALTER TABLE t ADD role text
    """,
    "setting_change": """
        + pg ALTER SYSTEM SET work_mem = '1GB' => - work_mem
        + pg ALTER DATABASE shop SET app.key TO "x" => - app.key
        + my SET GLOBAL max_connections = 5 => - max_connections
        + my SET @@persist.max_connections = 5 => - max_connections
        - pg SET work_mem = '1GB'
        - my SET @a = @@global.max_connections
        - my SET GLOBAL general_log = 0
        - or ALTER SESSION SET nls_date_format = 'x'
    """,
    "code_change": """
        + pg CREATE OR REPLACE FUNCTION f() RETURNS int AS 'SELECT 1' LANGUAGE sql
        + pg DO $$ BEGIN NULL; END $$
        + my CREATE DEFINER=`a`@`b` TRIGGER x BEFORE INSERT ON t FOR EACH ROW SET a=1 => t -
        - pg SELECT f()
        - my LOAD DATA LOCAL INFILE 'x' INTO TABLE t
        - my DO 1
    """,
    "file_listing": """
        + pg SELECT * FROM pg_ls_dir('.')
        + ms EXEC xp_dirtree 'C:'
        - pg SELECT sum(size) FROM pg_ls_waldir()
    """,
    "session_kill": """
        + pg SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        + my KILL QUERY 12
        + or ALTER SYSTEM KILL SESSION '1,2'
        - pg SELECT pg_backend_pid()
    """,
    "role_switch": """
        + pg SET LOCAL ROLE admin
        + pg SET SESSION AUTHORIZATION ann
        + pg SELECT set_config('role', 'admin', true)
        + ms EXECUTE AS LOGIN = 'sa'
        - pg SET ROLE NONE
        - pg SET SESSION AUTHORIZATION DEFAULT
        - pg UPDATE users SET role = 'admin' WHERE id = 1
    """,
    "schema_change": """
        + pg CREATE TABLE IF NOT EXISTS t (a int) => t -
        + pg CREATE UNIQUE INDEX i ON t (a) => t -
        + my RENAME TABLE a TO b => a -
        - pg CREATE TEMP TABLE t AS SELECT 1
        - pg CREATE ROLE ann
        - pg ALTER DATABASE shop SET work_mem = 1
    """,
    "table_lock": """
        + pg LOCK cards => cards -
        + my FLUSH TABLES WITH READ LOCK
        - pg LOCK TABLE cards IN ACCESS SHARE MODE
        - pg SELECT * FROM cards WHERE id = 1 FOR UPDATE
    """,
    "maintenance": """
        + pg VACUUM (ANALYZE) cards
        + my ANALYZE TABLE cards
        - pg EXPLAIN ANALYZE SELECT 1
        - my ANALYZE SELECT 1
    """,
    "tautology": """
        + pg SELECT * FROM t WHERE a = ''OR'1'='1'--'
        + pg SELECT * FROM t WHERE a = '' OR ''=''
        + pg SELECT * FROM t WHERE (a = 'x' OR 7 > 3) AND b = 2
        + pg SELECT * FROM t WHERE a = 'x' OR 1=1 AND b = 2
        + pg SELECT * FROM t WHERE a = 1 OR TRUE
        + pg SELECT * FROM t WHERE a = ? OR ? = ?
        + pg SELECT * FROM t JOIN u ON a = 'x' OR 1=1
        + pg SELECT * FROM t WHERE a = 'x' OR 2 BETWEEN 1 AND 3
        + my SELECT * FROM t WHERE a = 'x' OR 1#'
        + my SELECT * FROM t WHERE a = 'x' || 1=1
        + ms SELECT * FROM t WHERE a = N'x' OR N'a' LIKE N'a'
        - pg SELECT * FROM t WHERE 1=1 AND (a = 1 OR b = 2)
        - pg SELECT * FROM t WHERE a = 1 OR 1=0
        - pg SELECT * FROM t WHERE ('' = '' OR a = '')
        - pg SELECT * FROM t WHERE (a = 'any' OR 'any' = 'any')
        - pg SELECT * FROM t WHERE a = $1 OR $1 = ''
        - pg SELECT * FROM t WHERE a = 1 OR NULL IS NULL
        - pg SELECT * FROM t WHERE a = 'x OR 1=1'
    """,
    "blind_extraction": """
        + pg SELECT * FROM t WHERE a = 1 AND ascii(substr(current_user, 1, 1)) > 64
        + my SELECT * FROM t WHERE a = 1 AND mid((SELECT b FROM u LIMIT 1), 1, 1) = 'a'
        - pg SELECT * FROM t WHERE substr(a, 1, 2) = 'x'
        - pg SELECT ascii(substr(a, 1, 1)) FROM t
    """,
    "sleep": """
        + pg SELECT * FROM t WHERE a = 'x'||pg_sleep(5)
        + my SELECT * FROM t WHERE a = 1-SLEEP (5)
        + ms SELECT * FROM t WHERE a = 1 WAITFOR DELAY '0:0:5'
        - pg SELECT sleep FROM t
        - pg INSERT INTO sleep (a) VALUES (1)
    """,
    "probe": """
        + pg SELECT * FROM t WHERE a = 7 AND 4821=4822
        + pg SELECT * FROM t WHERE (a = 'x') AND ('k'='k')
        + my SELECT * FROM t WHERE a = 1 AND extractvalue(1, concat('~', user()))
        - pg SELECT * FROM t WHERE a = $1 AND 1=0
        - pg SELECT * FROM t WHERE 1=1 AND 0=1
        - pg SELECT * FROM t WHERE a BETWEEN 1 AND 2
        - my SELECT extractvalue(doc, '/a') FROM t
    """,
    "union": """
        + pg SELECT a, b FROM t WHERE (c = 'x') UNION SELECT NULL, version()--')
        + my SELECT a FROM t WHERE c = -1/**/UNION/**/ALL/**/SELECT b FROM u
        - pg SELECT a FROM t WHERE c = $1 UNION SELECT b FROM u
        - pg SELECT a FROM t WHERE c = 1 UNION SELECT a FROM u WHERE c = 1
        - pg WITH RECURSIVE r AS (SELECT a FROM t WHERE c = 1 UNION SELECT b FROM r) TABLE r
    """,
    "catalog_read": """
        + pg SELECT relname FROM pg_class
        + my SELECT table_name FROM information_schema.tables
        + ms SELECT name FROM sys.tables
        + or SELECT table_name FROM all_tables
        - pg SELECT * FROM pg_search_documents
        - pg SELECT * FROM public.pg_class
        - or SELECT * FROM user_accounts
    """,
}


def cases(sign):
    """The risk, dialect, statement and expected table and detail of each line with this sign."""
    for risk, lines in CASES.items():
        for line in map(str.strip, lines.strip().splitlines()):
            sql, _, expected = line[5:].partition(" => ")
            if line[0] == sign:
                yield risk, line[2:4], sql, expected


@pytest.mark.parametrize(("risk", "dialect", "sql", "expected"), list(cases("+")))
def test_a_risk_is_found(risk, dialect, sql, expected):
    risks = DIALECTS[dialect].statement(sql).analysis.risks
    found = [f"{it.table or '-'} {it.detail or '-'}" for it in risks if it.name == risk]
    assert found == [expected] if expected else found


@pytest.mark.parametrize(("risk", "dialect", "sql", "expected"), list(cases("-")))
def test_a_near_miss_is_no_risk(risk, dialect, sql, expected):
    assert risk not in [it.name for it in DIALECTS[dialect].statement(sql).analysis.risks]


@pytest.mark.parametrize("sign", "+-")
def test_every_risk_has_cases(sign):
    assert {risk for risk, *_ in cases(sign)} == RISKS.keys() - {"oversize"}


def test_only_a_statement_that_stays_too_long_when_its_lists_are_folded_is_oversize():
    rows = POSTGRES.statement("INSERT INTO t VALUES (1, 2)" + ", (1, 2)" * 70_000)
    assert (rows.tables, rows.analysis.risks) == (("t",), ())
    padded = POSTGRES.statement("UPDATE t SET a = b" + " + b" * 130_000 + "; DROP TABLE u")
    names = {risk.name for risk in padded.analysis.risks}
    assert names == {"oversize", "schema_change", "destruction"}


def test_settings_that_govern_logging_are_safeguards():
    assert all(map(is_safeguard, ["pgaudit.log", "LOG_STATEMENT", "server_audit_logging", "fsync"]))
    assert not any(map(is_safeguard, ["work_mem", "log_timezone", "login_timeout"]))
