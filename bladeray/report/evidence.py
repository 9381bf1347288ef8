"""What the report needs from a photo's pixels, taken while the photo is decoded."""

from bladeray.inspection.result import Inspection
from bladeray.photo.decode import Photo

FORMAT_VERSION = 1


def collect(photo: Photo, inspection: Inspection) -> bytes:
    return b""
