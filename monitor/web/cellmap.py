"""Flattens the grid onto a disc, with routine activity at its centre.

Each dimension has a sector. A point goes in the sector of its largest coordinate, as far out as it
is long, and leans towards its second largest. A linear projection would instead let two surprises
cancel, and draw the strangest events as routine.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from monitor.records.summary import Cell, ModelSummary, TopAnomaly

RADIUS = 190  # of the disc, in the picture's units
LEAN = 0.45  # of a sector's width, when the two largest coordinates are equal
DOT_RADII = (2.5, 13.0)
PIN_SPACING = 15
MIN_REACH = 4.0  # keeps a quiet server's mild surprises away from the rim


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    radius: float
    cell: Cell
    causes: str


@dataclass(frozen=True)
class Pin:
    x: float
    y: float
    oddity: TopAnomaly


class CellMap:
    def __init__(self, portrait: ModelSummary, dots: int, pins: int) -> None:
        self.dimensions = portrait.dimensions
        self._sector = math.tau / len(self.dimensions)
        oddities = sorted(portrait.oddities, key=lambda oddity: -oddity.score)[:pins]
        cells = _most_telling(portrait.cells, dots)
        points = [cell.centre for cell in cells] + [oddity.point for oddity in oddities]
        self._reach = 1.1 * max([MIN_REACH, *(math.hypot(*point) for point in points)])
        self.peeled = sum(cell.peeled for cell in portrait.cells)
        self.pins: list[Pin] = []
        for oddity in oddities:
            self.pins.append(Pin(*self._clear_of_pins(*self._place(oddity.point)), oddity))

        heaviest = math.log1p(max((cell.mass for cell in cells), default=0)) or 1
        least, most = DOT_RADII
        self.dots = [
            Dot(
                *self._place(cell.centre),
                radius=round(least + (most - least) * math.log1p(cell.mass) / heaviest, 1),
                cell=cell,
                causes=self._causes(cell.centre),
            )
            for cell in sorted(cells, key=lambda cell: (cell.peeled, -cell.mass))
        ]

    def borders(self) -> list[tuple[float, float]]:
        """The outer ends of the lines between sectors."""
        return [self._polar(index + 0.5, RADIUS) for index in range(len(self.dimensions))]

    def labels(self) -> list[tuple[float, float, str]]:
        return [
            (*self._polar(index, RADIUS + 14), name) for index, name in enumerate(self.dimensions)
        ]

    def _place(self, point: Sequence[float]) -> tuple[float, float]:
        length = math.hypot(*point)
        if not length:
            return 0.0, 0.0
        first, second = (_largest_first(point) * 2)[:2]
        lean = LEAN * abs(point[second] / point[first]) if second != first else 0
        clockwise = (second - first) % len(point) <= len(point) / 2
        # The root spreads out the many mild cells, which would otherwise crowd the centre.
        distance = RADIUS * math.sqrt(length / self._reach)
        return self._polar(first + (lean if clockwise else -lean), distance)

    def _clear_of_pins(self, x: float, y: float) -> tuple[float, float]:
        """A milder event gives way towards the centre, which keeps it in its sector."""
        while math.hypot(x, y) > PIN_SPACING and any(
            math.hypot(x - pin.x, y - pin.y) < PIN_SPACING for pin in self.pins
        ):
            x, y = x * 0.97, y * 0.97
        return round(x, 1), round(y, 1)

    def _polar(self, sectors: float, distance: float) -> tuple[float, float]:
        angle = sectors * self._sector
        return round(distance * math.sin(angle), 1), round(-distance * math.cos(angle), 1)

    def _causes(self, point: Sequence[float]) -> str:
        largest = (index for index in _largest_first(point)[:3] if point[index])
        return ", ".join(self.dimensions[index] for index in largest) or "routine"


def _largest_first(point: Sequence[float]) -> list[int]:
    return sorted(range(len(point)), key=lambda index: -abs(point[index]))


def _most_telling(cells: Sequence[Cell], limit: int) -> list[Cell]:
    """Half the room goes to the heaviest cells, and the rest to the peeled and the strangest."""
    by_mass = sorted(cells, key=lambda cell: -cell.mass)
    heavy, light = by_mass[: limit // 2], by_mass[limit // 2 :]
    light.sort(key=lambda cell: (not cell.peeled, -cell.score))
    return (heavy + light)[:limit]
