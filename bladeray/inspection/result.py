"""What inspecting one photo gives. Pixels refer to the upright photo at its full size."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, with_config

from bladeray.photo.camera import Camera

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1."""
Outline = tuple[tuple[float, float], ...]
"""The corners of a polygon, each an x and a y. The last is joined to the first."""

STRUCTURAL = ("crack", "lightning")
"""The classes that are never given a milder name on doubtful evidence."""
UNUSUAL = "unusual"
"""The label of a spot that is unlike ordinary blade, and that no class accounts for."""

_BYTES_AS_BASE64 = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


@dataclass(frozen=True, slots=True)
class Finding:
    label: str
    confidence: float
    x0_px: float
    y0_px: float
    x1_px: float
    y1_px: float
    model: str
    outline_px: Outline | None = None
    """Around the defect itself, in about 64 points at most. None from a model that gives boxes."""

    @property
    def box_px(self) -> Box:
        return (self.x0_px, self.y0_px, self.x1_px, self.y1_px)


@with_config(_BYTES_AS_BASE64)
@dataclass(frozen=True, slots=True)
class Heat:
    """How unusual each patch is, on a small grid that is stretched over `box_px`."""

    box_px: Box
    columns: int
    packed: bytes

    @property
    def levels(self) -> NDArray[np.uint8]:
        """Rows x columns. 0 is ordinary or not blade, and 128 is unusual enough to report."""
        return np.frombuffer(self.packed, np.uint8).reshape(-1, self.columns)


@with_config(_BYTES_AS_BASE64)
@dataclass(frozen=True, slots=True)
class Signature:
    """What the ViT saw in a finding, so that comparing and learning need no model."""

    packed: bytes
    heat: Heat | None = None

    @classmethod
    def of(cls, embedding: NDArray[np.floating], heat: Heat | None = None) -> "Signature":
        unit = embedding / max(float(np.linalg.norm(embedding)), 1e-9)
        return cls(unit.astype("<f2").tobytes(), heat)

    @property
    def embedding(self) -> NDArray[np.float32]:
        """Of unit length, so the dot product of two is their similarity."""
        return np.frombuffer(self.packed, "<f2").astype(np.float32)


@with_config(_BYTES_AS_BASE64)
@dataclass(frozen=True, slots=True)
class Dismissal:
    """A finding that a model set aside, because reviewers rejected others just like it."""

    finding: Finding
    signature: Signature


@with_config(_BYTES_AS_BASE64)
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
    signatures: tuple[Signature, ...] = ()
    """One for each finding, or none at all from a model that does not seek unusual spots."""
    blade_outlines_px: tuple[Outline, ...] = ()
    """Roughly around each blade. There are none from a model that only boxes blades."""
    dismissed: tuple[Dismissal, ...] = ()

    @property
    def all_findings(self) -> tuple[Finding, ...]:
        """Those that are reported, and then those that were dismissed."""
        return (*self.findings, *(each.finding for each in self.dismissed))

    @property
    def all_signatures(self) -> tuple[Signature, ...]:
        return (*self.signatures, *(each.signature for each in self.dismissed))


def plain_boxes(boxes: NDArray[np.number]) -> tuple[Box, ...]:
    return tuple((x0, y0, x1, y1) for x0, y0, x1, y1 in boxes.astype(float).tolist())
