"""`--turbines`: the farm's registry, and which of its turbines a position is at."""

import bisect
import math
import os
from collections.abc import Sequence

from bladeray.errors import UsageError
from bladeray.sources.assignment.turbine import Turbine
from bladeray.sources.sheet import read_sheet

TURBINE_HEADINGS = ("turbine", "turbine_id", "turbine_name", "turbine_no", "wtg", "wtg_id")
_COLUMNS = {
    # USWTDB has only case_id, so a column of the operator's own names comes first.
    "turbine": (*TURBINE_HEADINGS, "alias", "label", "id", "name", "case_id"),
    "latitude": ("latitude", "lat", "ylat", "latitude_deg", "lat_deg"),
    "longitude": ("longitude", "lon", "long", "lng", "xlong", "longitude_deg", "lon_deg"),
    "hub_height_m": ("hub_height_m", "hub_height", "t_hh"),
    "rotor_diameter_m": ("rotor_diameter_m", "rotor_diameter", "t_rd"),
}

_METRES_PER_DEGREE = 111_195.0
_USUAL_ROTOR_DIAMETER_M = 160.0
_STAND_OFF_M = 100.0
"""How far beyond the blade tips a drone may be, with the error of both positions."""


def read_registry(location: str | os.PathLike[str]) -> tuple[Turbine, ...]:
    turbines: dict[str, Turbine] = {}
    for row in read_sheet(location, _COLUMNS, required="turbine"):
        if "turbine" not in row.cells:
            raise row.error("the turbine has no name")
        turbine = Turbine(
            row.cells["turbine"],
            row.number("latitude", -90, 90),
            row.number("longitude", -180, 180),
            row.number("hub_height_m", 0, 400) or None,
            row.number("rotor_diameter_m", 0, 500) or None,
        )
        if (turbine.latitude is None) != (turbine.longitude is None):
            raise row.error(f"{turbine.id} needs both a latitude and a longitude, or neither")
        if turbines.setdefault(turbine.id, turbine) != turbine:
            raise row.error(f"{turbine.id} is listed twice, with different values")
    if not turbines:
        raise UsageError(f"{location} lists no turbines")
    return tuple(turbines.values())


def distance_m(turbine: Turbine, latitude: float, longitude: float) -> float | None:
    if turbine.latitude is None or turbine.longitude is None:
        return None
    east = ((longitude - turbine.longitude + 180) % 360 - 180) * math.cos(math.radians(latitude))
    return math.hypot(east, latitude - turbine.latitude) * _METRES_PER_DEGREE


def reach_m(turbine: Turbine) -> float:
    """How far from the tower a photo of this turbine may be taken."""
    return (turbine.rotor_diameter_m or _USUAL_ROTOR_DIAMETER_M) / 2 + _STAND_OFF_M


class TurbineIndex:
    """The turbines with a position, from south to north, so that a look-up visits few of them."""

    def __init__(self, registry: Sequence[Turbine]) -> None:
        placed = sorted(
            (each.latitude, each.id, each) for each in registry if each.latitude is not None
        )
        self._latitudes = [latitude for latitude, _, _ in placed]
        self._turbines = [turbine for _, _, turbine in placed]
        self._reach_deg = max(map(reach_m, registry), default=0) / _METRES_PER_DEGREE

    def __bool__(self) -> bool:
        return bool(self._turbines)

    def at(self, latitude: float, longitude: float) -> Turbine | None:
        """The nearest turbine within reach."""
        first = bisect.bisect_left(self._latitudes, latitude - self._reach_deg)
        last = bisect.bisect_right(self._latitudes, latitude + self._reach_deg)
        within_reach = [
            (distance, turbine.id, turbine)
            for turbine in self._turbines[first:last]
            if (distance := distance_m(turbine, latitude, longitude)) is not None
            and distance <= reach_m(turbine)
        ]
        return min(within_reach)[2] if within_reach else None
