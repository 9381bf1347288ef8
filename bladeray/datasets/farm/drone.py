"""Where the drone flies, and the imperfect record of it that goes into each JPEG."""

import io
from datetime import datetime
from math import asin, atan2, degrees, radians, tan

import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from bladeray.datasets.farm.shape import TIP_RADIUS_M, BladeSide
from bladeray.photo.pose import Pose, metres_per_degree
from bladeray.sources.assignment.turbine import Turbine

_FOCAL_LENGTH_WIDTHS = 0.8
_OVERLAP = 0.3
_FIRST_RADIUS_M, _LAST_RADIUS_M = 5.0, TIP_RADIUS_M - 2.0


def plan_shots(
    random: np.random.Generator, side: BladeSide, stations: int, width_px: int
) -> list[Pose]:
    """Overlapping photos from root to tip, none of them quite square on."""
    height_px, focal_length_px = width_px * 3 // 4, width_px * _FOCAL_LENGTH_WIDTHS
    step_m = (_LAST_RADIUS_M - _FIRST_RADIUS_M) / max(stations - 1, 2)
    standoff_m = step_m / (1 - _OVERLAP) * focal_length_px / height_px
    along, across, out = side.axes
    poses = []
    for radius_m in np.linspace(_LAST_RADIUS_M, _FIRST_RADIUS_M, stations)[::-1]:
        aside = random.normal(0, 0.5) * side.half_sizes_m(radius_m)[0]
        target_m = side.hub_m + along * (radius_m + random.normal(0, 0.25)) + across * aside
        away = out + along * tan(radians(random.normal(0, 5))) + across * random.normal(0, 0.09)
        away /= np.linalg.norm(away)
        position_m = target_m + away * standoff_m * random.uniform(0.95, 1.12)
        yaw_deg, pitch_deg = degrees(atan2(-away[0], -away[1])), degrees(asin(-away[2]))
        poses.append(Pose(position_m, yaw_deg, pitch_deg, 0, focal_length_px, width_px, height_px))
    return poses


class Recorder:
    """The instruments on one flight. Their errors are partly fixed and partly fresh each photo."""

    def __init__(self, random: np.random.Generator, turbine: Turbine, rtk: bool) -> None:
        self._random, self._turbine, self._rtk = random, turbine, rtk
        self._jitter_m = 0.03 if rtk else 0.15
        # Height counts from the take-off point, which is never quite level with the tower's foot.
        self._bias_m = random.normal(0, (0.03, 0.03, 0.25) if rtk else (1.0, 1.0, 0.4))
        self._compass_bias_deg = random.normal(0, 1)

    def jpeg(self, pixels: np.ndarray, pose: Pose, range_m: float | None, when: datetime) -> bytes:
        error = self._random.normal
        east_m, north_m, up_m = pose.position_m + self._bias_m + error(0, self._jitter_m, 3)
        assert self._turbine.latitude is not None and self._turbine.longitude is not None
        per_degree_m = metres_per_degree(self._turbine.latitude)
        latitude = self._turbine.latitude + north_m / per_degree_m[1]
        longitude = self._turbine.longitude + east_m / per_degree_m[0]
        fields = {
            "GpsLatitude": f"{latitude:+.9f}",
            "GpsLongitude": f"{longitude:+.9f}",
            "RelativeAltitude": f"{up_m:+.3f}",
            "GimbalYawDegree": f"{pose.yaw_deg + self._compass_bias_deg + error(0, 0.3):+.2f}",
            "GimbalPitchDegree": f"{pose.pitch_deg + error(0, 0.3):+.2f}",
            "GimbalRollDegree": f"{pose.roll_deg:+.2f}",
            "RtkFlag": "50" if self._rtk else "16",
            "CalibratedFocalLength": f"{pose.focal_length_px:.3f}",
            "LRFStatus": "Normal" if range_m else "TooFar",
            "LRFTargetDistance": f"{range_m + error(0, 0.08) if range_m else 0:.3f}",
        }
        xmp = (
            '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
            '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
            '<rdf:Description xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/"'
            + "".join(f' drone-dji:{name}="{value}"' for name, value in fields.items())
            + "/></rdf:RDF></x:xmpmeta>"
        )
        exif = Image.Exif()
        exif[Base.Make], exif[Base.ImageDescription] = "bladeray", "Drawn, not photographed"
        exif[IFD.Exif] = {Base.DateTimeOriginal: f"{when:%Y:%m:%d %H:%M:%S}"}
        exif[IFD.GPSInfo] = {
            GPS.GPSLatitudeRef: "N" if latitude > 0 else "S",
            GPS.GPSLatitude: _sexagesimal(latitude),
            GPS.GPSLongitudeRef: "E" if longitude > 0 else "W",
            GPS.GPSLongitude: _sexagesimal(longitude),
        }
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "JPEG", quality=90, exif=exif, xmp=xmp.encode())
        return file.getvalue()


def _sexagesimal(angle_deg: float) -> tuple[float, float, float]:
    minutes, seconds = divmod(abs(float(angle_deg)) * 3600, 60)
    return (*divmod(minutes, 60), round(seconds, 4))
