"""What the camera recorded about a shot."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Camera:
    """Each field is None where the file does not say, or says something implausible."""

    taken_at: datetime | None = None
    """The camera's own clock, without a time zone."""
    latitude: float | None = None
    longitude: float | None = None
    relative_altitude_m: float | None = None
    """Above the take-off point, which need not be the tower's base."""
    yaw_deg: float | None = None
    """Of the gimbal, clockwise from north."""
    pitch_deg: float | None = None
    """Of the gimbal, positive upwards."""
    roll_deg: float | None = None
    focal_length_px: float | None = None
    range_m: float | None = None
    """Laser distance to the middle of the frame."""
    rtk_fixed: bool | None = None
    """Whether the position is good to centimetres."""
    thermal: bool = False
