"""What an SCN learns from: photos sorted into class folders, or photos with boxes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bladeray.datasets.formats.coco import coco_files
from bladeray.datasets.groups import groups_of
from bladeray.datasets.labelled import local_copy, read_dataset
from bladeray.datasets.labels import Dataset, Label, LabelledPhoto, files_below, split_named_in
from bladeray.errors import BladerayError, UnreadablePhotoError, UsageError
from bladeray.inspection.blade_crops import FRAME_PX
from bladeray.models.scn import NO_DEFECT
from bladeray.photo.decode import Photo

_WHOLE_PHOTO = (0, 0, 1, 1)
_NAMES_FOR_NO_DEFECT = frozenset({NO_DEFECT, "healthy", "normal", "ok", "no_defect", "background"})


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
    path = local_copy(data)
    if path.is_file() or any(path.glob("[!.]*.y*ml")) or _has_label_files(path):
        return Examples(read_dataset(data, skip_bad_labels=skip_bad_labels), boxed=True)
    return Examples(_read_class_folders(path), boxed=False)


def decoded(example: LabelledPhoto) -> Photo:
    """The photo with its pixels read, so that a damaged file is named."""
    photo = example.open()
    try:
        photo.pixels(FRAME_PX)
    except UnreadablePhotoError as error:
        raise BladerayError(f"{example.path}: {error}") from error
    return photo


def _has_label_files(root: Path) -> bool:
    return bool(files_below(root, {".xml"}) or coco_files(root)) or (root / "images").is_dir()


def _read_class_folders(root: Path) -> Dataset:
    """CLASS/photo, or SPLIT/CLASS/photo. Deeper folders are only for tidiness."""
    if not (paths := files_below(root)):
        raise BladerayError(f"{root} holds no photos")
    photos = []
    for path, group in zip(paths, groups_of(paths, root), strict=True):
        folders = path.relative_to(root).parent.parts
        split = split_named_in(folders[:1])
        if not (folders := folders[1:] if split else folders):
            raise BladerayError(f"{path} is in no class folder, and {root} has no label files")
        sound = folders[0].lower() in _NAMES_FOR_NO_DEFECT
        labels = () if sound else (Label.checked(folders[0], _WHOLE_PHOTO),)
        photos.append(LabelledPhoto(path, labels, split or "train", group))
    classes = sorted({label.name for photo in photos for label in photo.labels})
    return Dataset(tuple(classes), photos)
