"""Findings that a model dismissed. Only the report knows their size, and so what they may be."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from bladeray.report.defects.sightings import sighting_of
from bladeray.report.geometry import Shot
from bladeray.report.rules import URGENT_SEVERITY, Facts, Rules
from bladeray.report.spots import Spot, spots_of
from bladeray.sources.assignment.turbine import Turbine


def dismissed_spots(shot: Shot) -> list[Spot]:
    """Those that the report leaves out, and that no person has judged."""
    inspection = shot.inspection
    if not inspection.dismissed:
        return []
    verdicts = [spot.said for spot in shot.spots if spot.said]
    dismissed = [each.finding for each in inspection.dismissed]
    spots = spots_of(shot.record.digest, inspection.findings, verdicts, dismissed)
    reported = {spot.id for spot in shot.spots}
    return [spot for spot in spots if spot.decision == "dismissed" and spot.id not in reported]


def with_urgent_dismissals(
    shots: Sequence[Shot], turbine: Turbine | None, rules: Rules
) -> list[Shot]:
    """The same shots, where each dismissed finding that the rules may make urgent is back."""
    diameter_m = turbine.rotor_diameter_m if turbine else None
    restored = []
    for shot in shots:
        urgent = [
            replace(spot, is_dismissed=False)
            for spot in dismissed_spots(shot)
            if _may_be_urgent(shot, spot, diameter_m, rules)
        ]
        restored.append(replace(shot, spots=[*shot.spots, *urgent]) if urgent else shot)
    return restored


def _may_be_urgent(shot: Shot, spot: Spot, diameter_m: float | None, rules: Rules) -> bool:
    sighting = sighting_of(shot, spot, boxes_are_blades=False)
    length_cm = None
    if sighting.size_cm:  # What runs out of the photo may be of any length.
        length_cm = inf if sighting.cut_off else sighting.size_cm[0]
    facts = Facts(spot.label, shot.record.placement.side, length_cm, sighting.radius_m, diameter_m)
    return rules.grade(facts).severity >= URGENT_SEVERITY
