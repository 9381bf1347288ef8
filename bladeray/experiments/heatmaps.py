"""Where a detector looks: for each class, Grad-CAM on the three maps that its head reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import NDArray
from torch import Tensor

from bladeray.inspection.boxes import Detections
from bladeray.inspection.network_io import (
    boxes_in_photo,
    decode_predictions,
    fit_to_input,
    fitted_size,
)
from bladeray.models.folder import SavedModel
from bladeray.models.loading import load_detector
from bladeray.photo.decode import Pixels
from bladeray.training.detector.pictures import encoded

_PANEL_INCHES = 4


class Heatmaps(NamedTuple):
    heat: NDArray[np.float32]
    """Classes x height x width, over the whole photo. Each peaks at its class's best confidence."""
    found: Detections


def heatmaps(saved: SavedModel, pixels: Pixels) -> Heatmaps:
    """Of the whole-frame pass, with no tiles and no blade mask."""
    network, card = load_detector(saved), saved.card
    height_px, width_px = pixels.shape[:2]
    image = torch.from_numpy(fit_to_input(pixels, card.view)).permute(2, 0, 1)[None] / 255
    with torch.no_grad():
        maps = [each.requires_grad_() for each in network.pyramid(image)]
    prediction = network.head([*maps])[0][0]
    across, down = fitted_size(width_px, height_px, card.view)
    heat = [
        _class_heat(maps, confidences, card.view.input_px)[:down, :across]
        for confidences in prediction[4:]
    ]
    thresholds = np.array([card.threshold(name) for name in card.classes])
    found = decode_predictions(prediction.detach().numpy(), thresholds.min())
    found = found[found.confidences >= thresholds[found.class_ids]]
    boxes = boxes_in_photo(found.boxes_px, width_px, height_px, card.view)
    return Heatmaps(
        torch.stack(heat).numpy(), Detections(boxes, found.confidences, found.class_ids)
    )


def heatmaps_png(models: Sequence[SavedModel], pixels: Pixels) -> bytes:
    """A row for each model: the photo, then each class's heat and findings."""
    height_px, width_px = pixels.shape[:2]
    extent = (0, width_px, height_px, 0)
    columns = 1 + max(len(saved.card.classes) for saved in models)
    row_inches = _PANEL_INCHES * min(height_px / width_px, 2) + 0.4
    figure = Figure((_PANEL_INCHES * columns, row_inches * len(models)), layout="constrained")
    grid = figure.subplots(len(models), columns, squeeze=False)
    for axes in grid.flat:
        axes.set_axis_off()
    for saved, (first, *panels) in zip(models, grid, strict=True):
        first.imshow(pixels, extent=extent)
        first.set_title(saved.card.name, parse_math=False)
        heat, found = heatmaps(saved, pixels)
        for class_id, (name, axes) in enumerate(zip(saved.card.classes, panels, strict=False)):
            axes.imshow(pixels, extent=extent)
            overlay = axes.imshow(
                heat[class_id], "turbo", alpha=0.55, vmin=0, vmax=1, extent=extent
            )
            axes.set_title(f"{name}: at most {heat[class_id].max():.2f}", parse_math=False)
            _outline(axes, found[found.class_ids == class_id])
    figure.colorbar(overlay, ax=grid, shrink=0.8, pad=0.005, aspect=20 * len(models))
    return encoded(figure, "png")


def _class_heat(maps: Sequence[Tensor], confidences: Tensor, side_px: int) -> Tensor:
    # Squared, so that thousands of faint anchors do not outweigh the few sure ones.
    gradients = torch.autograd.grad(confidences.square().sum(), maps, retain_graph=True)
    heat = torch.zeros(side_px, side_px)
    for each, gradient in zip(maps, gradients, strict=True):
        level = (gradient.sum((2, 3), keepdim=True) * each.detach()).sum(1, keepdim=True).relu()
        heat += F.interpolate(level, (side_px, side_px), mode="bilinear")[0, 0]
    # Stretched to full scale, a class that was not seen would look as hot as one that was.
    return heat / heat.max().clamp(min=1e-30) * confidences.detach().max()


def _outline(axes: Axes, found: Detections) -> None:
    for x0, y0, x1, y1 in found.boxes_px.tolist():
        axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, ec="white", lw=0.8))
