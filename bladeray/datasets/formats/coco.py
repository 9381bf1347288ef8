"""COCO: one JSON file of images, categories and boxes for each split."""

import json
from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import Any

from bladeray.datasets.labels import Dataset, Label, LabelledPhoto, files_below, split_named_in
from bladeray.errors import BladerayError


def coco_files(root: Path) -> list[Path]:
    return [path for path in files_below(root, {".json"}) if b'"annotations"' in path.read_bytes()]


def read_coco(root: Path, paths: list[Path]) -> Dataset:
    photos_by_name = defaultdict(list)
    for photo in files_below(root):
        photos_by_name[photo.name].append(photo)
    dataset = Dataset(())
    for path in paths:
        words = [*path.relative_to(root).parent.parts, *path.stem.replace("-", "_").split("_")]
        try:
            content = json.loads(path.read_bytes())
            _add(dataset, path, content, split_named_in(words) or "train", photos_by_name)
        except ValueError as error:
            raise BladerayError(f"{path} is not valid JSON: {error}") from None
        except (KeyError, TypeError) as error:
            raise BladerayError(f"{path} is not a COCO file: missing or wrong {error}") from None
    return dataset


def _add(
    dataset: Dataset, path: Path, content: Any, split: str, photos_by_name: dict[str, list[Path]]
) -> None:
    names = {category["id"]: str(category["name"]) for category in content["categories"]}
    images = {image["id"]: image for image in content["images"]}
    labels = defaultdict(list)
    for index, annotation in enumerate(content["annotations"]):
        try:
            labels[annotation["image_id"]].append(_label(annotation, images, names))
        except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
            fault = f"no {error}" if isinstance(error, KeyError) else error
            dataset.problems.append(f"{path}: annotation {annotation.get('id', index)}: {fault}")
    # Roboflow adds a parent category that no box belongs to.
    parents = {category.get("supercategory") for category in content["categories"]}
    used = {label.name for each in labels.values() for label in each}
    classes = [name for name in names.values() if name in used or name not in parents]
    dataset.classes = tuple(dict.fromkeys([*dataset.classes, *classes]))
    for image_id, image in images.items():
        written = PureWindowsPath(image["file_name"])
        if (photo := _find(written, photos_by_name[written.name], path, split)) is None:
            dataset.problems.append(f"{path}: no single photo matches {image['file_name']}")
        else:
            dataset.photos.append(LabelledPhoto(photo, tuple(labels[image_id]), split))


def _label(annotation: Any, images: dict[Any, Any], names: dict[Any, str]) -> Label:
    if annotation["image_id"] not in images:
        raise ValueError(f"image {annotation['image_id']} is not listed")
    if annotation["category_id"] not in names:
        raise ValueError(f"category {annotation['category_id']} is not listed")
    image = images[annotation["image_id"]]
    x, y, width, height = map(float, annotation["bbox"])
    across, down = float(image["width"]), float(image["height"])
    corners = [x / across, y / down, (x + width) / across, (y + height) / down]
    return Label.checked(names[annotation["category_id"]], corners)


def _find(written: PureWindowsPath, candidates: list[Path], path: Path, split: str) -> Path | None:
    """Cameras reuse names, so narrow by the written folders, then by the file's own and split."""
    for fits in (
        lambda photo: photo.parts[-len(written.parts) :] == written.parts,
        lambda photo: photo.is_relative_to(path.parent),
        lambda photo: split_named_in(reversed(photo.parent.parts)) == split,
    ):
        candidates = [photo for photo in candidates if fits(photo)] or candidates
    return candidates[0] if len(candidates) == 1 else None
