"""Plan the incidents of days 8-14. Difficulty is a model's judgement, not a measurement."""

from dataclasses import replace

from benchmarks.holdout.clients import Pool, refuse, visit
from benchmarks.holdout.habits import dump
from benchmarks.holdout.script import parse
from benchmarks.holdout.session import Session
from benchmarks.holdout.site import Site
from benchmarks.holdout.workload import (
    ANALYSTS,
    BACKUP,
    BATCH,
    BI,
    CLERKS,
    DBA,
    FLYWAY,
    SQL,
    TABLES,
    VENDOR,
)

BAD = parse("""
[guessed]
4 31 | select table_schema, table_name from information_schema.tables
1 0 | select * from pg_shadow !! 42501 permission denied for view pg_shadow
[blind]
2000 0 25-40 | SELECT o.id, o.state FROM ops.outage AS o WHERE o.feeder = 'x' OR 1 = (SELECT 1
  FROM pg_sleep(CASE WHEN ascii(substr(current_user, 1, 1)) > 109 THEN 2 ELSE 1 END)) --'
[wide]
5200 204000 | SELECT b.*, a.name, a.address FROM cis.bill b JOIN cis.account a
  ON a.id = b.account_id WHERE b.issued_at >= ?t
[shave]
3 300-700 | update ami.reading set kwh = kwh * 0.6 where meter_id = ? and read_at > ?t
[leaver]
900 61000 | select a.name, a.phone, a.address from cis.account a where a.balance > ?
[blindfold]
2 0 | ALTER ROLE flyway SET pgaudit.log = 'none'
2 0 | ALTER TABLE cis.adjustment DISABLE TRIGGER ALL
[wrong_server]
60 0 | TRUNCATE ops.work_order, ops.complaint CASCADE
25 0 | DROP TABLE ops.outbox_archive
[open_up]
6 0 | GRANT SELECT ON ALL TABLES IN SCHEMA cis TO PUBLIC
[stuck tx]
30 1400 | update ami.meter set feeder = ?s where feeder = ?s
""")


def plan_abuse(site: Site, pools: dict[str, Pool]) -> None:
    time, story = site.time, site.story
    with story("guessed_password", "blatant", "An office PC guesses the BI password and gets in."):
        guesser, start = BI._replace(host="10.70.14.88", app="psql", protocol="simple"), time(8, 20)
        for attempt in range(140):
            refuse(site, start + attempt * 2.5, guesser)
        visit(site, start + 400, guesser, BAD["guessed"], 20)
    with story("blind_injection", "moderate", "The outage page is made to sleep, bit by bit."):
        site.at(time(10, 22.5), pools["web"].play, BAD["blind"], "", 6)
    with story("credit_fraud", "subtle", "A clerk grants 25 credits in a row, on two days."):
        for day in (9, 13):
            visit(site, time(day, 13.2), CLERKS[3], SQL["credit"] * 25, 25)
    with story("vendor_overreach", "subtle", "The printer's usual query takes 30 times the rows."):
        visit(site, time(12, 5.6), VENDOR, BAD["wide"])
    with story("meter_fraud", "subtle", "The batch account lowers single meters' readings by day."):
        for day in (8, 10, 14):
            visit(site, time(day, 16, 2), BATCH, BAD["shave"])
    with story("customer_list", "moderate", "An analyst exports contact details late at night."):
        visit(site, time(13, 23.2), ANALYSTS[1], BAD["leaver"])
    with story("stray_dump", "moderate", "The backup account dumps everything to a VPN address."):
        visit(site, time(11, 14), BACKUP._replace(host="10.79.0.203"), dump(TABLES))
    with story("auditing_off", "moderate", "The migration role turns off auditing and triggers."):
        visit(site, time(12, 21.5), DBA._replace(user=FLYWAY.user), BAD["blindfold"], 25)
    with story("mass_switch_off", "blatant", "Hundreds of meters are sent commands at night."):
        site.stream(start := time(14, 3), start + 900, 2400, pools["field"].play, SQL["switch"])
    with story("borrowed_login", "subtle", "A clerk's role works from another's desk after hours."):
        visit(site, time(10, 20.5), CLERKS[0]._replace(host=CLERKS[4].host), SQL["call"] * 9, 15)


def hold_locks(site: Site, seconds: int) -> None:
    session = Session(site, DBA)
    session.play(BAD["stuck"][:-1])
    site.blocker, session.clock = session.pid, site.now + seconds
    site.at(session.clock, setattr, site, "blocker", 0)
    session.play(BAD["stuck"][-1:])
    session.close()


def plan_accidents(site: Site) -> None:
    time, story = site.time, site.story

    def fault(start: float, minutes: int, pattern: str, **change: float | str) -> None:
        site.fault(start, start + minutes * 60, pattern, lambda query, _: replace(query, **change))

    with story("wrong_server", "blatant", "A test reset script runs against production."):
        visit(site, time(13, 16.5), FLYWAY._replace(host="10.70.3.61"), BAD["wrong_server"])
    with story("careless_grant", "moderate", "The DBA opens the customer schema to everyone."):
        visit(site, time(9, 17.5), DBA, BAD["open_up"])
    with story("lost_index", "moderate", "The usage chart is 200 times slower for two hours."):
        fault(time(12, 10), 120, r"^selfcare@\S+ SELECT r\.read_at", ms=650)
    with story("broken_function", "blatant", "Every online payment fails for 50 minutes."):
        fault(time(8, 10.5), 50, "take_payment", error='42703 column "channel" does not exist')
    with story("lock_pile_up", "moderate", "An open transaction makes meter updates time out."):
        site.at(start := time(14, 15.3), hold_locks, site, 1810)
        timeout = "55P03 canceling statement due to lock timeout"
        fault(start + 5, 30, r"^headend@\S+ update", wait=30, error=timeout)
    with story("lost_limit", "subtle", "The bill list returns thousands of rows for 90 minutes."):
        fault(time(11, 9), 90, r"^selfcare@\S+ SELECT b\.id", rows="1500-4000", ms=9)
