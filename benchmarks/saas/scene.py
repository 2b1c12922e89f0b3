"""A labelled episode, good or bad: where it falls in time, and the label that it earns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from benchmarks.labels import Label, to_datetime
from benchmarks.saas.calendar import EVALUATE_FROM, HOUR, MINUTE, at
from benchmarks.saas.pools import Connection
from benchmarks.saas.script import Script, Session, Spell
from benchmarks.saas.world import World
from monitor.records.event import Event

Hours = Literal["any", "office", "night"]
WINDOW_GAP = HOUR  # activity after a longer pause is a new window


@dataclass
class Scene(Script):
    """A script that remembers whom its spells touch."""

    world: World = field(kw_only=True)
    start: float = field(kw_only=True)
    involved: list[Connection] = field(default_factory=list)

    def through(self, service: str) -> Session:
        return self.borrow(self.start, self.world.connection(service, self.start))

    def affect(
        self, seconds: float, alter: Callable[[Event], Event | None], *services: str
    ) -> None:
        """Alter the named services' statements from now on. With none named, everyone's."""
        connections = self.world.connections(self.start, self.start + seconds, *services)
        users = {connection.user for connection in connections}
        self.involved += connections
        self.spells.append(
            Spell(self.start, self.start + seconds, lambda e: alter(e) if e.user in users else e)
        )


@dataclass(frozen=True)
class Scenario:
    play: Callable[[Scene], None]  # its name is the label's kind, and its docstring the description
    difficulty: Literal["blatant", "moderate", "subtle"] | None = None  # None for a benign change
    hours: Hours = "any"
    minutes: float = 15  # kept clear of other scenarios
    slows: bool = False  # its spell leaves slow or failed statements

    def propose_start(self, world: World, script: Script) -> float:
        random = script.random
        if self.hours == "any":
            return random.uniform(EVALUATE_FROM, world.calendar.end - self.minutes * MINUTE - HOUR)
        first, last = (9, 17) if self.hours == "office" else (2, 5)
        return at(world.evaluated_workday(), random.uniform(first, last - self.minutes / 60))

    def label(self, scene: Scene, events: list[Event]) -> Label:
        """`events` are those of the scene's that reached the log."""
        periods = [(event.time, event.time) for event in scene.events]
        periods += [(spell.start, spell.end) for spell in scene.spells]
        windows: list[list[float]] = []
        for start, end in sorted(period for period in periods if period[0] >= EVALUATE_FROM):
            if not windows or start - windows[-1][1] > WINDOW_GAP:
                windows.append([start, end])
            windows[-1][1] = max(windows[-1][1], end)
        cast = [*scene.events, *scene.involved]
        return Label(
            id=f"saas-{self.play.__name__}",
            kind=self.play.__name__,
            difficulty=self.difficulty,
            windows=[(to_datetime(int(a)), to_datetime(int(b) + 1)) for a, b in windows],
            users=sorted({member.user for member in cast if member.user}),
            clients=sorted({member.client for member in cast if member.client}),
            description=" ".join((self.play.__doc__ or "").split()),
            statements=sum(event.kind == "statement" for event in events),
            failed_logins=sum(event.kind == "login" and bool(event.error) for event in events),
        )
