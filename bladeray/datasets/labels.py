"""Labelled photos, whichever format they came in."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bladeray.errors import BladerayError, UnreadablePhotoError
from bladeray.inspection.boxes import Boxes
from bladeray.photo.decode import Photo, Pixels, open_photo
from bladeray.sources.kinds import PHOTO_SUFFIXES, litter_start, suffix_of
from bladeray.storage.local import LocalStore

Format = Literal[
    "yolo", "coco", "voc", "cvat", "label-studio", "labelme", "vott", "createml", "masks", "folders"
]

_SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_AROUND_SPLIT_NAMES = frozenset(
    ["obj", "data", "dataset", "set", "split", "list", "images", "labels", "annotations"]
)
# Labelling tools let a box slip a little over the edge. Much more means other units.
_EDGE_SLACK = 0.25


@dataclass(frozen=True, slots=True)
class Label:
    name: str
    outline: NDArray[np.float32]
    """Points around the object, as x and y in fractions of the upright photo's size."""
    origin: str = ""
    """The file that it was read from, and the place in it."""
    shape_id: str = ""
    attributes: Mapping[str, str] = field(default_factory=dict)
    """What else the labelling tool kept about it, such as `occluded` or `score`."""

    @classmethod
    def checked(
        cls, name: str, points: Sequence[float] | NDArray[np.floating], origin: str = ""
    ) -> "Label":
        """From a box's two corners or a polygon, flattened. Raises ValueError with the fault."""
        outline = np.array(points, np.float32).reshape(-1, 2)
        if not np.isfinite(outline).all():
            raise ValueError("the box has a value that is not a number")
        if len(outline) == 2:
            (x0, y0), (x1, y1) = outline
            if x1 < x0 or y1 < y0:
                raise ValueError("the box has a negative width or height")
        if len(outline) == 2 or is_upright_rectangle(outline):
            (x0, y0), (x1, y1) = outline.min(axis=0), outline.max(axis=0)
            outline = np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]], np.float32)
        if not (np.abs(outline - 0.5) <= 0.5 + _EDGE_SLACK).all():
            raise ValueError("the box lies far outside the photo")
        outline = outline.clip(0, 1)
        if not np.ptp(outline, axis=0).all():
            raise ValueError("the box has no area inside the photo")
        return cls(name, outline, origin)

    @property
    def box(self) -> NDArray[np.float32]:
        return np.concatenate([self.outline.min(axis=0), self.outline.max(axis=0)])

    @property
    def is_box(self) -> bool:
        """Otherwise it is a polygon."""
        x0, y0, x1, y1 = self.box
        return np.array_equal(self.outline, [[x0, y0], [x1, y0], [x1, y1], [x0, y1]])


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
    group_is_listed: bool = False
    """Whether groups.csv gave its group. Otherwise it is a guess from the file's name."""
    label_file: Path | None = None
    """None where no file speaks of the photo, which in YOLO means that it shows nothing."""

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
    format: Format = "yolo"
    doubts: list[str] = field(default_factory=list)
    """What may be a fault, but does not stop training."""
    root: Path = Path()

    def split(self, name: str) -> list[LabelledPhoto]:
        return [photo for photo in self.photos if photo.split == _SPLIT_NAMES.get(name, name)]

    @property
    def splits(self) -> list[str]:
        return sorted({photo.split for photo in self.photos})

    def renamed(self, names: dict[str, str]) -> "Dataset":
        """Keep only the classes in `names`, under their new names."""

        def relabel(photo: LabelledPhoto) -> LabelledPhoto:
            labels = [replace(x, name=names[x.name]) for x in photo.labels if x.name in names]
            checked = frozenset(names[name] for name in photo.checked_classes if name in names)
            return replace(photo, labels=tuple(labels), checked_classes=checked)

        classes = tuple(dict.fromkeys(names[name] for name in self.classes if name in names))
        return replace(self, classes=classes, photos=[relabel(photo) for photo in self.photos])


def is_upright_rectangle(points: NDArray[np.floating]) -> bool:
    """From any corner and in either direction, closed or not."""
    if len(points) not in (4, 5):
        return False
    at_start, at_end = (abs(points - edge) < 1e-6 for edge in (points.min(0), points.max(0)))
    return bool((at_start | at_end).all()) and len({*map(tuple, at_start)}) == 4


def class_key(name: str) -> str:
    """`Pin hole` and `pin_hole` differ only in spelling."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold())) or name


def spelt_as(name: str, known: Sequence[str]) -> str:
    """The known class that differs from `name` only in spelling, or else `name`."""
    alike = (each for each in known if class_key(each) == class_key(name))
    return name if name in known else next(alike, name)


def class_name(written: object) -> str:
    """Names that look the same are the same, whatever spaces and accents they were typed with."""
    text = " ".join(str(written).split()) if isinstance(written, str | int) else ""
    if not text or any(unicodedata.category(each) in ("Cc", "Cs") for each in text):
        raise ValueError(f"{written!r:.80} is not a name for a class")
    return unicodedata.normalize("NFC", text)


def open_file(path: Path) -> Photo:
    with naming(path):
        return open_photo(path.read_bytes())


def read_pixels(path: Path, at_least_px: int | None = None) -> Pixels:
    with naming(path):
        return open_file(path).pixels(at_least_px)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, UnreadablePhotoError) as error:
        raise BladerayError(f"{path}: {error}") from error


def files_below(folder: Path, suffixes: Collection[str] = PHOTO_SUFFIXES) -> list[Path]:
    """Sorted, and without hidden files and housekeeping. Suffixes have no dot."""
    return sorted(
        folder / file.key
        for file in LocalStore(folder).list()
        if suffix_of(file.key) in suffixes
        and "/." not in f"/{file.key}"
        and litter_start(file.key) is None
    )


def split_named_in(names: Iterable[str]) -> str | None:
    """The split that one of these names stands for: `valid`, `train2017`, `obj_Test_data`..."""
    for name in names:
        words = {*words_in(name)} - _AROUND_SPLIT_NAMES
        if len(words) == 1 and (split := _SPLIT_NAMES.get(words.pop().removesuffix("set"))):
            return split
    return None


def words_in(name: str) -> list[str]:
    """In lower case and without numbers, from `blade_val2017` or `BladeVal` alike."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
