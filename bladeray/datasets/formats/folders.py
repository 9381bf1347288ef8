"""A folder of photos for each class: CLASS/photo, or SPLIT/CLASS/photo."""

from bladeray.datasets.formats.tree import Tree
from bladeray.datasets.labels import (
    Dataset,
    Label,
    LabelledPhoto,
    class_name,
    split_named_in,
)
from bladeray.errors import BladerayError
from bladeray.models.scn.network import NO_DEFECT

_WHOLE_PHOTO = (0, 0, 1, 1)
_NAMES_FOR_NO_DEFECT = frozenset({NO_DEFECT, "healthy", "normal", "ok", "no_defect", "background"})


def read_class_folders(tree: Tree) -> Dataset:
    """Each label covers its whole file. Deeper folders are only for tidiness."""
    root = tree.root
    if not tree.photos:
        raise BladerayError(f"{root} holds no photos")
    dataset = Dataset((), format="folders")
    for path in tree.photos:
        folders = tree.folders(path)
        if split_named_in((inner := tree.inner_folders(path))[:1]):
            folders = inner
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
        dataset.photos.append(LabelledPhoto(path, labels, split or ""))
    dataset.classes = tuple(sorted({x.name for photo in dataset.photos for x in photo.labels}))
    return dataset
