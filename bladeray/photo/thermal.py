"""Whether a photo comes from a thermal camera. Each maker says so in its own way."""

import re

from bladeray.photo.jpeg import Jpeg
from bladeray.photo.metadata import Metadata
from bladeray.photo.raster import Raster

_SIGNS_IN_XMP = {
    "ImageSource": "infraredcamera",  # DJI
    "CameraSource": "infrared",  # Skydio
    "BandName": "lwir",  # FLIR, MicaSense and others who follow Pix4D
}
_THERMAL_CAMERA = re.compile(r"\b(?:FLIR|Boson|Lepton|Z?XT[ _-]?[2RS]?\b)", re.IGNORECASE)
_SENSOR_SIZES_PX = ((1280, 1024), (640, 512), (336, 256), (320, 256))
_LONGEST_SIDE_PX = 1280
_LEAST_READINGS_BYTES = 160 * 120 * 2


def is_thermal(file: Jpeg | Raster, metadata: Metadata) -> bool:
    fields = metadata.other_xmp | metadata.dji
    if any(fields.get(name, "").lower() == sign for name, sign in _SIGNS_IN_XMP.items()):
        return True
    if isinstance(file, Jpeg) and file.has_flir_data:
        return True
    # The same cameras take ordinary photos too, which are larger.
    if max(file.width_px, file.height_px) > _LONGEST_SIDE_PX:
        return False
    name = metadata.camera_name
    has_sensors_size = (file.width_px, file.height_px) in _SENSOR_SIZES_PX
    if has_sensors_size and (_THERMAL_CAMERA.search(name) or name.startswith("Autel")):
        return True
    if isinstance(file, Jpeg):
        return name.startswith("DJI") and file.readings_bytes >= _LEAST_READINGS_BYTES
    return has_sensors_size and file.is_16_bit_grey
