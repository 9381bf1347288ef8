"""What is known about a drawn farm."""

from dataclasses import dataclass
from math import cos, radians, sin
from pathlib import Path
from typing import Literal

from bladeray.inspection.result import Box, Outline
from bladeray.sources.assignment.turbine import Turbine

Fault = Literal["blurred", "overexposed", "underexposed", "no_blade"]


@dataclass(frozen=True, slots=True)
class DrawnDefect:
    id: str
    """The same in every year."""
    turbine: str
    blade: str
    side: str
    label: str
    radius_m: float
    length_m: float
    width_m: float
    across: float
    """From -1 at one edge of its side to 1 at the other."""
    seed: int
    turn_deg: float = 0.0
    """The angle between its length and the blade's span."""

    @property
    def reach_m(self) -> tuple[float, float]:
        """How far it reaches from its middle, along the blade and across it."""
        along, across = abs(cos(radians(self.turn_deg))), abs(sin(radians(self.turn_deg)))
        return (
            (self.length_m * along + self.width_m * across) / 2,
            (self.length_m * across + self.width_m * along) / 2,
        )


@dataclass(frozen=True, slots=True)
class DrawnPhoto:
    path: str
    """Relative to the farm's `source`."""
    turbine: str
    blade: str
    side: str
    blade_px: Box | None
    defects_px: dict[str, Box]
    """By defect id."""
    outlines_px: dict[str, Outline]
    """The convex hull of each of those defects."""
    fault: Fault | None


@dataclass(frozen=True, slots=True)
class DrawnFarm:
    source: Path
    """The folder to survey."""
    registry_csv: Path
    registry: tuple[Turbine, ...]
    photos: tuple[DrawnPhoto, ...]
    defects: tuple[DrawnDefect, ...]
