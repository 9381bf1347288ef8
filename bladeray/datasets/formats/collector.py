"""What every format's reader shares: shapes become checked labels, or problems with a place."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from bladeray.datasets.formats.parsing import start_of
from bladeray.datasets.formats.shapes import Points
from bladeray.datasets.formats.tree import Tree
from bladeray.datasets.labels import (
    Dataset,
    Format,
    Label,
    LabelledPhoto,
    class_name,
    open_file,
    split_named_in,
    words_in,
)
from bladeray.errors import BladerayError, UnreadablePhotoError
from bladeray.photo.decode import open_photo

Size = tuple[float, float]

MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What reading raises where a file's content lacks the structure of its format."""
WHOLE_PHOTO_TAGS = "tag(s) or caption(s) of a whole photo are not used"
COUNT_AS_TRAIN = "count as train"
_HEADER_BYTES = 2**20


class LabelShape(NamedTuple):
    name: object
    outline_px: Points
    shape_id: object = None
    attributes: Mapping[str, Any] = {}


class Image(NamedTuple):
    """One photo as a label file describes it."""

    file: Path
    name: str
    matches: Sequence[Path]
    """The photos that fit its name. Only a single one will do."""
    size_px: tuple[Any, Any] = (None, None)
    subset: str = ""


class Collector:
    """Builds one format's dataset. A photo's split stays empty while nothing has named one."""

    def __init__(self, tree: Tree, form: Format, *, photos_needed: bool = True) -> None:
        self.tree, self.photos_needed = tree, photos_needed
        self.problems: list[str] = []
        self.doubts: list[str] = []
        self._format = form
        self._declared: dict[str, None] = {}
        self._photos: list[LabelledPhoto] = []
        self._places: dict[Path, list[int]] = defaultdict(list)
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, object] = {}

    def dataset(self) -> Dataset:
        used = sorted({label.name for photo in self._photos for label in photo.labels})
        classes = tuple(dict.fromkeys([*self._declared, *used]))
        counted = [
            f"{self._examples[doubt]}: {count} {doubt}" + " (this is the first)" * (count > 1)
            for doubt, count in self._counts.items()
        ]
        doubts = [*self.doubts, *counted]
        return Dataset(classes, self._photos, self.problems, self._format, doubts, self.tree.root)

    def declare(self, names: Iterable[object]) -> None:
        """Classes that the labellers looked for, whether or not they found any."""
        self._declared |= dict.fromkeys(map(class_name, names))

    def count(self, doubt: str, origin: object, times: int = 1) -> None:
        """For a doubt that may recur all over a set, and is listed once with its number."""
        if times:
            self._counts[doubt] += times
            self._examples.setdefault(doubt, origin)

    @contextmanager
    def faults_of(self, origin: object) -> Iterator[None]:
        """Lists a fault as a problem, and goes on to the next label or photo."""
        try:
            with np.errstate(all="ignore"):
                yield
        except BladerayError as error:
            self.problems.append(str(error))
        except MALFORMED as error:
            self.problems.append(f"{origin}: {fault_in(error)}")

    def add_image(
        self,
        image: Image,
        entries: Iterable[tuple[str, Any]],
        shapes_in: Callable[[Any, Size], Iterable[LabelShape]],
    ) -> None:
        """`entries` are the file's own records of the photo's objects, each with its place."""
        with self.faults_of(image.file):
            path, entries = self._photo(image), [*entries]
            stated, labels = _stated_size(*image.size_px), []
            if stated and entries:
                _check_upright(path, stated)
            size_px = stated or (real_size(path) if entries else (1, 1))
            for place, entry in entries:
                with self.faults_of(origin := f"{image.file}: {place}"):
                    labels += [_label(x, size_px, origin) for x in shapes_in(entry, size_px)]
            split = self.split_of(image.subset, image.file, path)
            self.add(LabelledPhoto(path, tuple(labels), split, label_file=image.file))

    def split_of(self, subset: str, file: Path, photo: Path) -> str:
        """From the subset's name, else from the label file's folders, else from the photo's."""
        tree = self.tree
        if split := split_named_in([subset]) or tree.split_of(file) or tree.split_of(photo):
            return split
        if subset.lower() not in ("", "default") and photo not in self._places:
            self.count(f"photo(s) of the subset {subset!r} {COUNT_AS_TRAIN}", file)
        return ""

    def add(self, photo: LabelledPhoto) -> None:
        """A photo that is described twice counts once, unless it is put in two splits."""
        for place in self._places[photo.path]:
            known = self._photos[place]
            if known.split == photo.split or not (known.split and photo.split):
                if new := labels_beyond(known.labels, photo.labels):
                    doubt = "photo(s) are labelled twice and differently, and keep all their labels"
                    self.count(doubt, photo.label_file)
                split = known.split or photo.split
                self._photos[place] = replace(known, labels=(*known.labels, *new), split=split)
                return
        self._places[photo.path].append(len(self._photos))
        self._photos.append(photo)

    def _photo(self, image: Image) -> Path:
        if len(image.matches) == 1:
            return image.matches[0]
        if image.matches:
            some = " or ".join(map(str, image.matches[:2]))
            raise ValueError(f"no single photo matches {image.name}: it could be {some}")
        if self.photos_needed:
            raise ValueError(f"no photo matches {image.name}")
        written = PureWindowsPath(image.name)
        inside = [part for part in written.parts if part not in (written.anchor, "..")]
        return image.file.parent.joinpath(*inside)


def fault_in(error: Exception) -> str:
    return f"{error} is missing" if isinstance(error, KeyError) else f"{error!s:.300}"


def split_in_name(path: Path) -> str:
    """For a file that labels many photos, such as `instances_val2017.json`."""
    return split_named_in(words_in(path.stem)) or ""


def numbered(word: str, entries: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    return ((f"{word} {number}", entry) for number, entry in enumerate(entries, 1))


def labels_beyond(known: Sequence[Label], others: Sequence[Label]) -> list[Label]:
    """Those of `others` that repeat none of `known`, within the rounding of a label file."""
    names = np.array([label.name for label in known], str)
    boxes = np.array([label.box for label in known]).reshape(-1, 4)
    return [
        label
        for label in others
        if not (abs(boxes[names == label.name] - label.box) < 0.003).all(axis=1).any()
    ]


def _stated_size(width: Any, height: Any) -> Size | None:
    size = float(width or 0), float(height or 0)
    return size if min(size) > 0 else None


def sizes_differ(stated: Size, real: Size) -> ValueError:
    return ValueError(
        "labels are for {:g}x{:g} pixels, but the upright photo has {}x{}".format(*stated, *real)
    )


def _check_upright(path: Path, stated: Size) -> None:
    """Labels scale with a resized photo, but do not turn with it.

    Only the start of the file is read, and a damaged photo is left to whatever decodes it.
    """
    with suppress(UnreadablePhotoError):
        photo = open_photo(start_of(path, _HEADER_BYTES))
        if (stated[0] - stated[1]) * (photo.width_px - photo.height_px) < 0:
            raise sizes_differ(stated, (photo.width_px, photo.height_px))


def real_size(path: Path) -> Size:
    photo = open_file(path)
    return photo.width_px, photo.height_px


def _label(shape: LabelShape, size_px: Size, origin: str) -> Label:
    attributes = {
        str(name): value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in shape.attributes.items()
        if value is not None
    }
    label = Label.checked(class_name(shape.name), shape.outline_px / size_px, origin)
    shape_id = "" if shape.shape_id is None else str(shape.shape_id)
    return replace(label, shape_id=shape_id, attributes=attributes)
