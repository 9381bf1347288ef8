"""Pascal VOC: one XML file for each photo, with the additions of CVAT, Roboflow and roLabelImg."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from bladeray.datasets.formats import shapes
from bladeray.datasets.formats.collector import (
    Collector,
    Image,
    LabelShape,
    Size,
    numbered,
    real_size,
    sizes_differ,
)
from bladeray.datasets.formats.shapes import Points
from bladeray.datasets.labels import Label, is_upright_rectangle

_SIDES = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = ("difficult", "truncated", "occluded")


def is_voc(root: Element) -> bool:
    return root.tag == "annotation" or root.find("object/bndbox") is not None


def read_voc(collector: Collector, path: Path, root: Element) -> None:
    name = root.findtext("filename", "").strip()
    written = root.findtext("path") or (name and f"{root.findtext('folder') or '.'}/{name}")
    matches = collector.tree.beside(path, written)
    with collector.faults_of(path):
        size_px = float(root.findtext("size/width") or 0), float(root.findtext("size/height") or 0)
        if len(matches) == 1:
            size_px = _checked_size(matches[0], size_px)
        collector.count("part(s) of an object are not used", path, len(root.findall(".//part")))
        objects = [x for x in root.iter("object") if x.findtext("deleted", "").strip() != "1"]
        image = Image(path, name or path.stem, matches, size_px)
        collector.add_image(image, numbered("object", objects), _shapes)


def voc_xml(file_name: str, width_px: int, height_px: int, labels: Iterable[Label]) -> str:
    def add(parent: Element, tag: str, **texts: object) -> Element:
        element = SubElement(parent, tag)
        for name, text in texts.items():
            SubElement(element, name).text = str(text)
        return element

    annotation = Element("annotation")
    SubElement(annotation, "filename").text = file_name
    add(annotation, "size", width=width_px, height=height_px, depth=3)
    for label in labels:
        corners = (f"{round(value, 2):g}" for value in label.box * ([width_px, height_px] * 2))
        element = add(annotation, "object", name=label.name, difficult=0)
        add(element, "bndbox", **dict(zip(_SIDES, corners, strict=True)))
    indent(annotation)
    return tostring(annotation, "unicode") + "\n"


def _checked_size(photo_path: Path, stated: Size) -> Size:
    size = real_size(photo_path)
    if all(stated) and stated != size:
        raise sizes_differ(stated, size)
    return size


def _shapes(element: Element, _: Size) -> Iterator[LabelShape]:
    attributes = {tag: "1" for tag in _FLAGS if element.findtext(tag, "").strip() == "1"}
    for each in element.iterfind("attributes/attribute"):
        attributes[each.findtext("name", "")] = each.findtext("value", "")
    # CVAT's export for MIT's LabelMe has them all in one text.
    attributes |= re.findall(r"(\w+)=([^,]*)", element.findtext("attributes", ""))
    if len(element.findall("bndbox")) > 1:
        raise ValueError("it has several boxes: give each an object of its own")
    outline = _outline(element, attributes.get("rotation"))
    yield LabelShape(_text(element, "name"), outline, element.findtext("id"), attributes)


def _outline(element: Element, rotation_deg: str | None) -> Points:
    if element.find("robndbox") is not None:
        *box, angle = (_text(element, f"robndbox/{x}") for x in ("cx", "cy", "w", "h", "angle"))
        return shapes.turned(shapes.around(*box), math.degrees(float(angle)))
    # Roboflow writes x1, y1, x2 and so on. MIT's LabelMe writes an x and a y in each pt.
    values = [x.text for x in element.iterfind("polygon//*") if x.tag.startswith(("x", "y"))]
    if len(values) > 4:
        points = shapes.points_of(values)
        return shapes.turned(points, rotation_deg) if is_upright_rectangle(points) else points
    box = [_text(element, f"bndbox/{side}") for side in _SIDES]
    return shapes.turned(shapes.between(*box), rotation_deg)


def _text(element: Element, tag: str) -> str:
    if not (text := element.findtext(tag, "").strip()):
        raise ValueError(f"{tag} is missing")
    return text
