"""Distances on the ground, and which turbine a position is at."""

import bisect
import math
from collections.abc import Iterable

from bladeray.sources.assignment.turbine import Turbine

Position = tuple[float, float]
"""Latitude and longitude."""

_METRES_PER_DEGREE = 111_195.0
_USUAL_ROTOR_DIAMETER_M = 160.0
_STAND_OFF_M = 100.0
"""How far beyond the blade tips a drone may be, with the error of both positions."""


def metres_between(one: Position, other: Position) -> float:
    east = ((other[1] - one[1] + 180) % 360 - 180) * math.cos(math.radians(other[0]))
    return math.hypot(east, other[0] - one[0]) * _METRES_PER_DEGREE


def reach_m(turbine: Turbine) -> float:
    """How far from the tower a photo of this turbine may be taken."""
    return (turbine.rotor_diameter_m or _USUAL_ROTOR_DIAMETER_M) / 2 + _STAND_OFF_M


class TurbineIndex:
    """The turbines with a position, from south to north, so that a look-up visits few of them."""

    def __init__(self, turbines: Iterable[Turbine]) -> None:
        placed = ((each.position, each) for each in turbines if each.position)
        self._placed = sorted(placed, key=lambda pair: pair[0])
        self._latitudes = [position[0] for position, _ in self._placed]
        self._reach_m = max((reach_m(each) for _, each in self._placed), default=0)

    def __bool__(self) -> bool:
        return bool(self._placed)

    def near(self, position: Position, radius_m: float) -> list[tuple[float, Turbine]]:
        """With their distances, the nearest first."""
        span_deg = radius_m / _METRES_PER_DEGREE
        first = bisect.bisect_left(self._latitudes, position[0] - span_deg)
        last = bisect.bisect_right(self._latitudes, position[0] + span_deg)
        band = ((metres_between(at, position), each) for at, each in self._placed[first:last])
        return sorted((pair for pair in band if pair[0] <= radius_m), key=lambda pair: pair[0])

    def at(self, position: Position) -> Turbine | None:
        """The nearest turbine within reach."""
        near = self.near(position, self._reach_m)
        return next((each for distance_m, each in near if distance_m <= reach_m(each)), None)
