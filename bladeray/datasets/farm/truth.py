"""What is known about a drawn farm."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bladeray.inspection.result import Box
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
    fault: Fault | None


@dataclass(frozen=True, slots=True)
class DrawnFarm:
    source: Path
    """The folder to survey."""
    registry_csv: Path
    registry: tuple[Turbine, ...]
    photos: tuple[DrawnPhoto, ...]
    defects: tuple[DrawnDefect, ...]
