"""One entry of a registry, and the key by which a survey knows a turbine."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Turbine:
    id: str
    latitude: float | None = None
    longitude: float | None = None
    hub_height_m: float | None = None
    rotor_diameter_m: float | None = None
    site: str | None = None
    among_sites: bool = False
    """Its survey has several sites."""

    @property
    def key(self) -> str:
        return turbine_key(self.site if self.among_sites else None, self.id)


def turbine_key(site: str | None, turbine: str) -> str:
    """Unique in a survey, and fit to show. Files and pages are named after it."""
    return turbine if site is None else f"{site}/{turbine}"
