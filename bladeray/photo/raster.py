"""PNG, TIFF, WebP and BMP files, through Pillow.

Pillow's readers are called directly: ultralytics replaces `Image.open` with a function that
installs a package whenever it meets a file that it cannot identify.
"""

import io
import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL.BmpImagePlugin import BmpImageFile
from PIL.ImageFile import ImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from bladeray.errors import UnreadablePhotoError
from bladeray.photo.metadata_limit import MAX_METADATA_BYTES, TagReader, check_metadata_size

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"IDAT", b"IEND")
_MAX_PNG_CHUNKS = 200_000
_PNG_XMP = b"XML:com.adobe.xmp\0"


@dataclass(frozen=True, slots=True)
class Raster:
    reader: type[ImageFile]
    data: bytes
    width_px: int
    height_px: int
    exif: bytes
    xmp: list[bytes]
    is_16_bit_grey: bool

    @property
    def upright(self) -> bool:
        """Pillow turns a TIFF by itself, in its size and in its pixels."""
        return self.reader is TiffImageFile

    def decode(self, reduction: int) -> NDArray[np.uint8]:
        """RGB at full size: these formats have no cheaper way. Alpha is dropped."""
        image = self.reader(io.BytesIO(self.data))
        if self.is_16_bit_grey:
            # Pillow's own conversion clips 16-bit grey to white.
            return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=2)
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def open_raster(data: bytes) -> Raster | None:
    """Read the header, or return None where the file is in none of these formats."""
    image: ImageFile
    if data.startswith(_PNG_SIGNATURE):
        data, exif, xmp = _split_png(data)
        image = PngImageFile(io.BytesIO(data))
    elif data.startswith(_TIFF_SIGNATURES):
        image = TiffImageFile(TagReader(data))
        exif, xmp = data, image.info.get("xmp", b"")
    elif data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        image = WebPImageFile(io.BytesIO(data))
        exif, xmp = image.info.get("exif", b""), image.info.get("xmp", b"")
    elif data.startswith(b"BM"):
        image, exif, xmp = BmpImageFile(io.BytesIO(data)), b"", b""
    else:
        return None
    if image.mode in ("I", "F"):
        raise UnreadablePhotoError(
            "the file holds signed or 32-bit measurements, not colours: save it with 8 or 16 bits"
        )
    xmp = xmp if isinstance(xmp, bytes) else b""
    check_metadata_size(len(xmp), "XMP")
    return Raster(type(image), data, *image.size, exif, [xmp], image.mode.startswith("I;16"))


def _split_png(data: bytes) -> tuple[bytes, bytes, bytes]:
    """Part the picture from its EXIF and XMP, so that damaged metadata cannot cost the picture."""
    picture: list[bytes | memoryview] = [_PNG_SIGNATURE]
    exif = xmp_chunk = b""
    start = len(_PNG_SIGNATURE)
    for _ in range(_MAX_PNG_CHUNKS):
        kind = data[start + 4 : start + 8]
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if end > len(data):
            raise UnreadablePhotoError("the PNG is truncated: it ends before the picture does")
        if kind in _PNG_PIXEL_CHUNKS:
            picture.append(memoryview(data)[start:end])
        elif kind == b"eXIf":
            exif = data[start + 8 : end - 4]
        elif kind == b"iTXt" and data.startswith(_PNG_XMP, start + 8):
            xmp_chunk = data[start + 8 + len(_PNG_XMP) : end - 4]
        if kind == b"IEND":
            return b"".join(picture), exif, _png_text(xmp_chunk)
        start = end
    raise UnreadablePhotoError(f"the PNG has more than {_MAX_PNG_CHUNKS:,} chunks")


def _png_text(chunk: bytes) -> bytes:
    """From an iTXt chunk after its keyword: two flags, two names, and text that may be packed."""
    text = chunk[2:].split(b"\0", 2)[-1]
    try:
        return (
            zlib.decompressobj().decompress(text, MAX_METADATA_BYTES + 1)
            if chunk[:1] == b"\1"
            else text
        )
    except zlib.error:
        return b""
