"""Scorers that stand in for the activity model's grid, to show what it adds."""

from math import hypot

from monitor.activity.grid import ActivityGrid, GridState, Vector


class NoModel(ActivityGrid):
    def score(self, vector: Vector, is_person: bool) -> float:
        return 0.0


class VectorLength(ActivityGrid):
    def __init__(self, state: GridState, gain: float = 1.0) -> None:
        super().__init__(state)
        self.gain = gain

    def score(self, vector: Vector, is_person: bool) -> float:
        return self.gain * hypot(*vector.values())
