"""EXIF and DJI's XMP. A field that is broken or implausible is None, and costs nothing else."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from bladeray.photo.camera import Camera
from bladeray.photo.metadata_limit import TagReader
from bladeray.photo.xmp import read_xmp

# Pillow warns of each broken tag, without naming the file.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")

_TIME = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)\D(\d\d)\D(\d\d)\D(\d\d)")
_RTK_FIXED = 50


@dataclass(frozen=True, slots=True)
class Metadata:
    tags: dict[int, Any]
    gps: dict[int, Any]
    dji: dict[str, str]
    other_xmp: dict[str, str]

    @classmethod
    def parse(cls, exif: bytes, xmp: list[bytes]) -> "Metadata":
        tags: dict[int, Any] = {}
        gps: dict[int, Any] = {}
        if exif:
            # Pillow fails on damaged directories in many ways. Each is read apart from the rest.
            directory = Image.Exif()
            with suppress(Exception):
                directory.load_from_fp(TagReader(exif.removeprefix(b"Exif\0\0")))
            for tag in (Base.Orientation, Base.Make, Base.Model):
                with suppress(Exception):
                    tags[tag] = directory[tag]
            with suppress(Exception):
                tags = directory.get_ifd(IFD.Exif) | tags
            with suppress(Exception):
                gps = directory.get_ifd(IFD.GPSInfo)
        return cls(tags, gps, *read_xmp(xmp))

    @property
    def camera_name(self) -> str:
        return " ".join(_text(self.tags.get(tag)) for tag in (Base.Make, Base.Model))

    @property
    def orientation(self) -> int:
        """The EXIF code, 1 to 8, that says how the stored pixels are turned."""
        return int(_number(self.tags.get(Base.Orientation), 1, 8) or 1)

    def camera(self, width_px: int, height_px: int, thermal: bool = False) -> Camera:
        latitude, longitude = self._position()
        yaw_deg, pitch_deg, roll_deg = self._gimbal_deg()
        rtk_flag = _number(self.dji.get("RtkFlag"), 0, 255)
        laser_hit = self.dji.get("LRFStatus") == "Normal"
        return Camera(
            taken_at=self._taken_at(),
            latitude=latitude,
            longitude=longitude,
            relative_altitude_m=_number(self.dji.get("RelativeAltitude"), -2000, 5000),
            yaw_deg=yaw_deg,
            pitch_deg=pitch_deg,
            roll_deg=roll_deg,
            focal_length_px=self._focal_length_px(*sorted((width_px, height_px))),
            range_m=_number(self.dji.get("LRFTargetDistance"), 0.1, 3000) if laser_hit else None,
            rtk_fixed=None if rtk_flag is None else rtk_flag == _RTK_FIXED,
            thermal=thermal,
        )

    def _gimbal_deg(self) -> tuple[float | None, float | None, float | None]:
        yaw, pitch, roll = (
            _number(self.dji.get(f"Gimbal{axis}Degree"), -limit, limit)
            for axis, limit in (("Yaw", 360), ("Pitch", 180), ("Roll", 180))
        )
        # The Mini 2 writes zeros whichever way it looks.
        return (yaw, pitch, roll) if yaw or pitch or roll else (None, None, None)

    def _taken_at(self) -> datetime | None:
        # The plain DateTime tag is not asked: editors set it to the time of saving.
        for tag in (Base.DateTimeOriginal, Base.DateTimeDigitized):
            if found := _TIME.match(_text(self.tags.get(tag))):
                year, month, day, hour, minute, second = map(int, found.groups())
                with suppress(ValueError):
                    if 1990 <= year <= 2200:
                        return datetime(year, month, day, hour, minute, second)
        return None

    def _position(self) -> tuple[float, float] | tuple[None, None]:
        from_xmp = (
            _number(self.dji.get("GpsLatitude"), -90, 90),
            _number(self.dji.get("GpsLongitude", self.dji.get("GpsLongtitude")), -180, 180),
        )
        from_exif = (
            self._angle_deg(GPS.GPSLatitude, GPS.GPSLatitudeRef, "N", "S", 90),
            self._angle_deg(GPS.GPSLongitude, GPS.GPSLongitudeRef, "E", "W", 180),
        )
        if self.dji.get("GpsStatus") != "Invalid":
            for latitude, longitude in (from_xmp, from_exif):
                # Receivers without a fix write zeros.
                if latitude is not None and longitude is not None and (latitude or longitude):
                    return latitude, longitude
        return None, None

    def _angle_deg(self, tag: int, side_tag: int, plus: str, minus: str, top: int) -> float | None:
        parts, side = self.gps.get(tag), _text(self.gps.get(side_tag)).upper()
        if not isinstance(parts, tuple) or len(parts) != 3 or side not in (plus, minus):
            return None
        degrees, minutes, seconds = (_number(part, 0, 180) for part in parts)
        if degrees is None or minutes is None or seconds is None:
            return None
        angle = degrees + minutes / 60 + seconds / 3600
        return _number(angle if side == plus else -angle, -top, top)

    def _focal_length_px(self, short_px: int, long_px: int) -> float | None:
        """In this file's pixels, which are fewer than the camera's if it was resized."""
        if _number(self.tags.get(Base.DigitalZoomRatio), 1.01, 1000):
            return None  # Makers differ on whether the focal length includes it.
        shot = [self.tags.get(Base.ExifImageWidth), self.tags.get(Base.ExifImageHeight)]
        shot_short_px, shot_long_px = sorted(_number(side, 1, 1e6) or 0 for side in shot)
        if shot_short_px and abs(shot_long_px / shot_short_px * short_px / long_px - 1) > 0.01:
            return None  # Cropped, and perhaps resized too.
        calibrated_px = _number(self.dji.get("CalibratedFocalLength"), 100, 1e6)
        centre_px = _number(self.dji.get("CalibratedOpticalCenterX"), 100, 1e5)
        if calibrated_px:
            sensor_px = 2 * centre_px if centre_px else shot_long_px or long_px
            return calibrated_px * long_px / sensor_px
        if equivalent_mm := _number(self.tags.get(Base.FocalLengthIn35mmFilm), 5, 5000):
            # Equivalence is by diagonal. Drones cut 16:9 from a 4:3 sensor, at its full width.
            frame_width_mm = 36.0 if abs(long_px / short_px - 1.5) < 0.03 else 34.6
            return equivalent_mm * long_px / frame_width_mm
        return None


def _text(value: object) -> str:
    return value.strip("\0 ") if isinstance(value, str) else ""


def _number(value: Any, lowest: float, highest: float) -> float | None:
    """A number, a rational, or text such as `+84.10` or `610/1000`, if it is within bounds."""
    try:
        top, _, bottom = value.partition("/") if isinstance(value, str) else (value, "", "")
        number = float(top) / float(bottom or 1)
    except (TypeError, ValueError, ZeroDivisionError):
        return None
    return number if lowest <= number <= highest else None
