"""Label Studio's JSON and JSON-MIN: a list of tasks, with places in percent of the photo."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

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
from bladeray.photo.decode import MAX_PIXELS
from bladeray.sources.kinds import PHOTO_SUFFIXES, suffix_of

Region = dict[str, Any]

_GEOMETRY = frozenset(["x", "points", "rle", "vertices", "imageDataURL"])
_ANSWERS = ("choices", "text", "rating", "number", "taxonomy")


def is_label_studio(content: Any) -> bool:
    return any(
        "annotation_id" in task
        or {"task", "result"} <= task.keys()
        or ("data" in task and not {"annotations", "completions", "predictions"}.isdisjoint(task))
        for task in (content if isinstance(content, list) else [content])
        if isinstance(task, dict)
    )


def read_label_studio(collector: Collector, path: Path, content: Any) -> None:
    subset = split_in_name(path)
    for number, task in enumerate(content if isinstance(content, list) else [content], 1):
        if "result" in task:  # A target storage gets a file for each annotation.
            task = task["task"] | {"annotations": [task]}
        place = f"task {task.get('id', number)}"
        with collector.faults_of(origin := f"{path}: {place}"):
            name = _photo_name(task.get("data", task))
            found = _regions(collector, origin, task) if "data" in task else _brief_regions(task)
            if found is None:
                collector.count("task(s) were skipped or never annotated, and are left out", origin)
                continue
            regions = [each for each in found if not _GEOMETRY.isdisjoint(each)]
            collector.count(WHOLE_PHOTO_TAGS, origin, len(found) - len(regions))
            if len({each.get("to_name") for each in regions}) > 1:
                raise ValueError("it has regions on several photos: give each a task of its own")
            first = regions[0] if regions else {}
            size_px = first.get("original_width"), first.get("original_height")
            collector.add_image(
                Image(path, name, collector.tree.named(name, path, subset), size_px, subset),
                [(f"{place}, region {x.get('id', n)}", x) for n, x in enumerate(regions, 1)],
                _shapes,
            )


def _photo_name(data: dict[str, Any]) -> str:
    """The labelling interface decides which field holds the photo's address."""
    addresses = [each for each in [data.get("image"), *data.values()] if isinstance(each, str)]
    for address in addresses:
        name = unquote(address.rpartition("/local-files/?d=")[2].partition("?")[0])
        if suffix_of(name) in PHOTO_SUFFIXES:
            return name
    raise ValueError("it names no photo")


def _regions(collector: Collector, origin: str, task: Any) -> list[Region] | None:
    """A region's shape, its labels and the answers about it are results that share an id."""
    annotations = task.get("annotations") or task.get("completions") or []
    if not (done := [each for each in annotations if not each.get("was_cancelled")]):
        return None
    if len(done) > 1:
        doubt = "task(s) have several annotations: the ground truth is used, or else the latest"
        collector.count(doubt, origin)
    chosen = max(done[::-1], key=lambda x: (bool(x.get("ground_truth")), x.get("updated_at") or ""))
    regions: dict[object, Region] = defaultdict(lambda: {"attributes": {}})
    for index, result in enumerate(chosen["result"]):
        if value := result.get("value"):  # A relation between regions has none.
            region = regions[result.get("id", index)]
            region |= result | value
            for answer in (value[kind] for kind in _ANSWERS if kind in value):
                single = isinstance(answer, list) and len(answer) == 1
                region["attributes"][result["from_name"]] = answer[0] if single else answer
    return [*regions.values()]


def _brief_regions(row: dict[str, Any]) -> list[Region] | None:
    """JSON-MIN has a list of regions under the name of each tool."""
    if not row.get("annotation_id"):
        return None
    lists = [value for value in row.values() if isinstance(value, list)]
    return [each for held in lists for each in held if isinstance(each, dict)]


def _shapes(region: Region, size_px: Size) -> Iterator[LabelShape]:
    names = [name for key, held in region.items() if key.endswith("labels") for name in held]
    if not names:
        raise ValueError("it has no label")
    attributes = {key: region.get(key) for key in ("origin", "score")}
    attributes |= region.get("attributes", {})
    outline = _outline(region, size_px)
    for name in dict.fromkeys(names):
        yield LabelShape(name, outline, region.get("id"), attributes)


def _outline(region: Region, size_px: Size) -> Points:
    scale = np.array(size_px) / 100
    if "rle" in region:
        return _brush_outline(bytes(iter(region["rle"])), int(size_px[0]), int(size_px[1]))
    if "points" in region:
        return shapes.points_of(region["points"]) * scale
    if "vertices" in region:
        line = shapes.points_of([[each["x"], each["y"]] for each in region["vertices"]], 2) * scale
        return line if region.get("closed") else shapes.stroke(line)
    if "height" in region:
        outline = shapes.rectangle(*(region[key] for key in ("x", "y", "width", "height")))
    elif "radiusX" in region:
        outline = shapes.ellipse(*(region[key] for key in ("x", "y", "radiusX", "radiusY")))
    else:
        raise shapes.not_an_area(region.get("type", "keypoint"))
    # It turns about x and y, which are a rectangle's first corner and an ellipse's centre.
    pivot = shapes.points_of([region["x"], region["y"]], 1) * scale
    return shapes.turned(outline * scale, region.get("rotation"), pivot)


def _brush_outline(packed: bytes, width: int, height: int) -> Points:
    """The brush's RGBA values, as a stream of bits: a header, then runs and literal stretches."""
    position = 0

    def take(bits: int) -> int:
        nonlocal position
        start, position = position, position + bits
        if position > 8 * len(packed):
            raise ValueError("the brush's mask is cut short")
        held = int.from_bytes(packed[start // 8 : (position + 7) // 8])
        return held >> (-position % 8) & ((1 << bits) - 1)

    total, value_bits, length_bits = take(32), take(5) + 1, [take(4) + 1 for _ in range(4)]
    if total != 4 * width * height or width * height > MAX_PIXELS:
        raise ValueError(f"the brush's mask does not have the photo's {width} x {height} pixels")
    ends, values = [0], []
    while ends[-1] < total:
        is_run, length = take(1), take(length_bits[take(2)]) + 1
        for step in [length] if is_run else [1] * length:
            ends.append(ends[-1] + step)
            values.append(take(value_bits))
    # Every fourth value is an alpha, which is where the brush went.
    alphas = np.diff(np.minimum(ends, total) // 4)
    return shapes.traced_runs(alphas, width, height, np.array(values) > 0)
