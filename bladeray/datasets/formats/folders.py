"""A folder of photos for each class: CLASS/photo, or SPLIT/CLASS/photo."""

from pathlib import Path

from bladeray.datasets.labels import (
    Dataset,
    Label,
    LabelledPhoto,
    class_name,
    files_below,
    split_named_in,
)
from bladeray.errors import BladerayError
from bladeray.models.scn.network import NO_DEFECT

_WHOLE_PHOTO = (0, 0, 1, 1)
_NAMES_FOR_NO_DEFECT = frozenset({NO_DEFECT, "healthy", "normal", "ok", "no_defect", "background"})


def read_class_folders(root: Path) -> Dataset:
    """Each label covers its whole file. Deeper folders are only for tidiness."""
    if not (paths := files_below(root)):
        raise BladerayError(f"{root} holds no photos")
    dataset = Dataset((), format="folders")
    for path in paths:
        folders = path.relative_to(root).parent.parts
        split = split_named_in(folders[:1])
        if not (folders := folders[1:] if split else folders):
            dataset.problems.append(f"{path} is in no class folder, and {root} has no label files")
            continue
        try:
            name = class_name(folders[0])
        except ValueError as error:
            raise BladerayError(f"{root}: {error}") from None
        labels = (
            () if name.lower() in _NAMES_FOR_NO_DEFECT else (Label.checked(name, _WHOLE_PHOTO),)
        )
        dataset.photos.append(LabelledPhoto(path, labels, split or "train"))
    dataset.classes = tuple(sorted({x.name for photo in dataset.photos for x in photo.labels}))
    return dataset
