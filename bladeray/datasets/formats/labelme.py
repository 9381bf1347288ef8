"""labelme, and the tools that share its files such as X-AnyLabeling: one JSON file a photo."""

import base64
import hashlib
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from bladeray.datasets.formats import shapes
from bladeray.datasets.formats.collector import (
    WHOLE_PHOTO_TAGS,
    Collector,
    Image,
    LabelShape,
    Size,
    numbered,
)
from bladeray.datasets.formats.shapes import Points
from bladeray.errors import UnreadablePhotoError
from bladeray.photo.decode import open_photo
from bladeray.sources.kinds import PHOTO_SUFFIXES, suffix_of
from bladeray.storage.location import open_store


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and "shapes" in content


def read_labelme(collector: Collector, path: Path, content: Any) -> None:
    with collector.faults_of(path):
        name = content.get("imagePath") or path.stem
        matches = collector.tree.beside(path, name)
        if not matches and content.get("imageData") and collector.photos_needed:
            matches = [_unpacked(path, name, content["imageData"])]
        collector.count(WHOLE_PHOTO_TAGS, path, sum((content.get("flags") or {}).values()))
        image = Image(path, name, matches, (content.get("imageWidth"), content.get("imageHeight")))
        collector.add_image(image, numbered("shape", content["shapes"]), _shapes)


def _unpacked(path: Path, name: str, encoded: str) -> Path:
    """labelme can keep the photo inside the label file, and people then pass on only that."""
    suffix = suffix_of(PureWindowsPath(name).name)
    digest = hashlib.sha256(encoded.encode()).hexdigest()[:16]
    key = f"{digest}/{path.stem}.{suffix if suffix in PHOTO_SUFFIXES else 'jpg'}"
    folder = user_cache_path("bladeray") / "datasets" / "embedded"
    if not (folder / key).exists():
        open_store(folder).write(key, base64.b64decode(encoded))
    return folder / key


def _shapes(shape: Any, _: Size) -> Iterator[LabelShape]:
    attributes = {name: shape.get(name) for name in ("group_id", "score")}
    attributes["description"] = shape.get("description") or None
    attributes |= (shape.get("flags") or {}) | (shape.get("attributes") or {})
    yield LabelShape(shape["label"], _outline(shape), attributes=attributes)


def _outline(shape: Any) -> Points:
    match kind := (shape.get("shape_type") or "polygon").lower():
        case "polygon" | "oriented_rectangle" | "rotation" | "quadrilateral":
            return shapes.points_of(shape["points"])
        case "rectangle":  # Its corners are in the order of the drag.
            corners = shapes.points_of(shape["points"], 2)
            return shapes.between(*corners.min(axis=0), *corners.max(axis=0))
        case "circle":
            centre, rim = shapes.points_of(shape["points"], 2)[:2]
            radius = np.linalg.norm(rim - centre)
            return shapes.ellipse(centre[0], centre[1], radius, radius)
        case "line" | "linestrip":
            return shapes.stroke(shapes.points_of(shape["points"], 2))
        case "mask":
            try:
                mask = open_photo(base64.b64decode(shape["mask"])).pixels().max(axis=2) > 0
            except UnreadablePhotoError as error:
                raise ValueError(f"the mask cannot be read: {error}") from None
            return shapes.traced(mask) + shapes.points_of(shape["points"], 2).min(axis=0) // 1
    raise shapes.not_an_area(kind)
