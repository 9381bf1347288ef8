"""images/ beside masks/, whose PNGs mark blade pixels with 1. Each blade region is one label."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bladeray.datasets.formats.tree import Tree
from bladeray.datasets.labels import Dataset, Label, LabelledPhoto

BLADE = "blade"
BLADE_VALUE = 1
# A blade smaller than this share of the frame belongs to a turbine far behind the inspected one.
SMALLEST_USEFUL_SHARE = 0.003


def has_masks(tree: Tree) -> bool:
    folders = {parent for photo in tree.photos for parent in photo.parents}
    images, masks = (
        {x.parent for x in folders if x.name.lower() == name and x.parent.is_relative_to(tree.root)}
        for name in ("images", "masks")
    )
    return bool(images & masks)


def read_masks(tree: Tree) -> Dataset:
    dataset, photos, masks = Dataset((BLADE,), format="masks"), [], {}
    for path in tree.photos:
        folders, key = [name.lower() for name in tree.folders(path)], tree.key(path)
        if "masks" in folders and path.suffix.lower() == ".png":
            masks[tuple(name for name in key if name != "masks")] = path
        elif "images" in folders:
            photos.append((path, key))
    for path, key in photos:
        if (mask_path := masks.get(key)) is None:
            dataset.problems.append(f"{path}: masks/ has no PNG of this name")
            continue
        try:
            labels = blade_regions(read_mask(mask_path) == BLADE_VALUE)
        except (OSError, ValueError) as error:
            dataset.problems.append(f"{mask_path}: {error}")
            continue
        split = tree.split_of(path) or ""
        photo = LabelledPhoto(path, labels, split, mask_path=mask_path, label_file=mask_path)
        dataset.photos.append(photo)
    unpaired = sorted(masks[key] for key in masks.keys() - {key for _, key in photos})
    dataset.doubts += [f"{path}: no photo has this name" for path in unpaired]
    return dataset


def read_mask(path: Path) -> NDArray[np.uint8]:
    """0 is background, 1 blade, and 2 the rest of the turbine."""
    with Image.open(path) as image:
        mask = np.asarray(image).astype(np.uint8)
    if mask.ndim != 2 or mask.max() > 2:
        raise ValueError("expected one channel of 0 (background), 1 (blade) and 2 (tower)")
    return mask


def blade_regions(blade: NDArray[np.bool_]) -> tuple[Label, ...]:
    contours, _ = cv2.findContours(blade.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    last_pixel = np.array(blade.shape[::-1]) - 1
    return tuple(
        Label.checked(BLADE, cv2.convexHull(contour).reshape(-1, 2) / last_pixel)
        for contour in contours
        if cv2.contourArea(contour) >= SMALLEST_USEFUL_SHARE * blade.size
    )
