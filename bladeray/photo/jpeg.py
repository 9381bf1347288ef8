"""JPEG files, decoded by libjpeg-turbo straight into an array and without the GIL."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL.JpegImagePlugin import JpegImageFile

from bladeray.errors import UnreadablePhotoError
from bladeray.photo.metadata_limit import check_metadata_size

_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_RESTART = re.compile(rb"(?=\xff[\xd0-\xd7])")
_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL_MARKERS = (0xC0, 0xC1)
_START_OF_SCAN, _APP0, _APP1, _APP3, _APP4, _ADOBE = 0xDA, 0xE0, 0xE1, 0xE3, 0xE4, 0xEE
_START, _END = b"\xff\xd8", b"\xff\xd9"
_GAP = bytes(512)  # The least that a failed copy leaves unwritten.
_MAX_SEGMENTS = 10_000
_MAX_SCANS = 200  # Encoders write about ten, and each costs a pass over the whole frame.
_MAX_SPARE_BYTES = 128  # Some encoders leave a few. Many mean that the decoder lost its place.
_MAX_RESTARTS, _MAX_RESTART_PADDING_BYTES = 500_000, 16
_TRUNCATED = "the JPEG is truncated or damaged: its data ends before the picture does"


@dataclass(slots=True)
class Jpeg:
    """The first frame of a file. An MPO's further frames, and any other trailer, are ignored."""

    data: bytes
    width_px: int = 0
    height_px: int = 0
    exif: bytes = b""
    xmp: list[bytes] = field(default_factory=list)
    has_flir_data: bool = False
    readings_bytes: int = 0
    """In APP3 and APP4, where DJI keeps a thermal sensor's readings."""
    _xmp_bytes: int = 0
    _sequential: bool = False
    _components: int = 0
    _coding_segments: list[bytes] = field(default_factory=list)
    _scan_start: int = 0

    def __post_init__(self) -> None:
        position = len(_START)
        for _ in range(_MAX_SEGMENTS):
            if not (found := _MARKER.search(self.data, position)):
                raise UnreadablePhotoError(_TRUNCATED)
            start = found.start()
            position = start + 2 + int.from_bytes(self.data[start + 2 : start + 4])
            self._note(self.data[start + 1], self.data[start:position])
            if self.data[start + 1] == _START_OF_SCAN:
                self._scan_start = position
                break
        if not (self._scan_start and self.width_px and self.height_px):
            raise UnreadablePhotoError("the JPEG is damaged: its header describes no picture")

    def _note(self, marker: int, segment: bytes) -> None:
        payload = segment[4:]
        if marker < _APP0 or marker == _ADOBE:
            self._coding_segments.append(segment)
        if marker in _FRAME_MARKERS and not self.width_px:
            self.height_px, self.width_px = map(int.from_bytes, (payload[1:3], payload[3:5]))
            self._sequential = marker in _SEQUENTIAL_MARKERS
            self._components = int.from_bytes(payload[5:6])
        elif marker in (_APP3, _APP4):
            self.readings_bytes += len(payload)
        elif marker == _APP1 and payload.startswith(b"Exif\0"):
            self.exif = self.exif or payload[6:]
        elif marker == _APP1 and payload.startswith(b"http://ns.adobe.com/xap/"):
            self.xmp.append(payload)
            self._xmp_bytes += len(payload)
            check_metadata_size(self._xmp_bytes, "XMP")
        elif marker == _APP1 and payload.startswith(b"FLIR\0"):
            self.has_flir_data = True

    def decode(self, reduction: int, grey: bool = False) -> NDArray[np.uint8]:
        """RGB or grey as stored, with each side divided by 1, 2, 4 or 8 and rounded up."""
        decode = partial(self._decode, reduction=reduction, grey=grey)
        if not self._sequential and self._count_scans() > _MAX_SCANS:
            raise UnreadablePhotoError(f"the JPEG has more than {_MAX_SCANS} progressive scans")
        try:
            return decode(self.data)
        except ValueError:
            # The strict decoder stops at harmless oddities too. Remove those and ask again.
            tidy = self._tidied()
        try:
            return decode(tidy)
        except ValueError as error:
            message = str(error)
        if "extraneous bytes" in message:
            pixels = self._decode_without_restart_padding(tidy, decode)
            if pixels is not None:
                return pixels
        if _is_spare_at_the_end(message):
            return decode(tidy, strict=False)
        if "subsampling" in message:
            return self._decode_rare_subsampling(reduction, grey)
        if "premature end" in message.lower():
            raise UnreadablePhotoError(_TRUNCATED)
        raise UnreadablePhotoError(f"the JPEG is damaged ({message})")

    def if_plainly_whole(self) -> bytes | None:
        """A sequential colour frame that reaches its end marker with no gap of zeros."""
        if not self._sequential or self._components != 3:
            return None
        end = _find_end(self.data, self._scan_start)
        if end < 0 or self.data.find(_GAP, self._scan_start, end) >= 0:
            return None
        return b"".join([self._tidy_header(), memoryview(self.data)[self._scan_start : end], _END])

    def _count_scans(self) -> int:
        end = self.data.find(_END, self._scan_start)
        return self.data.count(b"\xff\xda", self._scan_start, end)

    def _decode(
        self, data: bytes, reduction: int, grey: bool, strict: bool = True
    ) -> NDArray[np.uint8]:
        decode = partial(simplejpeg.decode_jpeg, data, "GRAY" if grey else "RGB", strict=strict)
        width, height = -(-self.width_px // reduction), -(-self.height_px // reduction)
        pixels = decode() if reduction == 1 else decode(min_width=width, min_height=height)
        return pixels[..., 0] if grey else pixels

    def _decode_without_restart_padding(
        self, tidy: bytes, decode: Callable[..., NDArray[np.uint8]]
    ) -> NDArray[np.uint8] | None:
        """Some encoders leave the same few bytes before each restart marker.

        A lenient decoder would pass over real damage too. So they are cut, and it stays strict.
        """
        header_bytes = len(_START) + sum(map(len, self._coding_segments))
        *intervals, last = _RESTART.split(tidy[header_bytes:], _MAX_RESTARTS)
        for padding in range(1, _MAX_RESTART_PADDING_BYTES + 1) if intervals else ():
            cut = b"".join([tidy[:header_bytes], *(each[:-padding] for each in intervals), last])
            try:
                return decode(cut)
            except ValueError as error:
                if _is_spare_at_the_end(str(error)):
                    return decode(cut, strict=False)
                if "extraneous bytes" not in str(error):
                    break
        return None

    def _decode_rare_subsampling(self, reduction: int, grey: bool) -> NDArray[np.uint8]:
        image = JpegImageFile(io.BytesIO(self.data))
        image.draft("RGB", (self.width_px // reduction, self.height_px // reduction))
        return np.array(image.convert("L" if grey else "RGB"))

    def _tidied(self) -> bytes:
        """The same picture without metadata, stray bytes between segments, or zero padding."""
        scans, end, _ = self.data[self._scan_start :].partition(_END)
        if not self._sequential:
            return self._tidy_header() + scans + end  # Without its end, whole scans may be missing.
        # Two zeros stay, because the last of the picture's own bytes may be zero.
        kept = min(len(scans), len(scans.rstrip(b"\0")) + 2)
        return self._tidy_header() + scans[:kept] + _END

    def _tidy_header(self) -> bytes:
        header = _START + b"".join(self._coding_segments)
        # A sequential scan's last three fields mean nothing, and some phones leave them zero.
        return header[:-3] + b"\x00\x3f\x00" if self._sequential else header


def _find_end(data: bytes, start: int) -> int:
    """As `data.find(_END, start)`, in a sixth of the time and without the GIL."""
    places = []
    for first in range(start, min(start + 2, len(data) - 1)):
        is_end = np.frombuffer(data, "<u2", (len(data) - first) // 2, first) == 0xD9FF
        if is_end[pair := int(is_end.argmax())]:
            places.append(first + 2 * pair)
    return min(places, default=-1)


def _is_spare_at_the_end(message: str) -> bool:
    spare = re.search(r"(\d+) extraneous bytes before marker 0xd9", message)
    return spare is not None and int(spare[1]) <= _MAX_SPARE_BYTES
