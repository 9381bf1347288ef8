"""CreateML's JSON, which LabelImg and Roboflow write: a list of photos with centred boxes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bladeray.datasets.formats import shapes
from bladeray.datasets.formats.collector import Collector, Image, LabelShape, Size, numbered

_PHOTO_KEYS = ("image", "imagefilename")


def is_createml(content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    return (
        isinstance(first, dict)
        and any(key in first for key in _PHOTO_KEYS)
        and any(key in first for key in ("annotations", "annotation"))
    )


def read_createml(collector: Collector, path: Path, content: Any) -> None:
    for entry in content:
        name = entry.get("imagefilename") or entry["image"]
        boxes = entry["annotation" if "annotation" in entry else "annotations"]
        image = Image(path, name, collector.tree.named(name, path))
        collector.add_image(image, numbered(f"{name}, box", boxes), _shapes)


def _shapes(box: Any, _: Size) -> Iterator[LabelShape]:
    values = (box["coordinates"][key] for key in ("x", "y", "width", "height"))
    yield LabelShape(box["label"], shapes.around(*values))
