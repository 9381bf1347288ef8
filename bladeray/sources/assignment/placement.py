"""Where on the farm a photo was taken."""

from dataclasses import dataclass
from typing import Literal

from bladeray.sources.assignment.turbine import turbine_key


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
    taken_elsewhere: bool = False
    """It keeps its name, which its position contradicts."""
    site: str | None = None
    among_sites: bool = False
    """Its survey has several sites."""

    @property
    def key(self) -> str | None:
        """Which turbine: `WTG-01` in a survey of one site, `Nordvik/WTG-01` in one of several."""
        if self.turbine is None:
            return None
        return turbine_key(self.site if self.among_sites else None, self.turbine)
