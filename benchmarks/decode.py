"""Time from a JPEG's bytes to upright RGB, beside Pillow and OpenCV.

python -m benchmarks.decode PHOTOS
"""

import io
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from bladeray.photo.decode import open_photo

OPENCV_FLAGS = {1: cv2.IMREAD_COLOR, 4: cv2.IMREAD_REDUCED_COLOR_4, 8: cv2.IMREAD_REDUCED_COLOR_8}


def with_bladeray(reduction: int, content: bytes) -> object:
    photo = open_photo(content)
    return photo.pixels(min(photo.width_px, photo.height_px) // reduction)


def with_pillow(reduction: int, content: bytes) -> object:
    image = Image.open(io.BytesIO(content))
    image.draft("RGB", (image.width // reduction, image.height // reduction))
    ImageOps.exif_transpose(image, in_place=True)
    return np.asarray(image)


def with_opencv(reduction: int, content: bytes) -> object:
    flags = OPENCV_FLAGS[reduction] & ~cv2.IMREAD_COLOR_BGR | cv2.IMREAD_COLOR_RGB
    return cv2.imdecode(np.frombuffer(content, np.uint8), flags)


def cpu_ms(decode: Callable[[bytes], object], content: bytes) -> float:
    started_s = time.process_time()
    decode(content)
    return 1000 * (time.process_time() - started_s)


if __name__ == "__main__":
    files = [each for each in Path(sys.argv[1]).rglob("*") if each.suffix.lower() == ".jpg"]
    contents = [each.read_bytes() for each in files]
    for reduction in OPENCV_FLAGS:
        for reader in (with_bladeray, with_opencv, with_pillow):
            times_ms = [cpu_ms(partial(reader, reduction), each) for each in contents]
            print(f"1/{reduction} {reader.__name__}: {statistics.median(times_ms):.0f} ms")
