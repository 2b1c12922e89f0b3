"""Change that is no incident. What happens every day or two has no label: it is ordinary."""

from benchmarks.saas import people
from benchmarks.saas.calendar import DAY, HOUR, MINUTE, at, local
from benchmarks.saas.pools import ROLLOUT
from benchmarks.saas.scene import Scenario, Scene
from benchmarks.saas.script import Script, Spell, delayed, failed
from benchmarks.saas.world import FAILOVER_SECONDS, Surge, World
from monitor.records.event import Event


def schedule(world: World, script: Script) -> None:
    """Every other day or so the cache goes cold, and a mailing brings a small crowd."""
    for _ in range(world.calendar.days // 2):
        start = script.random.uniform(world.calendar.start, world.calendar.end)
        script.spells.append(_cold(script, start, script.random.uniform(2, 6) * MINUTE))
        start = script.random.uniform(world.calendar.start, world.calendar.end)
        world.surges.append(Surge(start, start + 20 * MINUTE, script.random.uniform(1.3, 2)))


def _cold(script: Script, start: float, seconds: float) -> Spell:
    def read_from_disk(event: Event) -> Event:
        coldness = 1 - (event.time - start) / seconds
        if event.tables and script.random.random() < coldness / 2:
            return delayed(event, script.random.lognormvariate(1.5, 1.2))
        return event

    return Spell(start, start + seconds, read_from_disk)


def failover(scene: Scene) -> None:
    """The standby takes over: 40 silent seconds, every pool reconnects, and the cache is cold."""
    recovered = scene.world.recovered
    scene.start = recovered - FAILOVER_SECONDS
    scene.affect(
        FAILOVER_SECONDS, lambda e: failed(e, "other") if e.time < scene.start + 1 else None
    )
    for connection in scene.world.connections(scene.start, scene.start):
        moment = recovered - scene.random.uniform(0, 5)
        scene.refuse(moment, connection.user, connection.client, "other")
    scene.spells.append(_cold(scene, recovered, 10 * MINUTE))
    session = people.sign_in(scene, people.SECOND_DBA, recovered + 4 * MINUTE)
    session.run("SELECT pg_is_in_recovery()", 1, 1).wait(15)
    session.run("SELECT * FROM pg_stat_replication", 2, 1).wait(30).run("ANALYZE", 50_000)


def nodes_replaced(scene: Scene) -> None:
    """A Kubernetes upgrade moves every pod to new nodes, in /24s beside the old ones."""
    scene.start = scene.world.nodes_replaced
    scene.affect(ROLLOUT + HOUR, lambda e: e, "api", "worker", "billing", "ingest", "support")


def traffic_spike(scene: Scene) -> None:
    """A launch triples the customers' traffic for an hour and a half."""
    scene.affect(90 * MINUTE, lambda event: event, "api", "billing", "ingest")
    scene.world.surges.append(Surge(scene.start, scene.start + 90 * MINUTE, 3))


def new_analyst(scene: Scene) -> None:
    """A DBA creates a role for a new colleague, who then works like the other analysts."""
    dba, person = people.LEAD_DBA, people.NEW_ANALYST
    session = scene.login(scene.start, dba.user, dba.desk, dba.application)
    session.run(f"CREATE ROLE {person.user} LOGIN PASSWORD ?", 5).wait(10)
    session.run(f"GRANT analysts TO {person.user}")
    for day in scene.world.calendar.workdays():
        if day >= local(scene.start).date():
            moment = max(at(day, scene.random.uniform(9, 16)), scene.start + 20 * MINUTE)
            people.analyse(scene, person, moment)


def month_end(scene: Scene) -> None:
    """The reporting job's monthly run, which the learning days did not include."""
    scene.start = at(local(scene.world.calendar.end - DAY / 2).date(), 6.5)
    session = scene.login(scene.start, "reports_cron", "10.20.2.6", "psql")
    for name in ("revenue", "signups", "churn"):
        session.run(f"REFRESH MATERIALIZED VIEW CONCURRENTLY reporting.{name}", 30_000)


SCENARIOS = (
    Scenario(failover),
    Scenario(nodes_replaced),
    Scenario(month_end),
    Scenario(traffic_spike, hours="office", minutes=90),
    Scenario(new_analyst, hours="office"),
)
