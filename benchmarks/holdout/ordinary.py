"""Plan the ordinary life of all 14 days."""

from dataclasses import replace

from benchmarks.holdout.backend import Client
from benchmarks.holdout.clients import Pool, visit
from benchmarks.holdout.habits import dump, explore, sit_down, traffic, workdays
from benchmarks.holdout.script import Query
from benchmarks.holdout.site import Site
from benchmarks.holdout.workload import (
    ANALYSTS,
    BACKUP,
    BATCH,
    BI,
    CLERKS,
    DBA,
    OPEN_TABLES,
    SQL,
    TABLES,
    VENDOR,
)


def plan(site: Site) -> dict[str, Pool]:
    def pool(user: str, app: str, protocol: str, net: int, pods: int, lifetime: int) -> Pool:
        hosts = [f"10.244.{net}.{site.random.randint(10, 240)}" for _ in range(pods)]
        made = Pool(site, Client(user, "", app, protocol), hosts, lifetime)
        site.stream(site.start, site.end, pods / 70, made.replace_pod)
        return made

    def mishap(query: Query, _: float) -> Query:
        luck, wait = site.random.random(), 1 + site.random.expovariate(0.6)
        if luck < 0.001:
            return replace(query, error="40P01 deadlock detected")
        return replace(query, wait=wait) if luck < 0.005 else query

    web = pool("selfcare", "SelfCare.Api", "unnamed", 1, 3, 3600)
    meters = pool("headend", "headend", "named", 2, 2, 43200)
    field = pool("fieldwork", "PostgreSQL JDBC Driver", "named", 3, 2, 1800)
    relay = pool("relay", "outbox-relay", "simple", 4, 1, 86400)
    exporter = pool("exporter", "postgres_exporter", "simple", 5, 1, 86400)
    weights = {"overview": 55, "usage": 22, "pay": 14, "report": 7, "sign": 0.6, "leave": 0.08}
    traffic(web, [(SQL[k], w) for k, w in weights.items()], 210, "211112357899877778999753", 0.8)
    traffic(meters, [(SQL["ingest"], 1)], 32, "998888888888888888888889", 1)
    traffic(field, [(SQL["dispatch"], 9), (SQL["switch"], 1)], 55, "111111258999789986422111", 0.35)
    for moment in range(int(site.start), int(site.end), 300):
        site.at(moment + 11 + site.random.random(), relay.play, SQL["relay"])
        site.at(moment + 47 + site.random.random(), exporter.play, SQL["health"])
    site.fault(site.start, site.end, "update ami.meter|take_payment", mishap)
    plan_jobs(site)
    plan_people(site)
    return {"web": web, "meters": meters, "field": field}


def plan_jobs(site: Site) -> None:
    for day in range(1, 15):
        visit(site, site.time(day, 0.5, 0.001), BATCH, SQL["night"])
        visit(site, site.time(day, 2, 0.001), BACKUP, dump(TABLES))
        visit(site, site.time(day, 4.25, 0.001), BATCH, SQL["forgotten"])
        visit(site, site.time(day, 5, 0.3), VENDOR, SQL["print"])
        for hour in (6, 9, 12, 15, 18):
            visit(site, site.time(day, hour), BI, SQL["dashboard"])
        if day % 7 == 6:
            visit(site, site.time(day, 7, 0.001), BATCH, SQL["weekly"])


def plan_people(site: Site) -> None:
    random = site.random
    for day in workdays(site):
        sit_down(site, site.time(day, 9, 2), DBA, SQL["rounds"], 40)
        for analyst in random.choices(ANALYSTS, [5, 3, 1], k=random.randint(2, 6)):
            if random.random() < 0.15:  # working from home
                analyst = analyst._replace(host=f"10.79.0.{random.randint(2, 120)}")
            sit_down(site, site.time(day, 9.5, 10), analyst, explore(site, OPEN_TABLES), 80)
    for day in range(1, 15):
        for clerk in random.sample(CLERKS, random.randint(5, 6) if day in workdays(site) else 1):
            for hour in (9, 14):
                tasks = random.choices(["call", "credit"], [14, 1], k=random.randint(8, 34))
                script = [query for task in tasks for query in SQL[task]]
                sit_down(site, site.time(day, hour, 0.7), clerk, script, 75)
    for day, chore in zip((1, 2, 6, 7, 8, 10, 14), SQL["chores"], strict=True):
        visit(site, site.time(day, 12, 6), DBA, [SQL["rounds"][0], chore], 30)
