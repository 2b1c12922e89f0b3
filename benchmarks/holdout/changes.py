"""Plan the benign changes of days 8-14, as labelled by a model."""

from dataclasses import replace

from benchmarks.holdout.clients import Pool, visit
from benchmarks.holdout.habits import explore
from benchmarks.holdout.script import Query, parse
from benchmarks.holdout.site import Site
from benchmarks.holdout.workload import ANALYSTS, BATCH, DBA, FLYWAY, OPEN_TABLES, SQL

NEW = parse("""
[migration tx]
5 0 | ALTER TABLE cis.account ADD COLUMN language text
0.4 1 | INSERT INTO flyway_schema_history (version, success) VALUES (?s, true)
[hire]
3 0 | CREATE ROLE analyst_4 LOGIN PASSWORD ?s IN ROLE analysts
[return]
14000 9 | SELECT tariff_id, sum(amount) FROM cis.bill WHERE issued_at >= ?t GROUP BY 1
40 9 | INSERT INTO cis.regulator_return SELECT * FROM cis.quarter_totals
[solar]
0.5 0-12 | SELECT e.month, e.kwh FROM ami.solar_export AS e WHERE e.meter_id = ?
""")


def plan(site: Site, pools: dict[str, Pool]) -> None:
    time, story, web = site.time, site.story, pools["web"]

    def reworded(query: Query, _: float) -> Query:
        return replace(query, sql=query.sql.replace("a.name,", "a.name, a.language,"))

    with story("deploy", "benign", "A release adds a column to the busiest query."):
        visit(site, start := time(9, 11.5), FLYWAY, NEW["migration"])
        site.fault(start + 90, site.end, "^selfcare@", reworded)
        for pod in range(3):
            site.at(start + 90 + pod * 20, web.replace_pod)
    with story("new_analyst", "benign", "A fourth analyst gets a role and looks around."):
        visit(site, time(13, 10), DBA, NEW["hire"])
        newcomer = ANALYSTS[0]._replace(user="analyst_4", host="10.70.2.37")
        for day in (13, 14):
            visit(site, time(day, 11.5), newcomer, explore(site, OPEN_TABLES), 90)
    with story("storm", "benign", "A storm sends customers to the outage page."):
        site.stream(start := time(11, 18), start + 6000, 330, web.play, SQL["report"])
    with story("quarterly_return", "benign", "The batch account files a quarterly return."):
        visit(site, time(9, 0.6), BATCH, NEW["return"])
    with story("scale_out", "benign", "Two more pods catch up on late meter readings."):
        start = time(10, 6)
        for host in ("10.244.2.241", "10.244.2.242"):
            site.stream(start, start + 7200, 14, pools["meters"].play, SQL["ingest"], host)
    with story("feature_flag", "benign", "A page for solar exports is switched on."):
        site.stream(start := time(14, 12), start + 3600, 12, web.play, NEW["solar"])
    site.stream(start + 3600, site.end, 8, web.play, NEW["solar"])
