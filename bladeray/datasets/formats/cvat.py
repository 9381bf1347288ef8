"""CVAT's own XML, "for images" and "for video": one file for a job, a task or a project."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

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
from bladeray.datasets.labels import split_named_in

_CORNERS = ("xtl", "ytl", "xbr", "ybr")
_FLAGS = ("source", "occluded", "group_id")


def is_cvat(root: Element) -> bool:
    return root.tag == "annotations" and root.find("object") is None


def read_cvat(collector: Collector, path: Path, root: Element) -> None:
    collector.declare(
        label.findtext("name")
        for label in root.iterfind("meta//labels/label")
        if label.findtext("type") != "tag" and label.find("parent") is None
    )
    task_subset = root.findtext("meta/*/subset") or ""
    for image in [*root.iterfind("image"), *_frames(root)]:
        name, subset = image.attrib["name"], image.get("subset") or task_subset
        subset = split_named_in([subset]) or split_in_name(path) or subset
        size_px = image.get("width"), image.get("height")
        collector.count(WHOLE_PHOTO_TAGS, f"{path}: {name}", len(image.findall("tag")))
        collector.add_image(
            Image(path, name, collector.tree.named(name, path, subset), size_px, subset),
            [(f"{name}, shape {n}", x) for n, x in enumerate(image, 1) if x.tag != "tag"],
            _shapes,
        )


def _frames(root: Element) -> Iterator[Element]:
    """A video's tracks, dealt out to its frames in the form that photos have."""
    by_frame = defaultdict(list)
    for track in root.iterfind("track"):
        for shape in track:
            if shape.get("outside") != "1":
                shape.attrib = track.attrib | shape.attrib
                by_frame[track.get("subset", ""), int(shape.attrib["frame"])].append(shape)
    size = {x: root.findtext(f"meta//original_size/{x}", "") for x in ("width", "height")}
    for (subset, number), held in sorted(by_frame.items(), key=lambda each: each[0]):
        frame = Element("image", size, name=f"frame_{number:06}", subset=subset)
        frame.extend(held)
        yield frame


def _shapes(element: Element, _: Size) -> Iterator[LabelShape]:
    attributes = {name: element.get(name) for name in _FLAGS}
    attributes |= {x.attrib["name"]: x.text or "" for x in element.iterfind("attribute")}
    outline = shapes.turned(_outline(element.tag, element.attrib), element.get("rotation"))
    yield LabelShape(element.attrib["label"], outline, element.get("id"), attributes)


def _outline(kind: str, values: dict[str, str]) -> Points:
    match kind:
        case "box":
            return shapes.between(*(values[name] for name in _CORNERS))
        case "ellipse":
            return shapes.ellipse(*(values[name] for name in ("cx", "cy", "rx", "ry")))
        case "polygon":
            return shapes.points_of(values["points"].replace(";", ",").split(","))
        case "polyline":
            return shapes.stroke(shapes.points_of(values["points"].replace(";", ",").split(","), 2))
        case "mask":
            runs = [*map(int, values["rle"].split(","))]
            outline = shapes.traced_runs(runs, int(values["width"]), int(values["height"]))
            return outline + shapes.points_of([values["left"], values["top"]], 1)
    raise shapes.not_an_area(kind)
