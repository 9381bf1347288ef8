"""The interface that the batch job, the endpoint and the Python API share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Generic, TypeVar

from bladeray.errors import UnreadablePhotoError, UsageError
from bladeray.inspection.result import Inspection
from bladeray.inspection.runtime.backend import Device, describe_runtime, usable_cores
from bladeray.models.card import ModelCard
from bladeray.photo.decode import Photo, open_photo
from bladeray.storage.lookahead import map_ahead

PhotoFile = str | os.PathLike[str] | bytes
_LARGEST_CPU_BATCH = 8


@dataclass(slots=True)
class Prepared:
    """A decoded photo. Each pipeline adds the inputs that its networks need."""

    photo: Photo

    @property
    def size_px(self) -> tuple[int, int]:
        return self.photo.width_px, self.photo.height_px


PreparedT = TypeVar("PreparedT", bound=Prepared)


class Inspector(ABC, Generic[PreparedT]):
    """A loaded model. The two steps are apart so that decoding can run ahead of the networks."""

    card: ModelCard
    runtime: str
    """The device and kernels in use, in words."""
    batch_size: int = 8
    """How many photos keep the device busy, and fit in its memory."""
    decodes_ahead: int = 2
    overlaps_batches: bool = False
    """Whether threads should run batches side by side, so that a GPU works on one while the host
    works on another. On a CPU, one batch takes every core."""
    on_progress: Callable[[], None] | None = None
    """Called between the batches of tiles, since one large photo can take many minutes."""

    @abstractmethod
    def prepare(self, photo: Photo) -> PreparedT:
        """Decode and resize. Safe to call from several threads; raises UnreadablePhotoError."""

    @abstractmethod
    def inspect_batch(self, batch: Sequence[PreparedT]) -> list[Inspection]:
        """Run the networks. A photo's answer does not depend on its batch."""

    def prepare_file(self, content: bytes) -> PreparedT:
        photo = open_photo(content)
        if photo.camera.thermal:
            raise UnreadablePhotoError("a thermal image, and the models know visible light only")
        return self.prepare(photo)

    def inspect(self, photo: PhotoFile) -> Inspection:
        """Inspect one photo, given as a path or as the bytes of a file."""
        return self.inspect_batch([self._read(photo)])[0]

    def inspect_all(self, photos: Iterable[PhotoFile]) -> Iterator[Inspection]:
        """The same for each in turn, but in batches, and decoding ahead of the networks."""
        if isinstance(photos, str | bytes | os.PathLike):
            raise UsageError("inspect_all takes many photos, such as Path(folder).glob('*.JPG')")
        with ThreadPoolExecutor(self.decodes_ahead) as pool:
            prepared = map_ahead(pool, self._read, photos, self.decodes_ahead)
            while True:
                batch: list[PreparedT] = []
                try:
                    batch.extend(islice(prepared, self.batch_size))
                except UnreadablePhotoError:
                    yield from self.inspect_batch(batch)  # The photos before it are not lost.
                    raise
                if not batch:
                    return
                yield from self.inspect_batch(batch)

    def _suit(self, device: Device, threads: int | None, gpu_batch_size: int) -> None:
        self.runtime = describe_runtime(device, threads)
        if device == "cpu":
            self.batch_size = min(threads or usable_cores(), _LARGEST_CPU_BATCH)
            self.decodes_ahead = self.batch_size + 1
        else:
            self.batch_size, self.overlaps_batches = gpu_batch_size, True
            # With more photos under way than cores, the GPU decodes the others.
            self.decodes_ahead = max(gpu_batch_size, 2 * usable_cores())

    def _read(self, photo: PhotoFile) -> PreparedT:
        if isinstance(photo, bytes):
            return self.prepare_file(photo)
        try:
            return self.prepare_file(Path(photo).read_bytes())
        except (OSError, UnreadablePhotoError) as error:
            raise UnreadablePhotoError(f"{photo}: {error}") from error
