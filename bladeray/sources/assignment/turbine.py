"""One entry of a registry, and the key by which a survey knows a turbine."""

from dataclasses import dataclass, field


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
    alias: str | None = field(default=None, compare=False)
    """Another name that the registry has for it."""
    line: int = field(default=0, compare=False)

    @property
    def position(self) -> tuple[float, float] | None:
        if self.latitude is None or self.longitude is None:
            return None
        return self.latitude, self.longitude

    @property
    def key(self) -> str:
        return turbine_key(self.site if self.among_sites else None, self.id)


def turbine_key(site: str | None, turbine: str) -> str:
    """Unique in a survey, and fit to show. Files and pages are named after it."""
    return turbine if site is None else f"{site}/{turbine}"
