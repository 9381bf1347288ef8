"""One entry of a farm's registry."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Turbine:
    id: str
    latitude: float | None = None
    longitude: float | None = None
    hub_height_m: float | None = None
    rotor_diameter_m: float | None = None
