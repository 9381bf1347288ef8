"""The interface that the batch job, the endpoint and the Python API share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from bladeray.errors import UnreadablePhotoError
from bladeray.inspection.result import Inspection
from bladeray.models.card import ModelCard
from bladeray.photo.decode import Photo, open_photo


@dataclass(slots=True)
class Prepared:
    """A decoded photo. Each pipeline adds the inputs that its networks need."""

    photo: Photo


PreparedT = TypeVar("PreparedT", bound=Prepared)


class Inspector(ABC, Generic[PreparedT]):
    """A loaded model. The two steps are apart so that decoding can run ahead of the networks."""

    card: ModelCard
    runtime: str
    """The device and kernels in use, in words."""
    batch_size: int = 8
    """How many photos keep a GPU busy, and fit in its memory."""

    @abstractmethod
    def prepare(self, photo: Photo) -> PreparedT:
        """Decode and resize. Safe to call from several threads; raises UnreadablePhotoError."""

    @abstractmethod
    def inspect_batch(self, batch: Sequence[PreparedT]) -> list[Inspection]:
        """Run the networks. A photo's answer does not depend on its batch."""

    def inspect(self, photo: str | os.PathLike[str] | bytes) -> Inspection:
        """Inspect one photo, given as a path or as the bytes of a file."""
        if isinstance(photo, bytes):
            opened = open_photo(photo)
            if opened.camera.thermal:
                raise UnreadablePhotoError(
                    "a thermal image, and the models know visible light only"
                )
            return self.inspect_batch([self.prepare(opened)])[0]
        try:
            return self.inspect(Path(photo).read_bytes())
        except (OSError, UnreadablePhotoError) as error:
            raise UnreadablePhotoError(f"{photo}: {error}") from error
