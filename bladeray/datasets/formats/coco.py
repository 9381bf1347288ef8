"""COCO: one JSON file of images, categories and annotations for each split."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bladeray.datasets.formats import shapes
from bladeray.datasets.formats.collector import (
    WHOLE_PHOTO_TAGS,
    Collector,
    Image,
    LabelShape,
    Size,
    split_in_name,
)
from bladeray.datasets.formats.shapes import Points
from bladeray.datasets.labels import Label, class_name, is_upright_rectangle

# COCO itself and Datumaro write a file for each task, and all of them list the same photos.
_TASK_FILE = re.compile(
    r"(instances|person_keypoints|stuff|(captions|image_info|labels|panoptic))_(.+)", re.IGNORECASE
)
_GEOMETRY = frozenset(["bbox", "segmentation", "segments_info", "keypoints"])
_FLAGS = ("score", "iscrowd", "ignore")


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
            # The outline is already turned.
            attributes = {name: x for name, x in label.attributes.items() if name != "rotation"}
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": classes.index(label.name) + 1,
                    "bbox": [round(value, 2) for value in (x0, y0, x1 - x0, y1 - y0)],
                    "area": round((x1 - x0) * (y1 - y0), 2),
                    "iscrowd": 0,
                    "segmentation": [] if label.is_box else [polygon],  # CVAT needs the key
                    **({"attributes": attributes} if attributes else {}),
                    **extra,
                }
            )
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    return json.dumps({"images": entries, "categories": categories, "annotations": annotations})


def is_coco(content: Any) -> bool:
    sections = {"images", "annotations", "categories"}
    return (
        isinstance(content, dict) and len(sections & content.keys()) > 1 and "items" not in content
    )


def read_coco(collector: Collector, path: Path, content: Any) -> None:
    task = _TASK_FILE.fullmatch(path.stem)
    annotations = content.get("annotations") or []
    if all(_GEOMETRY.isdisjoint(each) for each in annotations) and (
        annotations or "annotations" not in content or (task and task[2])
    ):
        collector.count(WHOLE_PHOTO_TAGS, path, len(annotations))
        return
    names = _class_names(content["categories"])
    images = defaultdict(list)
    for image in content["images"]:
        images[_id(image["id"])].append(image)
    entries, used = defaultdict(list), set()
    for index, annotation in enumerate(annotations):
        place = f"annotation {annotation.get('id', index)}"
        with collector.faults_of(f"{path}: {place}"):
            if (image_id := _id(annotation["image_id"])) not in images:
                raise ValueError(f"image {image_id} is not listed")
            for each in annotation.get("segments_info", [annotation]):
                used.add(_id(each["category_id"]))
                entries[image_id].append((place, each))
    # Roboflow adds a parent category that no box belongs to.
    parents = {category.get("supercategory") for category in content["categories"]}
    collector.declare(name for key, name in names.items() if key in used or name not in parents)
    split = collector.tree.split_of(path) or split_in_name(path)
    subset = split or (task[3] if task else "")
    for image_id, (image, *twins) in images.items():
        name = image["file_name"]
        if other := next((x["file_name"] for x in twins if x["file_name"] != name), None):
            collector.problems.append(f"{path}: {name} and {other} share the image id {image_id}")
            continue
        size_px = image.get("width"), image.get("height")
        described = Image(path, name, collector.tree.named(name, path, subset), size_px, subset)
        collector.add_image(described, entries[image_id], partial(_shapes, collector, path, names))


def _id(written: object) -> str:
    """Scripts mix 7, 7.0 and "7" in one file."""
    return str(written).strip().removesuffix(".0")


def _class_names(categories: Any) -> dict[str, str]:
    names: dict[str, str] = {}
    for category in categories:
        key, name = _id(category["id"]), class_name(category["name"])
        if names.setdefault(key, name) != name:
            raise ValueError(f"{names[key]} and {name} share the category id {key}")
    return names


def _shapes(
    collector: Collector, path: Path, names: dict[str, str], annotation: Any, _: Size
) -> Iterator[LabelShape]:
    if (category := _id(annotation["category_id"])) not in names:
        raise ValueError(f"category {category} is not listed")
    attributes = {name: annotation[name] for name in _FLAGS if annotation.get(name)}
    if isinstance(annotation.get("attributes"), dict):
        attributes |= annotation["attributes"]
    outline, box = _segmentation(annotation.get("segmentation")), annotation.get("bbox")
    if outline is None or (box and any(box) and not _fits(outline, _box(box))):
        if outline is not None:
            collector.count("outline(s) do not fit their bbox, which is used instead", path)
        outline = _box(box)
    if is_upright_rectangle(outline):  # CVAT writes a turned box as it was before the turn.
        outline = shapes.turned(outline, attributes.get("rotation"))
    yield LabelShape(names[category], outline, annotation.get("id"), attributes)


def _box(bbox: Any) -> Points:
    try:
        x, y, width, height = map(float, bbox)
    except (TypeError, ValueError):
        raise ValueError(f"bbox must be four numbers, not {bbox!r:.80}") from None
    return shapes.rectangle(x, y, width, height)


def _fits(outline: Points, box: Points) -> bool:
    """Some tools round the box, or count its last pixel in."""
    bounds = np.array([outline.min(axis=0), outline.max(axis=0)])
    return bool((abs(bounds - box[::2]) <= 2 + 0.02 * np.ptp(box, axis=0)).all())


def _segmentation(written: Any) -> Points | None:
    if isinstance(written, dict) and written:
        counts, (height, width) = written["counts"], map(int, written["size"])
        runs = _unpacked_runs(counts) if isinstance(counts, str) else counts
        return shapes.traced_runs(runs, height, width)[:, ::-1]  # These run down the columns.
    if not written:
        return None
    # A polygon may come without the list around it, or as pairs.
    is_bare = not isinstance(written[0], list) or len(written[0]) == 2
    parts = [shapes.points_of(part, at_least=0) for part in ([written] if is_bare else written)]
    parts = [part for part in parts if len(part) > 2]
    return shapes.joined_parts(parts) if parts else None


def _unpacked_runs(text: str) -> list[int]:
    """Each character holds five bits of a signed number, and a sixth that says that more follow.

    From the fourth on, the number is a run's difference from the last run but one.
    """
    runs: list[int] = []
    value = shift = 0
    for bits in (ord(character) - 48 for character in text):
        if not 0 <= bits < 64 or shift > 32:
            raise ValueError("the mask's counts are damaged")
        value, shift = value | (bits & 31) << shift, shift + 5
        if not bits & 32:
            value -= (bits >> 4 & 1) << shift
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
