"""Which turbine, blade and side a file belongs to: by manifest, pattern, folder and position."""

from collections.abc import Sequence
from dataclasses import replace

from bladeray.sources.assignment.folders import (
    blade_and_side,
    folders_of,
    standard_side,
    turbine_folder,
)
from bladeray.sources.assignment.manifest import Manifest
from bladeray.sources.assignment.pattern import Pattern
from bladeray.sources.assignment.placement import Placement
from bladeray.sources.assignment.registry import TurbineIndex, distance_m, reach_m
from bladeray.sources.assignment.turbine import Turbine

Position = tuple[float, float]
"""Latitude and longitude."""

_UNLISTED = Placement()


class Assigner:
    def __init__(
        self,
        pattern: Pattern | None = None,
        manifest: Manifest | None = None,
        registry: Sequence[Turbine] = (),
    ) -> None:
        self.pattern, self.manifest, self.registry = pattern, manifest, registry
        self.in_wrapper = False
        """SOURCE is an archive, and one top folder holds all of it."""
        self._turbines = {turbine.id: turbine for turbine in registry}
        self._map = TurbineIndex(registry)
        # Once the user has said how turbines are named, a folder's name would be a guess.
        self._folders_name_turbines = not (
            (pattern and "turbine" in pattern.fields) or (manifest and manifest.names_turbines)
        )

    @property
    def uses_positions(self) -> bool:
        return bool(self._map)

    def place(self, path: str, position: Position | None = None) -> Placement:
        named = self._by_name(path)
        if position is None or not self._map:
            return named
        nearest = self._map.at(*position)
        if named.turbine in self._turbines:
            conflict = _conflict(self._turbines[named.turbine], nearest, position)
            return replace(named, conflict=conflict, taken_elsewhere=True) if conflict else named
        # A folder that is not in the registry may be a memory card. Other names were meant.
        meant = named.assigned_by in ("pattern", "manifest")
        if nearest:
            conflict = f"named {named.turbine}, which is not in the registry" if meant else None
            return replace(named, turbine=nearest.id, assigned_by="gps", conflict=conflict)
        if meant or named.turbine is None:
            return named
        conflict = f"filed under {named.turbine}, and taken at no turbine of the registry"
        return replace(named, turbine=None, assigned_by=None, conflict=conflict)

    def _by_name(self, path: str) -> Placement:
        listed = (self.manifest and self.manifest.placement_of(path)) or _UNLISTED
        fields = (self.pattern and self.pattern.match(path)) or {}
        folders = folders_of(path)

        turbine, assigned_by = listed.turbine, listed.assigned_by
        if turbine is None and "turbine" in fields:
            turbine, assigned_by = fields["turbine"], "pattern"
        elif turbine is None and self._folders_name_turbines:
            registered = next((name for name in folders if name in self._turbines), None)
            turbine = registered or turbine_folder(folders, self.in_wrapper)
            assigned_by = "folder" if turbine else None

        # The turbine's own folder is left out, or turbine "A" would be blade A.
        blade, side = blade_and_side(tuple(name for name in folders if name != turbine), path)
        return Placement(
            turbine,
            listed.blade or fields.get("blade") or blade,
            listed.side or standard_side(fields.get("side", "")) or side,
            assigned_by,
            mm_per_px=listed.mm_per_px,
            radius_m=listed.radius_m,
        )


def _conflict(named: Turbine, nearest: Turbine | None, position: Position) -> str | None:
    distance = distance_m(named, *position)
    if nearest and nearest != named:
        return f"named {named.id}, but taken at {nearest.id}"
    if distance is not None and distance > reach_m(named):
        return f"named {named.id}, but taken {distance:,.0f} m from it"
    return None
