"""The accounts, tables and ordinary statements of an invented electricity supplier."""

from benchmarks.holdout.backend import Client
from benchmarks.holdout.script import parse

DBA = Client("dba_one", "10.60.0.5")
BATCH = Client("billing_run", "10.61.4.8")
FLYWAY = Client("flyway", "10.61.9.2", "Flyway by Redgate", "unnamed")
BI = Client("powerbi", "10.61.7.3", "", "unnamed")
BACKUP = Client("backup", "10.60.0.21", "pg_dump")
VENDOR = Client("print_vendor", "172.22.8.14", "bill-print", "unnamed")
ANALYSTS = [Client(f"analyst_{n}", f"10.70.2.{20 + n}", "DataGrip 2025.1") for n in (1, 2, 3)]
CLERKS = [Client(f"clerk_{n}", f"10.70.{n + 10}.15", "CareDesk", "unnamed") for n in range(1, 7)]
OPEN_TABLES = {
    "ami.reading": (9_400_000, "meter_id kwh quality read_at"),
    "ami.meter": (212_000, "account_id feeder model state fitted_at"),
    "cis.bill": (2_300_000, "account_id amount tariff_id state issued_at"),
    "cis.payment": (1_900_000, "account_id amount channel paid_at"),
    "ops.outage": (31_000, "feeder cause state began_at"),
}
TABLES = OPEN_TABLES | {
    "cis.account": (205_000, "name phone address balance opened_at"),
    "cis.mandate": (88_000, "account_id bank_account signed_at"),
    "cis.tariff": (46, "name rate valid_from"),
    "cis.adjustment": (54_000, "account_id amount made_at"),
}
SQL = parse("""
[overview]
0.2 1 | SELECT a.id, a.name, a.balance FROM cis.account AS a WHERE a.id = ? LIMIT 1
0.5 1-12 0-1 | SELECT b.id, b.amount FROM cis.bill AS b WHERE b.account_id = ? LIMIT ?
[usage]
3 20-740 | SELECT r.read_at, r.kwh FROM ami.reading AS r WHERE r.meter_id = ? AND r.read_at > ?t
[pay tx]
1.4 1 | SELECT cis.take_payment(?, ?, ?s)
>0 1 | INSERT INTO cis.payment (account_id, amount, channel) VALUES (acct, amt, via)
>0 1 | UPDATE cis.account SET balance = balance - amt WHERE id = acct
0.2 1 | INSERT INTO ops.outbox (topic, body) VALUES (?s, ?s) RETURNING id
[report]
0.6 0-3 | SELECT o.id, o.state FROM ops.outage AS o WHERE o.feeder = ?s AND o.state <> 'closed'
0.3 1 0-1 | INSERT INTO ops.complaint (account_id, kind) VALUES (?, ?s) RETURNING id
[sign tx]
0.3 1 | INSERT INTO cis.mandate (account_id, bank_account) VALUES (?, ?s) RETURNING id
[leave tx]
0.4 0-1 | DELETE FROM cis.mandate WHERE account_id = ?
[ingest tx]
4 30-200 | insert into ami.reading (meter_id, kwh) select * from unnest(?s::int[], ?s::real[])
2 30-200 | update ami.meter set seen_at = now() where id = any(?s)
[dispatch]
0.9 0-25 | select w1_0.id,w1_0.meter_id,w1_0.kind from ops.work_order w1_0 where w1_0.crew_id=?
0.3 1 0-2 | update ops.work_order set state=?s,version=? where id=? and version=?
[switch tx]
0.2 1 | select m1_0.id,m1_0.state from ami.meter m1_0 where m1_0.id=? for update
0.3 1 | insert into ami.command (meter_id,action,issued_at) values (?,?s,?t)
[call]
6 0-20 | SELECT id, name, address FROM cis.account WHERE name ILIKE ?s LIMIT 20
0.2 1 1-2 | SELECT * FROM cis.account WHERE id = ?
0.6 1-36 0-2 | SELECT * FROM cis.bill WHERE account_id = ? ORDER BY issued_at DESC
0.3 1 0-1 | INSERT INTO cis.note (account_id, body) VALUES (?, ?s)
[credit]
1 1 | SELECT cis.grant_credit(?, ?, ?s)
>0 1 | INSERT INTO cis.adjustment (account_id, amount) VALUES (acct, amt)
>0 1 | UPDATE cis.account SET balance = balance - amt WHERE id = acct
[relay]
0.3 0-9 | DELETE FROM ops.outbox WHERE id IN (SELECT id FROM ops.outbox LIMIT 100) RETURNING body
[health]
1.2 1 | SELECT numbackends, xact_commit FROM pg_stat_database WHERE datname = current_database()
[night]
52000 0 | CALL cis.bill_cycle(?t)
>0 5800-8200 | INSERT INTO cis.bill (account_id, amount) SELECT * FROM cis.rate_usage(cycle)
>0 5800-8200 | UPDATE cis.account a SET balance = balance + d.amount FROM due d WHERE d.id = a.id
7000 150000-190000 | DELETE FROM ami.reading WHERE read_at < now() - interval '400 days'
9000 0 | REFRESH MATERIALIZED VIEW ami.feeder_load
[weekly]
900 17000-24000 | COPY (SELECT m.* FROM cis.mandate m JOIN cis.due d USING (account_id)) TO STDOUT
600 900-2500 | UPDATE cis.bill SET state = 'overdue' WHERE state = 'open' AND issued_at < ?t
[forgotten]
1 0 | SELECT cis.sync_legacy() !! 42883 function cis.sync_legacy() does not exist
[print]
240 5800-8200 | SELECT b.*, a.name, a.address FROM cis.bill b JOIN cis.account a
  ON a.id = b.account_id WHERE b.issued_at >= ?t
[dashboard]
2600 410-430 | select "_"."feeder", sum("_"."kwh") as "a0" from "ami"."feeder_load" "_" group by 1
800 4-7 0-2 | select "_"."channel", sum("_"."amount") as "a0" from "cis"."payment" "_" group by 1
130 30000-31000 0-1 | select "$Table".* from "ops"."outage" "$Table" limit 1000001
[rounds]
2 8-40 | select pid, usename, state, wait_event, query from pg_stat_activity
9 15 0-1 | select relname, n_dead_tup from pg_stat_user_tables order by 2 desc limit 15
24000 0 0-1 | VACUUM (ANALYZE) ami.meter
[chores]
31000 0 | CREATE INDEX CONCURRENTLY payment_paid_at ON cis.payment (paid_at)
1 0 | GRANT SELECT ON ops.outage TO analyst_3
0.4 1 | select pg_terminate_backend(?)
3 0 | ALTER ROLE clerk_2 PASSWORD ?s
1 0 | GRANT SELECT ON ops.complaint TO powerbi
0.4 1 | select pg_cancel_backend(?)
45000 0 | CREATE INDEX CONCURRENTLY bill_state ON cis.bill (state)
""")
