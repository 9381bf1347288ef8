"""COCO: one JSON file of images, categories and boxes for each split."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from bladeray.datasets.labels import (
    Dataset,
    Label,
    LabelledPhoto,
    class_name,
    files_below,
    split_named_in,
)
from bladeray.errors import BladerayError


class CocoImage(NamedTuple):
    file_name: str
    width_px: int
    height_px: int
    labels: Sequence[Label]
    extras: Sequence[dict[str, Any]] = ()
    """More fields for each label's annotation."""


def coco_json(classes: Sequence[str], images: Iterable[CocoImage]) -> str:
    """Ids count from 1, as most tools expect."""
    entries: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, (file_name, across, down, labels, extras) in enumerate(images, 1):
        entries.append({"id": image_id, "file_name": file_name, "width": across, "height": down})
        for label, extra in zip(labels, extras or [{}] * len(labels), strict=True):
            x0, y0, x1, y1 = (label.box * ([across, down] * 2)).tolist()
            polygon = (label.outline * [across, down]).round(2).ravel().tolist()
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": classes.index(label.name) + 1,
                    "bbox": [round(value, 2) for value in (x0, y0, x1 - x0, y1 - y0)],
                    "area": round((x1 - x0) * (y1 - y0), 2),
                    "iscrowd": 0,
                    "segmentation": [] if label.is_box else [polygon],  # CVAT needs the key
                    **extra,
                }
            )
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    return json.dumps({"images": entries, "categories": categories, "annotations": annotations})


def coco_files(root: Path) -> list[Path]:
    """A file with a usual name counts even if it is empty, so that no split goes missing."""
    return [
        path
        for path in files_below(root, {"json"})
        if path.name.startswith(("_annotations.coco", "instances_"))
        or b'"annotations"' in path.read_bytes()
    ]


def read_coco(root: Path, paths: list[Path]) -> Dataset:
    photos_by_name = defaultdict(list)
    for photo in files_below(root):
        photos_by_name[photo.name].append(photo)
    dataset = Dataset((), format="coco")
    for path in paths:
        words = [*path.relative_to(root).parent.parts, *path.stem.replace("-", "_").split("_")]
        try:
            content = json.loads(path.read_bytes())
            _add(dataset, path, content, split_named_in(words) or "train", photos_by_name)
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise BladerayError(f"{path} is not valid JSON: {error}") from None
        except ValueError as error:
            raise BladerayError(f"{path}: {error}") from None
        except (AttributeError, KeyError, TypeError) as error:
            raise BladerayError(f"{path} is not a COCO file: missing or wrong {error}") from None
    return dataset


def _add(
    dataset: Dataset, path: Path, content: Any, split: str, photos_by_name: dict[str, list[Path]]
) -> None:
    names = {category["id"]: class_name(category["name"]) for category in content["categories"]}
    images = {image["id"]: image for image in content["images"]}
    labels = defaultdict(list)
    for index, annotation in enumerate(content["annotations"]):
        origin = f"{path}: annotation {annotation.get('id', index)}"
        try:
            labels[annotation["image_id"]].append(_label(annotation, images, names, origin))
        except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
            fault = f"no {error}" if isinstance(error, KeyError) else error
            dataset.problems.append(f"{origin}: {fault}")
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
            found = tuple(labels[image_id])
            size = (float(image["width"]), float(image["height"])) if found else None
            dataset.photos.append(LabelledPhoto(photo, found, split, stated_size_px=size))


def _label(annotation: Any, images: dict[Any, Any], names: dict[Any, str], origin: str) -> Label:
    if annotation["image_id"] not in images:
        raise ValueError(f"image {annotation['image_id']} is not listed")
    if annotation["category_id"] not in names:
        raise ValueError(f"category {annotation['category_id']} is not listed")
    image = images[annotation["image_id"]]
    try:
        x, y, width, height = map(float, annotation["bbox"])
    except (TypeError, ValueError):
        raise ValueError(f"bbox must be four numbers, not {annotation['bbox']}") from None
    across, down = float(image["width"]), float(image["height"])
    corners = [x / across, y / down, (x + width) / across, (y + height) / down]
    return Label.checked(names[annotation["category_id"]], corners, origin)


def _find(written: PureWindowsPath, candidates: list[Path], path: Path, split: str) -> Path | None:
    """Cameras reuse names, so narrow by the written folders, then by the file's own and split."""
    for fits in (
        lambda photo: photo.parts[-len(written.parts) :] == written.parts,
        lambda photo: photo.is_relative_to(path.parent),
        lambda photo: split_named_in(reversed(photo.parent.parts)) == split,
    ):
        candidates = [photo for photo in candidates if fits(photo)] or candidates
    return candidates[0] if len(candidates) == 1 else None
