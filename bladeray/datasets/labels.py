"""Labelled photos, whichever format they came in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bladeray.errors import BladerayError, UnreadablePhotoError
from bladeray.inspection.boxes import Boxes
from bladeray.photo.decode import Photo, open_photo

PHOTO_SUFFIXES = frozenset({".jpg", ".jpeg", ".mpo", ".png", ".tif", ".tiff", ".webp"})
_SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
# Labelling tools let a box slip a little over the edge. Much more means other units.
_EDGE_SLACK = 0.25


@dataclass(frozen=True, slots=True)
class Label:
    name: str
    outline: NDArray[np.float32]
    """Points around the object, as x and y in fractions of the upright photo's size."""

    @classmethod
    def checked(cls, name: str, points: Sequence[float] | NDArray[np.floating]) -> "Label":
        """From a box's two corners or a polygon, flattened. Raises ValueError with the fault."""
        outline = np.array(points, np.float32).reshape(-1, 2)
        if len(outline) == 2:
            (x0, y0), (x1, y1) = outline
            if x1 < x0 or y1 < y0:
                raise ValueError("the box has a negative width or height")
            outline = np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], np.float32)
        if not (np.abs(outline - 0.5) <= 0.5 + _EDGE_SLACK).all():
            raise ValueError("the box lies far outside the photo")
        outline = outline.clip(0, 1)
        if not np.ptp(outline, axis=0).all():
            raise ValueError("the box has no area inside the photo")
        return cls(name, outline)

    @property
    def box(self) -> NDArray[np.float32]:
        return np.concatenate([self.outline.min(axis=0), self.outline.max(axis=0)])


@dataclass(frozen=True, slots=True)
class LabelledPhoto:
    path: Path
    labels: tuple[Label, ...]
    split: str = "train"
    group: str = ""
    """Photos of one group are copies or neighbours, and stay on one side of any split."""
    checked_classes: frozenset[str] = frozenset()
    """The classes that its labeller looked for. It says nothing about any other."""
    mask_path: Path | None = None

    def open(self) -> Photo:
        return open_file(self.path)

    def boxes_px(self, width_px: float, height_px: float) -> Boxes:
        boxes = np.array([label.box for label in self.labels], np.float32).reshape(-1, 4)
        return boxes * np.array([width_px, height_px] * 2, np.float32)


@dataclass
class Dataset:
    classes: tuple[str, ...]
    photos: list[LabelledPhoto] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Faults in the labels, each with its file and, where there is one, its line."""

    def split(self, name: str) -> list[LabelledPhoto]:
        return [photo for photo in self.photos if photo.split == _SPLIT_NAMES.get(name, name)]

    @property
    def splits(self) -> list[str]:
        return sorted({photo.split for photo in self.photos})

    def renamed(self, names: dict[str, str]) -> "Dataset":
        """Keep only the classes in `names`, under their new names."""

        def relabel(photo: LabelledPhoto) -> LabelledPhoto:
            labels = [Label(names[x.name], x.outline) for x in photo.labels if x.name in names]
            checked = frozenset(names[name] for name in photo.checked_classes if name in names)
            return replace(photo, labels=tuple(labels), checked_classes=checked)

        classes = tuple(dict.fromkeys(names[name] for name in self.classes if name in names))
        return Dataset(classes, [relabel(photo) for photo in self.photos], self.problems)


def open_file(path: Path) -> Photo:
    try:
        return open_photo(path.read_bytes())
    except (OSError, UnreadablePhotoError) as error:
        raise BladerayError(f"{path}: {error}") from error


def files_below(folder: Path, suffixes: Iterable[str] = PHOTO_SUFFIXES) -> list[Path]:
    """Sorted, and without the hidden twins that a Mac adds."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
    )


def split_named_in(names: Iterable[str]) -> str | None:
    """The split that one of these folder or file names stands for: `valid`, `train2017`..."""
    splits = (_SPLIT_NAMES.get(name.lower().rstrip("0123456789")) for name in names)
    return next((split for split in splits if split), None)
