"""Pascal VOC: one XML file of boxes for each photo."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, SubElement, indent, tostring

from defusedxml import ElementTree

from bladeray.datasets.formats.text import read_text
from bladeray.datasets.labels import (
    Dataset,
    Label,
    LabelledPhoto,
    class_name,
    files_below,
    open_file,
    split_named_in,
)

_SIDES = ("xmin", "ymin", "xmax", "ymax")


def read_voc(root: Path, paths: list[Path]) -> Dataset:
    photos_by_stem = defaultdict(list)
    for photo in files_below(root):
        if not photo.parent.name.startswith("Segmentation"):
            photos_by_stem[photo.stem].append(photo)
    listed_splits, dataset = _listed_splits(root), Dataset((), format="voc")
    for path in paths:
        # Matched by the file's own name: the one written inside goes stale when photos are renamed.
        candidates = photos_by_stem[path.stem]
        for folder in path.parents[1], path.parent:
            candidates = [each for each in candidates if each.is_relative_to(folder)] or candidates
        if len(candidates) != 1:
            dataset.problems.append(f"{path}: no single photo is named {path.stem}")
            continue
        try:
            labels = _read_labels(path, candidates[0], dataset.problems)
        except (ParseError, ValueError) as error:
            dataset.problems.append(f"{path}: {error}")
            continue
        split = listed_splits.get(path.stem) or split_named_in(path.relative_to(root).parent.parts)
        dataset.photos.append(LabelledPhoto(candidates[0], labels, split or "train"))
    dataset.classes = tuple(sorted({x.name for photo in dataset.photos for x in photo.labels}))
    return dataset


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


def _listed_splits(root: Path) -> dict[str, str]:
    return {
        line.strip(): split
        for path in root.glob("**/ImageSets/Main/*.txt")
        if (split := split_named_in([path.stem]))
        for line in read_text(path).splitlines()
    }


def _read_labels(path: Path, photo_path: Path, problems: list[str]) -> tuple[Label, ...]:
    annotation, photo = ElementTree.parse(path), open_file(photo_path)
    size = (photo.width_px, photo.height_px)
    stated = tuple(float(annotation.findtext(f"size/{side}") or 0) for side in ("width", "height"))
    if all(stated) and stated != size:
        raise ValueError(
            f"labels are for {stated[0]:g}x{stated[1]:g} pixels, "
            f"but the upright photo has {size[0]}x{size[1]}"
        )
    labels = []
    for number, element in enumerate(annotation.iterfind("object"), 1):
        origin = f"{path}: object {number}"
        try:
            corners = [float(_text(element, f"bndbox/{side}")) for side in _SIDES]
            fractions = [value / extent for value, extent in zip(corners, size * 2, strict=True)]
            labels.append(Label.checked(class_name(_text(element, "name")), fractions, origin))
        except ValueError as error:
            problems.append(f"{origin}: {error}")
    return tuple(labels)


def _text(element: Element, tag: str) -> str:
    if not (text := element.findtext(tag, "").strip()):
        raise ValueError(f"{tag} is missing")
    return text
