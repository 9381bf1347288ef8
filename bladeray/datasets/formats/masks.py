"""images/ beside masks/, whose PNGs mark blade pixels with 1. Each blade region is one label."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bladeray.datasets.labels import Dataset, Label, LabelledPhoto, files_below, split_named_in

BLADE = "blade"
BLADE_VALUE = 1
# A blade smaller than this share of the frame belongs to a turbine far behind the inspected one.
SMALLEST_USEFUL_SHARE = 0.003


def read_masks(root: Path) -> Dataset:
    dataset = Dataset((BLADE,), format="masks")
    for path in files_below(root / "images"):
        relative = path.relative_to(root / "images")
        mask_path = root / "masks" / relative.with_suffix(".png")
        try:
            labels = blade_regions(read_mask(mask_path) == BLADE_VALUE)
        except (OSError, ValueError) as error:
            dataset.problems.append(f"{mask_path}: {error}")
            continue
        split = split_named_in(relative.parent.parts) or "train"
        dataset.photos.append(LabelledPhoto(path, labels, split, mask_path=mask_path))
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
