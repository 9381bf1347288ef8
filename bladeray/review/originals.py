"""The surveyed photos themselves, where they can still be had."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import cv2
import simplejpeg
import xxhash

from bladeray.errors import BladerayError, UnreadablePhotoError
from bladeray.photo.decode import open_photo
from bladeray.photo.jpeg import Jpeg
from bladeray.photo.metadata import Metadata
from bladeray.records.ledger import CatalogueRow, open_ledger
from bladeray.records.settings import SurveySettings
from bladeray.sources.file import MAX_FILE_BYTES, SourceFile
from bladeray.sources.listing import Source, open_source
from bladeray.storage.location import Location
from bladeray.storage.store import StoreError


class UprightFile(NamedTuple):
    content: bytes
    suffix: str
    width_px: int
    height_px: int


class Originals:
    def __init__(self, settings: SurveySettings, moved_to: Location | None = None) -> None:
        self.location = os.fspath(moved_to or settings.source)
        self._zip_encoding = settings.zip_encoding
        self._lock = threading.Lock()
        self._source: Source | None = None
        self._listed: dict[str, SourceFile] | None = None

    def read(self, photo: CatalogueRow) -> UprightFile | None:
        """None if the file has gone or changed. Raises BladerayError about the whole source."""
        with self._lock:
            source = self._source = self._source or open_source(self.location, self._zip_encoding)
        for file in self._candidates(source, photo.path):
            with suppress(OSError, UnreadablePhotoError):
                if xxhash.xxh3_128_hexdigest(content := source.read(file)) == photo.digest:
                    return upright_file(content)
        return None

    def require_any(self, photos: Iterable[CatalogueRow]) -> None:
        try:
            if any(map(self.read, photos)):
                return
        except BladerayError as error:
            if isinstance(error, StoreError):
                raise
        raise BladerayError(
            f"None of the photos can be read in {self.location}: give --source if they moved"
        )

    def _candidates(self, source: Source, path: str) -> Iterator[SourceFile]:
        """Listing can take minutes, and only a photo in a zip or tar needs it."""
        if (loose := source.store.find(path)) and loose.size_bytes <= MAX_FILE_BYTES:
            yield SourceFile(path, path, loose.size_bytes, loose.version)
        with self._lock:
            if self._listed is None:
                with open_ledger() as ledger:  # It tells apart members that share a name.
                    ledger.add(source.files())
                    self._listed = {file.path: file for file in ledger.files() if not file.refusal}
        if file := self._listed.get(path):
            yield file


def upright_file(content: bytes) -> UprightFile:
    """Tools disagree about EXIF orientation and rarer formats, so only a plain JPEG is copied."""
    photo = open_photo(content)
    suffix = "jpg"
    if not content.startswith(b"\xff\xd8"):
        content, suffix = cv2.imencode(".png", photo.pixels()[..., ::-1])[1].tobytes(), "png"
    elif Metadata.parse((jpeg := Jpeg(content)).exif, jpeg.xmp).orientation != 1:
        content = simplejpeg.encode_jpeg(photo.pixels(), quality=95)
    return UprightFile(content, suffix, photo.width_px, photo.height_px)
