"""The one way in which bytes become pixels: upright, RGB and eight bits deep."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import cv2
import numpy as np
from numpy.typing import NDArray

from bladeray.errors import UnreadablePhotoError
from bladeray.photo.camera import Camera
from bladeray.photo.jpeg import Jpeg
from bladeray.photo.metadata import Metadata
from bladeray.photo.raster import Raster, open_raster
from bladeray.photo.thermal import is_thermal

Pixels = NDArray[np.uint8]
"""Height x width x RGB."""

MAX_PIXELS = 160_000_000
"""Above the largest survey cameras, which have 100 to 150 megapixels."""

# The decoder offers 3/8 and the like too, but they are slower than the next larger of these.
_JPEG_REDUCTIONS = (8, 4, 2)
_FLIP_BY_ORIENTATION = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}
_SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)


class PhotoTooLargeError(UnreadablePhotoError):
    """The header states more than MAX_PIXELS."""


class Photo:
    """A file whose header has been read. Pixels are decoded when asked for, and then kept."""

    width_px: int
    """Of the upright photo at its full size."""
    height_px: int
    camera: Camera
    keeps_full_size = False
    """Set where the full size will be wanted after a reduction, so that one decode gives both.

    The reduction then differs from the decoder's own by rounding.
    """
    was_seen_in_full = False
    """Whether `sharpest` has been called."""

    def __init__(self, file: Jpeg | Raster) -> None:
        metadata = Metadata.parse(file.exif, file.xmp)
        self._file = file
        self._orientation = 1 if isinstance(file, Raster) and file.upright else metadata.orientation
        self._decoded: dict[int, Pixels] = {}
        self._shrunk: dict[int, Pixels] = {}
        self._full_size: Callable[[], Pixels] | None = None
        size = (file.width_px, file.height_px)
        sideways = self._orientation in _SIDEWAYS_ORIENTATIONS
        self.width_px, self.height_px = size[::-1] if sideways else size
        self.camera = metadata.camera(*size, is_thermal(file, metadata))

    def pixels(self, at_least_px: int | None = None) -> Pixels:
        """The full size, or the cheapest reduction whose short side is `at_least_px` or more.

        The array is shared between callers: copy it before drawing on it.
        Raises UnreadablePhotoError where the file is truncated or damaged.
        """
        reduction = self.reduction(at_least_px)
        if reduction in self._decoded:
            return self._decoded[reduction]
        if reduction > 1 and self.keeps_full_size:
            full_size = self._decode(1)
            self.adopt(reduction, _reduced(full_size, reduction), lambda: full_size)
        else:
            self._decoded[reduction] = self._decode(reduction)
        return self._decoded[reduction]

    def shrunk(self, at_least_px: int | None) -> Pixels:
        """As `pixels`, but halved from a larger decode if there is one, which is far quicker."""
        reduction = self.reduction(at_least_px)
        finest = min(self._decoded, default=reduction)
        if reduction in self._decoded or finest >= reduction:
            return self.pixels(at_least_px)
        if reduction not in self._shrunk:
            larger = self._decoded | self._shrunk
            nearest = max(by for by in self._shrunk.keys() | {finest} if by < reduction)
            self._shrunk[reduction] = _reduced(larger[nearest], reduction // nearest)
        return self._shrunk[reduction]

    def best_pixels(self, scale: float = 1) -> Pixels:
        """The largest decode made so far, or the full size if there has been none.

        Where `scale` times the full size is enough, it may be shrunk as far as that.
        """
        if not self._decoded:
            self.pixels()
        enough_px = math.ceil(scale * min(self.width_px, self.height_px))
        finest = min(self._decoded)
        can_shrink = self.reduction(enough_px) > finest
        return self.shrunk(enough_px) if can_shrink else self._decoded[finest]

    def sharpest(self) -> NDArray[np.uint8]:
        """The full size: RGB if that is at hand, or else grey, which decodes in half the time."""
        self.was_seen_in_full = True
        if 1 in self._decoded or not isinstance(self._file, Jpeg):
            return self.pixels()
        if self._full_size:
            return self._full_size()
        with _as_unreadable():
            return _upright(self._file.decode(1, grey=True), self._orientation)

    def plain_jpeg(self) -> bytes | None:
        """The file, if a decoder that neither turns a photo nor notices damage may be given it."""
        if isinstance(self._file, Jpeg) and self._orientation == 1:
            return self._file.if_plainly_whole()
        return None

    def adopt(self, reduction: int, pixels: Pixels, full_size: Callable[[], Pixels]) -> None:
        """Keep what such a decoder made of it, and its way to give the full size."""
        self._decoded[reduction] = pixels
        self._full_size = full_size if self.keeps_full_size else None

    def adopt_shrunk(self, reduction: int, pixels: Pixels) -> None:
        """Keep what a device has made of a larger decode, so that `shrunk` need not."""
        self._shrunk[reduction] = pixels

    def reduction(self, at_least_px: int | None) -> int:
        """How many times `pixels` divides each side."""
        if at_least_px is None or not isinstance(self._file, Jpeg):
            return 1
        short_px = min(self.width_px, self.height_px)
        return next((by for by in _JPEG_REDUCTIONS if short_px // by >= max(at_least_px, 1)), 1)

    def _decode(self, reduction: int) -> Pixels:
        with _as_unreadable():
            stored = self._file.decode(reduction)
        return _upright(stored, self._orientation)


def open_photo(data: bytes) -> Photo:
    """Read a file's header, whatever its name says it is. Raises UnreadablePhotoError."""
    if not data:
        raise UnreadablePhotoError("the file is empty")
    with _as_unreadable():
        file = Jpeg(data) if data.startswith(b"\xff\xd8") else open_raster(data)
    if file is None:
        raise UnreadablePhotoError("the file is not a JPEG, PNG, TIFF, WebP or BMP photo")
    if file.width_px * file.height_px > MAX_PIXELS:
        raise PhotoTooLargeError(
            f"the photo has {file.width_px} x {file.height_px} pixels, "
            f"above the limit of {MAX_PIXELS // 1_000_000} megapixels"
        )
    return Photo(file)


@contextmanager
def _as_unreadable() -> Iterator[None]:
    """Decoders raise a dozen types for a bad file. Lack of memory is not the file's fault."""
    try:
        yield
    except (UnreadablePhotoError, MemoryError):
        raise
    except Exception as error:
        raise UnreadablePhotoError(f"the photo is truncated or damaged ({error})") from error


def _reduced(pixels: Pixels, by: int) -> Pixels:
    for _ in range(by.bit_length() - 1):
        pixels = _halved(pixels)
    return pixels


def _halved(pixels: Pixels) -> Pixels:
    """An odd side is rounded up, as the decoder does."""
    odd_rows, odd_columns = len(pixels) % 2, pixels.shape[1] % 2
    if odd_rows or odd_columns:
        pixels = np.asarray(
            cv2.copyMakeBorder(pixels, 0, odd_rows, 0, odd_columns, cv2.BORDER_REPLICATE)
        )
    return np.asarray(cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))


def _upright(pixels: Pixels, orientation: int) -> Pixels:
    if orientation in _SIDEWAYS_ORIENTATIONS:
        pixels = np.asarray(cv2.transpose(pixels))
    if orientation in _FLIP_BY_ORIENTATION:
        cv2.flip(pixels, _FLIP_BY_ORIENTATION[orientation], dst=pixels)
    return pixels
