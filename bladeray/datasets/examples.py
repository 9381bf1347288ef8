"""What an SCN learns from: photos sorted into class folders, or photos with boxes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from bladeray.datasets.labelled import read_any
from bladeray.datasets.labels import Dataset, LabelledPhoto
from bladeray.errors import BladerayError, UnreadablePhotoError, UsageError
from bladeray.inspection.scn.blade_crops import FRAME_PX
from bladeray.photo.decode import Photo


@dataclass(frozen=True)
class Examples:
    dataset: Dataset
    """Its classes are defects. A photo with no label shows none of them."""
    boxed: bool
    """Otherwise each label covers its whole file."""

    def only(self, classes: Sequence[str]) -> "Examples":
        """Every other class becomes "none of these"."""
        if unknown := [name for name in classes if name not in self.dataset.classes]:
            known = ", ".join(self.dataset.classes)
            raise UsageError(f"The data has no class {unknown[0]!r}. Its classes are: {known}")
        return Examples(self.dataset.renamed({name: name for name in classes}), self.boxed)


def read_examples(data: str | os.PathLike[str], *, skip_bad_labels: bool = False) -> Examples:
    dataset = read_any(data, skip_bad_labels=skip_bad_labels)
    return Examples(dataset, boxed=dataset.format != "folders")


def decoded(example: LabelledPhoto) -> Photo:
    """The photo with its pixels read, so that a damaged file is named."""
    photo = example.open()
    try:
        photo.pixels(FRAME_PX)
    except UnreadablePhotoError as error:
        raise BladerayError(f"{example.path}: {error}") from error
    return photo
