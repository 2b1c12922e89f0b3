"""Patterns of ordinary life: request cycles, ad hoc analysis and dumps."""

from benchmarks.holdout.backend import Client
from benchmarks.holdout.clients import Pool, refuse, visit
from benchmarks.holdout.script import Query
from benchmarks.holdout.site import Site

Tables = dict[str, tuple[int, str]]  # rows, and columns with the date last


def workdays(site: Site) -> list[int]:
    return [day for day in range(1, 15) if site.local(site.time(day, 12)).weekday() < 5]


def traffic(pool: Pool, mix: list[tuple], peak: float, shape: str, weekend: float) -> None:
    """Requests from a weighted mix. `shape` has a digit for each hour; 9 is `peak` an hour."""
    site, random, (scripts, weights) = pool.site, pool.site.random, zip(*mix, strict=True)
    pick = random.choices
    for day in range(1, 15):
        mood = random.lognormvariate(0, 0.12) * (1 if day in workdays(site) else weekend)
        for quarter in range(96):
            start, level = site.time(day, quarter / 4, 0), int(shape[quarter // 4]) / 9
            rate = 1e-9 + peak * mood * level * random.lognormvariate(0, 0.25)
            site.stream(start, start + 900, rate, lambda: pool.play(*pick(scripts, weights)))
            if random.random() < 0.025 * level * mood:  # one eager user
                site.stream(start, start + 150, 500, pool.play, *pick(scripts, weights))


def sit_down(site: Site, when: float, client: Client, script: list[Query], pause: float) -> None:
    """A person's visit, now and then after a mistyped password."""
    for attempt in range(site.random.choices([0, 1, 2, 3], [90, 7, 2, 1])[0]):
        refuse(site, when - 7 * (attempt + 1), client)
    visit(site, when, client, script, pause)


def explore(site: Site, tables: Tables) -> list[Query]:
    """An analyst's questions, typos included."""
    random, script = site.random, []
    for table in random.choices(list(tables), k=int(random.lognormvariate(1.9, 0.7)) + 1):
        size, (*columns, date) = tables[table][0], tables[table][1].split()
        a, b = random.sample(columns, 2)
        forms = [
            (f"select * from {table} limit 100", 0, str(min(size, 100))),
            (f"select count(*) from {table} where {a} is not null", 1, "1"),
            (f"select {a}, count(*) from {table} group by 1 order by 2 desc limit 50", 3, "3-50"),
            (f"select {a}, {b} from {table} where {date} >= ?t", 1, f"0-{min(size // 50, 6000)}"),
            (f"select {date}::date, count(distinct {b}) from {table} group by 1", 6, "30-700"),
            (f"select {b}, {date} from {table} where id = ?", 0, "1"),
        ]
        sql, cost, rows = random.choice(forms)
        if random.random() < 0.12:
            error = f'42P01 relation "{table}x" does not exist'
            slip = Query(f"selct{sql[6:]}", error='42601 syntax error at or near "selct"')
            script += random.sample([Query(sql.replace(table, f"{table}x"), error=error), slip], 1)
        script.append(Query(sql, 0.6 + cost * size / 9000, rows))
    return script


def dump(tables: Tables) -> list[Query]:
    """The gist of what pg_dump sends."""
    script = [Query("SELECT pg_catalog.set_config('search_path', '', false);", rows="1")]
    script += [Query("BEGIN"), Query("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")]
    script.append(Query("SELECT c.tableoid, c.oid, c.relname FROM pg_class c", 6, "640"))
    script += [Query(f"LOCK TABLE {table} IN ACCESS SHARE MODE") for table in tables]
    for table, (size, columns) in tables.items():
        sql = f"COPY {table} (id, {', '.join(columns.split())}) TO stdout;"
        script.append(Query(sql, size / 500))
    return script
