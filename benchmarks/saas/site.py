"""The whole site as one stream of events, and its labels."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from random import Random

from benchmarks.labels import Labels, to_datetime
from benchmarks.saas import attacks, changes, faults, jobs, people
from benchmarks.saas.calendar import EVALUATE_FROM, MINUTE, Calendar
from benchmarks.saas.scene import Scenario, Scene
from benchmarks.saas.script import Script, Spell
from benchmarks.saas.traffic import SLICE, Traffic
from benchmarks.saas.world import World
from monitor.records.event import Event

SCENARIOS = (*changes.SCENARIOS, *faults.SCENARIOS, *attacks.SCENARIOS)
CLEARANCE = 20 * MINUTE  # between scenarios, so that an alert is plainly about one of them
PLACEMENT_TRIES = 200

time_of = attrgetter("time")


@dataclass(frozen=True)
class Site:
    seed: int = 1
    rate: float = 10.0  # statements a second, on average
    days: int = 14  # at least 2
    slow_ms: float | None = None  # log only slower statements and failures, without row counts

    def batches(self) -> Iterator[list[Event]]:
        """Every logged event in order of time, ten minutes to a list."""
        world, routine, scenes = self._stage()
        scripts = [routine, *scenes.values()]
        scripted = sorted((event for script in scripts for event in script.events), key=time_of)
        del scripted[: bisect_left(scripted, world.calendar.start, key=time_of)]
        spells = [spell for script in scripts for spell in script.spells]
        services = [
            Traffic(service, world.tenants, routine.random.getrandbits(64))
            for service in world.services.values()
        ]
        unfinished: list[Event] = []
        for start in range(int(world.calendar.start), int(world.calendar.end), SLICE):
            events = [event for service in services for event in service.draw(start, self.rate)]
            for spell in spells:
                if spell.start < start + SLICE and start < spell.end:
                    events = _cast(spell, events)
            unfinished += self._logged(events + _take_before(scripted, start + SLICE))
            unfinished.sort(key=time_of)
            yield _take_before(unfinished, start + SLICE)

    def labels(self) -> Labels:
        """An incident that leaves no trace in a log of slow statements has no label there."""
        world, _, scenes = self._stage()
        incidents, benign = [], []
        for scenario, scene in scenes.items():
            logged = self._logged(scene.events)
            if scenario.difficulty is None:
                benign.append(scenario.label(scene, logged))
            elif logged or scenario.slows or self.slow_ms is None:
                incidents.append(scenario.label(scene, logged))
        return Labels(
            site="saas" if self.slow_ms is None else "saas-slow",
            log_from=to_datetime(world.calendar.start),
            evaluate_from=to_datetime(EVALUATE_FROM),
            evaluate_to=to_datetime(world.calendar.end),
            pgaudit=self.slow_ms is None,
            incidents=sorted(incidents, key=attrgetter("windows")),
            benign_changes=benign,
        )

    def _stage(self) -> tuple[World, Script, dict[Scenario, Scene]]:
        world = World(Calendar(self.days), self.rate, Random(self.seed))
        routine = Script(Random(f"{self.seed} routine"))
        for part in (jobs, people, changes):
            part.schedule(world, routine)
        scenes: dict[Scenario, Scene] = {}
        for scenario in SCENARIOS:
            scene = Scene(Random(f"{self.seed} {scenario.play.__name__}"), world=world, start=0)
            for _ in range(PLACEMENT_TRIES):
                scene.start = scenario.propose_start(world, scene)
                if _is_clear(scenario, scene.start, scenes):
                    break
            scenario.play(scene)
            scenes[scenario] = scene
        return world, routine, scenes

    def _logged(self, events: list[Event]) -> list[Event]:
        if self.slow_ms is None:
            return events
        kept = [e for e in events if e.error or (e.duration_ms or 0) > self.slow_ms]
        for event in kept:
            event.rows = None
        return kept


def _is_clear(scenario: Scenario, start: float, scenes: dict[Scenario, Scene]) -> bool:
    return all(
        start > scene.start + other.minutes * MINUTE + CLEARANCE
        or scene.start > start + scenario.minutes * MINUTE + CLEARANCE
        for other, scene in scenes.items()
    )


def _cast(spell: Spell, events: list[Event]) -> list[Event]:
    altered = (spell.alter(e) if spell.start <= e.time < spell.end else e for e in events)
    return [event for event in altered if event is not None]


def _take_before(events: list[Event], moment: float) -> list[Event]:
    count = bisect_left(events, moment, key=time_of)
    taken = events[:count]
    del events[:count]
    return taken
