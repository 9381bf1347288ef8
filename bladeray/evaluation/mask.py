"""Score a blade mask against drawn masks, or against defect boxes, which must lie on a blade."""

import os
from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from bladeray.datasets.formats.masks import BLADE_VALUE, read_mask
from bladeray.datasets.labelled import read_dataset
from bladeray.evaluation.data import caveats, chosen_split
from bladeray.inspection.blade_finder import BladeFinder
from bladeray.inspection.runtime.backend import resolve_device
from bladeray.inspection.turbine_map import TurbineMap
from bladeray.models.folder import SavedModel


def evaluate_mask(
    saved: SavedModel,
    data: str | os.PathLike[str],
    split: str | None = None,
    *,
    device: str = "auto",
    skip_bad_labels: bool = False,
) -> dict[str, Any]:
    dataset = read_dataset(data, skip_bad_labels=skip_bad_labels)
    split, photos = chosen_split(dataset, split)
    finder = BladeFinder(saved, resolve_device(device), None)
    counts, on_blade, on_turbine, no_blade = [], [], [], 0
    for labelled in photos:
        photo = labelled.open()
        size_px = photo.width_px, photo.height_px
        (probabilities,) = finder.probabilities([finder.prepare(photo)])
        turbine, boxes = (
            TurbineMap.from_probabilities(probabilities, size_px),
            labelled.boxes_px(*size_px),
        )
        no_blade += not turbine.blade.any()
        on_blade += turbine.touches_blade(boxes).tolist()
        on_turbine += turbine.touches_turbine(boxes).tolist()
        if labelled.mask_path is not None:
            counts.append(pixel_counts(probabilities, read_mask(labelled.mask_path)))
    return {
        "model": saved.card.name,
        "split": split,
        "photos": len(photos),
        "no_blade": no_blade,
        "boxes": len(on_blade),
        "boxes_on_blade": sum(on_blade),
        "boxes_on_turbine": sum(on_turbine),
        **(pooled_ious(counts) if counts else {}),
        **caveats(dataset, photos),
    }


def enlarged(probabilities: NDArray[np.float32], shape: tuple[int, ...]) -> NDArray[np.float32]:
    return np.stack([cv2.resize(plane, shape[::-1]) for plane in probabilities])


def pixel_counts(probabilities: NDArray[np.float32], truth: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Rows are intersection and union, and columns are blade and whole turbine."""
    probabilities = enlarged(probabilities, truth.shape)
    found = np.stack([probabilities[BLADE_VALUE] > 0.5, probabilities[0] < 0.5])
    wanted = np.stack([truth == BLADE_VALUE, truth > 0])
    return np.array([(found & wanted).sum((1, 2)), (found | wanted).sum((1, 2))])


def pooled_ious(counts: Iterable[NDArray[np.int64]]) -> dict[str, float]:
    """Over the pixels of all photos together."""
    shared, either = np.sum(list(counts), axis=0)
    blade, turbine = (shared / either.clip(min=1)).round(3).tolist()
    return {"blade_iou": blade, "turbine_iou": turbine}
