"""VoTT's JSON: a whole project's export, or the file that it keeps for each photo."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from bladeray.datasets.formats import shapes
from bladeray.datasets.formats.collector import Collector, Image, LabelShape, Size, numbered

_NOT_VISITED = 0


def is_vott(content: Any) -> bool:
    keys = content.keys() if isinstance(content, dict) else set()
    return {"asset", "regions"} <= keys or {"assets", "tags"} <= keys


def read_vott(collector: Collector, path: Path, content: Any) -> None:
    collector.declare(tag["name"] for tag in content.get("tags", []))
    for entry in content["assets"].values() if "assets" in content else [content]:
        asset = entry["asset"]
        if asset.get("state") == _NOT_VISITED and not entry["regions"]:
            collector.count("photo(s) were never opened in VoTT, and are left out", path)
            continue
        name, size = unquote(asset.get("path") or asset["name"]), asset.get("size") or {}
        matches = collector.tree.named(name, path)
        image = Image(path, name, matches, (size.get("width"), size.get("height")))
        collector.add_image(image, numbered(f"{asset['name']}, region", entry["regions"]), _shapes)


def _shapes(region: Any, _: Size) -> Iterator[LabelShape]:
    points = [[point["x"], point["y"]] for point in region.get("points", [])]
    match kind := region["type"].lower():
        case "rectangle" | "square":
            box = region["boundingBox"]
            outline = shapes.rectangle(box["left"], box["top"], box["width"], box["height"])
        case "polygon":
            outline = shapes.points_of(points)
        case "polyline":
            outline = shapes.stroke(shapes.points_of(points, 2))
        case _:
            raise shapes.not_an_area(kind)
    if not region["tags"]:
        raise ValueError("it has no tag")
    for tag in region["tags"]:
        yield LabelShape(tag, outline, region.get("id"))
