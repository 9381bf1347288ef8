"""Where on the farm a photo was taken."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Placement:
    """It comes from names, tables and GPS, so it can change without a model being run again."""

    turbine: str | None = None
    blade: str | None = None
    side: str | None = None
    assigned_by: Literal["folder", "pattern", "manifest", "gps"] | None = None
    conflict: str | None = None
    """Set where the name and the position point to different turbines."""
    mm_per_px: float | None = None
    radius_m: float | None = None
    """Distance from the hub, where the manifest gives it."""
