"""What inspecting one photo gives. Pixels refer to the upright photo at its full size."""

from dataclasses import dataclass
from typing import Literal

from bladeray.photo.camera import Camera

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1."""


@dataclass(frozen=True, slots=True)
class Finding:
    label: str
    confidence: float
    x0_px: float
    y0_px: float
    x1_px: float
    y1_px: float
    model: str

    @property
    def box_px(self) -> Box:
        return (self.x0_px, self.y0_px, self.x1_px, self.y1_px)


@dataclass(frozen=True, slots=True)
class Inspection:
    status: Literal["inspected", "no_blade"]
    width_px: int
    height_px: int
    camera: Camera
    findings: tuple[Finding, ...] = ()
    blades_px: tuple[Box, ...] = ()
    """Where blades were seen."""
    tiles_px: tuple[Box, ...] = ()
    """The close-ups that were looked at, without the whole-frame pass."""
