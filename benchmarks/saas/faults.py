"""What breaks with nobody meaning harm."""

from benchmarks.saas import people
from benchmarks.saas.calendar import HOUR, MINUTE
from benchmarks.saas.repertoire import (
    CLAIM_JOB,
    EXPIRE_SESSION,
    FIND_INVOICES,
    FIND_SESSION,
    FIND_USER,
)
from benchmarks.saas.scene import Scenario, Scene
from benchmarks.saas.script import delayed, failed
from benchmarks.saas.statements import summarise
from benchmarks.saas.traffic import TIMEOUT_MS
from monitor.records.event import Event

WRITES = ("INSERT", "UPDATE", "DELETE")


def lock_pile_up(scene: Scene) -> None:
    """A DBA rewrites the sessions table. For three minutes its readers wait, or time out."""
    dba = people.LEAD_DBA
    session = scene.login(scene.start, dba.user, dba.desk, dba.application)
    session.run("VACUUM FULL public.sessions", 3 * MINUTE * 1000)

    def block(event: Event) -> Event:
        if "public.sessions" not in event.tables:
            return event
        wait = (session.now - event.time) * 1000
        delayed(event, min(wait, TIMEOUT_MS))
        return failed(event, "timeout") if wait > TIMEOUT_MS else event

    scene.affect(session.now - scene.start, block, "api", "support")


def traffic_stops(scene: Scene) -> None:
    """The event writer hangs for 45 minutes, while everything else carries on."""
    scene.affect(45 * MINUTE, lambda event: None, "ingest")


def retry_storm(scene: Scene) -> None:
    """A poisoned job breaks a constraint, and the worker retries it without pause."""
    session = scene.through("worker")
    schema = scene.random.choice(scene.world.tenants[:10]).schema
    sql = f"INSERT INTO {schema}.notifications (member_id, kind, payload) VALUES (?, ?, ?)"
    while session.now < scene.start + 12 * MINUTE:
        session.run(CLAIM_JOB.sql, CLAIM_JOB.ms, 1).fail(sql, "constraint")
        session.wait(1 / scene.world.rate)


def connections_exhausted(scene: Scene) -> None:
    """Billing leaks connections until the server refuses everyone, for six minutes."""
    leaker, moment = scene.world.connection("billing", scene.start), scene.start
    for _ in range(400):
        moment = scene.login(moment, leaker.user, leaker.client, leaker.application).wait(0.6).now
    for _ in range(500):
        victim = scene.world.connection(scene.random.choice(["api", "worker", "billing"]), moment)
        scene.refuse(moment, victim.user, victim.client, "resources")
        moment += scene.random.expovariate(1.4)


def disk_full(scene: Scene) -> None:
    """For eight minutes a third of all writes find no space."""

    def refuse(event: Event) -> Event:
        is_refused = event.operation in WRITES and scene.random.random() < 0.33
        return failed(event, "resources") if is_refused else event

    scene.affect(8 * MINUTE, refuse, "api", "worker", "billing", "ingest", "support")


def deadlock_storm(scene: Scene) -> None:
    """For half an hour a fifth of the API's updates deadlock."""

    def deadlock(event: Event) -> Event:
        is_victim = event.operation == "UPDATE" and scene.random.random() < 0.2
        return failed(delayed(event, 1000), "deadlock") if is_victim else event

    scene.affect(30 * MINUTE, deadlock, "api")


def plan_regression(scene: Scene) -> None:
    """For two hours the look-up of a user scans the table: 40 ms, not 0.2."""
    *_, shape, _ = summarise(FIND_USER.sql)

    def scan(event: Event) -> Event:
        return delayed(event, scene.random.gauss(40, 6)) if event.shape == shape else event

    scene.affect(2 * HOUR, scan, "api", "support")


def storage_degraded(scene: Scene) -> None:
    """The volume runs out of burst credit, and for 40 minutes writes take some 300 ms."""

    def throttle(event: Event) -> Event:
        is_write = event.operation in (*WRITES, "COMMIT")
        return delayed(event, scene.random.lognormvariate(5.7, 0.7)) if is_write else event

    scene.affect(40 * MINUTE, throttle, "api", "worker", "billing", "ingest", "support")


def column_dropped_early(scene: Scene) -> None:
    """A column that the API still reads is gone, so for ten minutes each sign-in check fails."""
    *_, shape, _ = summarise(FIND_SESSION.sql)
    scene.affect(10 * MINUTE, lambda e: failed(e, "undefined") if e.shape == shape else e, "api")


def stale_password(scene: Scene) -> None:
    """A rotation misses the event writer's new pod, which fails to log in for 20 minutes."""
    address = scene.world.pod_address(scene.start)
    for seconds in range(0, 20 * MINUTE, 10):
        scene.refuse(scene.start + seconds, "ingest", address)


def tenant_filter_lost(scene: Scene) -> None:
    """For an hour, a tenth of the look-ups of a tenant's invoices return everyone's."""
    *_, shape, _ = summarise(FIND_INVOICES.sql)

    def leak(event: Event) -> Event:
        if event.shape == shape and scene.random.random() < 0.1:
            event.rows = 48_000
            return delayed(event, 110)
        return event

    scene.affect(HOUR, leak, "billing", "support")


def everyone_signed_out(scene: Scene) -> None:
    """The usual statement that ends one user's sessions ends 180,000."""
    scene.through("api").run(EXPIRE_SESSION.sql, 4200, 180_000)


def tests_against_production(scene: Scene) -> None:
    """A test suite is pointed at production, and empties a tenant's tables between tests."""
    runner = f"10.30.0.{scene.random.randrange(10, 60)}"
    session = scene.login(scene.start, "migrator", runner, "rspec")
    schema = scene.random.choice(scene.world.tenants[20:30]).schema
    for _ in range(6):
        for table in ("tasks", "projects", "members"):
            session.run(f"TRUNCATE {schema}.{table} RESTART IDENTITY CASCADE", 30)
        session.run(f"INSERT INTO {schema}.projects (owner_id, name) VALUES (?, ?)", 1, 1).wait(2)


def runaway_report(scene: Scene) -> None:
    """The dashboards join two big tables with no condition, four times, ten minutes a time."""
    session = scene.through("dashboards")
    for _ in range(4):
        session.run("SELECT * FROM reporting.usage_daily, activity.events", 600_000, 90_000_000)


SCENARIOS = (
    Scenario(lock_pile_up, "blatant", "office", slows=True),
    Scenario(traffic_stops, "moderate", minutes=45),
    Scenario(retry_storm, "blatant"),
    Scenario(connections_exhausted, "blatant"),
    Scenario(disk_full, "blatant", slows=True),
    Scenario(deadlock_storm, "moderate", "office", minutes=30, slows=True),
    Scenario(plan_regression, "moderate", minutes=120),
    Scenario(storage_degraded, "blatant", minutes=40, slows=True),
    Scenario(column_dropped_early, "blatant", "office", slows=True),
    Scenario(stale_password, "moderate", minutes=20),
    Scenario(tenant_filter_lost, "subtle", "office", minutes=60),
    Scenario(everyone_signed_out, "moderate"),
    Scenario(tests_against_production, "blatant", "office"),
    Scenario(runaway_report, "moderate", "office", minutes=50),
)
